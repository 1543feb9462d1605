"""Sequences of image files, and animated images."""

import io
import logging
import warnings
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from bgsub.errors import InputError
from bgsub.frames import Picture, Pixels
from bgsub.imaging.pictures import to_gray
from bgsub.io import sources
from bgsub.io.sources.files import TIFF_SIGNATURES
from bgsub.io.sources.pixels import Orientation, plain
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import (
    DEFAULT_FPS,
    Damaged,
    Entries,
    Entry,
    Reader,
    as_damage,
    check_size,
    too_large,
)

# libpng would otherwise remark on the colour profile of every frame.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

# Pillow goes by content, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "GIF", "JPEG2000", "AVIF", "TGA")


class StillsReader(Reader):
    """One frame a file."""

    def __init__(self, name: str, paths: list[Path]) -> None:
        self.name, self.paths, self.count = name, tuple(paths), len(paths)
        self._in_colour = _is_colour(paths)

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        return self.steady(self._read, len(self.paths), start, step)

    def label(self, index: int) -> str:
        return self.paths[index].name if len(self.paths) > 1 else "the image"

    def time_of_day(self, index: int, time: float) -> datetime | None:
        path = self.paths[index]
        with suppress(Damaged), as_damage(), _open(path, path.read_bytes()) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
            return datetime.strptime(tags[ExifTags.Base.DateTimeOriginal], "%Y:%m:%d %H:%M:%S")
        return None

    def _read(self, index: int) -> Pixels:
        image = read_still(self.paths[index])
        if (image.ndim == 3) == self._in_colour:
            return image
        return np.dstack([image] * 3) if self._in_colour else to_gray(Picture((image,))).planes[0]


class AnimationReader(Reader):
    """Animated WebP and AVIF, which FFmpeg reads as a single frame or not at all."""

    timed = True

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        if first := next(self.entries(Position(0), 1, []), None):
            self.fps = 1 / first.length

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        path, time = self.paths[0], 0.0
        try:
            with as_damage(), _open(path, path.read_bytes()) as image:
                self.count = count = getattr(image, "n_frames", 0)
                for index in range(count):  # Each is drawn over the one before, so all are decoded.
                    image.seek(index)
                    pixels = _upright(image, np.asarray(image.convert("RGB")))
                    length = image.info["duration"] / 1000 or 1 / DEFAULT_FPS
                    yield Entry(index, time, length, partial(Picture, (pixels,)))
                    time += length
        except Damaged:
            faults.append("the file cannot be read to its end")


def animation_format(path: Path) -> str | None:
    """Pillow's name for the format of an animated image, and None for any other file."""
    quiet = warnings.catch_warnings(action="ignore")
    with quiet, suppress(Damaged), as_damage(), _open(path, path.read_bytes()) as image:
        return image.format if _is_animated(image) else None
    return None


def read_still(path: Path) -> Pixels:
    """An upright gray or RGB image, at its own depth. Raises Damaged."""
    try:
        if not path.is_file():
            raise Damaged("is missing, or not a regular file")
        with path.open("rb", buffering=0) as file:
            head = file.read(4)
            file.seek(0)
            data = b"" if head in TIFF_SIGNATURES else file.readall()
    except OSError as error:
        raise Damaged(f"cannot be read ({error.strerror})") from None
    if not head:
        raise Damaged("is empty")
    if not data:
        return sources.tiff.read_tiff_still(path)

    with as_damage(), _open(path, data) as image:
        if _is_animated(image):
            raise InputError(
                f"{path}: is animated, not one frame of a sequence; give it on its own"
            )
        return _upright(image, plain(_decode(image, data)))


def _upright(image: Image.Image, pixels: Pixels) -> Pixels:
    # Asked for EXIF that it has not met yet, Pillow decodes a whole PNG to look for it.
    tag = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else None
    return Orientation.from_exif(tag).apply(pixels)


def _open(path: Path, data: bytes) -> Image.Image:
    """Read the header only."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise too_large(path) from None
    check_size(path, *image.size)
    return image


def _decode(image: Image.Image, data: bytes) -> Pixels:
    """Pillow is slower than these decoders, and cuts 16-bit colour to 8, so it gets the rest."""
    if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
        # libjpeg fills a cut file with gray. Pillow has read up to the start of the scan.
        if data.rfind(b"\xff\xd9") < image.fp.tell():  # type: ignore[attr-defined]
            raise Damaged("is cut off")
        return imagecodecs.jpeg8_decode(data)
    if image.format == "PNG":
        if data.rfind(b"IEND") < 0:
            raise Damaged("is cut off")
        return imagecodecs.png_decode(data)
    if image.format == "BMP" and len(data) < int.from_bytes(data[2:6], "little"):
        raise Damaged("is cut off")
    if image.format in ("BMP", "PPM", "JPEG2000"):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if pixels is None:
            raise Damaged("cannot be decoded")
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))


def _is_animated(image: Image.Image) -> bool:
    # The further pictures in a phone's JPEG are depth maps and previews.
    return image.format != "MPO" and getattr(image, "is_animated", False)


def _is_colour(paths: list[Path]) -> bool:
    """Optimisers save a blank frame as gray, so the first frame alone does not tell."""
    kinds = []
    with warnings.catch_warnings(action="ignore"):  # Pillow warns of sizes that we then refuse.
        for path in dict.fromkeys([paths[0], paths[len(paths) // 2], paths[-1]]):
            with suppress(Damaged):
                kinds.append(read_still(path).ndim)
            if 3 in kinds:
                break
    return 3 in kinds or not kinds
