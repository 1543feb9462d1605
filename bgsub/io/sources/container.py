"""Open a video file, and nothing else that it may name."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, cast

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from bgsub.errors import InputError
from bgsub.io.sources.files import check_file, is_video
from bgsub.io.sources.reader import MAX_PIXELS, check_size

Packet: TypeAlias = "av.Packet[Any]"

# The first seven have FFmpeg open other files or addresses; the rest draw any text as a picture.
_REFUSED_FORMATS = {
    "concat", "dash", "hls", "image2", "imf", "sdp", "vobsub", "adf", "bin", "idf", "tty", "xbin",
}  # fmt: skip
FORMATS = av.formats_available - _REFUSED_FORMATS
_OPTIONS = {
    # For the frames that probing decodes. Decoders count their padding too.
    "max_pixels": str(MAX_PIXELS * 11 // 10),
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(FORMATS),
}
# Version 18 fails on a title that is not UTF-8 without this, and 19 fails with it.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


def open_video(path: Path, options: Mapping[str, str] = {}) -> tuple[InputContainer, VideoStream]:
    """The open file and its main video stream. The caller closes it."""
    try:
        container = open_input(f"file:{path.absolute()}", options)
    except av.FFmpegError:
        raise InputError(f"{path}: {_why_unreadable(path)}") from None
    try:
        return container, main_stream(path, container)
    except InputError:
        container.close()
        raise


def open_input(
    url: str, options: Mapping[str, str] = {}, timeouts: tuple[float, float] | None = None
) -> InputContainer:
    """Open with the limits on size and format. `timeouts` are for opening and for each read."""
    opened = av.open(url, "r", options={**_OPTIONS, **options}, timeout=timeouts, **_LENIENT)
    return cast("InputContainer", opened)


def main_stream(path: Path | str, container: InputContainer) -> VideoStream:
    """The largest video stream, ready to be decoded. `path` names the input in errors."""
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
    head = check_file(path)
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return (
            "the recording is incomplete (no index, or moov atom); "
            "it was probably cut off while being written or copied, so look for a whole copy"
        )
    if any(sign in head for sign in (b"#EXTM3U", b"ffconcat", b"<MPD")):
        return "a playlist, not a video; name the video files themselves"
    doubt = "damaged from its start" if is_video(path) else "in a format that bgsub does not read"
    return f"not a video, or {doubt}; give a video, an image folder, a TIFF or a .npy"


def first_frame(codec: VideoCodecContext, packets: Iterable[Packet]) -> av.VideoFrame | None:
    """The first frame that can be decoded."""
    for packet in chain(packets, [None]):
        with suppress(av.FFmpegError):
            for frame in codec.decode(packet):
                return frame
    return None
