"""Open a video file safely, and list its packets while watching for lost ones."""

import struct
from collections.abc import Generator
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from bgsub.errors import InputError
from bgsub.io.sources.reader import ENDS_EARLY, MAX_PIXELS, check_size

Packet: TypeAlias = "av.Packet[Any]"

# The first six have FFmpeg open other files or addresses; the rest draw any text as a picture.
_REFUSED_FORMATS = {
    "concat", "dash", "hls", "image2", "imf", "sdp", "vobsub", "adf", "bin", "idf", "tty", "xbin",
}  # fmt: skip
_OPTIONS = {
    # For the frames that probing decodes. Decoders count their padding too.
    "max_pixels": str(MAX_PIXELS * 11 // 10),
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(av.formats_available - _REFUSED_FORMATS),
}
# Version 18 fails on a title that is not UTF-8 without this, and 19 fails with it.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}

# Matroska spends fewer bytes than this around a packet; more, where time jumps too, were skipped.
_PACKET_OVERHEAD = 64


def open_video(path: Path) -> tuple[InputContainer, VideoStream]:
    """The open file and its main video stream. The caller closes it."""
    try:
        container = av.open(f"file:{path.absolute()}", "r", options=dict(_OPTIONS), **_LENIENT)
    except av.FFmpegError:
        raise InputError(f"{path}: {_why_unreadable(path)}") from None
    try:
        return container, _main_stream(path, container)
    except InputError:
        container.close()
        raise


def _main_stream(path: Path, container: InputContainer) -> VideoStream:
    pictures = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & pictures]
    if not streams:
        raise InputError(f"{path}: no video stream in the file; check that it is the right one")
    if not (streams := [stream for stream in streams if stream.codec_context]):
        raise InputError(f"{path}: no decoder for its codec; export it as H.264")
    stream = max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)
    check_size(path, stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
    return stream


def _why_unreadable(path: Path) -> str:
    try:
        with path.open("rb") as file:
            head = file.read(512)
    except OSError as error:
        return f"cannot be read ({error.strerror}); check that it is still there"
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return (
            "the recording is incomplete (no index, or moov atom); "
            "it was probably cut off while being written or copied, so look for a whole copy"
        )
    if any(sign in head for sign in (b"#EXTM3U", b"ffconcat", b"<MPD")):
        return "a playlist, not a video; name the video files themselves"
    return "not a video, or damaged from its start; give a video, an image folder, a TIFF or a .npy"


def packets(
    path: Path, container: InputContainer, stream: VideoStream, faults: list[str]
) -> Generator[Packet, None, None]:
    """The stream's whole packets. What the file has lost is added to `faults`."""
    kind = container.format.name.partition(",")[0]
    listed = len(stream.index_entries) if kind in ("mov", "avi") else 0
    period = 1 / float(stream.guessed_rate or 25)
    count, reach, video_reach, explained, partial = 0, 0.0, 0.0, 0, False
    try:
        for packet in container.demux():
            if not packet.size:
                continue
            time = float((packet.pts or 0) * (packet.time_base or 0))
            end = time + float((packet.duration or 0) * (packet.time_base or 0))
            reach = max(reach, end)
            if packet.stream_index == stream.index:
                count += 1
                skipped = kind == "matroska" and (packet.pos or 0) > explained
                if skipped and count > 1 and time > video_reach + period:
                    faults.append(f"a stretch is missing at {video_reach:.1f} s")
                video_reach, explained = max(video_reach, end), packet.pos or 0
                # Joining two whole MPEG-TS files also sets the flag, so there the decoder judges.
                if packet.is_corrupt and kind != "mpegts":
                    partial = True
                else:
                    yield packet
            explained += packet.size + _PACKET_OVERHEAD
    except (av.FFmpegError, IndexError):  # PyAV raises the latter at a stream that garbage starts.
        faults.append("the file cannot be read to its end")
        return

    if partial or _is_cut(path, kind):
        faults.append(ENDS_EARLY)
    elif count < listed:
        faults.append(ENDS_EARLY if kind == "mov" else "some frames are missing")
    elif kind in ("matroska", "flv", "asf", "mxf") and container.duration:
        # A last frame may be held for long, but then a Matroska file has little left after it.
        size = container.size
        unread = kind != "matroska" or size - explained > 0.02 * size + 1024
        if unread and reach + max(1.0, 2 * period) < container.duration / av.time_base:
            faults.append(ENDS_EARLY)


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
