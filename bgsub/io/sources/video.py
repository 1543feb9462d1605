"""Video files, GIFs and anything else that FFmpeg decodes."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import av
from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter

from bgsub.errors import InputError
from bgsub.io.sources.container import DECODER_OPTIONS, Packet, open_video, packets
from bgsub.io.sources.planes import Converter
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import Entry, Reader, check_size
from bgsub.io.sources.timing import Clock, frame_count, frame_rate
from bgsub.threads import budget


class VideoReader(Reader):
    def __init__(self, path: Path, gray: bool) -> None:
        self.name, self.paths = str(path), (path,)
        container, stream = open_video(path)
        with container:
            codec = stream.codec_context
            check_size(path, codec.width, codec.height)
            faults: list[str] = []
            first = next(_decode(codec, packets(path, container, stream, faults), faults), None)
            if first is None:
                raise InputError(f"{path}: no frame can be decoded; look for a whole copy")
            self._converter = Converter(first, gray)
            self.aspect = float(stream.sample_aspect_ratio or 1)
            self.fps = frame_rate(container, stream)
            self.count = frame_count(container, stream, self.fps)

    def entries(
        self, start: Position, step: int, faults: list[str]
    ) -> Generator[Entry, None, None]:
        container, stream = open_video(self.paths[0])
        with container:
            codec, reformatter = stream.codec_context, VideoReformatter()
            codec.thread_type, codec.thread_count = "AUTO", budget()
            clock = Clock(container, stream, self.fps)
            frames = _decode(codec, packets(self.paths[0], container, stream, faults), faults)
            for index, frame in enumerate(frames):
                load = partial(self._converter.picture, frame, reformatter)
                yield Entry(index, *clock.advance(frame.pts, frame.duration), load)


def _decode(
    codec: VideoCodecContext, packets: Iterable[Packet], faults: list[str]
) -> Generator[VideoFrame, None, None]:
    from itertools import chain

    for packet in chain(packets, [None]):
        try:
            yield from codec.decode(packet)
        except av.FFmpegError:
            faults.append("some frames cannot be decoded")
