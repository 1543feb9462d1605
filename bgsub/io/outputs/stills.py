"""Outputs that are images: exact masks, the clean plate and the preview of the regions."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bgsub.analysis import regions
from bgsub.frames import Mask, Picture, Pixels, Separation
from bgsub.imaging.pictures import median_picture
from bgsub.imaging.sampling import Sampler
from bgsub.io.images import write_image
from bgsub.io.outputs import Output
from bgsub.io.write_queue import WriteQueue
from bgsub.render import marks
from bgsub.render.display import Display
from bgsub.render.stitching import Stitcher

# The fewest and the most backgrounds that a plate is the median of, and their memory.
PLATE_SAMPLES = 5, 21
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


class MedianBackground(Output):
    """The median of backgrounds spread evenly over the clip, however long it turns out to be."""

    def __init__(self) -> None:
        self._samples = Sampler[Picture](PLATE_SAMPLES[-1])

    def write(self, separation: Separation) -> None:
        if self._samples.wants(separation.index):
            picture = separation.background_picture
            fitting = PLATE_BYTES // picture.nbytes
            self._samples.capacity = int(np.clip(fitting, *PLATE_SAMPLES))
            self._samples.offer(separation.index, picture)

    def image(self) -> Pixels:
        """The plate of the frames so far, in the input's type."""
        return median_picture(self._samples.items).array()


class PlateImage(MedianBackground):
    """The plate as a file. Where the camera turned, it is the panorama of the widest shot."""

    def __init__(self, path: Path, display: Display) -> None:
        super().__init__()
        self._path, self._display, self._stitcher = path, display, Stitcher()

    def write(self, separation: Separation) -> None:
        super().write(separation)
        self._stitcher.add(separation)

    def finish(self, end: float) -> None:
        panorama = self._stitcher.panorama()
        plate = self.image() if panorama is None else panorama
        if plate.dtype not in (np.uint8, np.uint16):  # PNG holds no other type.
            import tifffile

            kind = "rgb" if plate.ndim == 3 else "minisblack"
            tifffile.imwrite(self._path.with_suffix(".tif"), plate, photometric=kind)
            plate = self._display.levels(plate, np.uint16)
        write_image(self._path, plate)


@dataclass
class RegionPreview(Output):
    """The regions and zones, drawn over the first frame at the input's own `size`."""

    path: Path
    display: Display
    watched: Mask | None
    zones: Mapping[str, Mask]
    size: tuple[int, int]
    _drawn = False

    def write(self, separation: Separation) -> None:
        if not self._drawn:
            scene = marks.canvas(self.display.levels(separation.frame), self.size)
            regions.draw_preview(scene, self.watched)
            marks.outline_zones(scene, self.zones)
            write_image(self.path, scene)
            self._drawn = True
