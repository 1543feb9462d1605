"""Grow, trim and label the shapes in a mask."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Mask, Pixels
from bgsub.jit import kernel


@cache
def square(side: int) -> Mask:
    """A square structuring element: OpenCV's fast case."""
    return np.ones((side, side), np.uint8)


def grown(mask: Pixels, side: int) -> Mask:
    """A mask with a square of this side round each of its cells."""
    return cast("Mask", cv2.dilate(mask, square(side)))


def closed(mask: Pixels, side: int) -> Mask:
    """A mask without the gaps that are too narrow for a square of this side."""
    return cast("Mask", cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(side)))


def labelled(mask: Pixels, connectivity: int = 8) -> tuple[int, NDArray[np.int32]]:
    """The number of labels, and each cell's: 0 outside the mask, and then one for each blob."""
    count, labels = cv2.connectedComponents(mask, connectivity=connectivity)
    return count, cast("NDArray[np.int32]", labels)


@kernel
def blocks(plane: Mask, least: int) -> Mask:
    """Mark with 255 the cells of each 2×2 block whose values are all `least` or more."""
    rows, columns = plane.shape
    found, level = np.empty_like(plane), np.uint8(least)
    # The blocks above and below a row, each by its right column.
    above, below = np.zeros(columns + 1, np.uint8), np.zeros(columns + 1, np.uint8)
    for y in range(rows):
        for x in range(columns - 1 if y + 1 < rows else 0):
            low = min(min(plane[y, x], plane[y, x + 1]), min(plane[y + 1, x], plane[y + 1, x + 1]))
            below[x + 1] = 255 if low >= level else 0
        for x in range(columns):
            found[y, x] = above[x] | above[x + 1] | below[x] | below[x + 1]
        above, below = below, above
        for x in range(columns):
            below[x] = 0
    return found
