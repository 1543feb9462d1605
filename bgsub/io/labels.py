"""What masks and ground truth share: numbered files, and the many ways to store "foreground"."""

import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from bgsub.analysis.scores import SHADOW
from bgsub.errors import InputError
from bgsub.frames import Mask, Pixels
from bgsub.io.sources.files import images_in
from bgsub.io.sources.reader import Damaged
from bgsub.io.sources.stills import read_still

# Channels that differ by more than this are a colour, rather than gray with compression noise.
_COLOUR_SPREAD = 48


def numbered_images(folder: Path) -> dict[int, Path]:
    """The images in a folder, in order, by the one number in their names that changes."""
    named = [
        (path, [int(digits) for digits in re.findall(r"\d+", path.stem)])
        for path in images_in(folder)
    ]
    named = [(path, numbers) for path, numbers in named if numbers]
    if not named:
        raise InputError(f"{folder}: its images have no frame numbers; name them like 000001.png")
    first, model = named[0]
    changing: set[int] = set()
    for path, numbers in named:
        pairs = enumerate(zip(model, numbers, strict=False))
        changing |= {place for place, (a, b) in pairs if a != b}
        if len(changing) > 1 or len(numbers) != len(model):
            raise InputError(
                f"{folder}: cannot tell which number is the frame's in {first.name} and "
                f"{path.name}; keep one sequence in the folder, named like 000001.png"
            )
    place = changing.pop() if changing else -1
    files: dict[int, Path] = {}
    for path, numbers in named:
        if (other := files.setdefault(numbers[place], path)) != path:
            raise InputError(
                f"{folder}: {other.name} and {path.name} have the same frame number; "
                "keep one sequence in the folder"
            )
    return dict(sorted(files.items()))


def is_jpeg(path: Path) -> bool:
    """Whether compression will have blurred the values in an image file."""
    return path.suffix.lower() in (".jpg", ".jpeg", ".jpe", ".jfif")


def read_gray(path: Path) -> Pixels:
    """An image file as one plane; see `as_gray`."""
    try:
        return as_gray(read_still(path))
    except Damaged as cause:
        raise InputError(f"{path}: {cause}; replace the file") from None


def as_gray(image: Pixels) -> Pixels:
    """One plane, in which gray keeps its value, a bright colour is white and a dark one black."""
    if image.ndim == 2:
        return image
    red, green, blue = np.ascontiguousarray(np.moveaxis(image, 2, 0))
    high: Pixels = np.maximum(np.maximum(red, green), blue)
    if image.dtype == np.uint8:
        coloured = high - np.minimum(np.minimum(red, green), blue) > _COLOUR_SPREAD
        high[coloured] = np.where(high[coloured] > 127, 255, 0)
    return high


def gain_to_8_bits(images: Iterable[Pixels]) -> float:
    """The factor that brings the foreground of a sequence to 255.

    No single frame can tell: one that holds only 0 and 1 may be an empty frame with codec noise.
    """
    peak = 0.0
    for image in images:
        peak = max(peak, float(image.max()))
        if image.dtype == np.uint8 and peak >= SHADOW:
            return 1
    if 2**15 <= peak < 2**16:
        return 255 / 65535
    return 1 if peak in (127, 254, 255) else 255  # Else 0 to 1, or a number for each object.


def to_8_bits(image: Pixels, gain: float) -> Mask:
    """Multiply, round and clip."""
    if image.dtype != np.uint8:
        image = image.astype(np.float32).clip(0, 2**16)  # Much more would overflow in OpenCV.
    return np.asarray(cv2.convertScaleAbs(image, alpha=gain), np.uint8)
