"""From a mask of cells to a mask of pixels: exact outlines, and objects smaller than a cell."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.grid import PEDESTAL
from bgsub.imaging.plate import sharpest_plane
from bgsub.jit import kernel

# A speck differs from the plate by this many levels, and by this many times what its
# surroundings usually do. Lower finds fainter specks, and more glints and codec errors.
SPECK_FLOOR, ABOVE_USUAL = 20.0, 1.5
# It must also exceed that by this many times the plate's own contrast there, since edges tremble.
TREMBLE = 1.0
# Pixels move an outline only if the object differs by this many levels; else it is interpolated.
CLEAR_CONTRAST = 12.0
# An outline lies at this share of the object's contrast.
OUTLINE = 0.4

Real = float | np.float32
_Speck = tuple[float, float]  # The least contrast of a speck, and the factor on the clutter.


class _View(NamedTuple):
    """A frame and its plate in pixels; they and the background in cells; and the grid's units."""

    plane: Pixels
    plate: Floats
    plate_luma: Floats
    luma: Floats
    background: Floats
    factor: int
    unit: np.float32
    offset: np.float32


def pixel_mask(
    estimate: Estimate, background: Floats, cells: Mask, clutter: Floats, sensitivity: float
) -> Mask:
    """The full-size mask of a frame. The other arrays are on the grid, in the frame's pose."""
    grid, pose, mask = (
        estimate.plate.grid,
        estimate.pose,
        np.zeros(estimate.picture.shape, np.uint8),
    )
    # What a cell shows, a line two pixels wide through it shows `factor / 2` times as strongly.
    speck = SPECK_FLOOR / sensitivity, ABOVE_USUAL * max(1, grid.factor / 2) / sensitivity
    stirred = _stirred(estimate.image[0], background[0], cells, clutter, speck, grid.factor)
    has_cells = cv2.hasNonZero(cells)
    if not (len(stirred) or has_cells):
        return mask
    view = _View(
        sharpest_plane(estimate.picture),
        *estimate.plate.lumas(pose),
        estimate.image[0],
        background[0],
        grid.factor,
        np.float32(grid.unit),
        np.float32(PEDESTAL * grid.unit - grid.black),
    )
    if has_cells:
        around = cv2.blur(cells, (3, 3), borderType=cv2.BORDER_REPLICATE)
        _draw(cells, around, view, mask)
    if len(stirred):
        _find_specks(stirred, clutter, speck, view, mask)
    return mask


@kernel
def _least(speck: _Speck, clutter: np.float32) -> np.float32:
    return max(np.float32(speck[0]), np.float32(speck[1]) * clutter)


@kernel
def _gain(background: np.float32, plate: np.float32) -> np.float32:
    """What lights a cell of the plate as the background."""
    return np.float32((background + PEDESTAL) / (np.maximum(plate, 0) + PEDESTAL))


@kernel
def _error(seen: float, plate: np.float32, gain: np.float32, offset: np.float32) -> np.float32:
    """A pixel's distance from its background, which is (plate + offset) × gain − offset."""
    return abs(np.float32(seen) + offset - (plate + offset) * gain)


