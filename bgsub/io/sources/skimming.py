"""Pass over the groups of pictures in which the view cannot have changed, without decoding them.

A cut or a turn of the camera costs the encoder large packets, or shows in the next keyframe. Where
there is neither, a keyframe stands in for its whole group.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from statistics import fmean
from typing import cast

import av
import cv2
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter

from bgsub.frames import Pixels
from bgsub.io.sources.container import Packet, first_frame
from bgsub.io.sources.schedule import Slot

# A quiet group's packets stay under these shares of its keyframe: the largest, and on average.
# Higher shares skip noisier footage, and may miss a camera that swings out and back.
LARGEST, USUAL = 0.3, 0.1
# Two keyframes show one view if under this share of them differs by more than these levels.
CHANGED, LEVELS = 0.05, 8


def skimmed(slots: Iterable[Slot], codec: VideoCodecContext, longest: int) -> Iterator[Slot]:
    """The slots, with only the keyframe of each quiet group of up to `longest` frames."""
    decoder = cast("VideoCodecContext", av.CodecContext.create(codec.name, "r"))
    decoder.extradata, decoder.thread_count, reformatter = codec.extradata, 1, VideoReformatter()

    @lru_cache(maxsize=2)
    def thumbnail(keyframe: Packet) -> Pixels | None:
        frame = first_frame(decoder, [keyframe])
        decoder.flush_buffers()
        with suppress(av.FFmpegError):
            return frame and reformatter.reformat(frame, 128, 72, "gray", threads=1).to_ndarray()
        return None

    def same_view(*keyframes: Slot) -> bool:
        before, after = (thumbnail(slot.packet) for slot in keyframes)
        if before is None or after is None:
            return False
        return bool(np.mean(cv2.absdiff(before, after) > LEVELS) < CHANGED)

    for group, following in pairwise(chain(_groups(slots, longest), [[]])):
        # An encoder that sees a cut ends a group early.
        regular = len(group) == len(following) and _is_closed(group) and _is_closed(following)
        if regular and _is_small(group) and same_view(group[0], following[0]):
            group[0].stands_in = True
            yield group[0]
        else:
            yield from group


def _groups(slots: Iterable[Slot], longest: int) -> Iterator[list[Slot]]:
    """The slots from each keyframe to the next, in parts of up to `longest`."""
    group: list[Slot] = []
    for slot in slots:
        if group and (slot.packet.is_keyframe or len(group) == longest):
            yield group
            group = []
        group.append(slot)
    yield group


def _is_closed(group: list[Slot]) -> bool:
    """Whether it begins with a keyframe, and has no earlier frames that need the group before."""
    indices = [-1 if slot.index is None else slot.index for slot in group]
    return len(group) > 1 and group[0].packet.is_keyframe and 0 <= indices[0] == min(indices)


def _is_small(group: list[Slot]) -> bool:
    key, *others = (slot.packet.size for slot in group)
    return max(others) < LARGEST * key and fmean(others) < USUAL * key
