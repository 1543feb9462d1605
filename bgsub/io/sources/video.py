"""Video files, GIFs and anything else that FFmpeg decodes."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter

from bgsub.errors import InputError
from bgsub.io.sources import colour
from bgsub.io.sources.container import Packet, first_frame, open_video
from bgsub.io.sources.decoding import Decoding, FalseKeyframe, Keyframe, NeedsOneThread
from bgsub.io.sources.packets import packets
from bgsub.io.sources.planes import Converter
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import Entries, Entry, Reader
from bgsub.io.sources.schedule import REORDER_DEPTH, Slot, can_schedule, is_intra, schedule
from bgsub.io.sources.timing import Clock, began_at, frame_count, frame_rate, states_rate
from bgsub.threads import budget

# More threads than this decode little faster, and each holds frames.
_MAX_THREADS = 8
# A file this many times smaller than its first packets and its duration suggest has long pauses,
# so its packets are counted. A lower factor catches shorter pauses, and counts more files in vain.
_SPARSE = 10
# On opening, FFmpeg decodes a few frames. Of H.264 in MP4, that tells it only the decoder's delay.
_NO_PROBING = {"skip_frame": "all"}


class VideoReader(Reader):
    """Decodes as few packets as exact indices allow.

    Where packets can be scheduled, decoding begins at the last keyframe before the start.
    Elsewhere frames must be counted as they come out, so the first pass decodes its way to the
    start, and later ones begin at the last keyframe that it saw.
    """

    def __init__(self, path: Path, gray: bool) -> None:
        self.name, self.paths = str(path), (path,)
        container, stream = open_video(path)
        with container, closing(packets(path, container, stream, [])) as listed:
            declared = colour.tags_of(stream.codec_context)  # Decoding overwrites them.
            opening = list(islice(listed, 2 * REORDER_DEPTH))
            first = first_frame(stream.codec_context, chain(opening, listed))
            if first is None:
                raise InputError(f"{path}: no frame of it can be decoded; look for a whole copy")
            if name := colour.UNREAD.get(colour.as_played(first, declared).matrix):
                raise InputError(f"{path}: bgsub does not read {name} colour; export it as bt709")
            self._converter = Converter(first, gray, declared)
            self.stretch, self.white = self._converter.stretch(stream), self._converter.white
            self.fps, self.timed = frame_rate(stream, opening), states_rate(container, stream)
            self._began = began_at(container, stream)
            self.count = frame_count(container, stream, self.fps)
            if (self.count or 0) * fmean(p.size for p in opening) > _SPARSE * path.stat().st_size:
                self.count = len(opening) + sum(1 for _ in listed)
            self._scheduled = can_schedule(stream, first, opening)
            self._reorder_depth = 0 if is_intra(stream.codec_context) else REORDER_DEPTH
            is_mp4, codec = container.format.name.startswith("mov"), stream.codec_context
            self._options = _NO_PROBING if is_mp4 and codec.name == "h264" else {}
            self._delay = codec.reorder_depth
            self._use_dts = container.format.name == "avi"  # It stores no other timestamps.
            self._first_stamp, self._size = first.pts, (first.width, first.height)
            self._beginning = Keyframe(0, 0, Clock(container, stream, self.fps, pauses=True))
        self._keyframe: Keyframe | None = None

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        return self.skim(start, step, 0, faults)

    def skim(self, start: Position, step: int, longest: int, faults: list[str]) -> Entries:
        opening = self._keyframe is None  # The first pass only looks for the first frames.
        searching = opening and not self._scheduled
        keyframe = self._keyframe = self._keyframe or self._last_keyframe_before(start)
        threads = 1 if opening and not start.value else min(budget(), _MAX_THREADS)
        latest, reformatter = -1, VideoReformatter()
        while True:
            with self._reopened(faults) as (codec, listed):
                decoding = Decoding(codec, keyframe, threads, faults)
                if self._scheduled:
                    frames = decoding.scheduled(self._slots(listed), start, step, longest)
                else:
                    frames = decoding.counted(listed, use_dts=self._use_dts)
                try:
                    for index, time, length, frame in frames:
                        if searching := searching and not start.reached(index, time):
                            self._keyframe = decoding.keyframe
                        # After damage, another size is more likely a garbled header than a change.
                        garbled = faults and (frame.width, frame.height) != self._size
                        if index > latest and not garbled:
                            load = partial(self._converter.picture, frame, reformatter)
                            chosen = self._scheduled and step > 1
                            yield Entry(latest := index, time, length, load, chosen)
                    return
                except FalseKeyframe:
                    keyframe = self._keyframe = self._beginning
                except NeedsOneThread:
                    keyframe, threads = decoding.keyframe, 1

    def time_of_day(self, index: int, time: float) -> datetime | None:
        with suppress(OverflowError):  # An absurd --fps can put a frame beyond the year 9999.
            return self._began and self._began + timedelta(seconds=time)
        return None

    @contextmanager
    def _reopened(self, faults: list[str]) -> Iterator[tuple[VideoCodecContext, Iterable[Packet]]]:
        container, stream = open_video(self.paths[0], self._options)
        with container, closing(packets(self.paths[0], container, stream, faults)) as listed:
            if self._options:
                stream.codec_context.reorder_depth = self._delay
            yield stream.codec_context, listed

    def _slots(self, listed: Iterable[Packet]) -> Iterable[Slot]:
        return schedule(listed, copy(self._beginning.clock), self._first_stamp, self._reorder_depth)

    def _last_keyframe_before(self, start: Position) -> Keyframe:
        found = self._beginning
        if self._scheduled and start.value:
            with self._reopened([]) as (_, listed):
                for slot in self._slots(listed):
                    if slot.index and start.reached(slot.index, slot.time):
                        break
                    if slot.index and slot.packet.is_keyframe:
                        found = Keyframe(slot.number, slot.index, found.clock)
        return found
