"""What a background does with nothing in front of it: the measure for every threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.grid import resized
from bgsub.jit import kernel
from bgsub.masking.light import TILE

# Measured variance is taken this many times: water and leaves stray further than a Gaussian.
HEAVY_TAILS = 1.6
# The standard deviation, in cells, of the shake that alignment lets pass.
TREMOR = 0.2
# The error of moving an image by part of a cell, as a share of its Laplacian.
RESAMPLING = 0.3
_LUMA_AND_CHROMA = np.array([1, 0.5], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of each cell of the grid.

    `variance` is (2, rows, columns), of luma and of chroma. `clutter` is the luma that the
    largest specks around a cell commonly reach: rain, glints, grain. `shadow` is the lowest
    brightness ratio of the clip's hard shadows, and 1 where it has none.
    """

    variance: Floats
    clutter: Floats
    shadow: float = 1.0


def first_noise(images: Floats) -> Noise:
    """Noise from the changes between successive (n, 3, rows, columns) images.

    Objects at rest make no change, and moving ones make few, so this needs no background.
    """
    shape = images.shape[2:]
    changes = np.abs(np.diff(images[:, :, ::2, ::2], axis=0))
    if not len(changes):
        return Noise(np.zeros((2, *shape), np.float32), np.zeros(shape, np.float32))
    peaks = np.sort([tile_peaks(change[0], TILE // 2) for change in changes], axis=0)
    changes = np.sort(changes[..., ::2], axis=0)
    # The lower quartile of |a − b| is 0.45 σ for Gaussian noise.
    luma, u, v = (cv2.blur(plane / 0.45, (3, 3)) for plane in changes[len(changes) // 4])
    variance = np.stack([resized(deviation, shape) for deviation in (luma, (u + v) / 2)]) ** 2
    return Noise(variance, spread_clutter(peaks[len(peaks) * 3 // 4], shape))


def with_tremor(noise: Noise, luma: Floats) -> Noise:
    """Allow for shake too slight to be aligned, which shows only at a background's strong edges."""
    across, down = (cv2.Sobel(luma, -1, *axis, scale=TREMOR / 8) for axis in ((1, 0), (0, 1)))
    variance = noise.variance.copy()
    variance[0] += across * across + down * down
    return replace(noise, variance=variance)


def when_resampled(variance: Floats, background: Floats) -> Floats:
    """The variance against a background that has been moved, which blurs its finest detail."""
    fine = cv2.Laplacian(background[0], -1, scale=RESAMPLING)
    return cast("Floats", variance + cv2.blur(fine * fine, (3, 3)) * _LUMA_AND_CHROMA)


def tile_peaks(plane: Floats, tile: int) -> Floats:
    """The largest value in each tile."""
    square = np.ones((tile, tile), np.uint8)
    return cast("Floats", cv2.dilate(plane, square, anchor=(0, 0))[::tile, ::tile])


def spread_clutter(peaks: Floats, shape: tuple[int, ...]) -> Floats:
    """Clutter per cell from tiles' peaks. Weather covers many tiles, and a small animal few."""
    return resized(cv2.medianBlur(np.ascontiguousarray(peaks), 5), shape)


def measure_variance(
    images: Iterable[Floats], backgrounds: Iterable[Floats], clear: Sequence[Mask]
) -> Floats:
    """Luma and chroma noise of each cell, from its residuals where it is `clear` of objects."""
    sums = np.zeros((3, *clear[0].shape), np.float32)
    for image, background, cells in zip(images, backgrounds, clear, strict=True):
        _add_squares(image, background, cells, sums)
    # Few samples can make a cell look calmer than it is, so its neighbours set a floor.
    pooled = np.stack([cv2.GaussianBlur(plane, (0, 0), 2) for plane in sums])
    own, around = sums[:2] / (sums[2] + 1), pooled[:2] / (pooled[2] + 0.01)
    return cast("Floats", HEAVY_TAILS * np.maximum(own, around))


@kernel
def _add_squares(image: Floats, background: Floats, clear: Mask, sums: Floats) -> None:
    for y in range(clear.shape[0]):
        for x in range(clear.shape[1]):
            weight = np.float32(clear[y, x] > 0)
            luma = image[0, y, x] - background[0, y, x]
            u, v = image[1, y, x] - background[1, y, x], image[2, y, x] - background[2, y, x]
            sums[0, y, x] += weight * luma * luma
            sums[1, y, x] += weight * (u * u + v * v) * np.float32(0.5)
            sums[2, y, x] += weight
