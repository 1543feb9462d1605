"""What a background does with nothing in front of it: the measure for every threshold."""

from dataclasses import dataclass, replace
from typing import Self, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import PEDESTAL, resized
from bgsub.imaging.morphology import square
from bgsub.imaging.registration import Pose
from bgsub.masking.parameters import MaskParameters

# The error of moving an image by part of a cell, as a share of its Laplacian.
RESAMPLING = 0.3
# The standard deviation where a moved camera shows what the model has never seen.
UNSEEN = 45.0
# Leaves are taken to sway over so many cells. Contrast well below so many levels is not theirs.
SWAY, LEAF_CONTRAST = 11, 100
GUST_STEPS = 32  # Gusts are held in bytes, in such parts of a standard deviation.
_LUMA_AND_CHROMA = np.array([1, 0.5], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of each cell of the grid.

    `variance` is (2, rows, columns), of luma and of chroma, and `grain` is the part of the first
    that was measured on the cell itself. `clutter` is the luma that specks commonly reach around
    a cell (rain, glints), and `gusts` the score that patches do (leaves, foam). `shadow` is the
    lowest brightness ratio of the clip's hard shadows, or else 1.
    """

    variance: Floats
    grain: Floats
    clutter: Floats
    gusts: Mask
    shadow: float = 1.0

    @classmethod
    def of(cls, fine: Floats, broad: Floats, luma: Floats, parameters: MaskParameters) -> Self:
        """Noise from the variances of cells and, per tile, of blocks, on a background's luma."""
        # Light, shade and codecs change a scene the more, the brighter and the crisper it is.
        edges = np.sort(cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, square(5))[::4, ::4], axis=None)
        floor = parameters.contrast_floor * edges[len(edges) * 9 // 10] / parameters.sensitivity
        lit = luma.clip(0) + PEDESTAL
        variance = fine + lit * (floor * floor / lit.mean())
        contrast = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, square(SWAY)) ** 2
        around = resized(contrast, broad.shape[1:], cv2.INTER_AREA)
        for plane, tiles in zip(variance, broad, strict=True):
            # Grain averages out over an object. Waves vary whole blocks, and so count more.
            tiles = cv2.medianBlur(cv2.medianBlur(tiles, 5), 5)
            plane += resized(parameters.broad_noise * tiles, luma.shape)
            # Where a pattern is restless, any part of it nearby may move, if only in a gust.
            restless = cv2.dilate(tiles * around / (around + LEAF_CONTRAST**2) ** 2, square(7))
            plane += resized(parameters.sway * restless, luma.shape) * contrast
        return cls(variance, fine[0], np.zeros_like(luma), np.zeros(luma.shape, np.uint8))

    def widened(self, variance: Floats | None) -> "Noise":
        """The noise of a background that is itself uncertain by this much."""
        return self if variance is None else replace(self, variance=self.variance + variance)

    def moved(self, pose: Pose, background: Floats) -> "Noise":
        """The noise in the coordinates of a frame, with the blur of moving its background there."""
        if pose.matrix is None:
            return self
        variance = self.variance + resampling_variance(background[0])
        return replace(self, variance=pose.image_to_frame(variance, outside=UNSEEN**2))


def resampling_variance(luma: Floats) -> Floats:
    """The error, in luma and in chroma, of moving an image by part of a cell."""
    fine = cv2.Laplacian(luma, -1, scale=RESAMPLING)
    return cast("Floats", cv2.blur(fine * fine, (3, 3)) * _LUMA_AND_CHROMA)


def widespread(tiles: Pixels, shape: tuple[int, ...], reach: int = 0) -> Floats:
    """For each cell, what most of the 5×5 tiles around it show, or around any within `reach`.

    Weather and water cover many tiles, and an object or its trail few.
    """
    typical = cv2.medianBlur(np.ascontiguousarray(tiles, np.float32), 5)
    return resized(cv2.dilate(typical, square(2 * reach + 1)), shape)
