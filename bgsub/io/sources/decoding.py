"""One run of a video decoder, from a keyframe on, that gives each frame its index and time."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import av
from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from bgsub.io.sources.container import Packet
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import ENDS_EARLY
from bgsub.io.sources.schedule import REORDER_DEPTH, Slot, is_intra
from bgsub.io.sources.skimming import skimmed
from bgsub.io.sources.timing import Clock

_DAMAGED = "some frames are damaged"
# B-frames come out before the later frame that they depend on, so they are held until that one has
# proved whole. Encoders put up to three in a row.
_HELD_BACK = 4

T = TypeVar("T")
TimedFrames = Generator[tuple[int, float, float, VideoFrame], None, None]


@dataclass(frozen=True)
class Keyframe:
    """Where decoding can begin: a packet's number, its frame's index and the clock before it."""

    number: int
    index: int
    clock: Clock


class FalseKeyframe(Exception):
    """What the container calls a keyframe needs earlier packets after all."""


class NeedsOneThread(Exception):
    """Damage lies ahead. Threads would hide some of it, and patch it differently on each run."""


class Decoding:
    """Decodes from `keyframe`, and moves it along to the latest that it has passed."""

    def __init__(
        self, codec: VideoCodecContext, keyframe: Keyframe, threads: int, faults: list[str]
    ) -> None:
        codec.thread_type, codec.thread_count = "AUTO", threads
        self.keyframe = keyframe
        self._codec, self._threaded, self._faults = codec, threads > 1, faults
        self._intra = is_intra(codec)
        # What goes wrong before the keyframe is no fault: recordings may begin between two.
        self._begun = False

    def scheduled(
        self, slots: Iterable[Slot], start: Position, step: int, skim: int
    ) -> TimedFrames:
        """The frames that `Source.frames` describes, without the packets that none needs."""
        key, phase = self.keyframe, 0 if step == 1 else int(start.value)
        awaited: dict[int | None, Slot] = {}
        keyframes: dict[int | None, int] = {}
        may_skip = _marks_unneeded_frames(self._codec)

        def feed() -> Iterator[Packet]:
            listed = self._from(slots, key)
            for slot in skimmed(listed, self._codec, skim) if skim else listed:
                index = -1 if slot.index is None else slot.index
                wanted = index >= key.index and start.reached(index, slot.time)
                if wanted := wanted and (slot.stands_in or (index - phase) % step == 0):
                    awaited[index] = slot
                elif self._intra:
                    continue
                if may_skip:
                    self._codec.skip_frame = "DEFAULT" if wanted else "NONREF"
                if slot.packet.is_keyframe:
                    keyframes[index] = slot.number
                slot.packet.pts = index  # The decoder hands this on to the frame.
                yield slot.packet

        for frame in self._frames(feed(), key.index if key.number and not self._intra else None):
            index = frame.pts or 0
            if (number := keyframes.pop(index, 0)) and index > 0 and _is_keyframe(frame):
                self.keyframe = Keyframe(number, index, key.clock)
            if slot := awaited.pop(frame.pts, None):
                for lost in [other for other in awaited if (other or 0) < index]:
                    del awaited[lost]
                    self._fail()
                yield index, slot.time, slot.length, frame
        if awaited:
            self._fail()

    def counted(self, packets: Iterable[Packet], *, use_dts: bool) -> TimedFrames:
        """Every frame, counted as it comes out."""
        key, clock = self.keyframe, copy(self.keyframe.clock)
        stamps: dict[int | None, int | None] = {}

        def feed() -> Iterator[Packet]:
            for number, packet in enumerate(self._from(packets, key), key.number):
                stamps[number], packet.pts = packet.pts, number
                yield packet

        for index, frame in enumerate(self._frames(feed(), key.number or None), key.index):
            if index and frame.pts and _is_keyframe(frame):
                self.keyframe = Keyframe(frame.pts, index, copy(clock))
            stamp = stamps.pop(frame.pts, None)
            yield index, *clock.advance(frame.dts if use_dts else stamp, frame.duration), frame

    def _from(self, items: Iterable[T], key: Keyframe) -> Iterator[T]:
        """Skip to the keyframe, and forget the damage on the way to it."""
        items, known = iter(items), len(self._faults)
        deque(islice(items, key.number), maxlen=0)
        self._faults[known:] = [fault for fault in self._faults[known:] if fault == ENDS_EARLY]
        return items

    def _frames(self, packets: Iterable[Packet], first_stamp: int | None) -> Iterator[VideoFrame]:
        frames = self._decode(packets, from_the_top=first_stamp is None)
        if first_stamp is not None:
            # In an open group of pictures, some frames are shown before their keyframe.
            opening = islice(frames, REORDER_DEPTH + 1)
            first = next((frame for frame in opening if frame.pts == first_stamp), None)
            if first is None or not _is_keyframe(first):
                raise FalseKeyframe
            yield first
        yield from frames

    def _decode(self, packets: Iterable[Packet], from_the_top: bool) -> Iterator[VideoFrame]:
        held: deque[VideoFrame] = deque()
        for packet in chain(packets, [None]):
            self._begun |= from_the_top and (packet is None or packet.is_keyframe)
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError:
                frames = []
                self._fail()
            for frame in frames:
                self._begun |= frame.key_frame
                if frame.is_corrupt:
                    self._fail()
            if self._threaded and any(fault != ENDS_EARLY for fault in self._faults):
                raise NeedsOneThread
            held.extend(frames)
            while len(held) > (_HELD_BACK if self._threaded and self._codec.has_b_frames else 0):
                yield held.popleft()
        yield from held

    def _fail(self) -> None:
        if self._begun and self._threaded:
            raise NeedsOneThread
        if self._begun and _DAMAGED not in self._faults:
            self._faults.append(_DAMAGED)


def _marks_unneeded_frames(codec: VideoCodecContext) -> bool:
    """Whether no frame depends on a "non-reference" one. In HEVC, a higher temporal layer may."""
    header = codec.extradata or b""  # An hvcC box gives the number of layers.
    one_layer = len(header) > 21 and header[0] == 1 and header[21] >> 3 & 7 == 1
    return codec.name == "h264" or (codec.name == "hevc" and one_layer)


def _is_keyframe(frame: VideoFrame) -> bool:
    """A palette is sent only once, so a frame that uses one does not stand alone."""
    intact = frame.key_frame and frame.pict_type == PictureType.I and not frame.is_corrupt
    return intact and frame.format.name != "pal8"
