"""The frames that every method gets, reduced until the slowest method can finish."""

import math
from bisect import bisect_left
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from bgsub.engine.observer import Observer
from bgsub.frames import Frame, VideoInfo
from bgsub.io.sources import Footage, Position
from bgsub.jobs.options import Options
from bgsub.jobs.separate import Input, open_footage

# These are sizes, not seconds, so that a clip is reduced alike on every run and every machine.
# pcp takes time in proportion to pixels × frames × (frames + PCP_OVERHEAD).
PCP_WORK, PCP_OVERHEAD = 9e10, 200
# Pixels × frames, which sets the memory. The solver of pcp holds several copies.
ENTRIES_WITH_PCP, ENTRIES = 90_000_000, 200_000_000
# Each of its iterations also solves an eigenproblem, in time that grows as frames³.
FRAMES_WITH_PCP, FRAMES = 1250, 2000
# Rather than shrink frames below this many pixels, at which small objects vanish, take fewer.
FEWEST_PIXELS = 50_000
_DIVISORS = 1, 1.5, *range(2, 32)


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames that are held in memory.

    `shrunk` and `shortened` say how they differ from what the user asked for. It is a `Source`.
    """

    held: list[Frame]
    info: VideoInfo
    shrunk: bool
    shortened: bool
    damage: str | None

    def frames(self, step: int = 1, skim: int = 0) -> Generator[Frame, None, None]:
        """The first frame, and every `step`-th after it."""
        yield from (each for each in self.held if (each.index - self.held[0].index) % step == 0)


def frames_that_fit(pixels: float, *, pcp: bool) -> int:
    """The most frames of this size that a comparison takes."""
    limit = (ENTRIES_WITH_PCP if pcp else ENTRIES) / pixels
    if pcp:
        in_time = math.sqrt(PCP_WORK / pixels + PCP_OVERHEAD**2 / 4) - PCP_OVERHEAD / 2
        limit = min(limit, in_time, FRAMES_WITH_PCP)
    return max(2, min(FRAMES, int(limit)))


def scale_that_fits(pixels: int, count: int, *, pcp: bool) -> float:
    """The largest simple fraction at which `count` frames fit, or else the smallest allowed."""
    allowed = [1 / d for d in _DIVISORS if d == 1 or pixels / d**2 >= FEWEST_PIXELS]
    wanted = min(count, FRAMES_WITH_PCP if pcp else FRAMES)
    fitting = (s for s in allowed if frames_that_fit(pixels * s**2, pcp=pcp) >= wanted)
    return next(fitting, allowed[-1])


def best_start(span: range, length: int, scored: Sequence[int]) -> int:
    """The start of the earliest `length` frames in `span` that hold the most of `scored`."""
    inside = [index for index in scored if index in span]
    starts = [span.start, *(max(span.start, index + 1 - length) for index in inside)]
    return max(starts, key=lambda s: bisect_left(inside, s + length) - bisect_left(inside, s))


def read_clip(
    source: Input,
    footage: Footage,
    options: Options,
    observer: Observer,
    *,
    pcp: bool,
    scale: float | None,
    scored: Sequence[int],
) -> Clip:
    """Read as much of `footage`, which is `source` opened by `options`, as fits.

    A given `scale` is kept. `scored` are the frames with truth, in order.
    """
    with closing(footage.frames()) as frames:
        first = next(frames).index
    stop = None if options.end is None else Position.parse(options.end)
    stop_index = stop.frame_at(footage.info.fps) if stop else math.inf
    pixels, expected = math.prod(footage.full_size), footage.info.expected_frames

    def read(count: int) -> Clip:
        chosen = scale or scale_that_fits(pixels, count, pcp=pcp)
        length = frames_that_fit(pixels * chosen**2, pcp=pcp)
        start = best_start(range(first, first + count), length, scored)
        beyond = start + length + 1  # One frame more shows whether any are left out.
        until = options.end if stop_index <= beyond else beyond
        part = open_footage(source, replace(options, scale=chosen, start=start, end=until))
        kept: list[Frame] = []
        with closing(part.frames()) as frames:
            for frame in islice(frames, length + 2):
                kept.append(frame)
                observer.progress("reading", len(kept), min(count, length))
        shortened = start > first or kept[-1].index >= start + length or len(kept) > length
        del kept[length:]
        return Clip(
            kept,
            # Sampling goes by the expected length, so it is the one that `run` would be told.
            replace(part.info, expected_frames=len(kept) if shortened else expected),
            shrunk=scale is None and chosen < 1,
            shortened=shortened,
            damage=part.damage,
        )

    clip = read(expected or FRAMES)
    # Where the rate varies, an end in seconds may come sooner than `stop_index` foretold.
    while late := [f.index for f in clip.held if stop and stop.reached(f.index, f.time)]:
        stop_index = late[0]
        clip = read(stop_index - first)
    count = len(clip.held)
    overstated = not clip.shortened and scale_that_fits(pixels, count, pcp=pcp) > clip.info.scale
    return read(count) if clip.shrunk and overstated else clip  # Containers lie about length.
