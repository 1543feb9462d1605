"""How far each cell is from its background, once noise and light are allowed for."""

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import resized, square
from bgsub.jit import kernel
from bgsub.masking.light import PEDESTAL, local_gain
from bgsub.masking.noise import Noise

# Noise is never taken as less than these levels, plus this share of the brightness. Lower finds
# fainter objects, and more of a codec's errors.
FLOOR, RELATIVE_FLOOR = 1.5, 0.02
# How much of a correction for light may itself be wrong.
LIGHT_DOUBT = 0.15
# Darkening to no less than this ratio could be a shadow in any clip.
SOFT_SHADOW = 0.65
# A shadow's chroma is within this many standard deviations of the background's. A hard
# one is lit by the sky, and so has more of a tint.
SOFT_TINT, HARD_TINT = 1.5, 1.9
# A cell this many standard deviations away, and this many times the clutter, speaks for itself.
STARK_SCORE, ABOVE_CLUTTER = 8.0, 1.5

STEPS = 4  # Scores are held in bytes, in quarters of a standard deviation.
# What a cell could be, by its colour: the clip's hard shadow, a soft shadow, or only an object.
HARD, SOFT, OBJECT, STARK = range(4)


def weigh(
    image: Floats, background: Floats, noise: Noise, sensitivity: float, doubt: float
) -> tuple[Mask, Mask]:
    """Each cell's score, which is its distance from the background, and its kind."""
    gain = local_gain(image[0], background[0], sensitivity)
    # Any gain between those of the neighbouring tiles is allowed: light can have sharp edges.
    bounds = cv2.erode(gain, square(3)), cv2.dilate(gain, square(3))
    error = np.abs(gain - 1) * (doubt * LIGHT_DOUBT) + RELATIVE_FLOOR
    tiles, columns = len(gain), image.shape[2]
    light = resized(cv2.vconcat([*bounds, error]), (3 * tiles, columns)).reshape(3, tiles, columns)
    score, kind = np.empty((2, *image.shape[1:]), np.uint8)
    shadows = np.float32(SOFT_SHADOW), np.float32(noise.shadow if noise.shadow < 1 else np.inf)
    known = background, noise.variance, noise.clutter
    _measure(image, *known, light, *shadows, np.float32(sensitivity), score, kind)
    return score, kind


@kernel
def _measure(
    image: Floats,
    background: Floats,
    variance: Floats,
    clutter: Floats,
    light: Floats,
    soft_shadow: np.float32,
    hard_shadow: np.float32,
    sensitivity: np.float32,
    score: Mask,
    kind: Mask,
) -> None:
    """`light` is the least gain, the greatest and their error, per row of tiles and column."""
    zero, one, pedestal = np.float32(0), np.float32(1), np.float32(PEDESTAL)
    rows, columns = score.shape
    tiles = light.shape[1]
    line = np.empty((3, columns), np.float32)
    for y in range(rows):
        position = max((y + 0.5) * tiles / rows - 0.5, 0.0)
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
            floor = np.float32(FLOOR * FLOOR) + error * error
            # Darkening fades colour with it, down to where the sky's own colour takes over.
            fade = min(gain, max(ratio, np.float32(0.3)))
            u = image[1, y, x] - fade * background[1, y, x]
            v = image[2, y, x] - fade * background[2, y, x]
            chroma = (u * u + v * v) / (variance[1, y, x] + floor)
            distance = sensitivity * np.sqrt(luma * luma / (variance[0, y, x] + floor) + chroma)
            score[y, x] = np.int32(min(distance * np.float32(STEPS), np.float32(255)))
            hard = (luma < zero) & (ratio > hard_shadow) & (chroma < np.float32(HARD_TINT**2))
            soft = (luma < zero) & (ratio > soft_shadow) & (chroma < np.float32(SOFT_TINT**2))
            contrast = sensitivity * (abs(luma) + abs(u) + abs(v))
            stark = distance > np.float32(STARK_SCORE)
            stark &= contrast > np.float32(ABOVE_CLUTTER) * clutter[y, x]
            kind[y, x] = HARD if hard else SOFT if soft else STARK if stark else OBJECT
