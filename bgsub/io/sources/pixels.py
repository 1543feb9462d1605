"""The steps that bring decoded pixels into the form of a Picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels

_LUMA = np.array([0.299, 0.587, 0.114])
_TO_FULL_RANGE = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)
_OPENCV_TYPES = (np.uint8, np.uint16, np.float32)


@dataclass(frozen=True)
class Orientation:
    """What makes a stored image upright: first a transposition, then flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> "Orientation":
        """From the orientation tag of EXIF and TIFF."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    def apply(self, image: Pixels) -> Pixels:
        """The upright image, which is `image` itself if it is upright already."""
        if image.dtype not in _OPENCV_TYPES:
            image = image.swapaxes(0, 1) if self.transpose else image
            return image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        if self.transpose:
            image = cv2.transpose(image)
        if self.flip_x or self.flip_y:
            image = cv2.flip(image, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return image


def plain(image: Pixels) -> Pixels:
    """An (H, W) or (H, W, 1 to 4) image as (H, W) or (H, W, 3) numbers in native byte order."""
    if image.dtype == bool:
        image = image * np.uint8(255)
    image = image.astype(image.dtype.newbyteorder("="), copy=False)
    if image.ndim == 2 or image.shape[2] == 3:
        return image
    if image.shape[2] < 3:
        return image[..., 0]
    if image.shape[2] == 4 and image.dtype in _OPENCV_TYPES:
        return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
    return image[..., :3]


def to_gray(picture: Picture) -> Picture:
    """A single full-range plane."""
    image = picture.planes[0]
    if picture.yuv and not picture.yuv.full_range:
        image = cv2.LUT(image, _TO_FULL_RANGE)
    elif image.ndim == 3 and image.dtype in _OPENCV_TYPES:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    elif image.ndim == 3:
        image = _cast(image @ _LUMA, like=image)
    return Picture((image,))


def resized(picture: Picture, width: int, height: int) -> Picture:
    """The picture at this size, with planes that are contiguous."""
    chroma = (width + 1) // 2, (height + 1) // 2
    sizes = (width, height), chroma, chroma
    # Read-only arrays are copied too: numba would compile each kernel again for them.
    planes = (
        np.require(plane, requirements=["C", "A", "W", "E"])
        for plane in map(_resize, picture.planes, sizes)
    )
    return Picture(tuple(planes), picture.yuv)


def _resize(image: Pixels, size: tuple[int, int]) -> Pixels:
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if image.dtype not in (*_OPENCV_TYPES, np.float64):
        return _cast(_resize(image.astype(np.float64), size), like=image)
    # Halving averages each 2×2 block, and the last step is too small to alias much. OpenCV's
    # area filter does the same in one go, but takes longer than decoding does.
    while (width, height) != size:
        width, height = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image


def _cast(values: Pixels, *, like: Pixels) -> Pixels:
    return (values if like.dtype.kind == "f" else values.round()).astype(like.dtype)
