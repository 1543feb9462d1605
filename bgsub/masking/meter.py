"""Measure noise outside the masks, as sums over frames."""

from dataclasses import dataclass, replace
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import resized
from bgsub.imaging.morphology import grown, square
from bgsub.imaging.pictures import in_type
from bgsub.jit import kernel
from bgsub.masking.light import TILE, tile_shape
from bgsub.masking.noise import GUST_STEPS, Noise, widespread
from bgsub.masking.parameters import MaskParameters
from bgsub.masking.score import STEPS
from bgsub.masking.shadows import BINS, clear_of, darkest_shadow, near, shadow_evidence

# One residual counts for no more than this many times a cell's variance. More follows noise that
# grows sooner, and takes more of a faint object for noise.
CLIPPED = 3.0
# A blob that holds a square of this side is an object. Smaller ones may be rain or leaves.
LARGE = 9
# The share of the clutter, beyond what grain explains, that counts as noise. More hides heavier
# rain, and more of what walks through it.
RAIN = 0.45


@dataclass(eq=False)
class NoiseMeter:
    """Sums over frames, from which the noise follows. Offline and online, the same are kept.

    Each stack of sums ends with the weight that they are divided by.
    """

    cells: Floats  # The squared residuals of luma and of chroma.
    blocks: Floats  # Per tile: the same for the means of blocks of cells.
    peaks: Floats  # Per tile: the largest residual, and the largest patch score.
    specks: NDArray[np.float64]  # How many were near one in the frame before, beyond chance.
    shadows: NDArray[np.float64]

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        """A meter for a grid of this shape, which has seen nothing."""
        blocks, peaks = np.zeros((2, 3, *tile_shape(shape)), np.float32)
        cells = np.zeros((3, *shape), np.float32)
        return cls(cells, blocks, peaks, np.zeros(2), np.zeros((2, BINS)))

    def __add__(self, other: "NoiseMeter") -> "NoiseMeter":
        return NoiseMeter(*(sums + getattr(other, name) for name, sums in vars(self).items()))

    def add(
        self,
        image: Floats,
        background: Floats,
        mask: Mask,
        changed: Mask,
        patches: Mask,
        noise: Noise,
        kept: float = 1,
    ) -> None:
        """Take in an aligned image, with its mask and patch scores under an earlier `noise`.

        The share `kept` of the earlier sums remains, wherever this image adds to them.
        """
        residual, clear = image - background, clear_of(mask, image, background, noise)
        _add_squares(residual, clear, noise.grain, kept, self.cells)
        weight = resized(clear[::4, ::4] / np.float32(255), self.blocks.shape[1:])
        self.blocks *= 1 + weight * (kept - 1)
        blocks = block_means(residual)
        blocks -= blurred(blocks, 5)  # Broader changes are light, which is allowed for anyway.
        self.blocks += [*tile_squares(blocks, clear.shape), weight]

        # Small blobs count here, or what is wrongly masked would never raise a threshold.
        free = _tile_peaks(_around_squares(mask | changed)) == 0
        # Rain is all over a frame at once, and an object only in one place.
        specks = cv2.dilate(
            _tile_peaks(cv2.convertScaleAbs(image[0] - background[0])) * free, square(3)
        )
        self.peaks *= 1 + free * (kept - 1)
        self.peaks += free * [
            cv2.medianBlur(specks, 9),
            cv2.medianBlur(_tile_peaks(patches), 3),
            free,
        ]
        self.shadows = kept * self.shadows + shadow_evidence(
            image, background, changed & near(mask)
        )

    def add_neighbours(self, before: Floats, after: Floats, noise: Noise, kept: float = 1) -> None:
        """Take in the luma residuals of two successive frames.

        A small animal is near where it was a frame ago. A raindrop is so only by chance, which is
        measured by shifting the earlier frame aside.
        """
        limit = 25 * noise.variance[0] + 100  # Five standard deviations, and ten levels.
        earlier, specks = (each * each > limit for each in (before, after))
        if np.count_nonzero(specks & earlier) > 0.9 * np.count_nonzero(specks):
            return  # A repeated frame shows nothing of how things move.
        specks &= _around_squares(specks.view(np.uint8)) == 0
        beside = grown(earlier.view(np.uint8), LARGE) > 0
        found, by_chance = (np.count_nonzero(specks & np.roll(beside, n, 1)) for n in (0, 2 * TILE))
        possible = np.count_nonzero(specks) - by_chance + specks.size / 500
        self.specks = kept * self.specks + (found - by_chance, possible)

    def noise(self, luma: Floats, parameters: MaskParameters) -> Noise:
        """The noise of frames whose background has such a luma."""
        # Few samples can make a cell look calmer than it is, so its neighbours set a floor.
        pooled = blurred(self.cells, 5)
        fine = np.maximum(self.cells[:2] / (self.cells[2] + 1), pooled[:2] / (pooled[2] + 0.01))
        clutter, gusts = self.peaks[:2] / (self.peaks[2] + 1)
        # Specks that are mostly near those of the frame before are small objects, and no clutter.
        clutter = clutter * np.float32(
            np.interp(self.specks[0] / (self.specks[1] + 1), (0.3, 0.6), (1, 0))
        )
        noise = Noise.of(fine, self.blocks[:2] / (self.blocks[2] + 0.01), luma, parameters)
        gusts *= GUST_STEPS / (STEPS * parameters.sensitivity)
        chance = 3 * widespread(np.sqrt(fine[0, ::3, ::3]), luma.shape)
        clutter = np.maximum(widespread(clutter, luma.shape, reach=2), chance)
        noise.variance[0] += (RAIN * (clutter - chance)) ** 2
        return replace(
            noise,
            clutter=np.maximum(
                clutter, 3 * widespread(np.sqrt(noise.variance[0, ::3, ::3]), luma.shape)
            ),
            gusts=in_type(widespread(gusts, luma.shape, reach=1), np.dtype(np.uint8)),
            shadow=darkest_shadow(self.shadows, parameters.darkest_shadow),
        )


