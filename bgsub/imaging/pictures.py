"""A picture of any type in gray, or at another size."""

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels

OPENCV_TYPES = (np.uint8, np.uint16, np.float32)
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_FULL_RANGE = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)


def to_gray(picture: Picture) -> Picture:
    """A single full-range plane."""
    image = picture.planes[0]
    if picture.yuv and not picture.yuv.full_range:
        image = cv2.LUT(image, _TO_FULL_RANGE)
    elif image.ndim == 3 and image.dtype in OPENCV_TYPES:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    elif image.ndim == 3:
        image = _cast(image @ _LUMA, like=image)
    return Picture((image,))


def resize(picture: Picture, width: int, height: int) -> Picture:
    """The picture at this size, with planes that are contiguous."""
    chroma = (width + 1) // 2, (height + 1) // 2
    sizes = (width, height), chroma, chroma
    # Read-only arrays are copied too: numba would compile each kernel again for them.
    planes = (
        np.require(plane, requirements=["C", "A", "W", "E"])
        for plane in map(_resize_plane, picture.planes, sizes)
    )
    return Picture(tuple(planes), picture.yuv)


def _resize_plane(image: Pixels, size: tuple[int, int]) -> Pixels:
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if image.dtype not in (*OPENCV_TYPES, np.float64):
        return _cast(_resize_plane(image.astype(np.float64), size), like=image)
    # Halving averages each 2×2 block, and the last step is too small to alias much. OpenCV's
    # area filter does the same in one go, but takes longer than decoding does.
    while (width, height) != size:
        width, height = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image


def _cast(values: Pixels, *, like: Pixels) -> Pixels:
    return (values if like.dtype.kind == "f" else values.round()).astype(like.dtype)
