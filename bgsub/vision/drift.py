"""Find the cells that change, but never as an object changes them.

An object arrives or leaves at once. A cloud drifts in over many samples, and the shadow of a
tree appears only as the light does: both belong to the background, however far they stray.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.vision.grid import resized, square

# A step of this share of a cell's whole range is abrupt.
ABRUPT = 0.5
# A cell may change this many times as much as the light around it does.
WITH_LIGHT = 3.0
# Steps are taken over this share of the samples.
STEP = 0.04
# A drift lasts for at least this share of the samples; a soft object passes sooner.
LONG = 0.1


def never_abrupt(levelled: Floats, gains: Floats) -> Mask:
    """Mark the cells of equally lit images that only drift. `gains` is the light taken out."""
    lag = max(1, round(STEP * len(levelled)))
    luma = levelled[:, 0, ::2, ::2]
    largest = np.zeros(luma.shape[1:], np.float32)
    for i in range(lag, len(luma)):
        light = np.log(gains[i] / gains[i - lag])
        # Exposure and flicker light everything alike, and so cast no new shadow.
        uneven = resized(np.minimum(np.abs(light), 3 * light.std()), largest.shape)
        excuse = WITH_LIGHT * uneven * np.maximum(luma[i], luma[i - lag])
        np.maximum(largest, np.abs(luma[i] - luma[i - lag]) - excuse, out=largest)
    calm = (largest < ABRUPT * np.ptp(luma, axis=0)).astype(np.uint8) * 255
    return resized(cv2.medianBlur(calm, 5), levelled.shape[2:], cv2.INTER_NEAREST)


def drifting_cells(calm: Mask, masks: Sequence[Mask]) -> Mask:
    """The calm cells that the samples' masks keep taking for an object."""
    often = np.count_nonzero(masks, axis=0) > LONG * len(masks)
    return calm & cv2.dilate(calm * often, square(5))
