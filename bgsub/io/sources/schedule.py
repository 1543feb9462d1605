"""Give a video's packets their frames' indices and times without decoding them.

That is what lets a pass leave packets out and still number its frames exactly.
"""

import heapq
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from itertools import chain, count, pairwise

from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from bgsub.io.sources.container import Packet
from bgsub.io.sources.timing import Clock

_INTRA_CODECS = frozenset({
    "mjpeg", "prores", "dnxhd", "cfhd", "dvvideo", "jpeg2000", "v210",
    "huffyuv", "ffvhuff", "utvideo", "magicyuv",
})  # fmt: skip
# In MP4 and Matroska, each packet of these is one frame.
_ONE_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1")
# The most frames by which H.264 and HEVC may reorder.
REORDER_DEPTH = 16


@dataclass
class Slot:
    """A packet, numbered in stored order. `index` is None for one whose frame is not shown.

    A keyframe `stands_in` for the frames up to the next if their packets have been left out.
    """

    number: int
    packet: Packet
    index: int | None = None
    time: float = 0.0
    length: float = 0.0
    stands_in: bool = False


def is_intra(codec: VideoCodecContext) -> bool:
    """Whether any packet can be decoded without the others."""
    return codec.codec.canonical_name in _INTRA_CODECS


def can_schedule(stream: VideoStream, first: VideoFrame, opening: list[Packet]) -> bool:
    """Whether packets tell all there is to know, judging by the first frame and packets."""
    if is_intra(stream.codec_context):
        return True
    stamps = [packet.pts for packet in opening if packet.pts is not None]
    return (
        stream.codec_context.codec.canonical_name in _ONE_FRAME_A_PACKET
        and stream.container.format.name.startswith(("mov", "matroska"))
        and not first.interlaced_frame  # Each field may have its own packet.
        and len(set(stamps)) == len(opening)
        # A raw stream that was wrapped without decoding is stamped in stored order.
        and (not stream.codec_context.has_b_frames or any(a > b for a, b in pairwise(stamps)))
    )


def schedule(
    packets: Iterable[Packet], clock: Clock, first_stamp: int | None, depth: int
) -> Generator[Slot, None, None]:
    """The packets in stored order, ranked by timestamp among the next `depth`.

    Those stamped before the first frame that could be decoded are not counted.
    """
    waiting: deque[Slot] = deque()
    unranked: list[tuple[int, int, Slot]] = []
    indices, began = count(), False
    for number, packet in enumerate(chain(packets, [None])):
        if packet is not None:
            waiting.append(slot := Slot(number, packet))
            stamp = packet.pts or 0
            early = stamp < (first_stamp or 0) and not began
            if not early and not packet.is_discard:
                heapq.heappush(unranked, (stamp, number, slot))
        while len(unranked) > (0 if packet is None else depth):
            slot, began = heapq.heappop(unranked)[2], True
            slot.index = next(indices)
            slot.time, slot.length = clock.advance(slot.packet.pts, slot.packet.duration)
        oldest = min((number for _, number, _ in unranked), default=number + 1)
        while waiting and waiting[0].number < oldest:
            yield waiting.popleft()
