"""How dark a clip's cast shadows are, learnt from the clip itself.

One shadowed cell looks like a gray object. But over many cells of the same darkness, the
background's texture shows through a shadow and not through an object.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask
from bgsub.jit import kernel
from bgsub.vision.grid import grown, resized, square
from bgsub.vision.light import PEDESTAL, TILE, interpolate
from bgsub.vision.noise import Noise

BINS = 16
# The share of the texture that must show through. Noise and codecs hide most of it.
SHOWING = 0.22
# Darker than this ratio, a shadow cannot be told from black paint.
DARKEST = 0.3
# Evidence that each bin is assumed to have against being shadow: in cells, and as a share of all.
_SCEPTICISM, _RELATIVE_SCEPTICISM = 100, 0.02
# A cell with a steeper gradient, in levels, is on an edge, which says nothing about texture.
_EDGE = 4.0
# Within this many cells of an object, what is darker or brighter by these shares is taken for
# its shadow or its camouflaged parts, and is not learnt as background.
REACH, DARKER, BRIGHTER = 20, 0.04, 0.2
# The least contrast, in levels, of a lone cell that is not learnt.
SPECK = 10.0


def near(mask: Mask) -> Mask:
    """The cells that a masked object's shadow could fall on. Worked out at half size, for speed."""
    halved = cv2.dilate(mask, square(2))[::2, ::2]
    return resized(cv2.dilate(halved, square(REACH + 1)), mask.shape, cv2.INTER_NEAREST)


def clear_cells(image: Floats, background: Floats, mask: Mask, calm: Mask, noise: Noise) -> Mask:
    """The cells free of objects and of their shadows. Lights `background` as those are lit."""
    beside = near(mask)
    tiles = tuple(max(1, side // TILE) for side in mask.shape)
    seen, known, share = (
        resized(plane, tiles, cv2.INTER_AREA) for plane in (image[0], background[0], beside)
    )
    ratio = (np.maximum(seen, 0) + PEDESTAL) / (np.maximum(known, 0) + PEDESTAL)
    background *= resized(
        interpolate(ratio.astype(np.float32), (share == 0).astype(np.float32)), mask.shape
    )
    residual = image[0] - background[0]
    change = cv2.blur(residual, (5, 5))
    allowed = np.maximum(-change - DARKER * background[0], change - BRIGHTER * background[0])
    touched = beside * (allowed > np.sqrt(noise.variance[0]) / 2)
    # Something too small for a mask must not be learnt either, or it fades where it rests.
    speck = np.abs(residual) > np.maximum(2 * noise.clutter, SPECK)
    touched |= (
        speck * ~calm * (cv2.boxFilter(speck.view(np.uint8), -1, (9, 9), normalize=False) < 9)
    )
    return ~grown(cv2.morphologyEx(mask | touched, cv2.MORPH_CLOSE, square(9)), 5)


def shadow_evidence(image: Floats, background: Floats, mask: Mask) -> NDArray[np.float64]:
    """Per bin of darkness, the texture seen and the texture expected. Frames' evidence adds up."""
    evidence = np.zeros((2, BINS))
    _gather(image, background, mask, evidence)
    return evidence


def darkest_shadow(evidence: NDArray[np.float64]) -> float:
    """The lowest brightness ratio at which the texture shows through; 1 if it never does."""
    seen, expected = evidence
    showing = seen / (expected + _SCEPTICISM + _RELATIVE_SCEPTICISM * expected.sum())
    ratios = np.arange(BINS) / BINS
    return float(ratios[(showing > SHOWING) & (ratios >= DARKEST)].min(initial=1))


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
