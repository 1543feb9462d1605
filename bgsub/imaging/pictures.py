"""Pictures of any type: in gray, at another size, in another type, and their median."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels, Yuv

OPENCV_TYPES = (np.uint8, np.uint16, np.float32)
_TO_FULL_RANGE = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)


def to_gray(picture: Picture) -> Picture:
    """A single full-range plane."""
    image = picture.planes[0]
    if picture.yuv and not picture.yuv.full_range:
        image = cv2.LUT(image, _TO_FULL_RANGE)
    elif image.ndim == 3 and image.dtype in OPENCV_TYPES:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    elif image.ndim == 3:
        image = in_type(image @ Yuv(full_range=True).from_rgb[0, :3], image.dtype)
    return Picture((image,))


def resize(picture: Picture, width: int, height: int) -> Picture:
    """The picture at this size, with planes that are contiguous."""
    chroma = (width + 1) // 2, (height + 1) // 2
    sizes = (width, height), chroma, chroma
    return Picture(tuple(map(writable, map(_resize_plane, picture.planes, sizes))), picture.yuv)


def writable(plane: Pixels) -> Pixels:
    """A plain, contiguous and writable array. numba would compile its kernels again for others."""
    return np.asarray(plane) if plane.flags.carray else np.array(plane, order="C")


def _resize_plane(image: Pixels, size: tuple[int, int]) -> Pixels:
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if image.dtype not in (*OPENCV_TYPES, np.float64):
        return in_type(_resize_plane(image.astype(np.float64), size), image.dtype)
    # Halving averages each 2×2 block, and the last step is too small to alias much. OpenCV's
    # area filter does the same in one go, but takes longer than decoding does.
    while (width, height) != size:
        width, height = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image


def in_type(plane: Pixels, dtype: np.dtype[np.generic]) -> Pixels:
    """Convert to `dtype`, rounding and saturating if that holds whole numbers."""
    if plane.dtype != dtype and dtype.kind in "iu":
        limits = np.iinfo(cast("np.dtype[np.integer]", dtype))
        plane = np.rint(plane).clip(limits.min, limits.max)
    return plane.astype(dtype, copy=False)


def median(arrays: Sequence[Pixels] | Pixels) -> Pixels:
    """The middle value of equally shaped arrays at each place; the upper one of two."""
    return order_statistic(arrays, len(arrays) // 2)


def order_statistic(arrays: Sequence[Pixels] | Pixels, place: int) -> Pixels:
    """The value that sorting equally shaped arrays against each other puts in this place."""
    found = np.empty_like(arrays[0], order="C")
    flat = [array.reshape(-1) for array in arrays]
    # Sorting short rows is many times as fast as `np.median`, and blocks spare a copy of them all.
    # NumPy's vectorised sort takes no type of under 32 bits on most processors.
    wide = np.promote_types(found.dtype, np.int32) if found.itemsize < 4 else found.dtype
    for start in range(0, found.size, 8192):
        block = np.array([each[start : start + 8192] for each in flat]).T.astype(wide, order="C")
        block.sort()
        found.reshape(-1)[start : start + 8192] = block[:, place]
    return found


def median_picture(pictures: Sequence[Picture]) -> Picture:
    """The `median` of each plane."""
    planes = zip(*(picture.planes for picture in pictures), strict=True)
    return Picture(tuple(map(median, planes)), pictures[0].yuv)
