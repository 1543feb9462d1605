"""Turn a decoded video frame into an upright Picture, with as little work as its format allows."""

import struct
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from bgsub.frames import Picture, Pixels, Yuv
from bgsub.io import sources
from bgsub.io.sources import colour
from bgsub.io.sources.pixels import Orientation

_PLANAR_420 = ("yuv420p", "yuvj420p", "yuva420p")
_PLANAR = (*_PLANAR_420, "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "yuv411p", "yuv410p")


class Converter:
    """Gives every frame of a pass the form that suits the video's first frame.

    `declared` are the container's colour tags. `white` is as in `VideoInfo`.
    """

    def __init__(self, first: VideoFrame, gray: bool, declared: colour.Tags) -> None:
        name, depth = first.format.name, max(part.bits for part in first.format.components)
        self._orientation = _orientation(first)
        self._interlaced = first.interlaced_frame
        self._gray, self._declared = gray, declared
        self._tags = tags = colour.as_played(first, declared)
        self._yuv: Yuv | None = None
        self._tone_mapped = False

        if name.startswith(("gray", "ya", "mono")) or _has_gray_palette(first):
            deep = name.replace("be", "le") if name.startswith("gray1") else "gray16le"
            self._format = "grayf32le" if "f" in name else deep if depth > 8 else "gray"
        elif tags.primaries in colour.WIDE_GAMUTS or tags.transfer in colour.HDR:
            self._format, self._tone_mapped = "rgb48le", True
        elif name in (_PLANAR if gray else _PLANAR_420) and tags.matrix in colour.KEPT:
            full_range = tags.range == ColorRange.JPEG
            self._format = name
            self._yuv = Yuv(colour.KEPT[tags.matrix], full_range, tags.primaries, tags.transfer)
        else:
            self._format = "rgb48le" if depth > 8 and name != "pal8" else "rgb24"
        self.white = 65535 if self._format == "rgb48le" and not first.format.is_rgb else None

    def stretch(self, stream: VideoStream) -> tuple[float, float]:
        """What to multiply the pictures' width and height by, to make their pixels square."""
        aspect = float(stream.sample_aspect_ratio or 1)
        return (1, aspect) if self._orientation.transpose else (aspect, 1)

    def picture(self, frame: VideoFrame, reformatter: VideoReformatter) -> Picture:
        """The frame's picture. A reformatter must not be shared between threads."""
        tags = colour.as_played(frame, self._declared)
        frame.colorspace, frame.color_range = tags.matrix, tags.range
        if self._yuv:
            if (frame.format.name, tags) != (self._format, self._tags):
                matrix = Colorspace["ITU709" if self._yuv.matrix == "bt709" else "ITU601"]
                frame = reformatter.reformat(
                    frame,
                    format=self._format,
                    dst_colorspace=matrix,
                    dst_color_range=ColorRange.JPEG if self._yuv.full_range else ColorRange.MPEG,
                    threads=1,
                )
            planes = [_plane(frame, number, "u1") for number in range(1 if self._gray else 3)]
        elif tags.matrix == colour.YCGCO and self._format.startswith("rgb"):
            planes = [_from_ycgco(frame, reformatter, deep=self._format == "rgb48le")]
        else:
            if frame.format.name != self._format:
                frame = reformatter.reformat(frame, format=self._format, threads=1)
            dtype = {"gray": "u1", "rgb24": "3u1", "rgb48le": "3u2", "grayf32le": "f4"}
            planes = [_plane(frame, 0, dtype.get(self._format, "u2"))]
        if self._tone_mapped:
            planes = [sources.hdr.to_standard(planes[0], tags.transfer, tags.primaries)]
        if self._interlaced:
            planes = [_deinterlace(plane) for plane in planes]
        return Picture(tuple(map(self._orientation.apply, planes)), self._yuv)


def _from_ycgco(frame: VideoFrame, reformatter: VideoReformatter, *, deep: bool) -> Pixels:
    """RGB from YCgCo. FFmpeg refuses that matrix, so it only brings the planes to full range."""
    layout, dtype, middle = ("yuv444p16le", "u2", 2**15) if deep else ("yuv444p", "u1", 2**7)
    frame.colorspace = colour.BT601
    frame = reformatter.reformat(frame, format=layout, dst_color_range=ColorRange.JPEG, threads=1)
    to_rgb = np.array([[1, -1, 1, 0], [1, 1, 0, -middle], [1, -1, -1, 2 * middle]], float)
    return cv2.transform(cv2.merge([_plane(frame, number, dtype) for number in range(3)]), to_rgb)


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
