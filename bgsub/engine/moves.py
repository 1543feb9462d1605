"""Divide a moving camera's footage: a panorama where one serves, and neighbours elsewhere."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

from bgsub.frames import Floats, Frame
from bgsub.imaging.grid import Grid
from bgsub.imaging.sampling import WINDOW, samples_of
from bgsub.methods.moving.sweep import Sweep

# A camera must keep to one view, or to one sweep, for this many frames to be worth a fit.
DWELL = 100
# A sweep ends when it is not found at this many checks running. Fewer may be something in the way.
PATIENCE = 12
# The most frames from one check to the next.
MAX_STEP = 7


@dataclass(frozen=True, eq=False)
class Move:
    """The frames up to index `last`, and the sweep that they belong to if it makes a panorama."""

    last: float
    sweep: Sweep | None = None
    lost: bool = False
    reaches: Callable[[Frame], bool] | None = None  # Asked of the frames since the last check.

    def holds(self, frame: Frame) -> bool:
        """Whether a frame comes before the end. The search skips frames, so this places a cut."""
        if self.sweep and self.lost and frame.index > self.sweep.indices[-1]:
            image = self.sweep.grid.shrink(frame.picture)
            return frame.index <= self.last and self.sweep.find(frame.index, image) is not None
        if self.reaches and frame.index > self.last - MAX_STEP:
            return self.reaches(frame)
        return frame.index <= self.last


class MoveFollower:
    """Takes the checks of a moving camera, and gives each `Move` when it has ended."""

    def __init__(self, grid: Grid, first: Frame) -> None:
        self._missed: list[int]
        self._grid, self._done = grid, first.index - 1
        self._start(first, grid.shrink(first.picture))

    @property
    def is_lost(self) -> bool:
        """Whether the last check was not found where the camera had been."""
        return bool(self._missed)

    def check(self, frame: Frame, image: Floats) -> Generator[Move, None, None]:
        """Take the next frame."""
        sweep = self._sweep
        self._missed = [] if sweep.add(frame, image) else [*self._missed, frame.index]
        too_long = frame.index - sweep.indices[0] >= WINDOW
        if len(self._missed) >= PATIENCE or sweep.is_full or too_long:
            yield from self._panorama(frame.index)
            self._start(frame, image)
        if self._sweep.indices[0] - self._done >= WINDOW:
            self._done = self._sweep.indices[0] - 1
            yield Move(self._done)

    def finish(
        self, last: float, reaches: Callable[[Frame], bool] | None = None
    ) -> Generator[Move, None, None]:
        """Give what is left, up to the frame of this index."""
        yield from self._panorama(last)
        yield Move(last, reaches=reaches)

    def _start(self, frame: Frame, image: Floats) -> None:
        self._sweep = Sweep(self._grid, frame, image, samples_of(frame.picture))
        self._missed = []

    def _panorama(self, last: float) -> Generator[Move, None, None]:
        """The sweep and what came before it, if the sweep is worth a fit."""
        first, *_, newest = 2 * self._sweep.indices
        if newest - first >= DWELL and self._sweep.is_flat:
            yield Move(first - 1)
            yield Move(min([last, *self._missed]), self._sweep, bool(self._missed))
            self._done = newest
