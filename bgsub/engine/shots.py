"""Read ahead of the separation: divide footage into stretches of one view, and sample each."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from bgsub.engine.observer import Observer
from bgsub.frames import Floats, Frame, Source
from bgsub.imaging.grid import Grid
from bgsub.imaging.registration import STILL, View
from bgsub.threads import prefetch

# Frames that one fit serves. Longer waits longer for the first result, and samples more thinly.
WINDOW = 12_000
# Samples per fit: more see more of the light and of what lies behind objects, and take longer.
# Very large frames get fewer, to stay near this many bytes.
SAMPLES, FEWEST_SAMPLES, SAMPLE_BYTES = 56, 24, 300_000_000
# A camera that has turned by these shares of the frame's width needs a new fit: the first if it
# then holds still, the second in any case. Below them, frames are aligned.
BUMPED, TURNED = 0.03, 0.1
# Looks that a new view must last for; anything briefer is taken as an object near the lens.
CONFIRMATIONS = 5
# The camera is said to pan or zoom when it has turned further at this many looks running.
TRAVEL = 6
_STEADY = BUMPED / 4
_CELLS = 40_000
_QUEUED_PIXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Stretch:
    """Frames that one fit serves: those up to index `last`, and none from `following` on.

    `continues` says that the stretch before this one had the same view.
    """

    samples: list[Frame]
    continues: bool
    last: float = np.inf
    following: "_Shot | None" = None

    def holds(self, frame: Frame) -> bool:
        """Whether a frame comes before the end. The scout skips frames, so a cut is placed here."""
        if frame.index <= self.last or self.following is None:
            return frame.index <= self.last
        if frame.index >= self.following.first.index:
            return False
        return self.following.distance(self.following.grid.shrink(frame.picture)[0]) > BUMPED / 2


class _Shot:
    """A view, and frames spread evenly over the time for which it has been seen."""

    def __init__(self, grid: Grid, first: Frame, luma: Floats) -> None:
        self.grid, self.first, self._view = grid, first, View(luma)
        self.samples = [first]
        self.looks, self.last = 1, first.index
        size = sum(plane.nbytes for plane in first.picture.planes)
        self._capacity = min(SAMPLES, max(FEWEST_SAMPLES, SAMPLE_BYTES // size))

    def distance(self, luma: Floats) -> float:
        """How far the camera has turned from this view, in frame widths; infinite if it is lost."""
        if (pose := self._view.locate(luma)) is None:
            return np.inf
        return float(np.hypot(*pose.shifts(luma.shape).T).mean() / max(luma.shape))

    def see(self, frame: Frame) -> None:
        """Take a frame that shows this view."""
        self.looks += 1
        self.add(frame)

    def add(self, frame: Frame) -> None:
        """Offer a frame as a sample. When there are too many, the most crowded one goes."""
        self.last = frame.index
        indices = np.array([sample.index for sample in self.samples] + [frame.index])
        if indices[-1] - indices[-2] >= (indices[-1] - indices[0]) / (1.5 * self._capacity):
            self.samples.append(frame)
        if len(self.samples) > self._capacity:
            del self.samples[1 + int(np.argmin(indices[2:] - indices[:-2]))]


class _Scout:
    """Follows the current shot, and the `rival` view that may turn out to replace it."""

    def __init__(self, first: Frame, observer: Observer) -> None:
        self._observer, self._grid = observer, Grid.suited_to([first.picture], _CELLS)
        self._previous = self._grid.shrink(first.picture)[0]
        self._shot = _Shot(self._grid, first, self._previous)
        self._rival: _Shot | None = None
        self._start, self._continues = first.index, False
        self._away, self._travel, self._warned = 0.0, 0, False

    def look(self, frame: Frame) -> Generator[Stretch, None, None]:
        """Take the next frame, and give the stretch that it ends, if any."""
        shot, rival, luma = self._shot, self._rival, self._grid.shrink(frame.picture)[0]
        away, previous, self._previous = shot.distance(luma), self._previous, luma
        # A crowd can hide all that a frame shares with the first. A cut also breaks with the last.
        if away == np.inf and rival is None and View(previous).locate(luma) is STILL:
            away = self._away
        apart = rival.distance(luma) if rival and away >= BUMPED else np.inf
        # Shake comes back, and a bump or a cut is one jump. A pan or zoom goes further each time.
        if self._away < away < np.inf or (away == np.inf and _STEADY < apart < np.inf):
            self._travel += 1
        elif away < self._away < np.inf or away == 0:
            self._travel = 0
        self._away = away
        if self._travel >= TRAVEL and away > BUMPED and not self._warned:
            self._warned = True
            self._observer.notice(
                f"the camera does not hold still: it pans or zooms at about {frame.time:.1f} s. "
                "Masks are unreliable while it moves"
            )
        if rival and apart < (TURNED if away > TURNED else _STEADY):
            rival.see(frame)
            yield from self._change_shot(CONFIRMATIONS)
            return
        for sample in rival.samples if rival else ():
            shot.add(sample)
        self._rival = None if away < BUMPED else _Shot(self._grid, frame, luma)
        if self._rival is None:
            shot.see(frame)
        if shot.last - self._start >= WINDOW:
            yield Stretch(shot.samples.copy(), self._continues, shot.last)
            # Fits overlap, so that they agree where they meet and a short last one has samples.
            del shot.samples[: len(shot.samples) * 2 // 3]
            self._start, self._continues = shot.last, True

    def finish(self) -> Generator[Stretch, None, None]:
        """Give what is left. With no more to wait for, a new view is believed sooner."""
        yield from self._change_shot(3)
        yield Stretch(
            self._shot.samples + (self._rival.samples if self._rival else []), self._continues
        )

    def _change_shot(self, confirmations: int) -> Generator[Stretch, None, None]:
        shot, rival = self._shot, self._rival
        if rival is None or rival.looks < confirmations:
            return
        if shot.looks == 1 and len(shot.samples) < confirmations:
            rival.samples[:0] = shot.samples  # The opening showed nothing that lasted.
        else:
            if self._travel < TRAVEL and not self._warned:
                self._observer.notice(
                    f"the view changes at about {rival.first.time:.1f} s (a cut, or the camera "
                    "was moved); the background is learnt anew from there"
                )
            yield Stretch(shot.samples, self._continues, shot.last, rival)
            self._start, self._continues = rival.first.index, False
        self._shot, self._rival, self._away = rival, None, 0


def stretches(source: Source, observer: Observer) -> Generator[Stretch, None, None]:
    """Yield the stretches of a source in order, reading only as far as each one needs."""
    expected = source.info.expected_frames
    # An odd step does not beat with flicker from one frame to the next.
    step = min(7, (expected or 0) // (2 * SAMPLES)) | 1
    # A long queue lets decoding go on while the first kernels load.
    ahead = min(100, max(2, _QUEUED_PIXELS // (source.info.width * source.info.height)))
    with closing(prefetch(source.frames(step), ahead=ahead)) as frames:
        first = next(frames)
        scout, origin = _Scout(first, observer), first.index
        for frame in frames:
            observer.progress("learning", frame.index - origin, expected)
            yield from scout.look(frame)
        yield from scout.finish()
