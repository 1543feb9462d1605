"""Follow a camera that turns or zooms, by finding each frame in a mosaic of those before it."""

from bisect import bisect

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
    locate,
    shifted,
    warp,
)
from bgsub.imaging.grid import Grid
from bgsub.imaging.sampling import Sampler

# A sweep ends when the box round it is this many times its widest frame, or that is twice as many
# times its narrowest. Larger sweeps remember more, but each sample covers less of them.
LARGEST = 3.0
# A sweep makes a panorama if most of its frames are this flat. Less lets more parallax in.
FLAT = 0.4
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
        start = shifted(_MARGIN * columns, _MARGIN * rows)
        self._corners, self._areas, self._travel = footprint(start, grid.shape), (1.0, 1.0), 0.0
        self._take(frame, as_bytes(image[0]), start, (1, 1))

    @property
    def is_flat(self) -> bool:
        """Whether one homography for each frame explains the scene."""
        return bool(np.median(self._shares, axis=0)[1] >= FLAT)

    @property
    def usually_found(self) -> float:
        """The share of a frame that is commonly found in the mosaic."""
        return float(np.median(self._shares, axis=0)[0])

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
        flow = locate(self._mosaic, luma, self.guesses(index))
        return flow if flow.found >= SAME_SCENE and area(flow.homography, luma.shape) > 0 else None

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

    def _take(
        self, frame: Frame, luma: Mask, pose: Homography, shares: tuple[float, float]
    ) -> None:
        corners, size = footprint(pose, luma.shape), area(pose, luma.shape)
        left, top, width, height = cv2.boundingRect(corners.clip(0))
        part = self._mosaic[top : top + height, left : left + width]
        if part.size:
            into = np.linalg.inv(pose) @ shifted(left, top)
            new = (part == 0) & (warp(np.full_like(luma, 255), into, part.shape) == 255)
            np.copyto(part, warp(np.maximum(luma, 1), into, part.shape), where=new)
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
