"""Sequences of image files, and single files that may be animated."""

import io
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from bgsub.errors import InputError
from bgsub.frames import Picture, Pixels
from bgsub.io.sources.files import TIFF_SUFFIXES
from bgsub.io.sources.pixels import Orientation, plain, to_gray
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import Damaged, Entry, Reader, check_size, too_large

_EXIF_ORIENTATION = 0x0112
# Pillow goes by content, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "GIF", "TIFF", "JPEG2000", "AVIF", "TGA")


class StillsReader(Reader):
    """One frame a file."""

    def __init__(self, name: str, paths: list[Path]) -> None:
        self.name, self.paths, self.count = name, tuple(paths), len(paths)
        # Optimisers save a blank frame as gray, so the first alone does not show a gray sequence.
        self._color = any(map(_is_color, (paths[0], paths[len(paths) // 2], paths[-1])))

    def entries(
        self, start: Position, step: int, faults: list[str]
    ) -> Generator[Entry, None, None]:
        return self.steady(self._read, len(self.paths), start, step)

    def label(self, index: int) -> str:
        return self.paths[index].name

    def _read(self, index: int) -> Pixels:
        image = read_still(self.paths[index])
        if (image.ndim == 3) == self._color:
            return image
        return np.dstack([image] * 3) if self._color else to_gray(Picture((image,))).planes[0]


def open_image(path: Path) -> Reader:
    """A reader for a single image file."""
    return StillsReader(str(path), [path])


def read_still(path: Path) -> Pixels:
    """An upright gray or RGB image, at its own depth. Raises Damaged."""
    if path.suffix.lower() in TIFF_SUFFIXES:
        from bgsub.io.sources.tiff import read_tiff_still

        return read_tiff_still(path)
    data = path.read_bytes()
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def _is_color(path: Path) -> bool:
    with suppress(Damaged):
        return read_still(path).ndim == 3
    return False
