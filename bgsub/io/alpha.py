"""Turn layers into the 10-bit frames with alpha that ProRes 4444 takes."""

from collections import deque

import av
import numpy as np

from bgsub.frames import Mask, Pixels, Yuv
from bgsub.jit import kernel
from bgsub.render.layers import Layer, Window

PIXEL_FORMAT = "yuva444p10le"
_CLEAR = 64, 512, 512, 0  # Black, which is cheapest to encode.


class AlphaFrames:
    """Lends frames to an encoder. Filling a new one would take half as long as encoding it."""

    def __init__(self) -> None:
        self._lent: deque[tuple[av.VideoFrame, Window]] = deque()
        self._returned: list[tuple[av.VideoFrame, Window]] = []

    def lend(self, layer: Layer, yuv: Yuv) -> av.VideoFrame:
        """A frame that shows a layer in the levels of `yuv`."""
        if self._returned:
            frame, used = self._returned.pop()
        else:
            frame, used = av.VideoFrame(*layer.shape[::-1], PIXEL_FORMAT), np.s_[:, :]
        planes = tuple(
            np.frombuffer(memoryview(plane), np.uint16).reshape(plane.height, -1)
            for plane in frame.planes
        )
        for plane, clear in zip(planes, _CLEAR, strict=True):
            plane[used] = clear
        rows, columns = layer.window
        _deepen(
            layer.levels(yuv), np.ascontiguousarray(layer.alpha), rows.start, columns.start, planes
        )
        self._lent.append((frame, layer.window))
        return frame

    def take_back(self, count: int) -> None:
        """The encoder has given the packets of so many more frames."""
        self._returned += [self._lent.popleft() for _ in range(count)]


@kernel
def _deepen(colour: Pixels, alpha: Mask, top: int, left: int, planes: tuple[Pixels, ...]) -> None:
    luma, u, v, opacity = planes
    for y in range(len(alpha)):
        for x in range(alpha.shape[1]):
            if alpha[y, x]:
                at = top + y, left + x
                luma[at], u[at], v[at] = (
                    _ten(colour[y, x, 0]),
                    _ten(colour[y, x, 1]),
                    _ten(colour[y, x, 2]),
                )
                opacity[at] = alpha[y, x] * (1023 / 255) + 0.5


@kernel
def _ten(level: float) -> float:
    return min(max(4 * level + 0.5, 0), 1023)
