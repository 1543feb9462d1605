"""The background at full resolution: one sharp plate, lit by the model on the working grid.

Each background is the plate times a smooth gain, and that gain is linear in the model's
coefficients, so the full-size backgrounds have the model's low rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Picture, Pixels
from bgsub.imaging.grid import PEDESTAL, Grid, computable, resized
from bgsub.imaging.pictures import in_type
from bgsub.imaging.registration import Pose
from bgsub.jit import kernel


@dataclass(frozen=True, eq=False)
class Plate:
    """The empty scene in the planes and units of the input, as float32, and its grid image."""

    grid: Grid
    picture: Picture
    image: Floats
    _moved: dict[bytes, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def average(
        cls,
        grid: Grid,
        pictures: Sequence[Picture],
        poses: Sequence[Pose],
        clear: Sequence[Mask],
        image: Floats,
    ) -> Self:
        """Average the pictures where they are `clear` of objects, and light that as `image`."""
        like = pictures[0]
        planes = []
        for k, target in enumerate(grid.in_planes(image, like)):
            shape = like.planes[k].shape
            zoom = grid.zoom(k)
            total = np.zeros(shape, np.float32)
            for picture, pose, cells in zip(pictures, poses, clear, strict=True):
                aligned = pose.to_reference(computable(picture.planes[k]), zoom=zoom)
                cv2.accumulate(aligned, total, _per_pixel(cells, shape, zoom))
            count = _per_pixel(np.count_nonzero(clear, axis=0).astype(np.float32), shape, zoom)
            count = count if total.ndim == 2 else count[..., None]
            planes.append(np.where(count > 0, total / np.maximum(count, 1), resized(target, shape)))
        # Each cell was averaged over other pictures than its neighbours, and so in other light.
        rough = cls(grid, Picture(tuple(planes), like.yuv), image)
        gains = rough._gains(image, grid.shrink(rough.picture))
        for k, (plane, gain) in enumerate(zip(planes, gains, strict=True)):
            rough._light(plane, _per_pixel(gain, plane.shape, grid.zoom(k)), plane)
        return rough

    def lumas(self, pose: Pose) -> tuple[Floats, Floats]:
        """Its `sharpest_plane` and its image's luma in a pose, which a nudged camera keeps."""
        if pose.matrix is None:
            return self._sharpest, self.image[0]
        if (moved := self._moved.get(key := pose.matrix.tobytes())) is None:
            sharpest = pose.to_frame(self._sharpest, zoom=self.grid.factor)
            self._moved.clear()
            moved = self._moved[key] = sharpest, pose.to_frame(self.image[0])
        return moved

    @cached_property
    def _sharpest(self) -> Floats:
        return np.ascontiguousarray(sharpest_plane(self.picture))

    def render(
        self,
        background: Floats,
        pose: Pose,
        dtype: np.dtype[np.generic],
        beyond: Picture | None = None,
    ) -> Picture:
        """The full-size picture of a background image, moved into a frame's pose.

        Where that looks past the plate, it shows the picture `beyond`, or else the plate's edge.
        """
        planes = []
        for k, gain in enumerate(self._gains(background, self.image)):
            plate = self.picture.planes[k]
            lit = np.empty(plate.shape, computable(np.empty(0, dtype)).dtype)
            # Stretched across here, and down in the kernel, which spares a full-size array.
            self._light(plate, resized(gain, (min(len(gain), len(plate)), plate.shape[1])), lit)
            outside = computable(beyond.planes[k]) if beyond else None
            planes.append(
                in_type(pose.to_frame(lit, outside=outside, zoom=self.grid.zoom(k)), dtype)
            )
        return Picture(tuple(planes), self.picture.yuv)

    def blend(
        self, picture: Picture, image: Floats, pose: Pose, cells: Mask, rows: slice, weight: float
    ) -> None:
        """Move the plate toward a picture, in the marked cells of some rows of the grid.

        `image` is the picture on the grid, already aligned.
        """
        self._moved.clear()
        for ours, theirs in zip(self.image, image, strict=True):
            if cells[rows].size:
                cv2.accumulateWeighted(theirs[rows], ours[rows], weight, cells[rows])
        for k, plate in enumerate(self.picture.planes):
            zoom = self.grid.zoom(k)
            lines = slice(int(np.ceil(rows.start * zoom)), int(rows.stop * zoom))
            if plate[lines].size:
                plane = pose.to_reference(computable(picture.planes[k]), zoom=zoom)[lines]
                cv2.accumulateWeighted(
                    plane, plate[lines], weight, _per_pixel(cells[rows], plane.shape, zoom)
                )
                if plate.ndim == 3:
                    self._sharpest[lines] = plate[lines, :, 1]

    @property
    def _pedestal(self) -> float:
        return PEDESTAL * self.grid.unit - self.grid.black  # Keeps every divisor above zero.

    def _gains(self, wanted: Floats, present: Floats) -> list[Floats]:
        """For each plane, what lights a plate whose image is `present` as `wanted`."""
        gains = self.grid.in_planes(wanted, self.picture)
        for new, old in zip(gains, self.grid.in_planes(present, self.picture), strict=True):
            _divide(new.reshape(-1), old.reshape(-1), self._pedestal, PEDESTAL * self.grid.unit)
        return gains

    def _light(self, plate: Floats, gain: Floats, out: Pixels) -> None:
        low, high, rounding = -np.inf, np.inf, 0.0
        if out.dtype.kind == "u":
            low, high, rounding = 0.0, float(np.iinfo(out.dtype).max), 0.5
        plate, gain, out = (each.reshape(len(each), -1) for each in (plate, gain, out))
        _multiply(plate, gain, out, self._pedestal, rounding, low, high)


def sharpest_plane(picture: Picture) -> Pixels:
    """Luma, or green: the one plane that is looked at pixel by pixel."""
    plane = computable(picture.planes[0])
    return plane if plane.ndim == 2 else plane[..., 1]


def _per_pixel(cells: Pixels, shape: tuple[int, ...], zoom: float) -> Pixels:
    """Repeat each cell over its own pixels, also where the last cells are part-filled."""
    whole = (int(np.ceil(cells.shape[0] * zoom)), int(np.ceil(cells.shape[1] * zoom)))
    return np.ascontiguousarray(resized(cells, whole, cv2.INTER_NEAREST)[: shape[0], : shape[1]])


@kernel
def _divide(new: Floats, old: Floats, pedestal: float, least: float) -> None:
    """Turn `new` into a gain. It is 1 where both are equal, also below black."""
    for i in range(len(new)):
        base = max(old[i] + np.float32(pedestal), np.float32(least))
        new[i] = np.float32(1) + (new[i] - old[i]) / base


@kernel
def _multiply(
    plate: Floats,
    gain: Floats,
    out: Pixels,
    pedestal: float,
    rounding: float,
    low: float,
    high: float,
) -> None:
    before, after = np.float32(pedestal), np.float32(rounding - pedestal)
    for y in range(len(out)):
        position = max((y + 0.5) * len(gain) / len(out) - 0.5, 0.0)
        above, below = gain[int(position)], gain[min(int(position) + 1, len(gain) - 1)]
        share = np.float32(position - int(position))
        for x in range(out.shape[1]):
            value = (plate[y, x] + before) * (above[x] + share * (below[x] - above[x])) + after
            out[y, x] = min(max(value, np.float32(low)), np.float32(high))