def blurred(image: Floats, side: int = 3) -> Floats:
    """Each plane averaged over squares of this side."""
    return np.stack([cv2.blur(plane, (side, side)) for plane in image])


def two_planes(squares: Floats) -> Floats:
    """Luma, and the mean of the two chroma planes."""
    return np.stack([squares[0], (squares[1] + squares[2]) / 2])


def block_means(image: Floats) -> Floats:
    """The means of blocks of 3×3 cells, four to a tile."""
    return np.stack([cv2.blur(plane, (3, 3))[::4, ::4] for plane in image])


def tile_squares(blocks: Pixels, shape: tuple[int, ...]) -> Floats:
    """Luma's and chroma's mean square in each tile of a grid of this shape."""
    return np.stack([resized(plane, tile_shape(shape)) for plane in two_planes(blocks * blocks)])


def _around_squares(mask: Mask) -> Mask:
    """The cells within a tile of the parts of a mask that hold a `LARGE` square."""
    return grown(cv2.erode(mask, square(LARGE)), LARGE + 2 * TILE)


def _tile_peaks(plane: Pixels) -> Pixels:
    return cast("Pixels", cv2.dilate(plane, square(TILE), anchor=(0, 0))[::TILE, ::TILE])


@kernel
def _add_squares(
    residual: Floats, clear: Mask, variance: Floats, kept: float, sums: Floats
) -> None:
    """Add the clear cells' clipped squares to the sums, and set the other residuals to zero."""
    for y in range(clear.shape[0]):
        for x in range(clear.shape[1]):
            weight = np.float32(clear[y, x] > 0)
            old = np.float32(1) + weight * np.float32(kept - 1)
            most = np.float32(CLIPPED) * (variance[y, x] + np.float32(1))
            for channel in range(3):
                residual[channel, y, x] *= weight
            luma, u, v = residual[0, y, x], residual[1, y, x], residual[2, y, x]
            sums[0, y, x] = old * sums[0, y, x] + min(luma * luma, most)
            sums[1, y, x] = old * sums[1, y, x] + min((u * u + v * v) * np.float32(0.5), most)
            sums[2, y, x] = old * sums[2, y, x] + weight
