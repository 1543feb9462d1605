"""A stream from the network or a pipe, through FFmpeg."""

import errno
import math
import ssl
import time
from collections.abc import Iterator
from functools import partial

import av
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from bgsub.errors import InputError
from bgsub.io.camera.address import ESCAPING, SCHEMES, Address
from bgsub.io.camera.link import Link, Lost, Shot, Shots, stalled
from bgsub.io.sources.container import FORMATS, Packet, main_stream, open_input
from bgsub.io.sources.planes import Converter
from bgsub.io.sources.timing import Clock, frame_rate
from bgsub.render.display import Display
from bgsub.threads import budget

# Seconds by which decoding may fall behind before it skips to a keyframe. Fewer keep the picture
# closer to the present, and skip for a mere hiccup.
MAX_ARREARS = 2.0
# A stream that is joined midway gives no frame before its next keyframe: this many timeouts' wait.
_KEYFRAME_WAIT = 4
_BROKE_OFF = "the stream broke off"
_MAX_THREADS = 4  # Each delays the picture by a frame.

# What is read to learn the format is shown late, so little is: half a second at most.
_PROBING = {"analyzeduration": "500000", "fpsprobesize": "0"}
_FROM_PIPE = {**_PROBING, "protocol_whitelist": "file,pipe"}
_FROM_NETWORK = {
    **_PROBING,
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "crypto", "httpproxy"]),  # No local file.
    "format_whitelist": ",".join([*FORMATS, "hls"]),
    "rtsp_flags": "prefer_tcp",  # Over UDP, a lost packet smears the picture, which is motion.
    "tls_verify": "1",  # Older FFmpeg would hand the password to any impostor.
}


class Network(Link):
    """A URL or a pipe. `timeout` is the seconds of silence after which a URL counts as lost."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address, self.retry = address, address.kind == "stream"
        self._timeout = timeout if self.retry else math.inf
        self._converter: Converter | None = None
        self._reformatter = VideoReformatter()

    def shots(self) -> Shots:
        # FFmpeg's errors hold the whole address, so none is passed on or chained.
        try:
            with self._connect() as container:
                yield from self._decode(container)
        except av.ExitError:
            raise stalled(self._timeout) from None
        except (av.FFmpegError, OSError):
            raise Lost(_BROKE_OFF) from None
        except InputError as error:  # A camera that is starting up may send sound alone.
            raise Lost(str(error).removeprefix(f"{self._address.name}: ")) from None
        if self.retry:
            raise Lost(_BROKE_OFF)

    def _connect(self) -> InputContainer:
        try:
            if self._address.kind == "pipe":
                return open_input(self._address.target, _FROM_PIPE)
            # Logging in and probing take several exchanges.
            timeouts = 2 * self._timeout, self._timeout
            trusted = ssl.get_default_verify_paths().cafile  # $SSL_CERT_FILE, or the system's.
            options = _FROM_NETWORK | ({"ca_file": trusted} if trusted else {})
            return open_input(self._address.target, options, timeouts)
        except av.FFmpegError as error:
            raise _why_refused(error, self._address, 2 * self._timeout) from None

    def _decode(self, container: InputContainer) -> Shots:
        stream = main_stream(self._address.name, container)
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", min(budget(), _MAX_THREADS)
        if self.retry and _is_a_file(container):
            self.live = self.retry = False
        fps = frame_rate(stream, [])
        clock = Clock(container, stream, fps)
        # For Motion JPEG and the like, FFmpeg makes up 25 frames a second.
        stamped = not (self.live and Flags.no_timestamps in Flags(container.format.flags))
        arrears, skip, decoded, began = 0.0, False, False, time.monotonic()
        for packet in self._packets(container, stream):
            start = time.monotonic()
            skip = self.live and (arrears > MAX_ARREARS or (skip and not packet.is_keyframe))
            frames = None if skip else _frames_in(packet, stream)
            arrears = max(0, arrears + time.monotonic() - start - 1 / fps)
            if frames is None and decoded:
                yield Shot(None, None)
            for frame in frames or ():
                decoded = True
                converter = self._converter or self._adapt(frame, stream, fps)
                when = clock.advance(frame.pts, frame.duration)[0] if stamped else None
                yield Shot(when, partial(converter.picture, frame, self._reformatter))
            if not decoded and start - began > _KEYFRAME_WAIT * self._timeout:
                break
        if not decoded:
            raise Lost("no frame of it can be decoded", "set the camera to H.264 or Motion JPEG")

    def _packets(self, container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
        """The video's packets. FFmpeg's timeout misses a picture that stops while sound goes on."""
        since = time.monotonic()
        for packet in container.demux():
            if time.monotonic() - since >= self._timeout:
                raise stalled(self._timeout)
            if packet.stream.index == stream.index:
                yield packet
                since = time.monotonic()

    def _adapt(self, first: av.VideoFrame, stream: VideoStream, fps: float) -> Converter:
        """The very first frame sets the form of all, through every later connection."""
        self._converter, self.fps = Converter(first, gray=False), fps
        self.stretch = self._converter.stretch(stream)
        image = self._converter.picture(first, self._reformatter).planes[0]
        bits = first.format.components[0].bits if image.ndim == 2 else 8 * image.itemsize
        self.display = Display(0, 1 if image.dtype.kind == "f" else 2 ** max(8, bits) - 1)
        return self._converter


def _frames_in(packet: Packet, stream: VideoStream) -> list[av.VideoFrame] | None:
    """None for a damaged packet, which costs one frame and not the connection."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None


def _is_a_file(container: InputContainer) -> bool:
    """A server gives the length only of what has an end. A live playlist has no duration."""
    return bool(container.duration) if container.format.name == "hls" else (container.size or 0) > 0


def _why_refused(error: av.FFmpegError, address: Address, waited: float) -> Lost:
    if address.kind == "pipe":
        return Lost("no video in it", "send a format that can be streamed, such as MPEG-TS")
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return Lost("the login was refused", f"check the user name and password; {ESCAPING}")
    if isinstance(error, av.error.HTTPNotFoundError):
        return Lost("no stream at that path", "look the path up in the camera's manual")
    if isinstance(error, av.ExitError | TimeoutError):
        return Lost(f"no video within {waited:g} s", "check the address, or raise --timeout")
    if isinstance(error, OSError) and error.errno != errno.EIO:  # FFmpeg's word for all the rest.
        return Lost(f"cannot connect ({error.strerror})", "check the address, and that it is on")
    advice = "check the host's name, and that it is the stream, not a web page"
    if address.target.startswith(("https", "rtsps", "rtmps")):
        advice += "; if its certificate is self-signed, name that file in SSL_CERT_FILE"
    return Lost("no video there", advice)
