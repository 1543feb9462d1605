"""Make footage of any depth and units fit to be seen."""

from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels, Source
from bgsub.imaging.yuv import to_yuv

SAMPLED_FRAMES = 32  # More notice a shorter bright spell, and take longer to read.
CLIPPED_PERCENT = 0.05  # Of a frame's pixels, at each end: hot pixels must not set the range.
# A change of the background by up to these levels is not drawn. An encoder would lose it anyway.
SLIGHT = 1.2


@dataclass(frozen=True)
class Display:
    """The values shown as black and as white: the same for a whole clip, so nothing flickers."""

    black: float = 0
    white: float = 255

    @classmethod
    def fit(cls, source: Source) -> "Display":
        """The full range of the pixel type if the footage uses most of it, or else its own."""
        if source.info.white:
            return cls(0, source.info.white)
        with closing(source.frames()) as frames:
            first = next(frames).picture.planes[0]
        if first.dtype == np.uint8:
            return cls()
        full = np.iinfo(first.dtype).max if first.dtype.kind in "iu" else 1.0
        step = max(1, (source.info.expected_frames or 0) // SAMPLED_FRAMES)
        low, high = np.inf, -np.inf
        with closing(source.frames(step)) as frames:
            for frame in frames:
                darkest, brightest = _range(frame.picture.planes[0])
                low, high = min(low, darkest), max(high, brightest)
                fills_type = 0 <= low < high / 2 and full / 2 < high <= full
                if fills_type and first.dtype.kind == "u":  # No later frame can go beyond it.
                    break
        if fills_type:
            return cls(0, full)
        if 0 <= low < high / 2:
            return cls(0, high)
        return cls(low, high) if low < high else cls(min(low, 0), max(2 * high, 0) or 1)

    def levels(self, image: Pixels, dtype: type[np.uint8 | np.uint16] = np.uint8) -> Pixels:
        """An image with black at 0 and white at the top of `dtype`."""
        if image.dtype == dtype and (self.black, self.white) == (0, np.iinfo(dtype).max):
            return image
        if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            image = image.astype(np.float64)
        gain = np.iinfo(dtype).max / (self.white - self.black)
        depth = cv2.CV_8U if dtype is np.uint8 else cv2.CV_16U
        return cv2.addWeighted(image, gain, image, 0, -gain * self.black, dtype=depth)

    def show(self, picture: Picture) -> Picture:
        """A picture as 8-bit YUV."""
        return picture if picture.yuv else to_yuv(self.levels(picture.planes[0]))


def _range(image: Pixels) -> tuple[float, float]:
    step = 1 + image.shape[0] // 512
    values = image[::step, ::step].astype(np.float64)
    low, high = np.percentile(values, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT])
    return float(low), float(high)
