"""How dark a clip's cast shadows are, learnt from the clip itself.

One shadowed cell looks like a gray object. But over many cells of the same darkness, the
background's texture shows through a shadow and not through an object.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import PEDESTAL
from bgsub.imaging.morphology import closed, grown
from bgsub.jit import kernel
from bgsub.masking.noise import Noise
from bgsub.masking.score import CERTAIN_SCORE

BINS = 16
# The share of the texture that must show through. Noise and codecs hide most of it. A pale object
# shows some by chance, where it is blurred, so the share rises from black to no change.
SHOWING = 0.1, 0.3
# A paler shadow is left to the rule for soft shadows, which spares faint objects.
PALEST = 0.8
# Evidence that each bin is assumed to have against being shadow: in cells, and as a share of all.
_SCEPTICISM, _RELATIVE_SCEPTICISM = 100, 0.02
# A cell with a steeper gradient, in levels, is on an edge, which says nothing about texture.
_EDGE = 4.0
# A shadow falls within this many cells of its object.
REACH = 20
# Near an object, what is darker or brighter by these shares is not learnt, as its shadow or its
# camouflaged parts. The second is wide, so that a shadow in the first plate can be unlearnt.
DARKER, BRIGHTER = 0.04, 0.2


def near(mask: Mask) -> Mask:
    """The cells that a masked object's shadow could fall on."""
    return grown(mask, 2 * REACH + 1)


def clear_of(mask: Mask, image: Floats, background: Floats, noise: Noise) -> Mask:
    """The cells that are safe to learn from: free of a mask's objects, and of their shadows."""
    residual, deviation = image[0] - background[0], np.sqrt(noise.variance[0] + 1)
    if cv2.hasNonZero(mask):
        change = cv2.blur(residual, (5, 5))
        excess = np.maximum(-change - DARKER * background[0], change - BRIGHTER * background[0])
        touched = mask | near(mask) * (excess > deviation / 2)
        mask = closed(touched, 9)
    # Something too small for a mask of cells must not be learnt either.
    score = np.abs(residual) / deviation
    lone = cv2.boxFilter((score > 3).view(np.uint8), -1, (9, 9), normalize=False) < 25
    return ~grown(mask | ((score > CERTAIN_SCORE) & lone) * np.uint8(255), 5)


def shadow_evidence(image: Floats, background: Floats, mask: Mask) -> NDArray[np.float64]:
    """Per bin of darkness, the texture seen and the texture expected. Frames' evidence adds up."""
    evidence = np.zeros((2, BINS))
    if cv2.hasNonZero(mask):
        _gather(image, background, mask, evidence)
    return evidence


def darkest_shadow(evidence: NDArray[np.float64], limit: float) -> float:
    """The lowest brightness ratio, down to `limit`, at which texture shows through; or else 1."""
    seen, expected = evidence
    showing = seen / (expected + _SCEPTICISM + _RELATIVE_SCEPTICISM * expected.sum())
    ratios = np.arange(BINS) / BINS
    return float(
        ratios[
            (showing > np.interp(ratios, (0, 1), SHOWING)) & (ratios >= limit) & (ratios <= PALEST)
        ].min(initial=1)
    )


@kernel
def _gather(image: Floats, background: Floats, mask: Mask, evidence: NDArray[np.float64]) -> None:
    seen, known = image[0], background[0]
    for y in range(1, mask.shape[0] - 1):
        for x in range(1, mask.shape[1] - 1):
            if not (
                mask[y, x] and mask[y - 1, x] & mask[y + 1, x] & mask[y, x - 1] & mask[y, x + 1]
            ):
                continue
            around = seen[y - 1, x] + seen[y + 1, x] + seen[y, x - 1] + seen[y, x + 1]
            behind = known[y - 1, x] + known[y + 1, x] + known[y, x - 1] + known[y, x + 1]
            ratio = (around + 4 * PEDESTAL) / (behind + 4 * PEDESTAL)
            tint = abs(image[1, y, x] - ratio * background[1, y, x])
            tint += abs(image[2, y, x] - ratio * background[2, y, x])
            if not 0 < ratio < 1 or tint > 4 + 0.04 * known[y, x]:
                continue
            ax, ay = (seen[y, x + 1] - seen[y, x - 1]) / 2, (seen[y + 1, x] - seen[y - 1, x]) / 2
            bx, by = (
                (known[y, x + 1] - known[y, x - 1]) / 2,
                (known[y + 1, x] - known[y - 1, x]) / 2,
            )
            texture = ratio * ratio * (bx * bx + by * by)
            if ax * ax + ay * ay < _EDGE * _EDGE + 2 * texture:
                weight = 1 / (1 + texture)  # One strong line must not outvote the rest.
                evidence[0, int(ratio * BINS)] += weight * ratio * (ax * bx + ay * by)
                evidence[1, int(ratio * BINS)] += weight * texture
