"""How far each cell is from its background, once noise and light are allowed for."""

import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import PEDESTAL
from bgsub.jit import kernel
from bgsub.masking.noise import Noise
from bgsub.masking.parameters import MaskParameters

# A shadow's chroma is within this many standard deviations of the background's. A hard
# one is lit by the sky, and so has more of a tint.
SOFT_TINT, HARD_TINT = 1.5, 1.9
# A cell this many standard deviations away, and this many times the clutter, needs no neighbours.
CERTAIN_SCORE, ABOVE_CLUTTER = 8.0, 1.5

STEPS = 6  # Scores are held in bytes, in sixths of a standard deviation.
# What a cell could be, by its colour: the clip's hard shadow, a soft shadow, or only an object.
HARD, SOFT, OBJECT, CERTAIN = range(4)


def score_cells(
    image: Floats, background: Floats, light: Floats, noise: Noise, parameters: MaskParameters
) -> tuple[Mask, Mask]:
    """Each cell's score, which is its distance from the lit background, and its kind."""
    score, kind = np.empty((2, *image.shape[1:]), np.uint8)
    hard_shadow = noise.shadow if noise.shadow < 1 else np.inf
    limits = parameters.soft_shadow, hard_shadow, parameters.floor, parameters.sensitivity
    known = background, noise.variance, noise.clutter
    _measure(image, *known, light, np.array(limits, np.float32), score, kind)
    return score, kind


@kernel
def _measure(
    image: Floats,
    background: Floats,
    variance: Floats,
    clutter: Floats,
    light: Floats,
    limits: Floats,
    score: Mask,
    kind: Mask,
) -> None:
    soft_shadow, hard_shadow, least, sensitivity = limits[0], limits[1], limits[2], limits[3]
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
            floor = least * least + error * error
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
            certain = distance > np.float32(CERTAIN_SCORE)
            certain &= contrast > np.float32(ABOVE_CLUTTER) * clutter[y, x]
            kind[y, x] = HARD if hard else SOFT if soft else CERTAIN if certain else OBJECT
