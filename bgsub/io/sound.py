"""Carry a stretch of the input's sound over to a clip."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import cast

import av

from bgsub.errors import InputError
from bgsub.io.sources.container import open_video

SAMPLE_RATE = 48_000
SEEK_EARLY = 1.0  # Seconds: seeks are rough, and a decoder needs a run-up.


def add_sound(clip: Path, video: Path, start: float, end: float) -> None:
    """Give an mp4 the first sound track of `video`, if any, between two times from its start."""
    try:
        source, pictures = open_video(video)
    except InputError:  # A stack or an array, which FFmpeg doesn't read.
        return
    with source:
        if track := next((s for s in source.streams.audio if s.codec_context), None):
            origin = float((pictures.start_time or 0) * (pictures.time_base or 0))
            start, end = origin + start, origin + end
            frames = _trimmed(_decode(source, track, start, end), start, end)
            _merge(
                clip, frames, "mono" if track.codec_context.layout.nb_channels == 1 else "stereo"
            )


def _merge(clip: Path, frames: Iterator[av.AudioFrame], layout: str) -> None:
    silent = clip.rename(clip.with_suffix(".silent"))
    with (
        av.open(f"file:{silent.absolute()}") as pictures,
        av.open(f"file:{clip.absolute()}", "w", container_options={"movflags": "faststart"}) as out,
    ):
        video = out.add_stream_from_template(pictures.streams.video[0])
        # The default coder of av 19 can loop for ever on a tone that follows digital silence.
        audio = out.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout=layout)
        sound = (packet for frame in chain(frames, [None]) for packet in audio.encode(frame))
        shown = (packet for packet in pictures.demux() if packet.size)
        for packet in heapq.merge(shown, sound, key=lambda p: (p.dts or 0) * p.time_base):
            if packet.stream.type == "video":
                packet.stream = video
            out.mux(packet)
    silent.unlink()


def _decode(
    source: av.container.InputContainer, track: av.AudioStream, start: float, end: float
) -> Iterator[av.AudioFrame]:
    """The sound around a stretch of time. Damage leaves a gap, or ends it."""
    with suppress(av.FFmpegError):
        source.seek(round((start - SEEK_EARLY) * av.time_base))
    with suppress(av.FFmpegError):
        for packet in source.demux(track):
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    if frame.time is not None and frame.time >= end:
                        return
                    yield frame


def _trimmed(frames: Iterator[av.AudioFrame], start: float, end: float) -> Iterator[av.AudioFrame]:
    """Cut to the sample and timed from 0, with silence in any gap."""
    graph = None
    for frame in frames:
        if graph is None:
            graph = av.filter.Graph()
            graph.link_nodes(
                graph.add_abuffer(
                    sample_rate=frame.sample_rate,
                    format=frame.format,
                    layout=frame.layout,
                    time_base=frame.time_base,
                ),
                graph.add("atrim", start=f"{start:f}", end=f"{end:f}"),
                graph.add("asetpts", f"PTS-({start:f})/TB"),
                graph.add("aresample", f"{SAMPLE_RATE}:async=1:first_pts=0"),
                graph.add("abuffersink"),
            ).configure()
        with suppress(av.FFmpegError):
            graph.push(frame)
        yield from _drain(graph)
    if graph is not None:
        with suppress(av.EOFError):
            graph.push(None)
        yield from _drain(graph)


def _drain(graph: av.filter.Graph) -> Iterator[av.AudioFrame]:
    with suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield cast("av.AudioFrame", graph.pull())
