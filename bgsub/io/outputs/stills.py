"""Outputs that are images: exact masks, the clean plate and the preview of the regions."""

from pathlib import Path

import numpy as np

from bgsub.analysis import regions
from bgsub.frames import Mask, Picture, Pixels, Separation
from bgsub.io.images import write_image
from bgsub.io.outputs import Output
from bgsub.io.write_queue import WriteQueue
from bgsub.render.display import Display

# The backgrounds that a plate is the median of. More outvote a longer stay, and hold more memory.
PLATE_SAMPLES = range(5, 33)
PLATE_BYTES = 150e6


class MaskImages(Output):
    """A PNG for each frame, named for its place in the input, counted from 1."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._queue = folder, WriteQueue()

    def write(self, separation: Separation) -> None:
        path = self._folder / f"{separation.index + 1:06}.png"
        self._queue.submit(write_image, path, separation.mask)

    def finish(self, end: float) -> None:
        self._queue.wait()

    def close(self) -> None:
        self._queue.close()


class Plate(Output):
    """The median of backgrounds spread evenly over the clip, however long it turns out to be."""

    def __init__(self, path: Path, display: Display) -> None:
        self._path, self._display = path, display
        self._samples: list[Picture] = []
        self._seen, self._step = 0, 1

    def write(self, separation: Separation) -> None:
        if self._seen % self._step == 0:
            self._samples.append(separation.background_picture)
            held = len(self._samples) * sum(plane.nbytes for plane in self._samples[0].planes)
            full = held > PLATE_BYTES or len(self._samples) > PLATE_SAMPLES[-1]
            if full and len(self._samples) > PLATE_SAMPLES[0]:
                self._samples, self._step = self._samples[::2], 2 * self._step
        self._seen += 1

    def finish(self, end: float) -> None:
        planes = zip(*(sample.planes for sample in self._samples), strict=True)
        plate = Picture(tuple(map(_median, planes)), self._samples[0].yuv).array()
        if plate.dtype not in (np.uint8, np.uint16):  # PNG holds no other type.
            import tifffile

            kind = "rgb" if plate.ndim == 3 else "minisblack"
            tifffile.imwrite(self._path.with_suffix(".tif"), plate, photometric=kind)
            plate = self._display.levels(plate, np.uint16)
        write_image(self._path, plate)


class RegionPreview(Output):
    """The regions, drawn over the first frame at the input's own size."""

    def __init__(
        self, path: Path, display: Display, watched: Mask | None, size: tuple[int, int]
    ) -> None:
        self._path, self._display, self._watched, self._size = path, display, watched, size
        self._drawn = False

    def write(self, separation: Separation) -> None:
        if not self._drawn:
            scene = self._display.levels(separation.frame)
            write_image(self._path, regions.preview(scene, self._watched, self._size))
            self._drawn = True


def _median(images: tuple[Pixels, ...]) -> Pixels:
    """Row by row, to need no second copy of them all."""
    middle = len(images) // 2
    rows = (np.stack(row, axis=-1) for row in zip(*images, strict=True))
    return np.stack([np.sort(row, axis=-1)[..., middle].copy() for row in rows])
