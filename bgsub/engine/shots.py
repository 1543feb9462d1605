"""Read ahead of the separation: divide footage into shots, and sample each.

A shot is a run of frames from one camera position. A long one is fitted in several stretches.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import cv2
import numpy as np

from bgsub.engine.moves import DWELL, MAX_STEP, Move, MoveFollower
from bgsub.engine.observer import Observer, view_changes
from bgsub.frames import Floats, Frame, Source
from bgsub.imaging.flow import IN_STEP, SAME_SCENE, Flow, as_bytes, distance
from bgsub.imaging.grid import GRAY, Grid, colourfulness, resized
from bgsub.imaging.overlays import inside_bars
from bgsub.imaging.registration import SMALLEST, STILL, Registrar
from bgsub.imaging.sampling import SAMPLES, WINDOW, Sampler, samples_of
from bgsub.threads import prefetch

# A camera that has turned by this share of the frame's width needs a new fit, not aligning.
BUMPED = 0.03
# One that never settles is only shaking for as long as it stays within this share.
SHAKE = 0.1
# A new view must last this many checks, or frames if it shares nothing with the old one. Anything
# briefer is taken as shake, or as an object near the lens.
CONFIRMATIONS = 5
# The camera is on the move when it has left this many new views running.
TRAVEL = 4
# A frame shows the same view if half of its 8×8 parts are within this many levels.
SAME_TONES = 4.0
# Unless its flow is this flat. That of flowing water reaches 0.5.
FLATNESS = 0.8
_STEADY = BUMPED / 4
_MOVE_STEP = 3  # The fewest frames between the checks of a moving camera.
_CELLS = 40_000
_QUEUED_PIXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Stretch:
    """Frames that one fit serves: those up to index `last`, and then for as long as `reaches` says.

    The search skips frames, so that is what places a cut. Without it, the shot goes on in the next
    stretch, which then `continues` it.
    """

    samples: list[Frame]
    continues: bool
    last: int
    reaches: Callable[[Frame], bool] | None = None

    def holds(self, frame: Frame) -> bool:
        """Whether a frame comes before the end."""
        return frame.index <= self.last or bool(self.reaches and self.reaches(frame))


Parts = Generator[Stretch | Move, None, None]


class _Shot:
    """A view, and frames spread evenly over the time for which it has been seen."""

    def __init__(self, grid: Grid, first: Frame, image: Floats) -> None:
        self.grid, self.first, self._inside = grid, first, inside_bars(image[0])
        self._registrar = Registrar(image[0][self._inside].copy())
        self.samples = Sampler[Frame](samples_of(first.picture))
        self.checks, self.image = 1, image
        self.add(first)

    def distance(self, image: Floats, *, roughly: bool = False, unsure: float = 0) -> float:
        """How far the camera has turned from this view, in frame widths; infinite if it is lost.

        A frame that only looks alike from afar gives `unsure`.
        """
        luma, own = np.ascontiguousarray(image[0][self._inside]), self._registrar.luma
        if _is_night_switch(self.image, image):  # Infrared shows another scene, in the same place.
            return np.inf
        # Alike tones may be of a dim scene or a blank sky, so a sure turn outweighs them.
        alike = _same_tones(luma, own)
        if roughly and alike and self._registrar.edges_in_place(luma):
            return 0
        if not (roughly and alike) and (pose := self._registrar.locate(luma)) is not None:
            return float(np.hypot(*pose.shifts(luma.shape).T).mean() / max(luma.shape))
        # Water and crowds leave little to register by, which the flow may still find.
        if min(luma.shape) >= SMALLEST:
            flow = Flow.between(as_bytes(luma), as_bytes(own))
            if flow.found >= 2 * SAME_SCENE and (not alike or flow.flatness >= FLATNESS):
                return distance(flow.homography, np.eye(3), luma.shape) / float(max(luma.shape))
        return unsure if alike else np.inf

    def is_like(self, image: Floats) -> bool:
        """Whether a frame has this view's tones, or else its edges in their places."""
        luma = np.ascontiguousarray(image[0][self._inside])
        return _same_tones(luma, self._registrar.luma) or self._registrar.locate(luma) is STILL

    def is_yet_to_come(self, frame: Frame) -> bool:
        """Whether a frame is from before this view."""
        early = frame.index < self.first.index
        return early and self.distance(self.grid.shrink(frame.picture)) > BUMPED / 2

    def stays_until(self, index: int, frame: Frame) -> bool:
        """Whether a frame comes before an index, and still shows this view."""
        return frame.index < index and self.distance(self.grid.shrink(frame.picture)) < BUMPED

    def shows(self, frame: Frame) -> bool:
        """Whether a frame is of this scene at all."""
        return self.distance(self.grid.shrink(frame.picture), roughly=True) < np.inf

    def add(self, frame: Frame) -> None:
        """Extend the shot to a frame, and offer that as a sample."""
        self.last = frame
        self.samples.offer(frame.index, frame)


