"""Video files, GIFs and anything else that FFmpeg decodes."""

from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path

import av
from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from bgsub.errors import InputError
from bgsub.io.sources.container import Packet, open_video, packets
from bgsub.io.sources.planes import Converter
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import ENDS_EARLY, Entries, Entry, Reader
from bgsub.io.sources.schedule import INTRA_CODECS, REORDER_DEPTH, Slot, can_schedule, schedule
from bgsub.io.sources.timing import Clock, frame_count, frame_rate
from bgsub.threads import budget

_UNDECODABLE = "some frames are damaged"
# More threads than this decode no faster, and each holds frames.
_MAX_THREADS = 16

_Timed = Generator[tuple[int, float, float, VideoFrame], None, None]


@dataclass(frozen=True)
class _Keyframe:
    """Where decoding can begin: a packet's number, its frame's index and the clock before it."""

    number: int
    index: int
    clock: Clock


class _FalseKeyframe(Exception):
    """What the container calls a keyframe needs earlier packets after all."""


class VideoReader(Reader):
    """Decodes as few packets as exact indices allow.

    Where packets can be scheduled, those of unwanted frames are left out if nothing depends on
    them. Elsewhere frames are counted as they are decoded, so the way to a late start is decoded
    once, and later passes begin at the last keyframe on it.
    """

    def __init__(self, path: Path, gray: bool) -> None:
        self.name, self.paths = str(path), (path,)
        container, stream = open_video(path)
        with container:
            codec = stream.codec_context
            ahead, listed = tee(packets(path, container, stream, []))
            opening = list(islice(ahead, 2 * REORDER_DEPTH))
            del ahead
            first = next(_decode(codec, listed, []), None)
            if first is None:
                raise InputError(
                    f"{path}: none of its frames can be decoded; look for a whole copy"
                )
            self._converter = Converter(first, gray)
            aspect = float(stream.sample_aspect_ratio or 1)
            self.stretch = (1, aspect) if self._converter.orientation.transpose else (aspect, 1)
            self.fps = frame_rate(stream, opening)
            self.count = frame_count(container, stream, self.fps)
            self._intra = codec.codec.canonical_name in INTRA_CODECS
            self._scheduled = can_schedule(stream, first, opening)
            self._stamped_when_stored = container.format.name == "avi"
            self._first_stamp = first.pts
            self._beginning = _Keyframe(0, 0, Clock(container, stream, self.fps))
        self._keyframe: _Keyframe | None = None

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        try:
            yield from self._entries(start, step, faults)
        except _FalseKeyframe:  # Raised before the first entry.
            self._keyframe = self._beginning
            faults.clear()
            yield from self._entries(start, step, faults)

    def _entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        read = self._scheduled_frames if self._scheduled else self._counted_frames
        reformatter = VideoReformatter()
        with closing(read(start, step, faults)) as frames:
            for index, time, length, frame in frames:
                yield Entry(
                    index, time, length, partial(self._converter.picture, frame, reformatter)
                )

    @contextmanager
    def _open(
        self, faults: list[str]
    ) -> Generator[tuple[VideoCodecContext, Iterable[Packet]], None, None]:
        container, stream = open_video(self.paths[0])
        with container, closing(packets(self.paths[0], container, stream, faults)) as listed:
            codec = stream.codec_context
            codec.thread_type, codec.thread_count = "AUTO", min(budget(), _MAX_THREADS)
            yield codec, listed

    def _slots(self, listed: Iterable[Packet]) -> Iterable[Slot]:
        depth = 0 if self._intra else REORDER_DEPTH
        return schedule(listed, copy(self._beginning.clock), self._first_stamp, depth)

    def _last_keyframe_before(self, start: Position) -> _Keyframe:
        found = self._beginning
        if start.value:
            with self._open([]) as (_, listed):
                for slot in self._slots(listed):
                    if slot.index and start.reached(slot.index, slot.time):
                        break
                    if slot.index and slot.packet.is_keyframe:
                        found = _Keyframe(slot.number, slot.index, found.clock)
        return found

    def _scheduled_frames(self, start: Position, step: int, faults: list[str]) -> _Timed:
        key = self._keyframe = self._keyframe or self._last_keyframe_before(start)
        phase = 0 if step == 1 else int(start.value)
        awaited: dict[int, tuple[float, float]] = {}

        def feed(codec: VideoCodecContext, listed: Iterable[Packet]) -> Iterable[Packet]:
            for slot in islice(self._slots(listed), key.number, None):
                if key.number and slot.number == key.number:
                    _forget_earlier(faults)
                index = -1 if slot.index is None else slot.index
                wanted = (
                    index >= 0 and start.reached(index, slot.time) and not (index - phase) % step
                )
                if wanted:
                    awaited[index] = slot.time, slot.length
                elif self._intra:
                    continue
                if codec.name == "h264":  # In HEVC, higher layers may depend on such frames.
                    codec.skip_frame = "DEFAULT" if wanted else "NONREF"
                slot.packet.pts = index  # The decoder hands this on to the frame.
                yield slot.packet

        with self._open(faults) as (codec, listed):
            frames = _decode(codec, feed(codec, listed), faults)
            if key.number and not self._intra:
                frames = _from_keyframe(frames, key.index)
            latest = -1
            for frame in frames:
                if (index := frame.pts) in awaited and index is not None and index > latest:
                    latest, (time, length) = index, awaited.pop(index)
                    if awaited and next(iter(awaited)) < index and _UNDECODABLE not in faults:
                        faults.append(_UNDECODABLE)
                    yield index, time, length, frame
        if awaited:
            faults.append(_UNDECODABLE)

    def _counted_frames(self, start: Position, step: int, faults: list[str]) -> _Timed:
        searching = self._keyframe is None
        key = self._keyframe = self._keyframe or self._beginning
        clock, stamps = copy(key.clock), dict[int | None, int | None]()

        def feed(listed: Iterable[Packet]) -> Iterable[Packet]:
            for number, packet in islice(enumerate(listed), key.number, None):
                if key.number and number == key.number:
                    _forget_earlier(faults)
                stamps[number], packet.pts = packet.pts, number
                yield packet

        with self._open(faults) as (codec, listed):
            frames = _decode(codec, feed(listed), faults)
            if key.number:
                frames = _from_keyframe(frames, key.number)
            latest = -1
            for index, frame in enumerate(frames, key.index):
                number, before = frame.pts or 0, copy(clock) if searching else clock
                stamp = stamps.pop(frame.pts, None)
                time, length = clock.advance(
                    frame.dts if self._stamped_when_stored else stamp, frame.duration
                )
                searching = searching and not start.reached(index, time)
                if searching and index and number > latest and _is_keyframe(frame):
                    self._keyframe = _Keyframe(number, index, before)
                latest = max(latest, number)
                yield index, time, length, frame


