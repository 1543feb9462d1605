"""From scores to a mask on the working grid: the thresholds and the clean-up."""

from functools import lru_cache
from typing import cast

import cv2
import numpy as np

from bgsub.frames import Mask, Pixels
from bgsub.imaging.grid import blocks, grown, square
from bgsub.jit import kernel
from bgsub.masking.noise import GUST_STEPS
from bgsub.masking.parameters import MaskParameters
from bgsub.masking.score import CERTAIN, CERTAIN_SCORE, HARD, OBJECT, SOFT, STEPS
from bgsub.masking.shadows import near

# Shadow-coloured parts of an object are kept across gaps of up to this many cells.
BRIDGE = 13


def patch_scores(score: Mask) -> Mask:
    """The mean score of the 5×5 patch around each cell. No cell counts for more than certain."""
    capped = cv2.threshold(score, CERTAIN_SCORE * STEPS, 0, cv2.THRESH_TRUNC)[1]
    return cast("Mask", cv2.blur(capped, (5, 5)))


def seeds(patches: Mask, kind: Mask, gusts: Mask, parameters: MaskParameters) -> tuple[Mask, Mask]:
    """The centres of patches above the strong threshold, and certain cells too few for a patch."""
    strong = _threshold(parameters.strong, parameters.above_gusts, gusts, parameters)
    return cast("Mask", cv2.compare(patches, strong, cv2.CMP_GT)), blocks(_above(kind, CERTAIN - 1))


def changed_cells(
    score: Mask, kind: Mask, gusts: Mask, parameters: MaskParameters
) -> tuple[Mask, Mask]:
    """The cells above the weak threshold, and the solid ones among them, which are no shadow."""
    peak = cv2.blur(cv2.dilate(cv2.blur(score, (3, 3)), square(7)), (5, 5))
    votes, solid = np.empty((2, *score.shape), np.uint8)
    weak = _threshold(parameters.weak, parameters.weak, gusts, parameters)
    _vote(score, cast("Mask", peak), kind, weak, parameters.outline, votes, solid)
    changed = _above(cv2.GaussianBlur(votes, (5, 5), 0), 127)
    return changed, cast("Mask", cv2.medianBlur(changed & solid, 3))


def _threshold(least: float, times: float, gusts: Mask, parameters: MaskParameters) -> Mask:
    """A score of `least`, or so many `times` the gusts, but one that certain cells pass.

    Scores grow with the sensitivity, which thus divides what lies above the noise itself.
    """
    return cast("Mask", cv2.LUT(gusts, _table(least, times, parameters.sensitivity - 1)))


@lru_cache(maxsize=64)
def _table(least: float, times: float, more: float) -> Mask:
    thresholds = np.maximum(
        (least + more) * STEPS, (times + more) * np.arange(256) * STEPS / GUST_STEPS
    )
    return thresholds.round().clip(1, (CERTAIN_SCORE - 1) * STEPS).astype(np.uint8)


def without_shadows(changed: Mask, solid: Mask, kind: Mask) -> Mask:
    """The changed cells that belong to an object, given the `solid` ones that certainly do."""
    bodies = solid.copy()
    _stack(changed, bodies)
    bodies = cast("Mask", cv2.morphologyEx(bodies, cv2.MORPH_CLOSE, square(BRIDGE)))
    # A soft shadow lies beside what casts it. Far from any such thing, it is a faint object.
    shaded = near(blocks(solid & _above(kind, OBJECT - 1)))
    return cast("Mask", changed & (bodies | _above(kind, HARD) & ~shaded))


def hysteresis(seeds: Mask, solid: Mask, small: Mask, changed: Mask) -> Mask:
    """The changed cells that are connected to a solid seed or to a small, certain block."""
    mask = np.zeros_like(seeds)
    _grow(seeds & grown(solid, 3) | small, changed | small, mask)
    return mask


def close_gaps(mask: Mask, parameters: MaskParameters) -> Mask:
    """Close narrow gaps, and fill small holes."""
    side = parameters.closing
    closed = cast("Mask", cv2.erode(grown(mask, side), square(side), borderValue=(0,)))
    return _fill_holes(mask | closed, parameters.hole)


