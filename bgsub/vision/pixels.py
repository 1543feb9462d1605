"""From a mask of cells to a mask of pixels: exact outlines, and objects smaller than a cell."""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Picture, Pixels
from bgsub.jit import kernel
from bgsub.vision.grid import Grid, computable, square
from bgsub.vision.light import PEDESTAL
from bgsub.vision.noise import Noise

# A speck differs from the plate by this many levels, and by this many times what its
# surroundings usually do. Lower finds fainter specks, and more glints and codec errors.
SPECK_FLOOR, ABOVE_USUAL = 22.0, 1.5
# Pixels move an outline only if the object differs by this many levels; else it is interpolated.
CLEAR_CONTRAST = 12.0
# An outline lies at this share of the object's contrast.
OUTLINE = 0.4


def sharpest_plane(picture: Picture) -> Pixels:
    """Luma, or green: the one plane that is looked at pixel by pixel."""
    plane = computable(picture.planes[0])
    return plane if plane.ndim == 2 else cv2.extractChannel(plane, 1)


def pixel_mask(
    grid: Grid,
    cells: Mask,
    plane: Pixels,
    plate: Floats,
    lumas: tuple[Floats, Floats, Floats],
    specks: Floats,
) -> Mask:
    """The full-size mask of a frame, given the mask of its cells.

    `plane` and `plate` are the sharpest planes of the frame and of the empty scene. `lumas` are
    those of the frame, its background and the plate on the grid. `specks` is the contrast, in
    levels, at which a few pixels of each cell are an object.
    """
    mask = np.zeros(plane.shape, np.uint8)
    luma, background, plate_luma = lumas
    unit = float(grid.unit)
    gain, offset = _lighting(grid, background, plate_luma)
    change = cv2.absdiff(luma, background)
    if cv2.hasNonZero(cells):
        near = cv2.dilate(cells, square(3))
        limits = CLEAR_CONTRAST, OUTLINE
        _draw(cells, near, change, plane, plate, gain, offset, grid.factor, unit, *limits, mask)
    _find_specks(specks, change, plane, plate, gain, offset, grid.factor, unit, mask)
    return mask


def speck_contrast(grid: Grid, noise: Noise, plate_luma: Floats) -> Floats:
    """The contrast that a speck needs in each cell: above clutter, noise and trembling edges."""
    edges = cv2.morphologyEx(plate_luma, cv2.MORPH_GRADIENT, square(3))
    # What a cell shows, a line two pixels wide through it shows this many times as strongly.
    usual = max(1, grid.factor / 2) * np.maximum(noise.clutter, 3 * np.sqrt(noise.variance[0]))
    return cast("Floats", np.maximum(ABOVE_USUAL * usual, SPECK_FLOOR + 0.5 * edges))


def _lighting(grid: Grid, background: Floats, plate_luma: Floats) -> tuple[Floats, float]:
    """Gain and offset such that a pixel's background is (plate + offset) × gain − offset."""
    gain = (background + PEDESTAL) / np.maximum(plate_luma + PEDESTAL, 1)
    return gain, float(PEDESTAL * grid.unit - grid.black)


@kernel
def _error(seen: float, plate: np.float32, gain: np.float32, offset: float) -> np.float32:
    return abs(np.float32(seen) + np.float32(offset) - (plate + np.float32(offset)) * gain)


@kernel
def _draw(
    cells: Mask,
    near: Mask,
    change: Floats,
    plane: Pixels,
    plate: Floats,
    gain: Floats,
    offset: float,
    factor: int,
    unit: float,
    clear_contrast: float,
    outline: float,
    mask: Mask,
) -> None:
    """Fill inner cells. On an outline, add the pixels' own evidence to the interpolated mask."""
    rows, columns = cells.shape
    height, width = mask.shape
    for row in range(rows):
        for column in range(columns):
            if not near[row, column]:
                continue
            inside, contrast = 0, np.float32(0)
            for i in range(row - 1, row + 2):
                for j in range(column - 1, column + 2):
                    at = min(max(i, 0), rows - 1), min(max(j, 0), columns - 1)
                    if cells[at]:
                        inside, contrast = inside + 1, max(contrast, change[at])
            threshold = outline * contrast * unit
            for y in range(row * factor, min(row * factor + factor, height)):
                down = (y - row * factor + 0.5) / factor - 0.5
                other_row = min(row + 1, rows - 1) if down > 0 else max(row - 1, 0)
                for x in range(column * factor, min(column * factor + factor, width)):
                    if inside == 9:
                        mask[y, x] = 255
                        continue
                    across = (x - column * factor + 0.5) / factor - 0.5
                    other = min(column + 1, columns - 1) if across > 0 else max(column - 1, 0)
                    a, b = abs(across), abs(down)
                    belief = (1 - b) * ((1 - a) * cells[row, column] + a * cells[row, other])
                    belief += b * ((1 - a) * cells[other_row, column] + a * cells[other_row, other])
                    belief = belief / 510 + inside / 18
                    if contrast > clear_contrast:
                        error = _error(plane[y, x], plate[y, x], gain[row, column], offset)
                        belief += 0.45 * (min(error / threshold, 2) - 1)
                    mask[y, x] = 255 if belief > 0.5 else 0


@kernel
def _find_specks(
    specks: Floats,
    change: Floats,
    plane: Pixels,
    plate: Floats,
    gain: Floats,
    offset: float,
    factor: int,
    unit: float,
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
                    limits[column * factor + across] = specks[row, column] * np.float32(unit)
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
            for other in range(y - 1 if y else y + 1, min(y + 2, height), 2):
                left = _error(plane[other, x], plate[other, x], gains[x], offset)
                right = _error(plane[other, x + 1], plate[other, x + 1], gains[x + 1], offset)
                if min(left, right) > limits[x]:
                    mask[y, x] = mask[y, x + 1] = mask[other, x] = mask[other, x + 1] = 255
