"""The separator of each frame of a camera that moves."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from bgsub.engine.moves import Move
from bgsub.engine.observer import Observer, view_changes
from bgsub.engine.separator import Separator
from bgsub.engine.settings import Settings
from bgsub.frames import Frame, Mask
from bgsub.imaging.flow import SAME_SCENE, as_bytes, inverse, rescaled
from bgsub.imaging.grid import Grid
from bgsub.imaging.sampling import SAMPLE_BYTES
from bgsub.masking.model import MaskModel
from bgsub.methods.moving.neighbours import MAX_CELLS, REACH, Tracked, Window
from bgsub.methods.moving.panorama import Canvas, Panorama
from bgsub.methods.moving.sweep import Sweep
from bgsub.methods.rpca.fit import fit_rpca
from bgsub.threads import Peekable, budget, ordered_map

Pairs = Generator[tuple[Separator, Frame], None, None]

# A view cannot be registered if less than this share of it is found so many frames earlier, twice
# running. A walk past shop windows gives 0.2 at the least.
REGISTERED, APART = 0.18, 8


def by_panorama(
    frames: Iterator[Frame], sweep: Sweep, settings: Settings, observer: Observer
) -> Pairs:
    """Fit one model to a sweep, and find each of its frames in that."""
    canvas = Canvas.of(sweep)
    pictures = [frame.picture for frame in canvas.frames]
    fit = fit_rpca(pictures, replace(settings.rpca, register=False), settings.mask)
    noise = Separator.of_fit(fit, canvas.frames[:1], settings).masks.noise
    panorama, before = Panorama.of(sweep, canvas, fit.model, noise), None
    sweep.samples.items.clear()  # These four are most of the memory.
    del canvas, pictures, fit
    watch = _Watch(observer)
    found = ordered_map(lambda f: (panorama.view(f), f), frames, workers=budget(), ahead=budget())
    with closing(found):
        for view, frame in found:
            # The camera may have turned back between two checks.
            if view.found < panorama.doubtful and before is not None:
                view = max(view, panorama.view(frame, before), key=lambda each: each.found)
            motion = inverse(view.pose) @ (view.pose if before is None else before)
            masks, before = MaskModel(settings.mask, view.noise), view.pose
            is_found = view.found >= SAME_SCENE
            watch.registered(frame.time, is_found, APART)
            yield (
                Separator(view, masks, rescaled(motion, view.grid.factor) if is_found else None),
                frame,
            )


def by_neighbours(
    frames: Peekable[Frame], move: Move, settings: Settings, observer: Observer
) -> Pairs:
    """Give each frame of a move those around it. Frames past its end are only looked at."""
    if not (first := frames.peek(1)) or not move.holds(first[0]):
        return
    grid = Grid.suited_to([first[0].picture], MAX_CELLS)
    window = Window(grid, min(REACH, max(REACH // 4, SAMPLE_BYTES // first[0].picture.nbytes)))
    waiting: deque[tuple[int, Frame]] = deque()
    watch = _Watch(observer)

    def release(until: float) -> Pairs:
        while waiting and waiting[0][0] <= until:
            place, frame = waiting.popleft()
            yield Separator.of_neighbours(window.around(place), settings.mask), frame

    def luma(frame: Frame | None) -> Mask | None:
        return None if frame is None else as_bytes(grid.shrink(frame.picture)[0])

    def track(three: tuple[Frame | None, Frame, Frame | None]) -> tuple[Frame, Tracked, bool]:
        before, frame, after = three
        image = grid.shrink(frame.picture)
        tracked = Tracked.of(frame.picture, image, luma(before), lambda: luma(after))
        return frame, tracked, before is not None

    def threes() -> Iterator[tuple[Frame | None, Frame, Frame | None]]:
        before = frames.taken
        for frame in frames.take_while(move.holds):
            yield before, frame, next(iter(frames.peek(1)), None)
            before = frame
        for frame in frames.peek(window.reach // 4):
            yield before, frame, None
            before = frame

    with closing(ordered_map(track, threes(), workers=budget(), ahead=budget())) as tracked:
        for place, (frame, each, follows) in enumerate(tracked):
            if each.motion is None:
                yield from release(place)
            window.push(place, each)
            if move.holds(frame):
                waiting.append((place, frame))
                if follows:
                    watch.see(frame.time, place, window)
            yield from release(place - window.reach)
    yield from release(np.inf)


class _Watch:
    """Tells of cuts, and of stretches that cannot be registered."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self._cuts, self._failures = observer, 0, 0
        self._before, self._since, self._told = 0.0, 0.0, -np.inf

    def see(self, time: float, place: int, window: Window) -> None:
        if window.frames[place].motion is None:
            self._cuts += 1
            self.registered(time, self._cuts <= 1, APART)
        elif self._cuts:
            if self._cuts == 1:
                self._observer.notice(view_changes(self._before, "a cut"))
            self._cuts = 0
        elif place % APART == 0 and place - APART in window.frames:
            self.registered(time, window.found_in(place - APART) >= REGISTERED, 1)
        self._before = time

    def registered(self, time: float, success: bool, patience: int) -> None:
        """Take in one attempt. It takes more failures running than `patience` to tell of them."""
        self._since = self._since if self._failures else time
        self._failures = 0 if success else self._failures + 1
        if self._failures > patience:
            if time - self._told > 5:  # Seconds without trouble, after which it is news again.
                self._observer.notice(
                    f"the view cannot be registered from about {self._since:.1f} s, as in driving "
                    "forward, a fade or a cutaway; masks are unreliable for as long as that lasts"
                )
            self._told = time