def _decode(
    codec: VideoCodecContext, listed: Iterable[Packet], faults: list[str]
) -> Generator[VideoFrame, None, None]:
    """Every frame that comes out. A recording may well begin between keyframes."""
    begun = False
    for packet in chain(listed, [None]):
        begun = begun or packet is None or packet.is_keyframe
        try:
            frames = codec.decode(packet)
            failed = any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            frames, failed = [], True
        if failed and begun and _UNDECODABLE not in faults:
            faults.append(_UNDECODABLE)
        yield from frames


def _from_keyframe(frames: Iterable[VideoFrame], stamp: int) -> Generator[VideoFrame, None, None]:
    """The frames from the keyframe with this stamp on, having seen that it is a true one."""
    later = (frame for frame in frames if (frame.pts or 0) >= stamp)
    first = next(later, None)
    if first is None or first.pts != stamp or not _is_keyframe(first):
        raise _FalseKeyframe
    yield from chain([first], later)


def _is_keyframe(frame: VideoFrame) -> bool:
    return frame.key_frame and frame.pict_type == PictureType.I and not frame.is_corrupt


def _forget_earlier(faults: list[str]) -> None:
    """Damage before the keyframe does not touch the span."""
    faults[:] = [fault for fault in faults if fault == ENDS_EARLY]
