"""Separate frames as they come, from past ones alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bgsub.engine.separator import Separator
from bgsub.frames import Frame, Mask, Picture, Separation
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.flow import Homography, as_bytes
from bgsub.imaging.grid import Grid
from bgsub.masking.model import MaskModel
from bgsub.masking.online import OnlineNoise
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.moving.neighbours import Tracked, Window
from bgsub.methods.rpca.online import MAX_CELLS, OnlineRpca

# Seconds over which the background is averaged. Shorter follows a changing scene sooner, and
# lets more of a faint object in.
BACKGROUND_SECONDS = 2.0
# A camera that leaves a view within this many frames is on the move. A slower one keeps its model.
BRISK = 100


@dataclass(eq=False)
class State:
    """All that has been learnt of one view. While the camera moves, its `recent` frames serve."""

    background: OnlineRpca
    measured: OnlineNoise
    recent: Window | None = None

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
        self._motion: Homography | None = None

    def restart(self) -> None:
        """Forget the scene: the next picture becomes the background."""
        self.state = None

    def separate(self, frame: Frame) -> Separation:
        """Split a frame of a camera, whose pictures all have one size and form."""
        elapsed, self._time = frame.time - self._time, frame.time
        mask, estimate = self.advance(frame, min(max(elapsed, 1e-3), 1))
        background = estimate.render()  # Now, because the next frame changes the plate.
        return Separation(
            frame.index, frame.time, mask, frame.picture, lambda: background, self._motion
        )

    def advance(
        self, frame: Frame, seconds: float, rate: float | None = None
    ) -> tuple[Mask, Estimate]:
        """Mask a frame that came `seconds` after the last, then learn from it.

        `rate` is its weight in the background, from 0 up; None suits that to `BACKGROUND_SECONDS`.
        """
        state, parameters, self._motion = self.state, MaskParameters(self.sensitivity), None
        if state and state.recent and (found := self._follow(state, frame)):
            return found
        if (
            fresh := state is None
            or bool(state.recent)
            or (state.background.outdated and rate != 0)
        ):
            state = self.state = State.of(frame.picture, Grid.suited_to([frame.picture], MAX_CELLS))
        assert state is not None
        noise = state.measured.noise
        estimate = state.background.estimate(frame, noise.variance[0])
        if fresh:
            return np.zeros(frame.picture.shape, np.uint8), estimate
        turned = rate != 0 and state.background.has_turned(estimate)
        if turned and (estimate.lost or state.background.frames < BRISK):
            state.recent = Window(estimate.plate.grid)
            if found := self._follow(state, frame):
                return found
        mask, cells = MaskModel(parameters, noise).mask(estimate)
        if turned:
            return mask, self._settle(frame, estimate.render(), estimate.plate.grid)
        if rate != 0:
            # What the frame does not show counts as masked, so that nothing is learnt there.
            hidden = estimate.pose.to_reference(cells.mask, outside=255)
            # OpenCV's mixture takes an object in when it has a tenth of the weight.
            hold = self.hold if rate is None else min(self.hold, seconds * (1 + 0.1 / rate))
            weight = rate or seconds / BACKGROUND_SECONDS
            state.background.update(estimate, hidden, seconds, weight, hold)
            if not (estimate.lost and state.background.staleness):
                state.measured.update(estimate, hidden, cells, seconds, parameters)
        return mask, estimate

    def _follow(self, state: State, frame: Frame) -> tuple[Mask, Estimate] | None:
        """Mask a moving camera's frame by those before it. None if it shows another scene."""
        assert state.recent is not None
        window, grid = state.recent, state.recent.grid
        place = max(window.frames, default=-1)
        before = window.frames[place].cells[..., 0].copy() if window.frames else None
        kept = replace(frame.picture, planes=tuple(map(np.copy, frame.picture.planes)))
        other = partial(as_bytes, state.background.previous)
        tracked = Tracked.of(kept, grid.shrink(kept), before, other)
        if before is not None and tracked.motion is None:
            return None
        window.push(place + 1, tracked)
        neighbours = window.around(place + 1)
        separator = Separator.of_neighbours(neighbours, MaskParameters(self.sensitivity))
        estimate = neighbours.estimate(replace(frame, picture=kept))
        mask, self._motion = separator.masks.mask(estimate)[0], separator.camera_motion
        if window.is_at_rest():
            return mask, self._settle(frame, estimate.render(), grid)
        state.background.model.plate = estimate.plate
        return mask, estimate

    def _settle(self, frame: Frame, background: Picture, grid: Grid) -> Estimate:
        """Start a new view from its background, so that what is in front stays there."""
        self.state = state = State.of(background, grid)
        state.background.frames = round(BACKGROUND_SECONDS * 10)  # It is worth more than one frame.
        return state.background.estimate(frame, state.measured.noise.variance[0])
