"""Light that the background does not show, such as a cloud or a shadow.

Light scales a surface's texture; an object replaces it. So where a tile keeps the background's
gradients, its brightness ratio measures the light, and the tiles between are interpolated.
"""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Floats
from bgsub.jit import kernel
from bgsub.vision.grid import resized

TILE = 8
# Added to both sides of every brightness ratio, so that noise near black makes no ratio.
PEDESTAL = 4.0
# The share of a tile's gradient energy that must agree with the background's. Lower follows
# light over fainter texture, and mistakes more objects for it.
TEXTURE_KEPT = 0.7
# A tile this close to the background's brightness is taken as lit the same, textured or not.
SAME_LIGHT = 0.03


def local_gain(luma: Floats, background: Floats) -> Floats:
    """How much brighter each tile is lit than in the background's luma."""
    ratio, kept = np.empty((2, *(-(-side // TILE) for side in luma.shape)), np.float32)
    _compare_tiles(luma, background, ratio, kept)
    textured = (kept > TEXTURE_KEPT).astype(np.float32)
    # One tile can agree by chance; most of a neighbourhood cannot.
    known = textured * (cv2.blur(textured, (3, 3)) > 0.4)
    known[np.abs(ratio - 1) < SAME_LIGHT] = 1
    return interpolate(ratio, known)


def relit(background: Floats, image: Floats) -> Floats:
    """The background image under the light of `image`."""
    gain: Floats = resized(local_gain(image[0], background[0]), image.shape[1:])
    return background * gain


def interpolate(gain: Floats, known: Floats) -> Floats:
    """Keep `gain` where `known` is 1, and fill the rest from ever wider neighbourhoods."""
    pairs = cv2.merge([(gain - 1) * known, known])
    wide = sum(cv2.blur(pairs, (side, side)) * (3 / side) ** 3 for side in (3, 9, 27))
    change, weight = cv2.split(cast("Floats", wide))
    return cast("Floats", np.where(known > 0, gain, 1 + change / (weight + 1e-6)))


@kernel
def _compare_tiles(luma: Floats, background: Floats, ratio: Floats, kept: Floats) -> None:
    """Each tile's brightness ratio, and how well its gradients match the background's times that."""
    height, width = luma.shape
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
            seen = known = aa = bb = ab = np.float32(0)
            across = range(column * TILE, min(column * TILE + TILE, width))
            for x in across:
                seen += sums[0, x]
                known += sums[1, x]
                aa += sums[2, x]
                bb += sums[3, x]
                ab += sums[4, x]
            count = len(lines) * len(across)
            pedestal = 2 * count * PEDESTAL
            gain = (max(seen, 0) + pedestal) / (max(known, 0) + pedestal)
            ratio[row, column] = gain
            # The last term is the gradient energy of rounding: texture below it proves nothing.
            kept[row, column] = 2 * gain * ab / (aa + gain * gain * bb + 8 * count)
