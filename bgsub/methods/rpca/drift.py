"""Find the cells that change, but never as an object changes them.

An object arrives or leaves at once. A cloud drifts in over many samples, and so belongs to the
background however far it strays.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.morphology import grown, labelled

# A step is abrupt if it is this share of a cell's whole range, and at least these levels.
ABRUPT, SMALLEST_STEP = 0.5, 8.0
# A drift lasts for at least this share of the samples; a soft object passes sooner.
LONG = 0.1


def gradual_cells(images: Floats, sensitivity: float) -> Mask:
    """Mark the cells of equally lit images, in order of time, that never change abruptly."""
    lag = max(1, round(len(images) / 25))
    steps = np.abs(images[lag:] - images[:-lag]).max(axis=0, initial=0)
    step, extent = (each[0] + each[1:].max(axis=0) for each in (steps, np.ptp(images, axis=0)))
    gradual = step <= np.maximum(ABRUPT * extent, SMALLEST_STEP / sensitivity)
    return cast("Mask", gradual * np.uint8(255))


def drifting_cells(gradual: Mask, masks: Sequence[Mask]) -> Mask:
    """The places that the samples' masks keep taking for an object, but that are mostly gradual.

    Mostly, since someone may walk past a cloud, and an object may have dull parts.
    """
    often = np.count_nonzero(masks, axis=0) > LONG * len(masks)
    count, places = labelled(often.view(np.uint8))
    balance = np.bincount(places[often], np.where(gradual[often], 1, -1), count)
    return grown((balance > 0).take(places) * np.uint8(255), 5) & gradual
