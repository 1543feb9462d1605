"""What an earlier fit took for background, and a later one knows to be an object that leaves."""

from functools import lru_cache

import numpy as np

from bgsub.frames import Floats, Mask, Picture
from bgsub.imaging.morphology import grown, labelled
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import Pose


class Parked:
    """Keeps each such object in the background for as long as it has not moved.

    `extra` is what the objects add to the `plate`'s image. `earlier` shows them, in its pose.
    """

    def __init__(self, plate: Plate, extra: Floats, earlier: tuple[Picture, Pose]) -> None:
        self._plate, self._extra, self._earlier = plate, extra, earlier
        self._count, self._labels = labelled(
            grown(np.count_nonzero(extra, axis=0).astype(np.uint8), 5)
        )
        self._plate_with = lru_cache(maxsize=2)(self._paste)

    def restore(self, image: Floats, background: Floats) -> tuple[Floats, Plate]:
        """An image's background and plate, with the objects that the image still shows."""
        gain = background[0].mean() / max(self._plate.image[0].mean(), 1)
        occupied = background + gain * self._extra
        with_them, without = (
            np.bincount(self._labels.ravel(), np.abs(image - each).sum(axis=0).ravel(), self._count)
            for each in (occupied, background)
        )
        there = with_them < without / 2
        plate = self._plate_with(tuple(there)) if there.any() else self._plate
        return np.where(there.take(self._labels), occupied, background), plate

    def _paste(self, there: tuple[bool, ...]) -> Plate:
        cells: Mask = np.take(there, self._labels) * np.uint8(255)
        grid, picture, (earlier, pose) = self._plate.grid, self._plate.picture, self._earlier
        copy = Picture(tuple(plane.copy() for plane in picture.planes), picture.yuv)
        plate, image = Plate(grid, copy, self._plate.image.copy()), grid.shrink(earlier)
        plate.blend(earlier, pose.image_to_reference(image), pose, cells, slice(0, len(cells)), 1)
        return plate
