"""Separate frames as they come, from past ones alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bgsub.frames import Frame, Mask, Picture, Separation
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.grid import Grid
from bgsub.masking.model import Cells, MaskModel
from bgsub.masking.online import OnlineNoise
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.rpca.online import MAX_CELLS, OnlineRpca

# Seconds over which the background is averaged. Shorter follows a changing scene sooner, and
# lets more of a faint object in.
BACKGROUND_SECONDS = 2.0


@dataclass(eq=False)
class State:
    """All that has been learnt of one view."""

    background: OnlineRpca
    measured: OnlineNoise

    @classmethod
    def of(cls, picture: Picture, grid: Grid) -> Self:
        """What one picture tells."""
        return cls(OnlineRpca.of(picture, grid), OnlineNoise.of(grid.shape))


class OnlineSeparator:
    """Separates frames as they come. A stopped object stays in front for `hold` seconds."""

    def __init__(self, *, hold: float = 60.0, sensitivity: float = 1.0) -> None:
        self.hold, self.sensitivity = hold, sensitivity
        self.state: State | None = None
        self._time = 0.0

    def restart(self) -> None:
        """Forget the scene: the next picture becomes the background."""
        self.state = None

    def separate(self, frame: Frame) -> Separation:
        """Split a frame of a camera, whose pictures all have one size and form."""
        elapsed, self._time = frame.time - self._time, frame.time
        mask, estimate = self.advance(frame, min(max(elapsed, 1e-3), 1))
        background = estimate.render()  # Now, because the next frame changes the plate.
        return Separation(frame.index, frame.time, mask, frame.picture, lambda: background)

    def advance(
        self, frame: Frame, seconds: float, rate: float | None = None
    ) -> tuple[Mask, Estimate]:
        """Mask a frame that came `seconds` after the last, then learn from it.

        `rate` is its weight in the background, from 0 up; None suits that to `BACKGROUND_SECONDS`.
        """
        state = self.state
        if fresh := state is None or (state.background.outdated and rate != 0):
            state = self.state = State.of(frame.picture, Grid.suited_to([frame.picture], MAX_CELLS))
        assert state is not None
        parameters, noise = MaskParameters(self.sensitivity), state.measured.noise
        estimate = state.background.estimate(frame, noise.variance[0])
        if fresh:
            return np.zeros(frame.picture.shape, np.uint8), estimate
        mask, cells = MaskModel(parameters, noise).mask(estimate)
        if rate != 0:
            # What the frame does not show counts as masked, so that nothing is learnt there.
            aligned = estimate.pose.to_reference
            cells = Cells(aligned(cells.mask, outside=255), *map(aligned, cells[1:]))
            # OpenCV's mixture takes an object in when it has a tenth of the weight.
            hold = self.hold if rate is None else min(self.hold, seconds * (1 + 0.1 / rate))
            weight = rate or seconds / BACKGROUND_SECONDS
            state.background.update(estimate, cells.mask, seconds, weight, hold)
            if not (estimate.lost and state.background.staleness):
                state.measured.update(estimate, cells, seconds, parameters)
        return mask, estimate
