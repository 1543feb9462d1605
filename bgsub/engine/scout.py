"""Read ahead of the separation: divide footage into stretches of one view, and sample each."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from bgsub.engine.observer import Observer
from bgsub.frames import Floats, Frame, Source
from bgsub.threads import prefetch
from bgsub.vision.align import View
from bgsub.vision.grid import Grid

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
# The camera is said never to hold still when this share of the looks find it travelling.
RESTLESS = 0.3
_CELLS = 40_000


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
        self.looks, self.widest = 1, 0.0
        self.last = first.index
        size = sum(plane.nbytes for plane in first.picture.planes)
        self._capacity = min(SAMPLES, max(FEWEST_SAMPLES, SAMPLE_BYTES // size))

    def distance(self, luma: Floats) -> float:
        """How far the camera has turned from this view, in frame widths; infinite if it is lost."""
        if (pose := self._view.locate(luma)) is None:
            return np.inf
        return float(np.hypot(*pose.shifts(luma.shape).T).mean()) / max(luma.shape)

    def see(self, frame: Frame, distance: float) -> None:
        """Take a frame that shows this view."""
        self.looks, self.widest = self.looks + 1, max(self.widest, distance)
        self.add(frame)

    def add(self, frame: Frame) -> None:
        """Offer a frame as a sample. When there are too many, the most crowded one goes."""
        self.last = frame.index
        indices = np.array([sample.index for sample in self.samples] + [frame.index])
        if indices[-1] - indices[-2] >= (indices[-1] - indices[0]) / (1.5 * self._capacity):
            self.samples.append(frame)
        if len(self.samples) > self._capacity:
            del self.samples[1 + int(np.argmin(indices[2:] - indices[:-2]))]


def stretches(source: Source, observer: Observer) -> Generator[Stretch, None, None]:
    """Yield the stretches of a source in order, reading only as far as each one needs."""
    expected = source.info.expected_frames
    # An odd step does not beat with flicker from one frame to the next.
    step = min(7, (expected or 0) // (2 * SAMPLES)) | 1
    with closing(prefetch(source.frames(step), ahead=2)) as frames:
        first = next(frames)
        grid = Grid.suited_to([first.picture], _CELLS)
        shot, other = _Shot(grid, first, grid.shrink(first.picture)[0]), None
        start, continues, travelling, warned = first.index, False, 0, False
        for looks, frame in enumerate(chain(frames, [None]), 1):
            confirmations = 3  # At the end there is no more to wait for.
            if frame is not None:
                confirmations = CONFIRMATIONS
                observer.progress("learning", frame.index - first.index, expected)
                luma = grid.shrink(frame.picture)[0]
                away = shot.distance(luma)
                step_away = other.distance(luma) if other and away >= BUMPED else np.inf
                travelling += BUMPED / 4 < step_away < np.inf and away > TURNED
                if other and step_away < (TURNED if away > TURNED else BUMPED / 4):
                    other.see(frame, step_away)
                else:
                    for sample in other.samples if other else ():
                        shot.add(sample)
                    other = None if away < BUMPED else _Shot(grid, frame, luma)
                    if other is None:
                        shot.see(frame, away)
            if not warned and travelling >= max(3, RESTLESS * min(looks, 50)):
                warned = True
                observer.notice(
                    "the camera never holds still (it pans or zooms), so the masks are unreliable"
                )
            if other and other.looks >= confirmations:
                if shot.looks == 1 and len(shot.samples) < confirmations:
                    other.samples[:0] = shot.samples  # The opening showed nothing that lasted.
                else:
                    if not warned and other.widest < BUMPED / 4:
                        observer.notice(
                            f"the view changes at about {other.first.time:.1f} s (a cut, or the "
                            "camera was moved); the background is learnt anew from there"
                        )
                    yield Stretch(shot.samples, continues, shot.last, other)
                    start, continues = other.first.index, False
                shot, other = other, None
            elif other is None and shot.last - start >= WINDOW:
                yield Stretch(shot.samples.copy(), continues, shot.last)
                # Fits overlap, so that they agree where they meet and a short last one has samples.
                shot.samples = shot.samples[len(shot.samples) * 2 // 3 :]
                start, continues = shot.last, True
        yield Stretch(shot.samples + (other.samples if other else []), continues)