def drop_small(mask: Mask, min_area: float) -> Mask:
    """Remove the blobs of fewer than `min_area` pixels."""
    if min_area <= 1 or not cv2.hasNonZero(mask):
        return mask
    left, top, width, height = cv2.boundingRect(mask)
    part = np.s_[top : top + height, left : left + width]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask[part])
    kept = mask.copy()
    kept[part] *= (stats[:, cv2.CC_STAT_AREA] >= min_area).take(cast("Pixels", labels))
    return kept


def _above(plane: Pixels, threshold: float) -> Mask:
    return cast("Mask", cv2.threshold(plane, threshold, 255, cv2.THRESH_BINARY)[1])


def _fill_holes(mask: Mask, share: float) -> Mask:
    """Fill, in place, each hole of up to `share` of the area inside its blob's outline."""
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (*_, blob) in zip(contours, tree[0].tolist() if contours else [], strict=True):
        if blob >= 0 and cv2.contourArea(contour) <= share * cv2.contourArea(contours[blob]):
            cv2.fillPoly(mask, [contour], (255,))
    return mask


@kernel
def _vote(
    score: Mask, peak: Mask, kind: Mask, weak: Mask, outline: float, votes: Mask, solid: Mask
) -> None:
    """Votes reach 128 at the threshold and stop at twice it. `solid` is what can be no shadow."""
    rows, columns = score.shape
    for y in range(rows):
        for x in range(columns):
            threshold = max(np.float32(weak[y, x]), np.float32(outline) * np.float32(peak[y, x]))
            vote = np.float32(128) * np.float32(score[y, x]) / threshold
            votes[y, x] = np.int32(min(vote, np.float32(255)))
            solid[y, x] = 0 if kind[y, x] == HARD else 255
        if y < 2 or y >= rows - 2:  # The frame's border closes the outline of what it cuts.
            continue
        above, here, below = score[y - 2, 2:], score[y], score[y + 2, 2:]
        kinds, out = kind[y, 2:], solid[y, 2:]
        for x in range(columns - 4):
            # A soft shadow has no edge at which the score halves within two cells.
            lowest = min(min(above[x], below[x]), min(here[x], here[x + 4]))
            out[x] = 0 if (lowest > here[x + 2] >> 1) & (kinds[x] == SOFT) else out[x]


@kernel
def _stack(changed: Mask, bodies: Mask) -> None:
    """Add what stands on a body, such as a gray shirt on dark legs. Shadows lie on the ground."""
    carried = np.zeros(changed.shape[1], np.uint8)
    for y in range(len(changed) - 1, -1, -1):
        for x in range(len(carried)):
            carried[x] = changed[y, x] & (carried[x] | bodies[y, x])
            bodies[y, x] |= carried[x]


@kernel
def _grow(seeds: Mask, allowed: Mask, mask: Mask) -> None:
    """Flood `mask` from the seeds through the allowed cells, a run of cells at a time."""
    rows, columns = mask.shape
    stack = np.empty(rows * columns * 2 + 1, np.int32)
    for row in range(rows):
        waiting = np.uint8(0)
        for x in range(columns):
            waiting |= seeds[row, x] & allowed[row, x]
        for column in range(columns if waiting else 0):
            if not seeds[row, column] & allowed[row, column]:
                continue
            stack[0], size = row * columns + column, 1
            while size:
                size -= 1
                y, left = stack[size] // columns, stack[size] % columns
                if not allowed[y, left]:
                    continue
                while left > 0 and allowed[y, left - 1]:
                    left -= 1
                right = left
                while right < columns and allowed[y, right]:
                    allowed[y, right], mask[y, right] = 0, 255
                    right += 1
                for other in range(y - 1 if y else y + 1, min(y + 2, rows), 2):
                    for x in range(left, right):
                        if allowed[other, x] and (x == left or not allowed[other, x - 1]):
                            stack[size] = other * columns + x
                            size += 1
