"""From a residual to a mask on the working grid: the threshold and the clean-up."""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.jit import kernel
from bgsub.vision.grid import blocks, resized, square
from bgsub.vision.light import PEDESTAL, local_gain
from bgsub.vision.noise import Noise

# Noise is never taken as less than this: levels of luma and of chroma, and a share of the
# brightness. Lower finds fainter objects, and more of a codec's errors.
LUMA_FLOOR, CHROMA_FLOOR, RELATIVE_FLOOR = 1.5, 1.8, 0.02
# How much of a correction for light may itself be wrong.
LIGHT_DOUBT = 0.15
# In standard deviations: a cell above WEAK is foreground if it joins a 5×5 patch above STRONG.
WEAK, STRONG = 3.0, 4.0
# An outline lies at this share of the contrast nearby, however much blur spreads that.
OUTLINE = 0.3
# Darkening to no less than this ratio, with no sharp edge round it, is a shadow in any clip.
SOFT_SHADOW = 0.65
# An edge is sharp if the score changes by this share of itself from one cell to the next.
SHARP = 0.25
# A shadow's chroma is within this many standard deviations of the background's.
SHADOW_CHROMA = 1.5
# Shadow-coloured parts of an object are kept across gaps of up to this many cells.
BRIDGE = 13
# Holes up to this share of their blob are filled: camouflage is commoner than a real hole.
HOLE = 0.15
REACH = 20

_STEPS = 4  # Scores are held in bytes, in quarters of a standard deviation.
_HARD, _SOFT, _OBJECT, _PLAIN = range(4)
PLAIN = 8.0
ABOVE_CLUTTER = 1.5


def segment(
    image: Floats, background: Floats, noise: Noise, sensitivity: float, doubt: float = 1
) -> Mask:
    """Mark with 255 the cells of `image` that neither noise, light nor shadow explains.

    `doubt` above 1 is for a background that has not learnt the clip's light yet.
    """
    score, kind = _score(image, background, noise, sensitivity, doubt)
    capped = cv2.threshold(score, 2 * STRONG * _STEPS, 0, cv2.THRESH_TRUNC)[1]
    seeds = cv2.compare(cv2.blur(capped, (5, 5)), (STRONG * _STEPS,), cv2.CMP_GT)
    # What is too small or thin for that must be plainly there, in at least a 2×2 block.
    plain = blocks(cv2.compare(kind, (_PLAIN,), cv2.CMP_EQ))
    mask = np.zeros(score.shape, np.uint8)
    if not cv2.hasNonZero(seeds) and not cv2.hasNonZero(plain):
        return mask
    peak = cv2.blur(cv2.dilate(cv2.blur(score, (3, 3)), square(7)), (5, 5))
    votes, solid = np.empty((2, *score.shape), np.uint8)
    _vote(score, cast("Mask", peak), kind, WEAK * _STEPS, OUTLINE, SHARP, votes, solid)
    changed = cv2.compare(cv2.GaussianBlur(votes, (5, 5), 0), (127,), cv2.CMP_GT)
    solid = cv2.medianBlur(changed & solid, 3)
    bodies = _fill_holes(cv2.morphologyEx(solid, cv2.MORPH_CLOSE, square(BRIDGE)))
    # A soft shadow lies beside what casts it. Far from any such thing, it is a faint object.
    casting = solid & cv2.compare(kind, (_OBJECT,), cv2.CMP_GE)
    alone = cv2.compare(kind, (_HARD,), cv2.CMP_NE) & ~cv2.dilate(
        blocks(casting), square(2 * REACH + 1)
    )
    _grow(seeds & cv2.dilate(solid, square(3)) | plain, changed & (bodies | alone) | plain, mask)
    return _fill_holes(
        mask | cv2.erode(cv2.dilate(mask, square(5)), square(5), borderValue=(0,)), HOLE
    )


def drop_small(mask: Mask, min_area: float) -> Mask:
    """Remove the blobs of fewer than `min_area` pixels."""
    if min_area <= 1 or not cv2.hasNonZero(mask):
        return mask
    left, top, width, height = cv2.boundingRect(mask)
    part = np.s_[top : top + height, left : left + width]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask[part])
    kept = mask.copy()
    kept[part] *= (stats[:, cv2.CC_STAT_AREA] >= min_area).take(labels)
    return kept


