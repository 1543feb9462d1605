"""Write video files that keep the input's timing."""

import math
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
from av.container import OutputContainer

from bgsub import threads
from bgsub.errors import BgsubError
from bgsub.frames import Picture, Yuv
from bgsub.imaging.pictures import writable
from bgsub.imaging.yuv import pad_to_even
from bgsub.io import alpha
from bgsub.io.write_queue import WriteQueue
from bgsub.render.layers import Layer

TICKS_PER_SECOND = 90_000  # At least; raised until a frame lasts a whole number of ticks.
FRAGMENT_MICROSECONDS = 1_000_000  # How much a killed recording may lose, against file size.
LONGEST_FRAME = 2**31 - 2  # The ticks that an mp4 can hold: 6.6 hours, at 90,000 a second.
_MATRIX_CODES = {"bt709": 1, "bt601": 6}


@dataclass(frozen=True)
class Encoding:
    """An encoder and its options. It must not reorder frames."""

    options: Mapping[str, str]
    codec: str = "libx264"
    pixel_format: str = "yuv420p"
    cores_per_thread: int = 3  # The decoder, the model and the other encoders want their share.


def _x264(parameters: str) -> Encoding:
    """A fixed quantiser spares x264 its look-ahead, a quarter of its time at this preset."""
    return Encoding({"preset": "ultrafast", "x264-params": parameters})


# A fixed camera's keyframes are reused for long, so `ipratio` makes them finer than the rest.
# Footage: small changes are coded too, or they add up to stale patches.
FOOTAGE = _x264("qp=19:ipratio=4:deadzone-inter=10:no-dct-decimate=1")
# A picture that changes only with the light. There is so little to code that CABAC is free.
STEADY = _x264("qp=17:ipratio=2.2:cabac=1:weightp=1")
# Black and white only. The quantiser is fine enough that no pixel crosses mid-gray.
BINARY = _x264("qp=18")
# ProRes 4444, which editors import with its alpha. This encoder is five times as fast as prores_ks.
WITH_ALPHA = Encoding({"profile": "4"}, "prores_aw", alpha.PIXEL_FORMAT, cores_per_thread=1)


