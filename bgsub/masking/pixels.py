"""From a mask of cells to a mask of pixels: exact outlines, and objects smaller than a cell."""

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
    plane = sharpest_plane(estimate.picture)
    plate = pose.to_frame(estimate.plate.sharpest, zoom=grid.factor)
    lumas = estimate.image[0], background[0], pose.to_frame(estimate.plate.image[0])
    # What a cell shows, a line two pixels wide through it shows `factor / 2` times as strongly.
    specks = clutter * (ABOVE_USUAL * max(1, grid.factor / 2) / sensitivity)
    np.maximum(specks, SPECK_FLOOR / sensitivity, out=specks)
    mask = np.zeros(plane.shape, np.uint8)
    change, gain = np.empty((2, *cells.shape), np.float32)
    _compare(*lumas, change, gain)
    # A pixel's background is (plate + offset) × gain − offset.
    offset, unit = np.float32(PEDESTAL * grid.unit - grid.black), np.float32(grid.unit)
    pixels = change, plane, plate, gain, offset, grid.factor, unit, mask
    if cv2.hasNonZero(cells):
        around = cv2.boxFilter(
            cells & 1, -1, (3, 3), normalize=False, borderType=cv2.BORDER_REPLICATE
        )
        _draw(cells, around, np.flatnonzero(around > 0), *pixels)
    _find_specks(specks, *pixels)
    return mask


@kernel
def _compare(
    luma: Floats, background: Floats, plate_luma: Floats, change: Floats, gain: Floats
) -> None:
    pedestal = np.float32(PEDESTAL)
    for y in range(luma.shape[0]):
        for x in range(luma.shape[1]):
            change[y, x] = abs(luma[y, x] - background[y, x])
            gain[y, x] = (background[y, x] + pedestal) / max(plate_luma[y, x] + pedestal, pedestal)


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
    rows, columns = specks.shape
    height, width = mask.shape
    gains, limits = np.empty((2, columns * factor), np.float32)
    hits, spread = np.empty(width, np.uint8), -1
    reach = 2 + 2 // factor
    for y in range(0, height, 2):
        row = y // factor
        if row != spread:
            spread = row
            for across in range(factor):
                for column in range(columns):
                    gains[column * factor + across] = gain[row, column]
                    limits[column * factor + across] = specks[row, column] * unit
        found = np.uint8(0)
        for x in range(width):
            hits[x] = _error(plane[y, x], plate[y, x], gains[x], offset) > limits[x]
            found |= hits[x] & ~mask[y, x]
        for x in range(width - 1 if found & 1 else 0):
            if not hits[x] & hits[x + 1] or mask[y, x] & mask[y, x + 1]:
                continue
            # A shadow's edge or a larger object also stands out, but not on all four sides.
            column, busy = x // factor, np.float32(0)
            for i in range(-1, 2):
                for j in range(-1, 2):
                    if i or j:
                        around = min(max(row + i * reach, 0), rows - 1)
                        busy = max(
                            busy, change[around, min(max(column + j * reach, 0), columns - 1)]
                        )
            if 2 * busy > specks[row, column]:
                continue
            darkest = brightest = plate[y, x]
            for i in range(max(y - 2, 0), min(y + 3, height)):
                for j in range(max(x - 2, 0), min(x + 4, width)):
                    darkest, brightest = min(darkest, plate[i, j]), max(brightest, plate[i, j])
            limit = limits[x] + TREMBLE * (brightest - darkest) * gains[x]
            for other in range(y - 1 if y else y + 1, min(y + 2, height), 2):
                faintest = np.float32(np.inf)
                for i in range(min(y, other), max(y, other) + 1):
                    for j in range(x, x + 2):
                        faintest = min(faintest, _error(plane[i, j], plate[i, j], gains[j], offset))
                if faintest > limit:
                    mask[y, x] = mask[y, x + 1] = mask[other, x] = mask[other, x + 1] = 255