@kernel
def _stirred(
    luma: Floats, background: Floats, cells: Mask, clutter: Floats, speck: _Speck, factor: int
) -> NDArray[np.int32]:
    """The unmasked cells that may hold a speck: their mean has changed enough for half of one."""
    rows, columns = luma.shape
    share, reach = np.float32(min(1, 2 / factor**2)), 2 + 2 // factor
    found, count, changed = np.empty(luma.size, np.int32), 0, np.zeros(columns // 8 + 1, np.uint64)
    flags = changed.view(np.uint8)  # So that eight cells without a change are passed over at once.
    line = np.zeros(columns + 2 * reach, np.float32)
    before, own, after = line[:columns], line[reach:], line[2 * reach :]
    for y in range(rows):
        for x in range(columns):
            own[x] = luma[y, x] - background[y, x]
        for x in range(columns):  # Light changes the cells on both sides as much.
            change = min(abs(own[x]), min(abs(own[x] - before[x]), abs(own[x] - after[x])))
            flags[x] = (change > share * _least(speck, clutter[y, x])) & (cells[y, x] == 0)
        for eight in range(len(changed)):
            for x in range(8 * eight, 8 * eight + 8 * (changed[eight] > 0)):
                if flags[x] and _is_alone(
                    luma, background, y, x, reach, _least(speck, clutter[y, x])
                ):
                    found[count], count = y * columns + x, count + 1
    return found[:count]


@kernel
def _is_alone(luma: Floats, background: Floats, y: int, x: int, reach: int, least: Real) -> bool:
    """A shadow's edge or a larger object also stands out, but not on all four sides."""
    for i in y, max(y - reach, 0), min(y + reach, len(luma) - 1):
        for j in max(x - reach, 0), min(x + reach, luma.shape[1] - 1), x:
            if 2 * abs(luma[i, j] - background[i, j]) > least and (i != y or j != x):
                return False
    return True


@kernel
def _draw(cells: Mask, around: Pixels, view: _View, mask: Mask) -> None:
    """Fill inner cells. On an outline, add the pixels' own evidence to the interpolated mask.

    `around` is the mean of each 3×3 cells. Unsigned indices are faster.
    """
    plane, plate, plate_luma, luma, background, factor, unit, offset = view
    (rows, columns), (height, width), one = cells.shape, mask.shape, np.float32(1)
    # How far each pixel of a cell lies toward the next cell, or if negative toward the one before.
    toward = np.empty(factor, np.float32)
    for step in range(factor):
        toward[step] = (step + 0.5) / factor - 0.5
    for row in range(rows):
        touched, top = np.uint8(0), row * factor
        for column in range(columns):
            touched = np.uint8(touched | around[row, column])
        above, below = np.uint64(max(row - 1, 0)), np.uint64(min(row + 1, rows - 1))
        for column in range(columns if touched else 0):
            inside = np.float32(around[row, column])
            left = column * factor
            for y in range(top, min(top + factor, height) if inside == 255 else 0):
                for x in range(left, min(left + factor, width)):
                    mask[np.uint64(y), np.uint64(x)] = 255
            if inside == 0 or inside == 255:
                continue
            before, after = np.uint64(max(column - 1, 0)), np.uint64(min(column + 1, columns - 1))
            contrast = np.float32(0)
            for i in above, np.uint64(row), below:
                for j in before, np.uint64(column), after:
                    change = abs(luma[i, j] - background[i, j])
                    contrast = max(contrast, change * np.float32(cells[i, j] > 0))
            say = np.float32(0.45 * 510 * (contrast > CLEAR_CONTRAST))
            scale = one / (np.float32(OUTLINE) * max(contrast, one) * unit)
            gain = _gain(background[row, column], plate_luma[row, column])
            for down in range(min(factor, height - top)):
                other, share = below if toward[down] > 0 else above, abs(toward[down])
                first = _between(cells[row, before], cells[other, before], share)
                middle = _between(cells[row, column], cells[other, column], share)
                last = _between(cells[row, after], cells[other, after], share)
                for across in range(min(factor, width - left)):
                    at, way = (np.uint64(top + down), np.uint64(left + across)), toward[across]
                    belief = _between(middle, last if way > 0 else first, abs(way)) + inside
                    error = _error(plane[at], plate[at], gain, offset)
                    mask[at] = 255 if belief + say * min(error * scale - one, one) > 255 else 0


@kernel
def _between(start: Real, end: Real, share: np.float32) -> np.float32:
    return np.float32(start) + share * (np.float32(end) - np.float32(start))


@kernel
def _find_specks(
    stirred: NDArray[np.int32], clutter: Floats, speck: _Speck, view: _View, mask: Mask
) -> None:
    """Mark 2×2 blocks that stand out from calm surroundings. Each touches an even row."""
    plane, plate, plate_luma, _, background, factor, unit, offset = view
    height, width = mask.shape
    for cell in stirred:
        row, column = divmod(cell, clutter.shape[1])
        lit, top = _gain(background[row, column], plate_luma[row, column]), row * factor
        least = _least(speck, clutter[row, column]) * unit
        for y in range(top + top % 2, min(top + factor, height), 2):
            for x in range(column * factor, min(column * factor + factor, width - 1)):
                if _error(plane[y, x], plate[y, x], lit, offset) <= least:
                    continue
                darkest = brightest = plate[y, x]
                for i in range(max(y - 2, 0), min(y + 3, height)):
                    for j in range(max(x - 2, 0), min(x + 4, width)):
                        darkest, brightest = min(darkest, plate[i, j]), max(brightest, plate[i, j])
                limit = least + TREMBLE * (brightest - darkest) * lit
                for other in range(y - 1 if y else y + 1, min(y + 2, height), 2):
                    faintest = np.float32(np.inf)
                    for i in range(min(y, other), max(y, other) + 1):
                        for j in range(x, x + 2):
                            faintest = min(faintest, _error(plane[i, j], plate[i, j], lit, offset))
                    if faintest > limit:
                        mask[y, x] = mask[y, x + 1] = mask[other, x] = mask[other, x + 1] = 255
