"""Light that the background does not show, such as a cloud or a shadow.

Light scales a surface's texture; an object replaces it. So where a tile keeps the background's
gradients, its brightness ratio measures the light, and the tiles between are interpolated.
"""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import PEDESTAL, resized
from bgsub.imaging.morphology import blocks, labelled
from bgsub.jit import kernel
from bgsub.masking.parameters import MaskParameters

TILE = 8
# The share of a tile's gradient energy that must agree with the background's. Lower follows
# light over fainter texture, and mistakes more objects for it.
TEXTURE_KEPT = 0.7
# A tile this close to the background's brightness is taken as lit the same, textured or not.
SAME_LIGHT = 0.03
# A tile has no new edge if its gradients differ from the background's by less than a step of
# about this share of its brightness would make them. Light may then vary smoothly across it.
NEW_EDGE = 0.07
# An area without new edges that covers this share of the frame is too large for an object.
VAST = 0.3


def tile_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The rows and columns of tiles that cover a grid."""
    return tuple(-(-side // TILE) for side in shape)


def light_bounds(luma: Floats, background: Floats, parameters: MaskParameters) -> Floats:
    """The least gain, the greatest and their error, for each row of tiles and column of cells."""
    if not parameters.local_light:
        return _bounds(np.ones(tile_shape(luma.shape), np.float32), 0.0, luma.shape[1])
    gain = local_gain(luma, background, parameters.sensitivity)
    return _bounds(gain, parameters.light_error, luma.shape[1])


@kernel
def _bounds(gain: Floats, error: float, width: int) -> Floats:
    """Any gain between those of the neighbouring tiles is allowed: light can have sharp edges."""
    rows, columns = gain.shape
    tiles, cells = np.empty((3, columns + 1), np.float32), np.empty((3, rows, width), np.float32)
    for y in range(rows):
        for x in range(columns + 1):
            low = high = own = gain[y, min(x, columns - 1)]
            for i in _with_neighbours(y, rows):
                for j in _with_neighbours(min(x, columns - 1), columns):
                    low, high = min(low, gain[i, j]), max(high, gain[i, j])
            tiles[0, x], tiles[1, x], tiles[2, x] = low, high, abs(own - 1) * error
        for x in range(width):
            position = np.float32(max((x + 0.5) * columns / width - 0.5, 0))
            left, share = np.uint32(position), position - np.floor(position)
            for k in range(3):
                cells[k, y, x] = tiles[k, left] + share * (tiles[k, left + 1] - tiles[k, left])
    return cells


def relit(luma: Floats, background: Floats, changed: Mask, least: float) -> Mask:
    """The cells around which the changed ones keep the background's edges, as no object does.

    That is so under any change of light or of the camera's settings. `least` is the correlation
    of gradients that shows it.
    """
    correlation, highest = _correlate(luma, background, changed)
    if highest <= least:
        return np.zeros(changed.shape, np.uint8)
    return (resized(correlation, luma.shape) > least) * np.uint8(255)


@kernel
def _correlate(luma: Floats, background: Floats, changed: Mask) -> tuple[Floats, float]:
    """Around each tile, how two images' gradients between changed cells agree; and the highest."""
    height, width = changed.shape
    rows, columns = -(-height // TILE), -(-width // TILE)
    sums = np.zeros((rows, columns, 3), np.float32)
    for y in range(height - 2):
        for x in range(width - 2):
            if changed[y, x]:
                for y1, x1 in (y + 2, x), (y, x + 2):
                    if changed[y1, x1]:
                        a, b = luma[y1, x1] - luma[y, x], background[y1, x1] - background[y, x]
                        sums[y // TILE, x // TILE, 0] += a * a
                        sums[y // TILE, x // TILE, 1] += b * b
                        sums[y // TILE, x // TILE, 2] += a * b
    correlation, highest = np.empty((rows, columns), np.float32), 0.0
    for y in range(rows):
        for x in range(columns):
            seen = known = both = 0.0
            for i in _with_neighbours(y, rows):
                for j in _with_neighbours(x, columns):
                    seen, known, both = (
                        seen + sums[i, j, 0],
                        known + sums[i, j, 1],
                        both + sums[i, j, 2],
                    )
            # Faint edges prove nothing, and light does not make one over three times as strong.
            correlation[y, x] = both / (max(np.sqrt(seen * known), seen / 3) + 1500)
            highest = max(highest, correlation[y, x])
    return correlation, highest


def local_gain(luma: Floats, background: Floats, sensitivity: float = 1) -> Floats:
    """How much brighter each tile is lit than in the background's luma."""
    ratio, kept, misfit = _compare_tiles(luma, background)
    # Light spreads over plain surfaces as far as no outline stops it. Only passages two tiles wide
    # count, or it would leak into an object through a weak edge.
    smooth = misfit < (NEW_EDGE / sensitivity) ** 2
    count, areas = labelled(blocks(smooth.view(np.uint8), 1), connectivity=4)
    return _interpolated(ratio, _measure_light(ratio, kept, areas, count, SAME_LIGHT / sensitivity))


def under_one_light(image: Floats, like: Floats, sensitivity: float) -> Floats:
    """An image in the light of another, also where they are lit quite differently."""
    ratios = (np.maximum(image[0, ::7, ::7], 0) + 1) / (np.maximum(like[0, ::7, ::7], 0) + 1)
    overall = np.median(ratios)
    gain = overall * local_gain(image[0], overall * like[0], sensitivity)
    # Only broad light is taken out, or a ghost in the other image would be painted into this one.
    gain = cv2.GaussianBlur(gain, (0, 0), 4)
    return cast("Floats", image / resized(gain, like.shape[1:]))


@kernel
def _measure_light(ratio: Floats, kept: Floats, areas: Pixels, count: int, close: float) -> Mask:
    """Mark with 1 the tiles whose ratio is that of the light. `areas` labels the smooth places."""
    rows, columns = ratio.shape
    known, sizes = np.zeros(ratio.shape, np.uint8), np.zeros(count)
    for y in range(rows):
        for x in range(columns):
            # One tile can keep its texture by chance; most of a neighbourhood cannot.
            textured = 0
            for i in _with_neighbours(y, rows):
                for j in _with_neighbours(x, columns):
                    textured += kept[i, j] > TEXTURE_KEPT
            known[y, x] = kept[y, x] > TEXTURE_KEPT and textured > 3
            proven = known[y, x] or abs(ratio[y, x] - 1) < close
            sizes[areas[y, x]] += areas.size if proven else 1
    for y in range(rows):
        for x in range(columns):
            known[y, x] |= areas[y, x] > 0 and sizes[areas[y, x]] > VAST * areas.size
            # A merely close tile may hold a corner of a faint object, so it counts as equal.
            if not known[y, x] and abs(ratio[y, x] - 1) < close:
                known[y, x], ratio[y, x] = 1, 1
    return known


@kernel
def _with_neighbours(place: int, count: int) -> tuple[int, int, int]:
    """A place in a row and the two beside it. At an end, the inner one counts twice."""
    before, after = max(place - 1, 0), min(place + 1, count - 1)
    return before if place else after, place, after if after > place else before


@kernel
def _interpolated(gain: Floats, known: Mask) -> Floats:
    """Keep `gain` where it is `known`, and fill in the rest from ever wider neighbourhoods."""
    rows, columns = gain.shape
    sums = np.zeros((rows + 1, columns + 1), np.complex128)  # Of changes, and of their number.
    for y in range(rows):
        for x in range(columns):
            own = complex(gain[y, x] - 1, 1) * known[y, x]
            sums[y + 1, x + 1] = own + sums[y, x + 1] + sums[y + 1, x] - sums[y, x]
    for y in range(rows):
        for x in range(columns):
            if not known[y, x]:
                total = 1e-6j
                for reach in 1, 4, 13:
                    top, bottom = max(y - reach, 0), min(y + reach + 1, rows)
                    left, right = max(x - reach, 0), min(x + reach + 1, columns)
                    box = (
                        sums[bottom, right]
                        - sums[top, right]
                        - sums[bottom, left]
                        + sums[top, left]
                    )
                    total += box * (3 / (2 * reach + 1)) ** 3 / ((bottom - top) * (right - left))
                gain[y, x] = 1 + total.real / total.imag
    return gain


@kernel
def _compare_tiles(luma: Floats, background: Floats) -> tuple[Floats, Floats, Floats]:
    """Each tile's brightness ratio, and how its gradients match the background's times that."""
    height, width = luma.shape
    tiles = np.empty((3, -(-height // TILE), -(-width // TILE)), np.float32)
    ratio, kept, misfit = tiles[0], tiles[1], tiles[2]
    sums = np.empty((5, width), np.float32)
    for row in range(ratio.shape[0]):
        for k in range(5):
            for x in range(width):
                sums[k, x] = 0
        lines = range(row * TILE, min(row * TILE + TILE, height), 2)
        for y in lines:
            below = min(y + 1, height - 1)
            a, a_below, b, b_below = luma[y], luma[below], background[y], background[below]
            for x in range(width):
                sums[0, x] += a[x] + a_below[x]
                sums[1, x] += b[x] + b_below[x]
            next_ = min(y + 2, height - 1)
            a_next, b_next = luma[next_], background[next_]
            for x in range(width - 2):
                ax = a[x + 2] + a_below[x + 2] - a[x] - a_below[x]
                bx = b[x + 2] + b_below[x + 2] - b[x] - b_below[x]
                ay = a_next[x] + a_next[x + 1] - a[x] - a[x + 1]
                by = b_next[x] + b_next[x + 1] - b[x] - b[x + 1]
                sums[2, x] += ax * ax + ay * ay
                sums[3, x] += bx * bx + by * by
                sums[4, x] += ax * bx + ay * by
        for column in range(ratio.shape[1]):
            seen = known = aa = bb = ab = 0.0
            across = range(column * TILE, min(column * TILE + TILE, width))
            for x in across:
                seen += sums[0, x]
                known += sums[1, x]
                aa += sums[2, x]
                bb += sums[3, x]
                ab += sums[4, x]
            count = len(lines) * len(across)
            pedestal = 2 * count * PEDESTAL
            gain = (max(seen, 0.0) + pedestal) / (max(known, 0.0) + pedestal)
            ratio[row, column] = gain
            # The last term is the gradient energy of rounding: texture below it proves nothing.
            kept[row, column] = 2 * gain * ab / (aa + gain * gain * bb + 8 * count)
            brightness = (max(seen, 0.0) + pedestal) / (2 * count)
            misfit[row, column] = (aa - 2 * gain * ab + gain * gain * bb) / count / brightness**2
    return ratio, kept, misfit
