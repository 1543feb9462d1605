"""Tell recordings that were joined into one MPEG stream from pauses and from lost data."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from bgsub.io.sources.container import Packet
from bgsub.io.sources.timing import JUMP, RESTART

_WRAP = 2**33  # MPEG's clock returns to 0 after this many ticks, which is 26.5 hours.
# MPEG-TS numbers its transport packets. Where that count skips, FFmpeg marks a frame as corrupt,
# but too early: the first frame to begin after the skip is this many after the marked one.
_FLAG_LEAD = 2
# A transport packet's first byte, and bits of its header. The header's last four are the count.
_SYNC, _STREAM_ID, _HAS_FLAGS, _RESET = 0x47, 0x1FFF00, 0x20, 0x80
_LOOK_BACK = 500_000  # Bytes that may lie between two transport packets of the video.
_AHEAD = 32  # Packets: more than B-frames reorder, and most of a second of sound.


def look_ahead(packets: Iterable[Packet]) -> Iterator[tuple[Packet, deque[Packet]]]:
    """Each packet with the next few. An error in reading is raised after the packets before it."""
    ahead, fault = deque[Packet](), None
    try:
        for packet in packets:
            ahead.append(packet)
            if len(ahead) > _AHEAD:
                yield ahead.popleft(), ahead
    except (av.FFmpegError, IndexError) as error:
        fault = error
    while ahead:
        yield ahead.popleft(), ahead
    if fault:
        raise fault


class Joins:
    """Moves the timestamps of a video's packets so that each recording follows on from the last.

    `shifts` are the ticks added to each recording so far, and `end` is the latest tick reached.
    Formats that cannot be joined byte by byte are left as they are.
    """

    def __init__(self, path: Path, container: InputContainer, stream: VideoStream) -> None:
        self.shifts, self.end, self.lost_data = [0], 0, False
        self._path, self._container, self._stream = path, container, stream
        self._is_ts, self._tick = container.format.name == "mpegts", float(stream.time_base or 0)
        self._last_dts: int | None = None
        self._until_break = -1

    @property
    def in_doubt(self) -> bool:
        """Whether the count has skipped, and no frame has begun since to show if it was a join."""
        return self._until_break > 0

    def demux(self) -> Iterator[Packet]:
        """The packets of all streams. `lost_data` says if video was lost just before the latest."""
        if Flags.ts_discont not in Flags(self._container.format.flags):
            yield from self._container.demux()
            return
        for packet, ahead in look_ahead(self._container.demux()):
            if packet.size and packet.stream_index == self._stream.index:
                self._shift(packet, ahead)
            yield packet

    def _shift(self, packet: Packet, ahead: deque[Packet]) -> None:
        flagged = self._is_ts and packet.is_corrupt
        self._until_break = _FLAG_LEAD if flagged else self._until_break - 1
        self.lost_data = self._until_break == 0 and not self._is_join(packet)
        if packet.dts is None:
            return
        pts, dts = packet.dts if packet.pts is None else packet.pts, packet.dts
        if (last := self._last_dts) is not None:
            leaps = max(abs(pts - last), abs(dts - last)) * self._tick > JUMP
            if leaps and self._goes_on(last, ahead):  # The timestamp is garbled.
                packet.pts = packet.dts = None
                return
            if self._starts_recording(packet, last, dts):
                self.shifts.append(self.end - pts)
        self._last_dts, shift = dts, self.shifts[-1]
        self.end = max(self.end, pts + shift + (packet.duration or 0))
        packet.dts, packet.pts = dts + shift, None if packet.pts is None else pts + shift

    def _goes_on(self, last_dts: int, ahead: deque[Packet]) -> bool:
        """Whether the clock, some packets later, is still near where it was."""
        stamps = [p.pts for p in ahead if p.stream_index == self._stream.index and p.pts]
        return bool(stamps) and 0 < (stamps[-1] - last_dts) * self._tick < JUMP

    def _starts_recording(self, packet: Packet, last_dts: int, dts: int) -> bool:
        seconds = (dts - last_dts) * self._tick
        if seconds <= JUMP:
            return seconds < -RESTART
        # FFmpeg takes a long step back for the clock wrapping, and turns it into one forward.
        went_back = dts % _WRAP < last_dts % _WRAP and dts - last_dts > _WRAP / 2
        return went_back or (self._is_ts and self._is_join(packet))

    def _is_join(self, packet: Packet) -> bool:
        """Whether it is a keyframe at whose very first byte the count skips or is reset.

        FFmpeg tells neither, so this reads the headers of the transport packets (ITU-T H.222.0).
        """
        if not (packet.is_keyframe and packet.pos):
            return False
        at = min(packet.pos, _LOOK_BACK)
        with self._path.open("rb") as file:
            file.seek(packet.pos - at)
            data = file.read(at + 10)
        # Camcorders put four bytes before each packet, and some receivers sixteen after it.
        for start, size in product((at, at + 4), (188, 192, 204)):
            if start >= size and data[start] == data[start - size] == _SYNC:
                headers = (int.from_bytes(data[i : i + 4]) for i in range(start, -1, -size))
                header = next(headers)
                before = next((h for h in headers if not (h ^ header) & _STREAM_ID), header - 1)
                is_reset = header & _HAS_FLAGS and data[start + 4] and data[start + 5] & _RESET
                return bool(is_reset) or (header - before) % 16 != 1
        return False
