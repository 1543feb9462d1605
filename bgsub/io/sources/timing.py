"""Frame rates and rising times, from what a video declares."""

import math
import re
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from statistics import median

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from bgsub.io.sources.container import Packet
from bgsub.io.sources.reader import DEFAULT_FPS

# A step back of more seconds than this is a clock that restarted, not frames out of order.
RESTART = 1.0
# In MPEG streams, a step forward of more seconds than this may be another recording's clock.
JUMP = 10.0
_LIKELY_YEARS = range(1981, 2200)  # A clock that was never set gives 1904, 1970 or 1980.


def has_timestamps(container: InputContainer) -> bool:
    """Whether the format times its frames, which a raw stream does not."""
    is_images = container.format.name.endswith(("_pipe", "2pipe"))  # Stills, one after another.
    return not is_images and Flags.no_timestamps not in Flags(container.format.flags)


def states_rate(container: InputContainer, stream: VideoStream) -> bool:
    """For a raw stream FFmpeg makes up a rate, unless the codec gives one."""
    return has_timestamps(container) or bool(stream.codec_context.framerate)


def frame_rate(stream: VideoStream, opening: list[Packet]) -> float:
    """The nominal rate or, where that is far from the truth, the mean."""
    nominal, mean = float(stream.guessed_rate or 0), float(stream.average_rate or 0)
    if stream.frames and mean and not math.isclose(nominal, mean, rel_tol=0.05):
        return mean
    tick = float(stream.time_base or 0)
    if not stream.frames and nominal >= 1000:  # Browsers give the rate of the clock instead.
        ticks = sorted({p.pts for p in opening if p.pts is not None})
        nominal = 1 / (median(b - a for a, b in pairwise(ticks)) * tick) if len(ticks) > 1 else 0
    return nominal or mean or DEFAULT_FPS


def frame_count(container: InputContainer, stream: VideoStream, fps: float) -> int | None:
    """An estimate of the number of frames."""
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    # Matroska's own duration includes sound that goes on after the picture.
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        began = float((stream.start_time or 0) * (stream.time_base or 0))
        seconds = seconds or int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]) - began
    by_time = max(0, round((seconds or (container.duration or 0) / av.time_base) * fps))
    if container.format.name == "avi":
        # Dropped frames are declared but not indexed. A cut file has no index.
        index = stream.index_entries
        whole = len(index) and index[len(index) - 1].timestamp >= 0.9 * (stream.frames - 1)
        is_placeholder = stream.frames >= (container.size or 0)
        return (len(index) if whole else 0 if is_placeholder else stream.frames) or None
    # An edit list hides declared frames, and a fragmented file declares only its first few.
    return (stream.frames if abs(stream.frames - by_time) <= 1 else by_time) or None


def began_at(container: InputContainer, stream: VideoStream) -> datetime | None:
    """The time of day that the file gives for its recording. Apple's own tag has the time zone."""
    tags = {name.lower(): text for name, text in (stream.metadata | container.metadata).items()}
    for name in "com.apple.quicktime.creationdate", "creation_time":
        with suppress(KeyError, ValueError):
            if (stated := datetime.fromisoformat(tags[name])).year in _LIKELY_YEARS:
                return stated
    return None


class Clock:
    """Turns timestamps that may be missing, repeated or restarted into rising seconds from 0.

    With `pauses`, a long step forward in an MPEG stream is kept. Without, it is taken for a join.
    """

    def __init__(
        self, container: InputContainer, stream: VideoStream, fps: float, *, pauses: bool = False
    ) -> None:
        self._tick = float(stream.time_base or 0)
        self._period = self._length = 1 / fps
        self._nominal = 1 / float(stream.guessed_rate or fps)
        may_jump = Flags.ts_discont in Flags(container.format.flags) and not pauses
        self._longest_gap = JUMP if may_jump else math.inf
        self._origin: int | None = None
        self._offset, self._time, self._gap = 0.0, -self._period, 0.0

    def advance(self, stamp: int | None, duration: int | None) -> tuple[float, float]:
        """The time and length of the next frame, given its timestamp and duration in ticks."""
        time = expected = self._time + self._length
        if stamp is not None:
            if self._origin is not None:
                time = self._offset + (stamp - self._origin) * self._tick
            if self._origin is None or not -RESTART < time - self._time < self._longest_gap:
                self._origin, self._offset, time = stamp, expected, expected
            elif time <= self._time + 1e-9:
                time = self._time + self._period / 4

        gap, length = time - self._time, (duration or 0) * self._tick or self._period
        # Muxers give a frame the nominal length even where the rate has settled lower.
        settled = math.isclose(gap, self._gap) and math.isclose(length, self._nominal, rel_tol=0.05)
        self._time, self._gap, self._length = time, gap, length
        return time, gap if settled else length
