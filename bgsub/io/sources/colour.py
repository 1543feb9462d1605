"""Which colours a video's samples stand for, in the codes of ITU-T H.273."""

from typing import Literal, NamedTuple

from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import ColorRange

BT709, BT601, YCGCO, BT2020 = 1, 6, 8, 9
# The matrices of video that stays YUV, and those that FFmpeg cannot convert.
KEPT: dict[int, Literal["bt601", "bt709"]] = {BT709: "bt709", 5: "bt601", BT601: "bt601"}
UNREAD = {
    10: "constant-luminance", 11: "YDzDx", 12: "chromaticity-derived", 13: "constant-luminance",
    14: "ICtCp", 15: "IPT", 16: "YCgCo-R", 17: "YCgCo-R",
}  # fmt: skip
WIDE_GAMUTS = (BT2020, 11, 12)  # The last two are the primaries of P3.
HDR = PQ, HLG = 16, 18  # Transfer curves.
# Of matrices, primaries and transfers alike, 0, 2 and 3 say nothing, and higher codes are garbage.
_MEANINGFUL = frozenset({1, *range(4, 23)})


class Tags(NamedTuple):
    """A matrix, primaries and a transfer curve, and FFmpeg's code for the range."""

    matrix: int
    primaries: int
    transfer: int
    range: int


def tags_of(video: VideoFrame | VideoCodecContext) -> Tags:
    """The tags as they are stated, with 0 for each that is not."""
    codes = video.colorspace, video.color_primaries, video.color_trc
    return Tags._make([*(code if code in _MEANINGFUL else 0 for code in codes), video.color_range])


def as_played(frame: VideoFrame, declared: Tags) -> Tags:
    """The frame's own tags, or else those that its container declares, or else a player's guess."""
    tags = Tags._make(own or other for own, other in zip(tags_of(frame), declared, strict=True))
    primaries = tags.primaries or (BT2020 if tags.transfer in HDR else BT709)
    is_hd = frame.width >= 1280 or frame.height > 576
    return Tags(
        tags.matrix or (BT2020 if primaries == BT2020 else BT709 if is_hd else BT601),
        primaries,
        tags.transfer or BT709,
        ColorRange.JPEG if frame.format.name.startswith("yuvj") else tags.range,
    )
