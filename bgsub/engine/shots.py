"""Read ahead of the separation: divide footage into shots, and sample each.

A shot is a run of frames from one camera position. A long one is fitted in several stretches.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.engine.observer import Observer
from bgsub.frames import Floats, Frame, Source
from bgsub.imaging.grid import GRAY, Grid, colourfulness, resized
from bgsub.imaging.registration import STILL, Registrar
from bgsub.imaging.sampling import Sampler
from bgsub.threads import prefetch

# Frames that one fit serves. Longer waits longer for the first result, and samples more thinly.
WINDOW = 12_000
# Samples per fit: more see more of the light and of what lies behind objects, and take longer.
# Very large frames get fewer, to stay near this many bytes.
SAMPLES, FEWEST_SAMPLES, SAMPLE_BYTES = 56, 24, 300_000_000
# A camera that has turned by these shares of the frame's width needs a new fit: the first if it
# then holds still, the second in any case. Below them, frames are aligned.
BUMPED, TURNED = 0.03, 0.1
# A new view must last this many checks, or frames if it shares nothing with the old one. Anything
# briefer is taken as shake, or as an object near the lens.
CONFIRMATIONS = 5
# The camera is said to pan or zoom when it has turned further at this many checks running.
TRAVEL = 6
# A frame shows the same view if half of its 8×8 parts are within this many levels.
SAME_TONES = 4.0
_STEADY = BUMPED / 4
_CELLS = 40_000
_QUEUED_PIXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Stretch:
    """Frames that one fit serves: those up to index `last`, and none from `following` on.

    `continues` says that the stretch before this one was of the same shot.
    """

    samples: list[Frame]
    continues: bool
    last: float = np.inf
    following: "_Shot | None" = None

    def holds(self, frame: Frame) -> bool:
        """Whether a frame comes before the end. The search skips frames, so this places a cut."""
        if frame.index <= self.last or self.following is None:
            return frame.index <= self.last
        if frame.index >= self.following.first.index:
            return False
        return self.following.distance(self.following.grid.shrink(frame.picture)) > BUMPED / 2


class _Shot:
    """A view, and frames spread evenly over the time for which it has been seen."""

    def __init__(self, grid: Grid, first: Frame, image: Floats) -> None:
        self.grid, self.first, self._registrar = grid, first, Registrar(image[0])
        size = sum(plane.nbytes for plane in first.picture.planes)
        self.samples = Sampler[Frame](min(SAMPLES, max(FEWEST_SAMPLES, SAMPLE_BYTES // size)))
        self.checks, self.image = 1, image
        self.add(first)

    def distance(self, image: Floats) -> float:
        """How far the camera has turned from this view, in frame widths; infinite if it is lost."""
        luma = image[0]
        if _is_night_switch(self.image, image) or (pose := self._registrar.locate(luma)) is None:
            return np.inf
        return float(np.hypot(*pose.shifts(luma.shape).T).mean() / max(luma.shape))

    def add(self, frame: Frame) -> None:
        """Extend the shot to a frame, and offer that as a sample."""
        self.last = frame.index
        self.samples.offer(frame.index, frame)


def _is_night_switch(*images: Floats) -> bool:
    """Whether one of two frames has lost all of the other's colour, and not just by being dark."""
    measured = [(colourfulness(image), image) for image in images]
    (less, gray), (more, coloured) = sorted(measured, key=lambda pair: pair[0])
    dimming = min(1, gray[0, ::4, ::4].mean() / max(coloured[0, ::4, ::4].mean(), 1))
    return bool(less < min(1.5, GRAY * dimming * more))


def _same_tones(image: Floats, other: Floats) -> bool:
    """Whether two frames look alike from afar. Water has no detail that stays, but its tones do."""
    difference = resized(image[0] - other[0], (8, 8), cv2.INTER_AREA)
    return bool(np.median(np.abs(difference)) < SAME_TONES)


