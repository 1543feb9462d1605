"""From scores to a mask on the working grid: the thresholds and the clean-up."""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Mask, Pixels
from bgsub.imaging.morphology import blocks, closed, grown, square
from bgsub.jit import kernel
from bgsub.masking.light import TILE
from bgsub.masking.noise import GUST_STEPS
from bgsub.masking.parameters import MaskParameters
from bgsub.masking.score import CERTAIN, CERTAIN_SCORE, HARD, OBJECT, SOFT, STEPS
from bgsub.masking.shadows import near

# Shadow-coloured parts of an object are kept across gaps of up to this many cells.
BRIDGE = 13

_Threshold = tuple[float, float]  # The least score, and the factor on the gusts.


def patch_scores(score: Mask) -> Mask:
    """The mean score of the 5×5 patch around each cell. No cell counts for more than certain."""
    capped = cv2.threshold(score, CERTAIN_SCORE * STEPS, 0, cv2.THRESH_TRUNC)[1]
    return cast("Mask", cv2.blur(capped, (5, 5)))


def seeds(patches: Mask, kind: Mask, gusts: Mask, parameters: MaskParameters) -> tuple[Mask, Mask]:
    """The centres of patches above the strong threshold, and certain cells too few for a patch."""
    strong = _threshold(parameters.strong, parameters.above_gusts, parameters)
    return _exceeding(patches, gusts, strong), blocks(kind, CERTAIN)


def busy_window(patches: Mask, small: Mask, parameters: MaskParameters) -> tuple[slice, slice]:
    """The whole tiles around all that nearly reaches the weak threshold. The rest needs no work."""
    least, _ = _threshold(parameters.weak, parameters.weak, parameters)
    left, top, width, height = cv2.boundingRect(_above(patches, least - 1) | small)
    rows, columns = (
        slice(max(start // TILE - 1, 0) * TILE, ((start + length) // TILE + 2) * TILE)
        for start, length in ((top, height), (left, width))
    )
    return rows, columns


def changed_cells(
    score: Mask, kind: Mask, gusts: Mask, parameters: MaskParameters
) -> tuple[Mask, Mask]:
    """The cells above the weak threshold, and the solid ones among them, which are no shadow."""
    peak = cast("Mask", cv2.blur(grown(cv2.blur(score, (3, 3)), 7), (5, 5)))
    weak = _threshold(parameters.weak, parameters.weak, parameters)
    votes = _votes(score, peak, gusts, weak, parameters.outline)
    changed = _above(cv2.GaussianBlur(votes, (5, 5), 0), 127)
    return changed, cast("Mask", cv2.medianBlur(changed & _no_shadow(score, kind), 3))


def _threshold(least: float, times: float, parameters: MaskParameters) -> _Threshold:
    """A score of `least`, or so many `times` the gusts.

    Scores grow with the sensitivity, which thus divides what lies above the noise itself.
    """
    more = parameters.sensitivity - 1
    return max(1.0, (least + more) * STEPS), (times + more) * STEPS / GUST_STEPS


def without_shadows(changed: Mask, solid: Mask, kind: Mask) -> Mask:
    """The changed cells that belong to an object, given the `solid` ones that certainly do."""
    bodies = closed(_stacked(changed, solid), BRIDGE)
    # A soft shadow lies beside what casts it. Far from any such thing, it is a faint object.
    shaded = near(blocks(solid & kind, OBJECT))
    return cast("Mask", changed & (bodies | _above(kind, HARD) & ~shaded))


def hysteresis(seeds: Mask, solid: Mask, small: Mask, changed: Mask) -> Mask:
    """The changed cells that are connected to a solid seed or to a small, certain block."""
    mask = np.zeros_like(seeds)
    _grow(seeds & grown(solid, 3) | small, changed | small, mask)
    return mask


def close_gaps(mask: Mask, parameters: MaskParameters) -> Mask:
    """Close narrow gaps, and fill small holes."""
    side = parameters.closing
    bridges = cast("Mask", cv2.erode(grown(mask, side), square(side), borderValue=(0,)))
    return _fill_holes(mask | bridges, parameters.hole)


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
def _at(threshold: _Threshold, gust: int) -> np.float32:
    """A threshold's score under such gusts. Certain cells always pass it."""
    level = max(np.float32(threshold[0]), np.float32(threshold[1]) * np.float32(gust))
    return np.float32(np.rint(min(level, np.float32((CERTAIN_SCORE - 1) * STEPS))))


@kernel
def _exceeding(scores: Mask, gusts: Mask, threshold: _Threshold) -> Mask:
    found = np.empty_like(scores)
    for y in range(len(found)):
        for x in range(found.shape[1]):
            found[y, x] = 255 if np.float32(scores[y, x]) > _at(threshold, gusts[y, x]) else 0
    return found


@kernel
def _votes(score: Mask, peak: Mask, gusts: Mask, weak: _Threshold, outline: float) -> Mask:
    """Votes reach 128 at the threshold, and stop at twice it."""
    votes = np.empty_like(score)
    for y in range(len(votes)):
        for x in range(votes.shape[1]):
            threshold = max(_at(weak, gusts[y, x]), np.float32(outline) * np.float32(peak[y, x]))
            vote = np.float32(128) * np.float32(score[y, x]) / threshold
            votes[y, x] = np.int32(min(vote, np.float32(255)))
    return votes


@kernel
def _no_shadow(score: Mask, kind: Mask) -> Mask:
    """The cells of another colour than a shadow's, or on a sharper edge than a soft one has."""
    (rows, columns), solid = score.shape, np.empty_like(score)
    for y in range(rows):
        for x in range(columns):
            solid[y, x] = 0 if kind[y, x] == HARD else 255
    for y in range(rows - 4):  # The frame's border closes the outline of what it cuts.
        for x in range(columns - 4):
            # A soft shadow has no edge at which the score halves within two cells.
            upright = min(score[y, x + 2], score[y + 4, x + 2])
            lowest = min(upright, min(score[y + 2, x], score[y + 2, x + 4]))
            soft = (lowest > np.uint8(score[y + 2, x + 2] >> 1)) & (kind[y + 2, x + 2] == SOFT)
            solid[y + 2, x + 2] &= 0 if soft else 255
    return solid


@kernel
def _stacked(changed: Mask, solid: Mask) -> Mask:
    """Add what stands on a body, such as a gray shirt on dark legs. Shadows lie on the ground."""
    bodies, carried = np.empty_like(solid), np.zeros(solid.shape[1], np.uint8)
    for height in range(len(solid)):
        y = abs(len(solid) - 1 - height)  # LLVM vectorises no loop that it sees going backwards.
        for x in range(len(carried)):
            carried[x] = changed[y, x] & (carried[x] | solid[y, x])
            bodies[y, x] = solid[y, x] | carried[x]
    return bodies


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
