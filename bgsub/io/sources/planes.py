"""Turn a decoded video frame into an upright Picture, with as little work as its format allows."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from bgsub.frames import Picture, Pixels, Yuv
from bgsub.io.sources.pixels import Orientation

# Code points of ITU-T H.273. Like FFmpeg, we take video that names no matrix to be bt601.
_BT709, _BT601 = (1,), (0, 2, 3, 5, 6)
_BT2020_PRIMARIES, _PQ, _HLG = 9, 16, 18

_PLANAR_420 = ("yuv420p", "yuvj420p", "yuva420p")
_PLANAR = (*_PLANAR_420, "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "yuv411p", "yuv410p")


class Converter:
    """Gives every frame of a pass the form that suits the video's first frame."""

    def __init__(self, first: VideoFrame, gray: bool) -> None:
        name, depth = first.format.name, max(part.bits for part in first.format.components)
        self._orientation = _orientation(first)
        self._interlaced = first.interlaced_frame
        self._tags = _tags(first)
        self._gray = gray
        self._yuv: Yuv | None = None
        self._tone_map: Callable[[Pixels], Pixels] | None = None

        if name.startswith(("gray", "ya", "mono")) or _has_gray_palette(first):
            deep = name.replace("be", "le") if name.startswith("gray1") else "gray16le"
            self._format = "grayf32le" if "f" in name else deep if depth > 8 else "gray"
        elif first.color_trc in (_PQ, _HLG) or first.color_primaries == _BT2020_PRIMARIES:
            self._format, self._tone_map = "rgb48le", _tone_map_for(first)
        elif name in (_PLANAR if gray else _PLANAR_420) and first.colorspace in _BT709 + _BT601:
            self._format = name
            full_range = first.color_range == ColorRange.JPEG or name.startswith("yuvj")
            self._yuv = Yuv("bt709" if first.colorspace in _BT709 else "bt601", full_range)
        else:
            self._format = "rgb48le" if depth > 8 and name != "pal8" else "rgb24"

    def stretch(self, stream: VideoStream) -> tuple[float, float]:
        """What to multiply the pictures' width and height by, to make their pixels square."""
        aspect = float(stream.sample_aspect_ratio or 1)
        return (1, aspect) if self._orientation.transpose else (aspect, 1)

    def picture(self, frame: VideoFrame, reformatter: VideoReformatter) -> Picture:
        """The frame's picture. A reformatter must not be shared between threads."""
        if self._yuv:
            if _tags(frame) != self._tags:
                frame = reformatter.reformat(
                    frame,
                    format=self._format,
                    dst_colorspace=Colorspace[
                        "ITU709" if self._yuv.matrix == "bt709" else "ITU601"
                    ],
                    src_color_range=frame.color_range,
                    dst_color_range=ColorRange.JPEG if self._yuv.full_range else ColorRange.MPEG,
                    threads=1,
                )
            planes = [_plane(frame, number, "u1") for number in range(1 if self._gray else 3)]
        else:
            if frame.format.name != self._format:
                frame = reformatter.reformat(
                    frame, format=self._format, src_color_range=frame.color_range, threads=1
                )
            dtype = {"gray": "u1", "rgb24": "3u1", "rgb48le": "3u2", "grayf32le": "f4"}
            planes = [_plane(frame, 0, dtype.get(self._format, "u2"))]
        if self._tone_map:
            planes = [self._tone_map(planes[0])]
        if self._interlaced:
            planes = [_deinterlace(plane) for plane in planes]
        return Picture(tuple(map(self._orientation.apply, planes)), self._yuv)


def _tone_map_for(frame: VideoFrame) -> Callable[[Pixels], Pixels]:
    from bgsub.io.sources.hdr import Transfer, to_standard  # Other video needs no numba.

    transfers: dict[int, Transfer] = {_PQ: "pq", _HLG: "hlg"}
    transfer = transfers.get(frame.color_trc, "gamma")
    return partial(to_standard, transfer=transfer, wide_gamut=frame.color_primaries != _BT709[0])


def _tags(frame: VideoFrame) -> tuple[str, int, int]:
    return frame.format.name, frame.colorspace, frame.color_range


def _plane(frame: VideoFrame, number: int, pixel_type: str) -> Pixels:
    """A view of one plane, without the padding of its rows."""
    plane, pixel = frame.planes[number], np.dtype(pixel_type)
    rows = _bytes_of(plane).reshape(plane.height, -1)
    rows = rows[:: 1 if plane.line_size > 0 else -1, : plane.width * pixel.itemsize]
    return rows.view(pixel.base).reshape(plane.height, plane.width, *pixel.shape)


def _bytes_of(plane: Any) -> Pixels:
    return np.frombuffer(plane, np.uint8)


def _has_gray_palette(frame: VideoFrame) -> bool:
    if frame.format.name != "pal8":
        return False
    palette = _bytes_of(frame.planes[1]).reshape(-1, 4)[:, :3]
    return bool((palette == palette[:, :1]).all())


def _orientation(frame: VideoFrame) -> Orientation:
    """From the display matrix, since `frame.rotation` takes a mirror image for a turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _deinterlace(plane: Pixels) -> Pixels:
    """Hold each odd row between its neighbours, which removes combing and keeps most detail."""
    plane = plane.copy()
    above, odd, below = plane[:-2:2], plane[1:-1:2], plane[2::2]
    np.maximum(odd, np.minimum(above, below), out=odd)
    np.minimum(odd, np.maximum(above, below), out=odd)
    return plane
