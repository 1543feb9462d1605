"""From a mask of cells to a mask of pixels: exact outlines, and objects smaller than a cell."""

from typing import cast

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


def pixel_mask(
    estimate: Estimate, background: Floats, cells: Mask, clutter: Floats, sensitivity: float
) -> Mask:
    """The full-size mask of a frame. The other arrays are on the grid, in the frame's pose."""
    grid, pose = estimate.plate.grid, estimate.pose
    # What a cell shows, a line two pixels wide through it shows `factor / 2` times as strongly.
    specks = clutter * (ABOVE_USUAL * max(1, grid.factor / 2) / sensitivity)
    np.maximum(specks, SPECK_FLOOR / sensitivity, out=specks)
    mask = np.zeros(estimate.picture.shape, np.uint8)
    change = cast("Floats", cv2.absdiff(estimate.image[0], background[0]))
    stirred = _stirred(change, specks, grid.factor)
    if not (len(stirred) or cv2.hasNonZero(cells)):
        return mask
    plane = sharpest_plane(estimate.picture)
    plate = pose.to_frame(estimate.plate.sharpest, zoom=grid.factor)
    # A pixel's background is (plate + offset) × gain − offset.
    gain = (background[0] + PEDESTAL) / np.maximum(
        pose.to_frame(estimate.plate.image[0]) + PEDESTAL, PEDESTAL
    )
    offset, unit = np.float32(PEDESTAL * grid.unit - grid.black), np.float32(grid.unit)
    pixels = change, plane, plate, gain, offset, grid.factor, unit, mask
    if cv2.hasNonZero(cells):
        around = cv2.boxFilter(
            cells & 1, -1, (3, 3), normalize=False, borderType=cv2.BORDER_REPLICATE
        )
        _draw(cells, around, np.flatnonzero(around > 0), *pixels)
    _find_specks(stirred, specks, *pixels)
    return mask


@kernel
def _stirred(change: Floats, specks: Floats, factor: int) -> NDArray[np.intp]:
    """The cells that may hold a speck: their mean has changed enough for half of one."""
    rows, columns = specks.shape
    share, reach = np.float32(min(1, 2 / factor**2)), 2 + 2 // factor
    found, count = np.empty(rows * columns, np.intp), 0
    for row in range(rows):
        some = False
        for column in range(columns):
            some |= change[row, column] > share * specks[row, column]
        for column in range(columns if some else 0):
            if change[row, column] > share * specks[row, column]:
                # A shadow's edge or a larger object also stands out, but not on all four sides.
                busy = np.float32(0)
                for i in max(row - reach, 0), row, min(row + reach, rows - 1):
                    for j in max(column - reach, 0), column, min(column + reach, columns - 1):
                        busy = max(busy, change[i, j] * np.float32(i != row or j != column))
                found[count] = row * columns + column
                count += 2 * busy <= specks[row, column]
    return found[:count]


@kernel
def _error(seen: float, plate: np.float32, gain: np.float32, offset: np.float32) -> np.float32:
    return abs(np.float32(seen) + offset - (plate + offset) * gain)


@kernel
def _draw(
    cells: Mask,
    around: Pixels,
    touched: NDArray[np.intp],
    change: Floats,
    plane: Pixels,
    plate: Floats,
    gain: Floats,
    offset: np.float32,
    factor: int,
    unit: np.float32,
    mask: Mask,
) -> None:
    """Fill inner cells. On an outline, add the pixels' own evidence to the interpolated mask.

    `around` counts the masked cells in each 3×3, and `touched` lists where that is not 0.
    """
    rows, columns = cells.shape
    height, width = mask.shape
    for cell in touched:
        row, column = cell // columns, cell % columns
        top, left, inside = row * factor, column * factor, around[row, column]
        contrast = np.float32(0)
        for i in range(max(row - 1, 0), min(row + 2, rows) if inside < 9 else 0):
            for j in range(max(column - 1, 0), min(column + 2, columns)):
                contrast = max(contrast, change[i, j] * np.float32(cells[i, j] > 0))
        for y in range(top, min(top + factor, height)):
            down = (y - top + 0.5) / factor - 0.5
            other_row = min(row + 1, rows - 1) if down > 0 else max(row - 1, 0)
            for x in range(left, min(left + factor, width)):
                belief = 1.0
                if inside < 9:
                    across = (x - left + 0.5) / factor - 0.5
                    other = min(column + 1, columns - 1) if across > 0 else max(column - 1, 0)
                    a, b = abs(across), abs(down)
                    belief = (1 - b) * ((1 - a) * cells[row, column] + a * cells[row, other])
                    belief += b * ((1 - a) * cells[other_row, column] + a * cells[other_row, other])
                    belief = belief / 510 + inside / 18
                if contrast > CLEAR_CONTRAST:
                    error = _error(plane[y, x], plate[y, x], gain[row, column], offset)
                    belief += 0.45 * (min(float(error / (OUTLINE * contrast * unit)), 2.0) - 1)
                mask[y, x] = 255 if belief > 0.5 else 0


@kernel
def _find_specks(
    stirred: NDArray[np.intp],
    specks: Floats,
    change: Floats,
    plane: Pixels,
    plate: Floats,
    gain: Floats,
    offset: np.float32,
    factor: int,
    unit: np.float32,
    mask: Mask,
) -> None:
    """Mark 2×2 blocks that stand out from calm surroundings. Each touches an even row."""
    height, width = mask.shape
    for cell in stirred:
        row, column = divmod(cell, change.shape[1])
        lit, least, top = gain[row, column], specks[row, column] * unit, row * factor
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
