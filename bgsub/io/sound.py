"""Carry stretches of the input's sound over to its clips."""

import gc
import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.filter import Graph

from bgsub.errors import InputError
from bgsub.io.sources.container import Packet, first_frame, open_video
from bgsub.io.sources.joins import Joins, look_ahead
from bgsub.io.video import LONGEST_FRAME, rewriting

SAMPLE_RATE = 48_000
BIT_RATE = 128_000  # Of each channel: enough to be edited and encoded once more.
RUN_UP = 0.5  # Seconds that are decoded before a clip's start, so that the decoder has settled.
DRIFT = 0.04  # Seconds that sound may be out of step. Fewer would click if timestamps jitter.
# A gap of up to this many seconds is filled with silence. Hours of it would take long to encode.
LONGEST_SILENCE = 60.0

Timed = tuple[float, Packet]


def add_sound(video: Path, clips: Sequence[tuple[Path, float, float]]) -> None:
    """Give mp4s the first sound track of `video`, if it has one.

    Each comes with its start and end in seconds from the first frame, and they come in order.
    """
    try:
        source, pictures = open_video(video)
    except InputError:  # A stack or an array, which FFmpeg doesn't read.
        return
    with source:
        if not (track := next((s for s in source.streams.audio if s.codec_context), None)):
            return
        layout = "mono" if track.codec_context.layout.nb_channels == 1 else "stereo"
        # One pass serves all clips, since timestamps that restart cannot be sought.
        packets, kept = _timed(video, source, pictures, track), list[Timed]()
        for number, (path, start, end) in enumerate(clips, 1):
            again = clips[number][1] - RUN_UP if number < len(clips) else end
            earlier, kept = kept, []
            stretch = _until(chain(earlier, packets), end, kept, keep_from=again)
            _merge(path, _resampled(_decoded(stretch, start), end - start, layout), layout)
            gc.collect(1)  # PyAV's filter graphs are cycles, with far more memory than Python sees.


def _timed(
    path: Path, source: InputContainer, pictures: av.VideoStream, track: av.AudioStream
) -> Iterator[Timed]:
    """The track's packets, in seconds from the first frame that can be decoded."""
    opened, stream = open_video(path)
    with opened:
        first = first_frame(stream.codec_context, opened.demux(stream))
    origin, tick = (first and first.pts) or 0, float(pictures.time_base or 0)
    joins = Joins(path, source, pictures)
    sound = (p for p in joins.demux() if p.stream_index == track.index and p.pts is not None)
    with suppress(av.FFmpegError, IndexError):  # Damage ends the sound, as it does the picture.
        # Sound can come a little before the picture that shows a join or a pause.
        for packet, _ in look_ahead(sound):
            # Near a join, a packet is of the recording that puts it closest to the picture.
            stamp = float((packet.pts or 0) * packet.time_base) / tick
            stamp = min((stamp + s for s in joins.shifts[-2:]), key=lambda s: abs(s - joins.end))
            # A garbled timestamp far ahead of the picture would silence every clip up to there.
            if not joins.end or (stamp - joins.end) * tick < LONGEST_SILENCE:
                yield (stamp - origin) * tick, packet


def _until(
    packets: Iterable[Timed], end: float, kept: list[Timed], *, keep_from: float
) -> Iterator[Timed]:
    """The packets before `end`. Clips overlap, so those that the next one needs are `kept`."""
    for time, packet in packets:
        if time >= keep_from:
            kept.append((time, packet))
        if time >= end:
            return
        yield time, packet


def _decoded(packets: Iterable[Timed], start: float) -> Iterator[av.AudioFrame]:
    """The sound from just before `start`, which becomes time 0. Damage leaves a gap."""
    for time, packet in packets:
        if time + float((packet.duration or 0) * packet.time_base) < start - RUN_UP:
            continue
        with suppress(av.FFmpegError):
            for frame in cast("list[av.AudioFrame]", packet.decode()):
                lead = float(((frame.pts or 0) - (packet.pts or 0)) * packet.time_base)
                frame.time_base = Fraction(1, frame.sample_rate)
                frame.pts = round((time + lead - start) * frame.sample_rate)
                yield frame


def _resampled(
    frames: Iterable[av.AudioFrame], length: float, layout: str
) -> Iterator[av.AudioFrame]:
    """The sound from 0 to `length`, cut to the sample. Its form may change on the way."""
    graph, form, reached = None, None, 0.0
    for frame in frames:
        gap = (frame.time or 0) - reached
        if gap * SAMPLE_RATE > LONGEST_FRAME - SAMPLE_RATE:  # An mp4 can't hold such a pause.
            break
        if gap > LONGEST_SILENCE:
            form, reached = None, reached + gap
        if form != (form := (frame.sample_rate, frame.format.name, frame.layout.name)):
            yield from _filtered(graph, None)
            graph = _graph(frame, reached, length, layout)
        yield from _filtered(graph, frame)
        reached = max(reached, (frame.time or 0) + frame.samples / frame.sample_rate)
    yield from _filtered(graph, None)


def _graph(like: av.AudioFrame, start: float, end: float, layout: str) -> Graph:
    """Gives the encoder's form of sound from `start` to `end`, with silence in any gap."""
    graph = Graph()
    timing = f"async=1:min_hard_comp={DRIFT}:first_pts={start * like.sample_rate:.0f}"
    graph.link_nodes(
        graph.add_abuffer(None, like.sample_rate, like.format, like.layout),
        graph.add("atrim", start=f"{start:f}", end=f"{end:f}"),
        graph.add("aresample", f"{SAMPLE_RATE}:{timing}"),
        graph.add("aformat", sample_fmts="fltp", channel_layouts=layout),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _filtered(graph: Graph | None, frame: av.AudioFrame | None) -> Iterator[av.AudioFrame]:
    """What a graph gives for a frame, or for None all that it still holds."""
    if graph:
        with suppress(av.EOFError):
            graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield cast("av.AudioFrame", graph.pull())


def _merge(clip: Path, frames: Iterator[av.AudioFrame], layout: str) -> None:
    with rewriting(clip) as (shown, out):
        # The default coder of av 19 can loop for ever on a tone that follows digital silence.
        audio = out.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout=layout)
        audio.codec_context.bit_rate = BIT_RATE * audio.codec_context.channels
        sound = (packet for frame in chain(frames, [None]) for packet in audio.encode(frame))
        for packet in heapq.merge(shown, sound, key=lambda p: (p.dts or 0) * p.time_base):
            out.mux(packet)
