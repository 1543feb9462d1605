"""A stream from the network or a pipe, through FFmpeg."""

import errno
import math
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from bgsub.errors import InputError
from bgsub.io.camera.address import ESCAPING, SCHEMES, Address
from bgsub.io.camera.link import (
    SELF_SIGNED,
    LazyFrame,
    LazyFrames,
    Link,
    Lost,
    stalled,
    unreachable,
)
from bgsub.io.camera.relay import relayed
from bgsub.io.sources.colour import Tags, tags_of
from bgsub.io.sources.container import FORMATS, Packet, main_stream, open_input
from bgsub.io.sources.planes import Converter
from bgsub.io.sources.timing import Clock, frame_rate, has_timestamps
from bgsub.render.display import Display
from bgsub.threads import budget

# Seconds by which decoding may fall behind before it skips to a keyframe. A lower value keeps the
# picture closer to the present, but also skips after a short delay.
MAX_LAG = 2.0
# A stream that is joined midway gives no frame until its next keyframe. Wait this many timeouts.
_KEYFRAME_WAIT = 4
_BROKE_OFF = "the stream broke off"
_MAX_THREADS = 4  # Each delays the picture by a frame.

# Frames that are read to detect the format are shown late, so read half a second at most.
_PROBING = {"analyzeduration": "500000", "fpsprobesize": "0"}
_FROM_PIPE = {**_PROBING, "protocol_whitelist": "file,pipe"}
_FROM_RELAY = {
    **_PROBING,
    "protocol_whitelist": "http,tcp,crypto",  # No local file, and no TLS that bypasses the relay.
    "format_whitelist": ",".join([*FORMATS, "hls"]),
    "http_proxy": "none",  # Overrides $http_proxy, which is for the relay to follow.
    "http_persistent": "0",  # FFmpeg 9 can abort when it reuses a connection for a failed request.
}
_FROM_NETWORK = {
    **_PROBING,
    # On macOS, FFmpeg reads `ca_file` through "file". No format allowed here can name a file.
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "httpproxy", "file"]),
    "rtsp_flags": "prefer_tcp",  # Over UDP, a lost packet smears the picture, which is motion.
    "tls_verify": "1",  # Without this, FFmpeg 8 accepts any certificate.
}


class Network(Link):
    """A URL or a pipe. `timeout` is the seconds of silence after which a URL counts as lost."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address, self.retry = address, address.kind == "stream"
        self._timeout = timeout if self.retry else math.inf
        self._converter: Converter | None = None
        self._reformatter = VideoReformatter()

    def frames(self) -> LazyFrames:
        with ExitStack() as connection:
            # FFmpeg's errors hold the whole address, so none is passed on or chained.
            try:
                yield from self._decode(connection.enter_context(self._connect(connection)))
            except av.ExitError:
                raise stalled(self._timeout) from None
            except (av.FFmpegError, OSError):
                raise Lost(_BROKE_OFF) from None
            except InputError as error:  # A camera that is starting up may send sound alone.
                raise Lost(str(error).removeprefix(f"{self._address.name}: ")) from None
        if self.retry:
            raise Lost(_BROKE_OFF)

    def _connect(self, connection: ExitStack) -> InputContainer:
        target = self._address.target
        timeouts = 2 * self._timeout, self._timeout  # Logging in and probing take a few exchanges.
        try:
            if self._address.kind == "pipe":
                return open_input(target, _FROM_PIPE)
            if target.startswith("http"):
                # The relay waits longer than FFmpeg, so that a silence is reported as a stall.
                local = connection.enter_context(relayed(target, 3 * self._timeout))
                return open_input(local, _FROM_RELAY, timeouts)
            trusted = ssl.get_default_verify_paths().cafile  # $SSL_CERT_FILE, or the system's.
            options = _FROM_NETWORK | ({"ca_file": trusted} if trusted else {})
            return open_input(target, options, timeouts)
        except av.FFmpegError as error:
            raise _why_refused(error, self._address, timeouts[0]) from None

    def _decode(self, container: InputContainer) -> LazyFrames:
        stream = main_stream(self._address.name, container)
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", min(budget(), _MAX_THREADS)
        if self.retry and _is_a_file(container):
            self.live = self.retry = False
        fps = frame_rate(stream, [])
        clock = Clock(container, stream, fps)
        # For Motion JPEG and the like, FFmpeg makes up 25 frames a second.
        stamped, declared = not self.live or has_timestamps(container), tags_of(codec)
        lag, skip, decoded, began = 0.0, False, False, time.monotonic()
        for packet in self._packets(container, stream):
            start = time.monotonic()
            skip = self.live and (lag > MAX_LAG or (skip and not packet.is_keyframe))
            frames = None if skip else _frames_in(packet, stream)
            lag = max(0, lag + time.monotonic() - start - 1 / fps)
            if frames is None and decoded:
                yield LazyFrame(None, None)
            for frame in frames or ():
                decoded = True
                converter = self._converter or self._adapt(frame, stream, declared, fps)
                when = clock.advance(frame.pts, frame.duration)[0] if stamped else None
                yield LazyFrame(when, partial(converter.picture, frame, self._reformatter))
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
            if packet.stream is stream:
                yield packet
                since = time.monotonic()

    def _adapt(
        self, first: av.VideoFrame, stream: VideoStream, tags: Tags, fps: float
    ) -> Converter:
        """The first frame fixes the pixel format and the rate, for later connections too."""
        self._converter, self.fps = Converter(first, False, tags), fps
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
    """Only a file has a known size, and only a finished playlist has a duration."""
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
    if isinstance(error, OSError) and error.errno != errno.EIO:  # EIO gives no cause.
        return unreachable(error.strerror)
    advice = "check the host's name, and that it is the stream, not a web page"
    if address.target.startswith(("rtsps", "rtmps")):
        advice += f"; {SELF_SIGNED}"
    return Lost("no video there", advice)
