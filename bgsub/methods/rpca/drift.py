"""Find the cells that change, but never as an object changes them.

An object arrives or leaves at once. A cloud drifts in over many samples, and the shadow of a
tree appears only as the light does: both belong to the background, however far they stray.
"""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import grown, labelled, resized

# A step is abrupt if it is this share of a cell's whole range, and at least these levels.
ABRUPT, SMALLEST_STEP = 0.5, 8.0
# A cell may change this many times as much as the light around it does.
WITH_LIGHT = 3.0
# Steps are taken over this share of the samples.
STEP = 0.04
# A drift lasts for at least this share of the samples; a soft object passes sooner.
LONG = 0.1
# Escalator steps and blinking lights show each of two looks for at least this share of the time,
# and both in each of this many parts of the clip. Objects that keep passing are there for less.
BALANCED, PARTS = 0.3, 6


def never_abrupt(levelled: Floats, gains: Floats, clutter: Floats, sensitivity: float) -> Mask:
    """Mark the cells of equally lit images that only drift. `gains` is the light taken out."""
    lag = max(1, round(STEP * len(levelled)))
    luma, chroma = levelled[:, 0, ::2, ::2], levelled[:, 1:, ::2, ::2]
    largest = np.zeros(luma.shape[1:], np.float32)
    for i in range(lag, len(luma)):
        light = np.log(gains[i] / gains[i - lag])
        # Exposure and flicker light everything alike, and so cast no new shadow.
        uneven = resized(np.minimum(np.abs(light), 3 * light.std()), largest.shape)
        excuse = WITH_LIGHT * uneven * np.maximum(luma[i], luma[i - lag])
        step = np.abs(luma[i] - luma[i - lag]) + np.abs(chroma[i] - chroma[i - lag]).max(axis=0)
        np.maximum(largest, step - excuse, out=largest)
    extent = np.ptp(luma, axis=0) + np.ptp(chroma, axis=0).max(axis=0)
    smallest = SMALLEST_STEP / sensitivity
    abrupt, alternating = largest > np.maximum(ABRUPT * extent, smallest), _alternating(luma)
    calm = (~abrupt | alternating) * np.uint8(255)
    calm = cv2.medianBlur(calm, 5)
    # That evens out noise, and would wipe out small objects with it.
    stark = (
        abrupt & ~alternating & (largest > 2 * np.maximum(resized(clutter, calm.shape), smallest))
    )
    calm &= ~grown(stark * np.uint8(255), 3)
    return resized(calm, levelled.shape[2:], cv2.INTER_NEAREST)


def _alternating(luma: Floats) -> NDArray[np.bool_]:
    lowest, highest = luma.min(axis=0), luma.max(axis=0)
    level = (luma - lowest) / (highest - lowest + 1e-6)
    low, high = level < 0.25, level > 0.75
    balanced = np.minimum(low.mean(axis=0), high.mean(axis=0)) > BALANCED
    for part in np.array_split(np.arange(len(luma)), PARTS):
        balanced &= low[part].any(axis=0) & high[part].any(axis=0)
    return cast("NDArray[np.bool_]", balanced)


def drifting_cells(calm: Mask, masks: Sequence[Mask]) -> Mask:
    """The places that the samples' masks keep taking for an object, but that are mostly calm.

    Mostly, since someone may walk through a tree's shadow, and an object may have dull parts.
    """
    often = np.count_nonzero(masks, axis=0) > LONG * len(masks)
    count, places = labelled(often.view(np.uint8))
    balance = np.bincount(places[often], np.where(calm[often], 1, -1), count)
    return grown((balance > 0).take(places) * np.uint8(255), 5)
