"""Follow a camera that turns or zooms, by finding each frame in a mosaic of those before it."""

from bisect import bisect
from collections.abc import Sequence

import cv2
import numpy as np

from bgsub.frames import Floats, Frame, Mask
from bgsub.imaging.flow import (
    SAME_SCENE,
    Flow,
    Homography,
    area,
    as_bytes,
    distance,
    footprint,
    inverse,
    locate,
    shifted,
    warp,
)
from bgsub.imaging.grid import Grid
from bgsub.imaging.morphology import square
from bgsub.imaging.overlays import in_picture
from bgsub.imaging.sampling import Sampler

# A sweep ends when the box round it is this many times its widest frame, or that is twice as many
# times its narrowest. Larger sweeps remember more, but each sample covers less of them.
LARGEST = 2.5
# A sweep makes a panorama if most of its frames are this flat. Less lets more parallax in.
FLAT = 0.35
# Two frames agree on a place within these levels. More lets passing objects into the mosaic.
SAME_LEVEL = 8
# A frame that is not within so many cells of a guess needs this share of what is usually found.
NEAR, DOUBT = 3, 0.6
_MARGIN = 2  # Frames of room on each side of the first.


class Sweep:
    """Some frames of one scene, with the homography from each into a mosaic of them all."""

    def __init__(self, grid: Grid, frame: Frame, image: Floats, samples: int) -> None:
        self.grid, self.samples = grid, Sampler[tuple[Frame, Homography]](samples)
        self.indices: list[int] = []
        self._poses: list[Homography] = []
        self._shares: list[tuple[float, float]] = []  # Each frame's `found` and `flatness`.
        rows, columns = grid.shape
        self._mosaic = np.zeros(((2 * _MARGIN + 1) * rows, (2 * _MARGIN + 1) * columns), np.uint8)
        self._latest, self._settled = np.zeros((2, *self._mosaic.shape), np.uint8)
        start = shifted(_MARGIN * columns, _MARGIN * rows)
        self._corners, self._areas, self._travel = footprint(start, grid.shape), (1.0, 1.0), 0.0
        self._take(frame, as_bytes(image[0]), start, (0, 1))

    @property
    def is_flat(self) -> bool:
        """Whether one homography for each frame explains the scene."""
        return bool(np.median(self._shares, axis=0)[1] >= FLAT)

    @property
    def _doubtful(self) -> float:
        """A frame of which less than this share is found may have been matched to objects."""
        return max(SAME_SCENE, DOUBT * float(np.median(self._shares[-50:], axis=0)[0]))

    @property
    def is_full(self) -> bool:
        """Whether the camera has seen as much as one panorama should hold."""
        (least, most), size = self._areas, np.ptp(self._corners, axis=0) / self.grid.shape[::-1]
        return bool(
            size.prod() > LARGEST * most or most > 2 * LARGEST * least or size.max() > _MARGIN + 0.8
        )

    def find(self, index: int, image: Floats) -> Flow | None:
        """The flow into the mosaic of a frame that comes soon after the last."""
        luma = as_bytes(image[0])
        guesses = self.guesses(index)
        flow = locate(self._mosaic, luma, guesses)
        expected = min(distance(flow.homography, guess, luma.shape) for guess in guesses) < NEAR
        sure = flow.found >= (SAME_SCENE if expected else self._doubtful)
        return flow if sure and area(flow.homography, luma.shape) > 0 else None

    def add(self, frame: Frame, image: Floats) -> bool:
        """Extend the sweep to a frame, if that can be found."""
        if flow := self.find(frame.index, image):
            pose = flow.homography / flow.homography[2, 2]
            self._take(frame, as_bytes(image[0]), pose, (flow.found, flow.flatness))
        return bool(flow)

    def guesses(self, index: int) -> list[Homography]:
        """Where any frame may be: if the camera kept its pace, paused or turned back."""
        if len(self.indices) == 1:
            return self._poses
        after = min(max(bisect(self.indices, index), 1), len(self.indices) - 1)
        start, end = self.indices[after - 1 : after + 1]
        first, second = self._poses[after - 1 : after + 1]
        return [first + (second - first) * min((index - start) / (end - start), 3), second, first]

    def _paste(self, luma: Mask, pose: Homography, box: Sequence[int]) -> None:
        """A place is settled once two frames running agree on it, and blank while they differ."""
        left, top, width, height = box
        part = np.s_[top : top + height, left : left + width]
        mosaic, latest, settled = self._mosaic[part], self._latest[part], self._settled[part]
        if not mosaic.size:
            return
        into = inverse(pose) @ shifted(left, top)
        seen = warp(np.maximum(luma, 1), into, mosaic.shape, edge=True)
        inside = warp(255 * in_picture(luma), into, mosaic.shape) == 255
        again = inside & (latest > 0)
        gain = (np.median(latest[again] / seen[again])) if again.any() else 1
        change = cv2.blur((np.abs(gain * seen - latest) * again).astype(np.float32), (5, 5))
        differs = (
            cv2.morphologyEx((change > SAME_LEVEL).view(np.uint8), cv2.MORPH_OPEN, square(5)) > 0
        )
        np.copyto(mosaic, seen * ~(differs & again), where=inside & (settled == 0))
        settled |= again & ~differs
        np.copyto(latest, seen, where=inside)

    def _take(
        self, frame: Frame, luma: Mask, pose: Homography, shares: tuple[float, float]
    ) -> None:
        corners, size = footprint(pose, luma.shape), area(pose, luma.shape)
        self._paste(luma, pose, cv2.boundingRect(corners.clip(0)))
        if self._poses:  # Samples are spread over both the time and the way that the camera goes.
            moved = distance(pose, self._poses[-1], luma.shape)
            self._travel += 200 * moved / max(luma.shape)
        self.samples.offer(frame.index + round(self._travel), (frame, pose))
        everywhere = np.vstack([self._corners, corners])
        self._corners = np.stack([everywhere.min(axis=0), everywhere.max(axis=0)])
        self._areas = min(self._areas[0], size), max(self._areas[1], size)
        self.indices.append(frame.index)
        self._poses.append(pose)
        self._shares.append(shares)
