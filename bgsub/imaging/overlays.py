"""What is fixed to the frame and not to the scene: black bars, and a logo or a caption."""

from collections.abc import Sequence

import numpy as np

from bgsub.frames import Mask, Pixels
from bgsub.imaging.morphology import grown

# A bar is no brighter than these levels, and an overlay changes by no more.
LEVELS = 6
# Overlays lie within this share of the height from the top or the bottom. A subject that the camera
# follows can be as steady, but is in between.
MARGIN = 0.2


def inside_bars(luma: Pixels) -> tuple[slice, slice]:
    """The rows and columns between black bars. They come in pairs, unlike a scene's dark parts."""

    def between(lit: Mask) -> slice:
        bar = min(int(lit.argmax()), int(lit[::-1].argmax()))
        return (
            slice(bar and bar + 2, len(lit) - (bar and bar + 2))
            if bar < 0.38 * len(lit)
            else slice(None)
        )

    return between(luma.max(axis=1) > LEVELS), between(luma.max(axis=0) > LEVELS)


def in_picture(luma: Pixels) -> Mask:
    """1 between the bars, and 0 on them."""
    inside = np.zeros(luma.shape, np.uint8)
    inside[inside_bars(luma)] = 1
    return inside


def overlaid(luma: Pixels, others: Sequence[Pixels]) -> Mask:
    """Mark with 1 the bars of a frame, and what it shares with others that look elsewhere."""
    same = np.full(luma.shape, len(others) > 0)
    for other in others:
        same &= np.abs(np.subtract(luma, other, dtype=np.float32)) <= LEVELS
    same[round(MARGIN * len(luma)) : round((1 - MARGIN) * len(luma))] = False
    return grown(same.view(np.uint8), 3) | 1 - in_picture(luma)
