"""Clips of events as they happen, which begin with the seconds before them."""

import os
from collections import deque
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer
from av.video.frame import PictureType

from bgsub.analysis.events import Event
from bgsub.frames import Picture, Separation, Yuv
from bgsub.io.outputs import Output
from bgsub.io.outputs.clips import write_thumbnail
from bgsub.io.video import FOOTAGE, TICKS_PER_SECOND, as_frame, describe, open_mp4
from bgsub.io.write_queue import WriteQueue

# Seconds between the frames at which a clip can begin. Fewer begin it closer to the time that was
# asked for, and make it larger.
KEYFRAME_SECONDS = 2.0
_TICK = Fraction(1, TICKS_PER_SECOND)


class _Coded(NamedTuple):
    time: float
    data: bytes
    is_key: bool


class LiveClips(Output):
    """Encodes every frame, and keeps the last `memory` seconds for a clip to begin with."""

    def __init__(self, fps: float, memory: float) -> None:
        self._fps, self._memory, self._queue = fps, memory, WriteQueue()
        self._nowhere = av.open(os.devnull, "w", format="mp4")  # Each clip copies its stream.
        self._stream = self._nowhere.add_stream("libx264", max(1, round(fps)))
        self._groups: deque[list[_Coded]] = deque()  # Each begins with a keyframe.
        self._clip: OutputContainer | None = None
        self._zero = 0.0

    def write(self, separation: Separation) -> None:
        self._queue.submit(self._encode, separation.frame_picture, separation.time)

    def begin(self, path: Path, time: float) -> None:
        """Open a clip that has all frames from `time` on, and that survives a kill."""
        self._queue.wait()
        self._clip = open_mp4(path, survive_kill=True)
        self._clip.add_stream_from_template(self._stream)
        groups = [group for group in self._groups if group[-1].time >= time]
        groups = groups or [self._groups[-1]]
        self._zero = groups[0][0].time
        for coded in chain(*groups):
            self._mux(coded)

    def end(self, path: Path, event: Event) -> None:
        """Complete the open clip, which is at `path`, and give it a thumbnail."""
        self._queue.wait()
        assert self._clip is not None
        self._clip.close()
        self._clip, peak = None, max(0, event.peak_time - self._zero - 1e-4)
        with av.open(f"file:{path.absolute()}") as clip:
            clip.seek(round(peak * av.time_base))
            frame = next(each for each in clip.decode(video=0) if (each.time or 0) >= peak)
            write_thumbnail(path, Picture((frame.to_ndarray(format="rgb24"),)), event)

    def close(self) -> None:
        self._queue.close()
        with self._nowhere, suppress(av.FFmpegError):  # The first fault is already on its way.
            if self._clip is not None:
                self._clip.close()

    def _encode(self, picture: Picture, time: float) -> None:
        frame, groups, codec = as_frame(picture), self._groups, self._stream.codec_context
        if not groups:
            self._configure(frame, picture)
        elif time - groups[-1][0].time >= KEYFRAME_SECONDS:
            frame.pict_type = PictureType.I
        (packet,) = codec.encode(frame)
        if packet.is_keyframe:
            groups.append([])
        groups[-1].append(coded := _Coded(time, bytes(packet), packet.is_keyframe))
        while groups[0][-1].time < time - self._memory:
            groups.popleft()
        if self._clip is not None:
            self._mux(coded)

    def _configure(self, frame: av.VideoFrame, picture: Picture) -> None:
        codec = self._stream.codec_context
        describe(codec, frame, picture.yuv or Yuv())
        codec.options = {**FOOTAGE.options, "tune": "zerolatency", "forced-idr": "1"}
        codec.thread_type = "SLICE"
        self._nowhere.start_encoding()

    def _mux(self, coded: _Coded) -> None:
        assert self._clip is not None
        packet = av.Packet(coded.data)
        packet.stream, packet.time_base = self._clip.streams.video[0], _TICK
        packet.pts = packet.dts = round((coded.time - self._zero) / _TICK)
        packet.duration, packet.is_keyframe = round(TICKS_PER_SECOND / self._fps), coded.is_key
        self._clip.mux(packet)