class _ShotDetector:
    """Follows the current shot, and the `candidate` that may turn out to replace it."""

    def __init__(self, first: Frame, observer: Observer) -> None:
        self._observer, self._grid = observer, Grid.suited_to([first.picture], _CELLS)
        self._previous = self._grid.shrink(first.picture)
        self._shot = _Shot(self._grid, first, self._previous)
        self._candidate: _Shot | None = None
        self._start, self._continues = first.index, False
        self._away, self._travel, self._warned = 0.0, 0, False

    def check(self, frame: Frame) -> Generator[Stretch, None, None]:
        """Take the next frame, and give the stretch that it ends, if any."""
        shot, candidate, image = self._shot, self._candidate, self._grid.shrink(frame.picture)
        previous, self._previous = self._previous, image
        if _is_night_switch(shot.image, image):  # Infrared shows another scene, in the same place.
            away = np.inf
        else:
            away = 0 if _same_tones(image, shot.image) else shot.distance(image)
            # A crowd can hide all that a frame shares with the first, but not with the last.
            if (away == np.inf and candidate is None) and (
                _same_tones(image, previous) or Registrar(previous[0]).locate(image[0]) is STILL
            ):
                away = self._away
        apart = candidate.distance(image) if candidate and away >= BUMPED else np.inf
        self._watch_for_pans(away, apart, frame.time)
        if candidate and apart < (TURNED if away > TURNED else _STEADY):
            candidate.checks += 1
            candidate.add(frame)
            is_cut = away == np.inf and apart < _STEADY
            lasted = frame.index + 1 - candidate.first.index if is_cut else candidate.checks
            if lasted >= CONFIRMATIONS:
                yield from self._change_shot(candidate)
            return
        for sample in candidate.samples.items if candidate else ():
            shot.add(sample)
        self._candidate = None if away < BUMPED else _Shot(self._grid, frame, image)
        if self._candidate is None:
            shot.checks += 1
            shot.add(frame)
        if shot.last - self._start >= WINDOW:
            yield Stretch(shot.samples.items.copy(), self._continues, shot.last)
            # Fits overlap, so that they agree where they meet and a short last one has samples.
            shot.samples.drop(len(shot.samples.items) * 2 // 3)
            self._start, self._continues = shot.last, True

    def finish(self) -> Generator[Stretch, None, None]:
        """Give what is left. With no more to wait for, a new view is believed sooner."""
        if self._candidate and (self._candidate.checks >= 3 or self._away == np.inf):
            yield from self._change_shot(self._candidate)
        self._shot.samples.items += self._candidate.samples.items if self._candidate else []
        yield Stretch(self._shot.samples.items, self._continues)

    def _watch_for_pans(self, away: float, apart: float, time: float) -> None:
        """Shake comes back, and a bump or a cut is one jump. A pan goes further each time."""
        if self._away < away < np.inf or (away == np.inf and _STEADY < apart < np.inf):
            self._travel += 1
        elif away < self._away < np.inf or away == 0:
            self._travel = 0
        self._away = away
        if self._travel >= TRAVEL and away > BUMPED and not self._warned:
            self._warned = True
            self._observer.notice(
                f"the camera does not hold still: it pans or zooms at about {time:.1f} s. "
                "Masks are unreliable while it moves"
            )

    def _change_shot(self, new: _Shot) -> Generator[Stretch, None, None]:
        shot = self._shot
        # An opening that showed nothing lasting, such as a black frame, is no shot of its own.
        if shot.checks > 1 or len(shot.samples.items) >= CONFIRMATIONS:
            if self._travel < TRAVEL and not self._warned:
                causes = "a cut, a moved camera or night mode"
                self._observer.notice(
                    f"the view changes at about {new.first.time:.1f} s "
                    f"({'the damage, or a cut' if new.first.after_damage else causes}); "
                    "the background is learnt anew from there"
                )
            yield Stretch(shot.samples.items, self._continues, shot.last, new)
            self._start, self._continues = new.first.index, False
        self._shot, self._candidate, self._away = new, None, 0


def stretches(source: Source, observer: Observer) -> Generator[Stretch, None, None]:
    """Yield the stretches of a source in order, reading only as far as each one needs."""
    info = source.info
    # Checks come often enough to confirm a shot of one second. An odd step does not beat with
    # flicker from one frame to the next.
    step = min(7, max(3, int(info.fps / 2.5)), (info.expected_frames or 0) // (2 * SAMPLES)) | 1
    # A long queue lets decoding go on while the first kernels load.
    ahead = min(100, max(2, _QUEUED_PIXELS // (info.width * info.height)))
    with closing(prefetch(source.frames(step), ahead=ahead)) as frames:
        first = next(frames)
        detector, origin = _ShotDetector(first, observer), first.index
        for frame in frames:
            observer.progress("learning", frame.index - origin, info.expected_frames)
            yield from detector.check(frame)
        yield from detector.finish()
