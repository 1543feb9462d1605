"""The working grid: every kind of picture as one small luma and chroma image.

The model and the masks are worked out on this grid, so their constants mean the same at any
frame size, bit depth and channel order. An *image* below is float32 of shape (3, rows, columns):
luma and two chroma differences, in the levels of an 8-bit camera, with black at 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Picture, Pixels
from bgsub.imaging.pictures import OPENCV_TYPES
from bgsub.jit import kernel

# The largest grid, 360×288, and one that is enough, 320×175. Finer sees smaller and fainter
# objects, and is slower.
MAX_CELLS, ENOUGH_CELLS = 104_000, 56_000
# Levels added to both sides of every brightness ratio, so that noise near black makes no ratio.
PEDESTAL = 4.0
# An image with less than this share of another's colourfulness is gray beside it.
GRAY = 0.25
# The grid's own colour axes. Red and blue weigh the same, so that RGB and BGR give the same masks.
_FROM_RGB = np.array([[0.25, 0.5, 0.25], [-0.15, -0.3, 0.45], [0.45, -0.3, -0.15]], np.float32)
_TO_RGB = np.linalg.inv(_FROM_RGB)
_AS_IT_IS = np.ones((1, 1), np.float32)
# What one 8-bit level becomes in the types that 8-bit footage is converted to.
_LEVELS_OF_8_BITS = (257, 256, 1, 1 / 255)


@dataclass(frozen=True)
class Grid:
    """Cells of `factor` × `factor` pixels; an input value is `black + unit × level`."""

    height: int
    width: int
    factor: int
    black: float
    unit: float

    @classmethod
    def suited_to(cls, pictures: Sequence[Picture], max_cells: int = MAX_CELLS) -> Self:
        """A grid of about `max_cells` or fewer, in units that suit these pictures."""
        height, width = pictures[0].shape
        area = height * width
        factor = max(math.ceil(math.sqrt(area / max_cells)), math.isqrt(area // ENOUGH_CELLS))
        if yuv := pictures[0].yuv:
            return cls(height, width, factor, 0 if yuv.full_range else 16, 1)
        if pictures[0].planes[0].dtype == np.uint8:
            return cls(height, width, factor, 0, 1)
        sparse = slice(None, None, 2 * factor + 1)
        values = np.array([picture.planes[0][sparse, sparse] for picture in pictures], np.float64)
        return cls(height, width, factor, *_black_and_unit(values))

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of cells. The last of each may be part-filled."""
        return -(-self.height // self.factor), -(-self.width // self.factor)

    def zoom(self, plane: int) -> float:
        """Pixels per cell in a picture's plane of this number: those after the first are halved."""
        return self.factor / (2 if plane else 1)

    def zero(self, plane: int) -> float:
        """The value of no light, or of no colour, in a picture's plane of this number."""
        return 128 if plane else self.black

    def shrink(self, picture: Picture) -> Floats:
        """Average a picture over each cell."""
        plane, *chroma = map(computable, picture.planes)
        image = np.empty((3, *self.shape), np.float32)
        # numba compiles for a tuple's length, which turns these loop counts into constants.
        cell, one, two, three = (0,) * self.factor, (0,), (0, 0), (0, 0, 0)
        black, unit = float(self.black), float(self.unit)
        if plane.ndim == 3:
            plane = plane.reshape(self.height, -1)
            _average(plane, cell, one, three, _FROM_RGB, black, unit, -np.inf, image)
            return image
        least = 0.0 if picture.yuv else -np.inf  # Nothing is shown as blacker than video's black.
        _average(plane, cell, one, one, _AS_IT_IS, black, unit, least, image[:1])
        for k, halved in enumerate(chroma, 1):
            _average(halved, cell, two, one, _AS_IT_IS, 128.0, 1.0, -np.inf, image[k : k + 1])
        image[1 + len(chroma) :] = 0
        return image

    def conform(self, picture: Picture, like: Picture) -> Picture:
        """A picture of this size, such as a photograph of the scene, in the form of `like`."""
        ours, theirs = like.planes[0], picture.planes[0]
        if (picture.yuv, theirs.ndim, theirs.dtype) == (like.yuv, ours.ndim, ours.dtype):
            return picture
        values = picture.array().astype(np.float32)
        if values.ndim == 2:
            values = np.dstack([values] * 3)
        if theirs.dtype != ours.dtype:  # Other units: match the brightness.
            values *= np.mean(like.array(), dtype=np.float32) / max(values.mean(), 1e-30)
        if like.yuv is None:
            gray = ours.ndim == 2
            return Picture((cv2.cvtColor(values, cv2.COLOR_RGB2GRAY) if gray else values,))
        luma, *chroma = cv2.split(cv2.transform(values, like.yuv.from_rgb))
        halved = (resized(plane, like.planes[1].shape, cv2.INTER_AREA) for plane in chroma)
        return Picture((luma, *halved), like.yuv)

    def in_planes(self, image: Floats, like: Picture) -> list[Floats]:
        """An image in the planes and units of `like`, still one value per cell."""
        if like.yuv:
            return [image[0] + self.black, image[1] + 128, image[2] + 128]
        if like.planes[0].ndim == 2:
            return [image[0] * self.unit + self.black]
        affine = np.column_stack([_TO_RGB * self.unit, [self.black] * 3])
        return [cast("Floats", cv2.transform(cv2.merge(list(image)), affine))]


def colourfulness(image: Floats) -> float:
    """The chroma that half of an image has, and no less than a codec leaves in a gray one."""
    # Blocks are averaged, so that a sensor's colour noise does not count.
    u, v = (cv2.blur(plane[::2, ::2], (7, 7))[::6, ::6] for plane in image[1:])
    chroma = np.sort(np.abs(u) + np.abs(v), axis=None)
    return max(0.75, float(chroma[len(chroma) // 2]))


def computable(plane: Pixels) -> Pixels:
    """A plane in one of the three types that both the kernels and OpenCV take."""
    return plane if plane.dtype in OPENCV_TYPES else plane.astype(np.float32)


def resized(plane: Pixels, shape: tuple[int, ...], how: int = cv2.INTER_LINEAR) -> Pixels:
    """A plane at the height and width that `shape` starts with."""
    if plane.shape[:2] == shape[:2]:
        return plane
    return cv2.resize(plane, (shape[1], shape[0]), interpolation=how)


def _black_and_unit(values: Pixels) -> tuple[float, float]:
    """Find the 8-bit levels inside a wider type, or else spread the values over as many."""
    low, high = float(values.min()), float(values.max())
    for unit in _LEVELS_OF_8_BITS:
        levels = values / unit
        whole = np.abs(levels - levels.round()).max() < 1e-3
        if whole and low >= 0 and 1.5 < high / unit < 255.5:
            return 0, unit
    # Shadows and light scale what lies above zero, so zero stays black unless the values sit on a
    # pedestal (a thermal camera) or below it (differences). A few hot pixels set no scale.
    spread = float(np.ptp(np.quantile(values, [0.001, 0.999]))) or high - low or abs(high) or 1
    return (low - spread if low < 0 else max(0, low - spread)), spread / 255


@kernel
def _average(
    plane: Pixels,
    cell: tuple[int, ...],
    sharers: tuple[int, ...],
    channels: tuple[int, ...],
    mix: Floats,
    black: float,
    unit: float,
    least: float,
    image: Floats,
) -> None:
    """Average a plane over cells, and `mix` its channels into those of the image.

    The first three tuples count by their length. Each `cell` pixels of a row are divided among so
    many `sharers`: 2 for a halved plane. A pixel that two cells share counts in full for both.
    """
    factor, group, depth = len(cell), len(sharers), len(channels)
    side, (height, length), (_, rows, columns) = -(-factor // group), plane.shape, image.shape
    groups = -(-columns // group)
    sums = np.empty(groups * factor * depth, np.float32)
    means = np.empty((depth, groups * group), np.float32)
    # Sums are rounded to steps far below a level, so that 8-bit footage gives the very same image
    # whatever type it comes in.
    steps = 1024 if factor < 3 else 64 if factor < 9 else 4
    to_steps, from_steps = np.float32(steps / unit), np.float32(1 / (steps * side * side))
    for row in range(rows):
        for i in range(length):
            whole = plane[min(row * factor // group, height - 1), i]
            for down in range(1, side):
                whole += plane[min(row * factor // group + down, height - 1), i]
            sums[i] = whole
        for i in range(length, len(sums)):
            sums[i] = sums[i - depth]
        for x in range(groups):
            for sharer in range(group):
                for channel in range(depth):
                    total, left = np.float32(0), x * factor + sharer * factor // group
                    for across in range(side):
                        total += sums[np.uint64((left + across) * depth + channel)]
                    means[channel, x * group + sharer] = np.rint(total * to_steps) * from_steps
        for out in range(depth):
            for x in range(columns):
                total = np.float32(-black / unit if out == 0 else 0)
                for channel in range(depth):
                    total += mix[out, channel] * means[channel, x]
                image[out, row, x] = max(total, np.float32(least))
