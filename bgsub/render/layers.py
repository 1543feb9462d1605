"""Take a part of a picture as Y, U and V at every pixel, and lay such a part over a picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.frames import Mask, Picture, Pixels, Yuv
from bgsub.imaging.pictures import in_type, resize
from bgsub.imaging.yuv import pad_to_even

Window = tuple[slice, slice]  # Rows and columns, from an even number to an even number.


@dataclass(frozen=True, eq=False)
class Layer:
    """A picture of an even `shape` that is clear outside a `window`.

    There it has an 8-bit straight `alpha`, and an (H, W, 3) `colour` in the 8-bit levels of `yuv`,
    as floats if the footage is finer than that.
    """

    shape: tuple[int, int]
    window: Window
    colour: Pixels
    alpha: Mask
    yuv: Yuv

    def levels(self, yuv: Yuv) -> Pixels:
        """`colour` in the levels of another matrix or range."""
        if (yuv.matrix, yuv.full_range) == (self.yuv.matrix, self.yuv.full_range):
            return self.colour
        change = yuv.from_rgb @ np.vstack([self.yuv.to_rgb, [0, 0, 0, 1]])
        return cv2.transform(self.colour, change)

    def over(self, picture: Picture) -> Picture:
        """The layer laid over a YUV picture of its shape."""
        mixed = interleaved(picture, self.window)
        colour = in_type(self.levels(picture.yuv or self.yuv), mixed.dtype)
        luma, *chroma = cv2.split(mix(mixed, colour, cv2.merge([self.alpha] * 3)))
        planes = tuple(plane.copy() for plane in picture.planes)
        planes[0][self.window] = luma
        for plane, part in zip(planes[1:], chroma, strict=True):
            plane[halved(self.window)] = cv2.resize(part, None, fx=0.5, fy=0.5)
        return Picture(planes, picture.yuv)


def mix(under: Pixels, over: Pixels, alpha: Pixels) -> Pixels:
    """Blend two 8-bit images by an alpha of the same shape."""
    kept = cv2.multiply(under, ~alpha, scale=1 / 255)
    return cv2.add(kept, cv2.multiply(over, alpha, scale=1 / 255))


def even(mask: Mask) -> Mask:
    """A mask that is padded as its frame is."""
    return pad_to_even(Picture((mask,))).planes[0]


def window_around(mask: Mask, margin: int = 0) -> Window:
    """The window that holds an even mask's pixels and a margin. It is never empty."""
    left, top, width, height = cv2.boundingRect(mask)
    rows, columns = (
        slice(max(0, start - margin) & ~1, min(side, (start + length + margin + 2) & ~1))
        for start, length, side in ((top, height, mask.shape[0]), (left, width, mask.shape[1]))
    )
    return rows, columns


def halved(window: Window) -> Window:
    """The same window in the planes of U and V."""
    rows, columns = (slice(part.start // 2, part.stop // 2) for part in window)
    return rows, columns


def interleaved(picture: Picture, window: Window) -> Pixels:
    """A window of an even YUV picture, as one (H, W, 3) array."""
    luma, *chroma = picture.planes
    doubled = (cv2.resize(plane[halved(window)], None, fx=2, fy=2) for plane in chroma)
    return cv2.merge([luma[window], *doubled])


def reduced(image: Pixels, size: tuple[int, int]) -> Pixels:
    """One plane at another width and height."""
    return resize(Picture((image,)), *size).planes[0]


def miniature(picture: Picture, size: tuple[int, int]) -> Pixels:
    """A YUV picture at a small width and height, as one (H, W, 3) array."""
    return cv2.merge([reduced(plane, size) for plane in picture.planes])


def small_size(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The even width and height with this shape's aspect, and the area of a square of `side`."""
    zoom = side / np.sqrt(shape[0] * shape[1])
    height, width = (2 * max(16, round(length * zoom / 2)) for length in shape[:2])
    return width, height
