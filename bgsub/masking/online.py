"""The noise of a stream, kept up to date by the same meter as offline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.estimate import Estimate
from bgsub.masking.meter import NoiseMeter
from bgsub.masking.model import Cells
from bgsub.masking.noise import Noise
from bgsub.masking.parameters import MaskParameters

# Seconds over which the noise is averaged.
NOISE_SECONDS = 10.0
# The noise assumed before any is measured, in levels. Lower finds objects in the first frames,
# and takes more of a moving background for one.
FIRST_NOISE = 5.0
_EVERY = 16  # One frame in so many is measured, and more of the first ones.


@dataclass(eq=False)
class OnlineNoise:
    """The noise so far, the sums behind it, and an earlier frame's luma residual."""

    noise: Noise
    meter: NoiseMeter
    previous: Floats
    frames: int = 1

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Self:
        """What is assumed of a grid before any frame is seen."""
        ones = np.ones(shape, np.float32)
        variance = np.stack([FIRST_NOISE**2 * ones] * 2)
        noise = Noise(variance, 4 * ones, 2 * FIRST_NOISE * ones, np.zeros(shape, np.uint8))
        return cls(noise, NoiseMeter.empty(shape), 0 * ones)

    def update(
        self,
        estimate: Estimate,
        hidden: Mask,
        cells: Cells,
        seconds: float,
        parameters: MaskParameters,
    ) -> None:
        """Learn from a frame, outside the cells of the model that are `hidden` in it."""
        self.frames += 1
        every = min(_EVERY, 1 + self.frames // 8)
        kept = max(0.5, 1 - every * seconds / NOISE_SECONDS)
        # The steps take turns, so that no frame takes long.
        if self.frames % every == 0:
            changed, patches = map(estimate.pose.to_reference, cells[1:])
            images = estimate.aligned, estimate.background
            self.meter.add(*images, hidden, changed, patches, self.noise, kept)
        if self.frames % (2 * _EVERY) == 2:
            self.previous = estimate.residual
        if self.frames % (2 * _EVERY) == 3:
            self.meter.add_neighbours(self.previous, estimate.residual, self.noise, kept)
        if self.frames % (2 * every) == every // 2:
            self.noise = self.meter.noise(estimate.background[0], parameters)