class VideoWriter:
    """Encodes pictures on a thread of its own, by default as an H.264 mp4 that browsers play.

    Call `write` for each picture, then `finish`; and `close` whatever happens. The first picture
    sets the size, which is padded to even, the colour tags, and time zero. `fps` is the usual
    rate. With `survive_kill`, all but the last second is readable even if `finish` never comes.
    """

    def __init__(
        self, path: Path, fps: float, encoding: Encoding = FOOTAGE, *, survive_kill: bool = False
    ) -> None:
        self._path, self._encoding, self._keep = path, encoding, survive_kill
        self._fps = fps
        # The encoder needs a rate in small numbers. It does not time the frames.
        self._rate = Fraction(min(max(fps, 1e-3), 1e6)).limit_denominator(1001)
        ticks = self._rate.numerator * math.ceil(TICKS_PER_SECOND / self._rate.numerator)
        self._tick = Fraction(1, ticks)
        self._container = open_mp4(path, survive_kill=survive_kill)
        self._stream = cast(
            "av.VideoStream", self._container.add_stream(encoding.codec, self._rate)
        )
        self._start: float | None = None
        self._last_pts = -1
        self._held: av.Packet[av.VideoStream] | None = None
        self._cuts: dict[int, int] = {}  # The ticks cut from overlong frames, by their written pts.
        self._cut = 0
        self._queue, self._frames = WriteQueue(), alpha.AlphaFrames()

    def write(self, picture: Picture | Layer, time: float) -> None:
        """Show a YUV picture, or for `WITH_ALPHA` a layer, from `time` on, in seconds."""
        with self._explained():
            self._queue.submit(self._encode, picture, time)

    def finish(self, end: float | None = None) -> None:
        """Complete the file. The last picture lasts until `end`, or for one usual frame."""
        with self._explained():
            self._queue.wait()
            if self._start is not None:
                self._mux(self._stream.encode())
                usual_end = self._last_pts + max(1, round(1 / (self._fps * self._tick)))
                self._release(usual_end if end is None else self._pts(end))
            self._container.close()
            if self._cuts:
                self._restore_cuts()
        self._keep = True

    def close(self) -> None:
        """Let go of the thread and file. An unfinished one is deleted, unless `survive_kill`."""
        self._queue.close()
        if not self._keep:
            with suppress(OSError):  # Once it is gone, closing can't spend seconds on its index.
                self._path.unlink()
        with suppress(av.FFmpegError):  # The fault that stopped the writing is already on its way.
            self._container.close()

    @contextmanager
    def _explained(self) -> Generator[None, None, None]:
        try:
            yield
        except OSError:
            raise
        except av.FFmpegError as error:
            raise BgsubError(f"{self._path.name}: the encoder failed ({error})") from error

    def _encode(self, picture: Picture | Layer, time: float) -> None:
        if isinstance(picture, Layer):
            yuv = Yuv("bt709")  # What editors assume.
            frame = self._frames.lend(picture, yuv)
            # This encoder takes its tags from each frame.
            frame.colorspace = _MATRIX_CODES[yuv.matrix]
            frame.color_primaries, frame.color_trc = yuv.primaries, yuv.transfer
        else:
            yuv, frame = picture.yuv or Yuv(), as_frame(picture)
        if self._start is None:
            self._start = time
            self._configure(frame, yuv)
        frame.time_base = self._tick
        frame.pts = self._last_pts = self._pts(time)
        self._mux(packets := self._stream.encode(frame))
        if isinstance(picture, Layer):
            self._frames.take_back(len(packets))

    def _configure(self, frame: av.VideoFrame, yuv: Yuv) -> None:
        self._stream.time_base = self._tick
        codec = self._stream.codec_context
        describe(codec, frame, yuv)
        codec.pix_fmt = self._encoding.pixel_format
        codec.time_base = self._tick
        codec.options = {**self._encoding.options}
        codec.max_b_frames = 0
        codec.thread_count = min(4, max(1, threads.budget() // self._encoding.cores_per_thread))
        codec.thread_type = "FRAME"

    def _pts(self, time: float) -> int:
        return max(self._last_pts + 1, round((time - (self._start or 0)) / self._tick))

    def _mux(self, packets: "list[av.Packet[av.VideoStream]]") -> None:
        """Each packet is held until the next one says how long it lasts."""
        for packet in packets:
            self._release(packet.pts or 0)
            self._held = packet

    def _release(self, end: int) -> None:
        if (packet := self._held) is not None:
            length = end - (packet.pts or 0)
            packet.pts = packet.dts = pts = (packet.pts or 0) - self._cut
            packet.duration = min(length, LONGEST_FRAME)
            if cut := length - packet.duration:
                self._cuts[pts], self._cut = cut, self._cut + cut
            self._container.mux(packet)

    def _restore_cuts(self) -> None:
        """Copy the file with ticks so long that its longest frame fits. Nothing is encoded."""
        longest = (LONGEST_FRAME + max(self._cuts.values())) * self._tick
        # Each frame needs a tick of its own, so a pause of years may still be shortened.
        ticks = max(int(LONGEST_FRAME / longest), math.ceil(2 * self._rate))
        ticks = ticks - ticks % self._rate.numerator or ticks  # A steady rate stays exact.
        with rewriting(self._path, ticks) as (packets, out):
            pts, owed = 0, 0.0
            for packet in packets:
                length = (packet.duration or 0) + self._cuts.get(packet.pts or 0, 0)
                owed += min(float(length * ticks * self._tick), LONGEST_FRAME)
                packet.time_base, packet.pts, packet.dts = Fraction(1, ticks), pts, pts
                packet.duration = max(1, round(owed - pts))
                pts += packet.duration
                out.mux(packet)


@contextmanager
def rewriting(
    path: Path, ticks: int | None = None
) -> Generator[tuple["Iterator[av.Packet[Any]]", OutputContainer], None, None]:
    """A silent video's packets, and a new file in its place to mux them into.

    The new file has `ticks` a second, or as many as the old one.
    """
    old = path.rename(path.with_suffix(".old"))
    with av.open(f"file:{old.absolute()}") as source:
        written = source.streams.video[0]
        ticks = ticks or round(1 / (written.time_base or 1))
        muxing = {"movflags": "faststart", "video_track_timescale": str(ticks)}
        with av.open(f"file:{path.absolute()}", "w", container_options=muxing) as out:
            # Left to itself, the muxer would call ProRes 4444 a kind that has no alpha.
            tag = written.codec_context.codec_tag
            out.add_stream_from_template(written).codec_context.codec_tag = tag
            # A packet goes to the stream with its own stream's index, which is 0 in both files.
            yield (packet for packet in source.demux() if packet.size), out
    old.unlink()


def open_mp4(path: Path, *, survive_kill: bool) -> OutputContainer:
    """A new file that plays as it loads or, with `survive_kill`, even if it is never closed."""
    muxing = {"movflags": "faststart"}
    if survive_kill:
        muxing = {"movflags": "hybrid_fragmented", "flush_packets": "1"}
        muxing["frag_duration"] = str(FRAGMENT_MICROSECONDS)  # By time: frames may be dropped.
    return av.open(f"file:{path.absolute()}", "w", container_options=muxing)


def describe(codec: av.VideoCodecContext, frame: av.VideoFrame, yuv: Yuv) -> None:
    """Tell an encoder the size and the colours of its frames."""
    codec.width, codec.height = frame.width, frame.height
    codec.colorspace, codec.color_range = _MATRIX_CODES[yuv.matrix], 2 if yuv.full_range else 1
    codec.color_primaries, codec.color_trc = yuv.primaries, yuv.transfer


def as_frame(picture: Picture) -> av.VideoFrame:
    """A YUV picture, padded to even. The frame shares its planes, if DLPack may write to them."""
    planes = tuple(map(writable, pad_to_even(picture).planes))
    return av.VideoFrame.from_dlpack(planes, format="yuv420p")
