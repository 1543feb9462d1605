"""Which cells of a sample may be learnt as background, and how the others would be lit."""

from collections.abc import Sequence

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import grown, resized, square
from bgsub.masking.light import PEDESTAL, TILE, interpolate
from bgsub.masking.noise import Noise
from bgsub.masking.shadows import near

# Near an object, what is darker or brighter by these shares is taken for its shadow or its
# camouflaged parts. The second is wide, so that a shadow in the first plate can be unlearnt.
DARKER, BRIGHTER = 0.04, 0.2
# The least contrast, in levels, of a lone cell that is not learnt.
SPECK = 10.0


def gains_behind(images: Floats, backgrounds: Floats, masks: Sequence[Mask]) -> list[Floats]:
    """Per sample and tile, the light on the background: measured away from objects, else guessed.

    What a tile shows whenever it is free is an error of the model and no light. It holds behind
    the objects too, so only the rest is interpolated from the tiles around.
    """
    tiles = tuple(max(1, side // TILE) for side in images.shape[2:])
    seen, known, crowded = (
        np.array([resized(plane, tiles, cv2.INTER_AREA) for plane in planes], np.float32)
        for planes in (images[:, 0], backgrounds[:, 0], map(near, masks))
    )
    ratios = (seen.clip(0) + PEDESTAL) / (known.clip(0) + PEDESTAL)
    free = (crowded == 0).astype(np.float32)
    count = free.sum(axis=0)
    usual = interpolate((ratios * free).sum(axis=0) / count.clip(1), count.clip(0, 1))
    return [usual * interpolate(*pair) for pair in zip(ratios / usual, free, strict=True)]


def clear_cells(image: Floats, background: Floats, mask: Mask, calm: Mask, noise: Noise) -> Mask:
    """The cells free of objects and of their shadows. Specks count unless they are `calm`."""
    residual = image[0] - background[0]
    change = cv2.blur(residual, (5, 5))
    excess = np.maximum(-change - DARKER * background[0], change - BRIGHTER * background[0])
    touched = near(mask) * (excess > np.sqrt(noise.variance[0]) / 2)
    # Something too small for a mask must not be learnt either, or it fades where it rests.
    speck = np.abs(residual) > np.maximum(2 * noise.clutter, SPECK)
    lone = cv2.boxFilter(speck.view(np.uint8), -1, (9, 9), normalize=False) < 9
    touched |= (speck & lone) * ~calm
    return ~grown(cv2.morphologyEx(mask | touched, cv2.MORPH_CLOSE, square(9)), 5)