def _is_night_switch(*images: Floats) -> bool:
    """Whether one of two frames has lost all of the other's colour, and not just by being dark."""
    measured = [(colourfulness(image), image) for image in images]
    (less, gray), (more, coloured) = sorted(measured, key=lambda pair: pair[0])
    dimming = min(1, gray[0, ::4, ::4].mean() / max(coloured[0, ::4, ::4].mean(), 1))
    return bool(less < min(1.5, GRAY * dimming * more))


def _same_tones(luma: Floats, other: Floats) -> bool:
    """Whether two frames look alike from afar. Water has no detail that stays, but its tones do."""
    difference = resized(luma - other, (8, 8), cv2.INTER_AREA)
    return bool(np.median(np.abs(difference)) < SAME_TONES)


def _camera_moved(before: Floats, after: Floats) -> bool:
    """Whether a change between two frames is not just that of large objects in a still scene."""
    if min(before.shape[1:]) < SMALLEST:
        return False
    flow = Flow.between(as_bytes(after[0]), as_bytes(before[0]))
    return (
        flow.found < SAME_SCENE or distance(flow.homography, np.eye(3), after.shape[1:]) > IN_STEP
    )


class _ShotDetector:
    """Follows the current shot, and the `candidate` that may turn out to replace it.

    `strays` are the checks between the two. While the camera moves, the shot is where it may rest.
    """

    _candidate: _Shot | None
    _strays: list[list[Frame]]
    _start: int
    _away: float
    _continues: bool
    _crept: bool
    _was_cut = False  # Whether a cut ended the shot or, during a move, began it.

    def __init__(self, first: Frame, observer: Observer) -> None:
        self._observer, self._grid = observer, Grid.suited_to([first.picture], _CELLS)
        self._previous = self._grid.shrink(first.picture)
        self._move: MoveFollower | None = None
        self._begin(_Shot(self._grid, first, self._previous))

    def check(self, frame: Frame) -> Parts:
        """Take the next frame, and give what it ends, if anything."""
        if self._move:
            if frame.index - self._shot.last.index >= _MOVE_STEP:
                yield from self._follow(self._move, frame)
            return
        shot, candidate, image = self._shot, self._candidate, self._grid.shrink(frame.picture)
        previous, self._previous = self._previous, image
        away = shot.distance(image, roughly=True, unsure=self._away if self._away < np.inf else 0)
        # A crowd can hide all that a frame shares with the first, but not with the last.
        if away == np.inf and candidate is None and not _is_night_switch(shot.image, image):
            away = self._away if _Shot(self._grid, frame, previous).is_like(image) else away
        self._away = away
        if candidate and away >= BUMPED and candidate.distance(image) < _STEADY:
            candidate.checks += 1
            candidate.add(frame)
            lasted = frame.index + 1 - candidate.first.index if away == np.inf else candidate.checks
            if lasted >= CONFIRMATIONS:
                yield from self._set_off() if self._crept else self._change_shot(candidate)
            return
        self._strays += [candidate.samples.items] if candidate else []
        self._was_cut = self._was_cut if candidate else away == np.inf
        if away >= BUMPED:
            self._candidate = _Shot(self._grid, frame, image)
            self._crept = away < np.inf and self._candidate.distance(previous) < BUMPED / 2
            if len(self._strays) >= TRAVEL:
                if away > SHAKE and _camera_moved(
                    self._grid.shrink(self._strays[0][0].picture), image
                ):
                    yield from self._set_off()
                else:
                    self._keep_strays()
            return
        self._candidate = None
        self._keep_strays()
        shot.checks += 1
        shot.add(frame)
        if frame.index - self._start >= WINDOW:
            yield Stretch(shot.samples.items.copy(), self._continues, frame.index)
            # Fits overlap, so that they agree where they meet and a short last one has samples.
            shot.samples.drop(len(shot.samples.items) * 2 // 3)
            self._start, self._continues = frame.index, True

    def finish(self) -> Parts:
        """Give what is left. With no more to wait for, a new view is believed sooner."""
        if (candidate := self._candidate) and (self._crept or len(self._strays) > 1):
            yield from self._set_off()
        elif candidate and (candidate.checks >= 3 or self._away == np.inf):
            yield from self._change_shot(candidate)
        if self._move:
            yield from self._move.finish(np.inf)
            return
        self._strays += [self._candidate.samples.items] if self._candidate else []
        last = [self._shot.last, *chain(*self._strays)][-1]
        samples = [*self._shot.samples.items, *chain(*self._strays)]
        end = _Shot(self._grid, last, self._previous)
        yield Stretch(samples, self._continues, last.index, end.shows)
        yield Move(np.inf)  # What follows a cut in the last few frames.

    @property
    def _long_enough(self) -> int:
        """The frames that a shot beside a move needs for a fit. Fewer do if a cut parts them."""
        return DWELL // 4 if self._was_cut else DWELL

    def _begin(self, shot: _Shot) -> None:
        self._shot, self._start, self._continues = shot, shot.first.index, False
        self._candidate, self._strays, self._away, self._crept = None, [], 0, False

    def _keep_strays(self) -> None:
        """The views that did not last were shake, or something in the way."""
        for frame in chain(*self._strays):
            self._shot.add(frame)
        self._strays = []

    def _change_shot(self, new: _Shot) -> Parts:
        self._keep_strays()
        shot = self._shot
        # An opening that showed nothing lasting, such as a black frame, is no shot of its own.
        if shot.checks > 1 or len(shot.samples.items) >= CONFIRMATIONS:
            causes = "a cut, a moved camera or night mode"
            causes = "the damage, or a cut" if new.first.after_damage else causes
            self._observer.notice(view_changes(new.first.time, causes))
            yield Stretch(shot.samples.items, self._continues, shot.last.index, new.is_yet_to_come)
        self._begin(new)

    def _set_off(self) -> Parts:
        """The camera has begun to move. A shot too short for a fit is the start of the move."""
        shot, candidate = self._shot, self._candidate
        assert candidate is not None
        first, *rest = *shot.samples.items, *chain(*self._strays), *candidate.samples.items
        if shot.last.index - shot.first.index >= self._long_enough:
            rest = [each for each in rest if each.index > shot.last.index]
            first = rest.pop(0) if self._was_cut else shot.last
            stays = partial(shot.stays_until, first.index)
            yield Stretch(
                shot.samples.items, self._continues, min(shot.last.index, first.index - 1), stays
            )
        self._move = MoveFollower(self._grid, first)
        self._begin(candidate)
        self._was_cut = False
        for frame in rest:
            yield from self._move.check(frame, self._grid.shrink(frame.picture))

    def _follow(self, move: MoveFollower, frame: Frame) -> Parts:
        """Go on with a move, until the camera has come to rest."""
        image = self._previous = self._grid.shrink(frame.picture)
        yield from move.check(frame, image)
        if self._shot.distance(image) >= _STEADY:
            self._begin(_Shot(self._grid, frame, image))
            self._was_cut = move.is_lost
            return
        self._shot.checks += 1
        self._shot.add(frame)
        if frame.index - self._start >= self._long_enough:
            yield from move.finish(self._start - 1, self._shot.is_yet_to_come)
            self._move = None


def stretches(source: Source, observer: Observer) -> Parts:
    """Yield the stretches of a source in order, reading only as far as each one needs."""
    info = source.info
    # Checks come often enough to confirm a shot of one second. An odd step does not beat with
    # flicker from one frame to the next.
    step = (
        min(MAX_STEP, max(3, int(info.fps / 2.5)), (info.expected_frames or 0) // (2 * SAMPLES)) | 1
    )
    # A long queue lets decoding go on while the first kernels load.
    ahead = min(100, max(2, _QUEUED_PIXELS // (info.width * info.height)))
    # A long recording has samples enough among its keyframes, wherever its view holds.
    skim = min(info.expected_frames or 0, WINDOW) // (SAMPLES * 3 // 4) if step == MAX_STEP else 0
    with closing(prefetch(source.frames(step, skim), ahead=ahead)) as frames:
        first = next(frames)
        detector, origin = _ShotDetector(first, observer), first.index
        for frame in frames:
            observer.progress("learning", frame.index - origin, info.expected_frames)
            yield from detector.check(frame)
        yield from detector.finish()