def _score(
    image: Floats, background: Floats, noise: Noise, sensitivity: float, doubt: float
) -> tuple[Mask, Mask]:
    """Each cell's distance from the background, and whether a shadow could have its colour."""
    gain = local_gain(image[0], background[0], sensitivity)
    # Any gain between those of the neighbouring tiles is allowed: light can have sharp edges.
    bounds = cv2.erode(gain, square(3)), cv2.dilate(gain, square(3))
    error = np.abs(gain - 1) * (doubt * LIGHT_DOUBT) + RELATIVE_FLOOR
    light = resized(cv2.vconcat([*bounds, error]), (3 * len(gain), image.shape[2]))
    score, kind = np.empty((2, *image.shape[1:]), np.uint8)
    limits = np.array(
        [
            LUMA_FLOOR**2,
            CHROMA_FLOOR**2,
            SHADOW_CHROMA**2,
            SOFT_SHADOW,
            noise.shadow,
            PLAIN / sensitivity,
            ABOVE_CLUTTER / sensitivity,
        ],
        np.float32,
    )
    light = light.reshape(3, len(gain), -1)
    _measure(
        image,
        background,
        noise.variance,
        noise.clutter,
        light,
        limits,
        sensitivity * _STEPS,
        score,
        kind,
    )
    return score, kind


def _fill_holes(mask: Mask, share: float = 1) -> Mask:
    """Fill, in place, each hole of up to `share` of the area inside its blob's outline."""
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [
        contour
        for contour, (*_, blob) in zip(contours, tree[0].tolist() if contours else [], strict=True)
        if blob >= 0 and cv2.contourArea(contour) <= share * cv2.contourArea(contours[blob])
    ]
    for hole in holes:
        cv2.fillPoly(mask, [hole], (255,))
    return mask


@kernel
def _measure(
    image: Floats,
    background: Floats,
    variance: Floats,
    clutter: Floats,
    light: Floats,
    limits: Floats,
    scale: float,
    score: Mask,
    kind: Mask,
) -> None:
    luma_floor, chroma_floor, shadow_chroma = limits[0], limits[1], limits[2]
    soft_shadow, hard_shadow, plain, above_clutter = limits[3], limits[4], limits[5], limits[6]
    zero, one, pedestal = np.float32(0), np.float32(1), np.float32(PEDESTAL)
    rows, columns = score.shape
    tiles = light.shape[1]
    line = np.empty((3, columns), np.float32)
    for y in range(rows):
        position = max((y + 0.5) * tiles / rows - 0.5, 0)
        above, below = int(position), min(int(position) + 1, tiles - 1)
        share = np.float32(position - above)
        for k in range(3):
            for x in range(columns):
                line[k, x] = light[k, above, x] + share * (light[k, below, x] - light[k, above, x])
        for x in range(columns):
            lit = max(background[0, y, x], zero) + pedestal
            ratio = one + (image[0, y, x] - background[0, y, x]) / lit
            gain = min(max(ratio, line[0, x]), line[1, x])
            luma, error = (ratio - gain) * lit, line[2, x] * lit
            # Darkening fades colour with it, down to where the sky's own colour takes over.
            fade = min(gain, max(ratio, np.float32(0.3)))
            u = image[1, y, x] - fade * background[1, y, x]
            v = image[2, y, x] - fade * background[2, y, x]
            chroma = (u * u + v * v) / (variance[1, y, x] + chroma_floor + error * error)
            distance = np.sqrt(
                luma * luma / (variance[0, y, x] + luma_floor + error * error) + chroma
            )
            score[y, x] = np.int32(min(distance * np.float32(scale), np.float32(255)))
            gray = (chroma < shadow_chroma) & (luma < zero)
            soft, hard = (
                gray & (ratio > soft_shadow),
                gray & (ratio > hard_shadow) & (hard_shadow < one),
            )
            contrast = abs(luma) + abs(u) + abs(v)
            stark = (distance > plain) & (contrast > above_clutter * clutter[y, x])
            kind[y, x] = _HARD if hard else _SOFT if soft else _PLAIN if stark else _OBJECT


@kernel
def _vote(
    score: Mask,
    peak: Mask,
    kind: Mask,
    weak: float,
    outline: float,
    sharp: float,
    votes: Mask,
    solid: Mask,
) -> None:
    """Votes reach 128 at the threshold and stop at twice it; `solid` is what is no shadow."""
    rows, columns = score.shape
    for y in range(rows):
        for x in range(columns):
            threshold = max(np.float32(weak), np.float32(outline) * np.float32(peak[y, x]))
            vote = np.float32(128) * np.float32(score[y, x]) / threshold
            votes[y, x] = np.int32(min(vote, np.float32(255)))
            solid[y, x] = 0 if kind[y, x] == _HARD else 255
        if y < 2 or y >= rows - 2:  # The frame's border closes the outline of what it cuts.
            continue
        above, here, below = score[y - 2, 2:], score[y], score[y + 2, 2:]
        kinds, out = kind[y, 2:], solid[y, 2:]
        for x in range(columns - 4):
            lowest = min(min(above[x], below[x]), min(here[x], here[x + 4]))
            smooth = np.float32(lowest) > np.float32(1 - 2 * sharp) * np.float32(here[x + 2])
            out[x] = 0 if smooth & (kinds[x] == _SOFT) else out[x]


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
                for near in range(y - 1 if y else y + 1, min(y + 2, rows), 2):
                    for x in range(left, right):
                        if allowed[near, x] and (x == left or not allowed[near, x - 1]):
                            stack[size] = near * columns + x
                            size += 1
