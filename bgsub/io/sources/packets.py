"""List a video's packets while watching for lost ones, which FFmpeg passes over in silence."""

import struct
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bgsub.io.sources.container import Packet
from bgsub.io.sources.joins import Joins
from bgsub.io.sources.reader import ENDS_EARLY

# A container spends fewer bytes than this on a packet: in its header, and again in an index.
_OVERHEAD = 64
# Room for the tags and padding at the end of a whole file.
_TRAILER = 4096


def packets(
    path: Path, container: InputContainer, stream: VideoStream, faults: list[str]
) -> Generator[Packet, None, None]:
    """The stream's packets, on one clock. What the file has lost is added to `faults`."""
    kind = container.format.name.partition(",")[0]
    listed = len(stream.index_entries) if kind in ("mov", "avi") else 0
    watch, joins = _Watch(kind, stream), Joins(path, container, stream)
    count, torn = 0, False
    try:
        for packet in joins.demux():
            if not packet.size:
                count += packet.stream_index == stream.index and packet.dts is not None
                continue
            if packet.stream_index != stream.index:
                watch.note(packet)
                continue
            count += 1
            if watch.follows_a_hole(packet) or joins.lost_data:
                faults.append("a stretch in the middle is missing")
            # In MPEG-TS the flag comes early, on a packet that is whole.
            if packet.is_corrupt and kind != "mpegts":
                torn = True
            else:
                yield packet
    except (av.FFmpegError, IndexError):  # PyAV raises the latter at a stream that garbage starts.
        faults.append("the file cannot be read to its end")
        return
    if torn or joins.in_doubt or _is_cut(path, kind) or watch.stopped_short(container):
        faults.append(ENDS_EARLY)
    elif count < listed:
        faults.append(ENDS_EARLY if kind == "mov" else "some frames are missing")


class _Watch:
    """Accounts for a file's bytes and seconds.

    A gap in time alone is a variable rate, and one in bytes is padding; both together are a loss.
    """

    def __init__(self, kind: str, stream: VideoStream) -> None:
        self._kind, self._period = kind, 1 / float(stream.guessed_rate or 25)
        # The bytes of an alpha channel are not counted in a packet's size.
        has_alpha = "alpha_mode" in map(str.lower, stream.metadata)
        self._bytes_add_up = kind == "matroska" and not has_alpha
        self._packets = self._bytes = 0
        self._seconds = self._video_seconds = 0.0

    def note(self, packet: Packet) -> None:
        """Count a packet of any stream."""
        stamp = packet.pts if packet.pts is not None else packet.dts or 0
        end = (stamp + (packet.duration or 0)) * float(packet.time_base or 0)
        self._packets += 1
        self._bytes += packet.size + _OVERHEAD
        self._seconds = max(self._seconds, end)

    def follows_a_hole(self, packet: Packet) -> bool:
        """Count a video packet, and tell whether some were lost just before it."""
        skipped = self._bytes_add_up and (packet.pos or 0) > self._bytes + _OVERHEAD
        time = (packet.pts or 0) * float(packet.time_base or 0)
        jumped = self._video_seconds > 0 and time > self._video_seconds + self._period / 2
        self._video_seconds = max(self._video_seconds, time + self._period)
        self._bytes = packet.pos or self._bytes
        self.note(packet)
        return skipped and jumped

    def stopped_short(self, container: InputContainer) -> bool:
        """Whether the packets ended well before the file says that they would."""
        unread = (container.size or 0) - self._bytes
        declared = (container.duration or 0) / av.time_base
        early = self._seconds + max(1.0, 2 * self._period) < declared
        if self._kind in ("matroska", "avi"):  # Here a whole file may hold its last frame for long.
            return early and unread > _OVERHEAD * self._packets + _TRAILER
        if self._kind in ("gif", "yuv4mpegpipe"):
            return unread > _TRAILER
        return early and self._kind in ("flv", "asf", "mxf")


def _is_cut(path: Path, kind: str) -> bool:
    """Whether the file is shorter than its own structure says. FFmpeg passes over that."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if kind == "avi":
            while len(header := file.read(8)) == 8 and header.startswith(b"RIFF"):
                (length,) = struct.unpack("<I", header[4:])
                if length != 0xFFFFFFFF and file.seek(length, 1) > size:
                    return True
        elif kind == "matroska":
            file.seek(_element_size(file), 1)  # The header, and then the segment.
            return _element_size(file) + file.tell() > size
        elif kind == "gif":
            file.seek(max(0, size - 64))
            return b"\x00;" not in file.read()
    return False


def _element_size(file: BinaryIO) -> int:
    """Read the head of a top-level Matroska element. An unknown size, as in a live file, is 0."""
    first = file.read(5)[-1:]
    length = 9 - int.from_bytes(first).bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(first + file.read(length - 1)) & unknown
    return 0 if size == unknown else size
