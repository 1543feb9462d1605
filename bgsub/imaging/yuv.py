"""Make and reshape the 8-bit YUV 4:2:0 pictures that encoders take."""

from functools import lru_cache

import cv2
import numpy as np

from bgsub.frames import Mask, Picture, Pixels, Yuv

NEUTRAL = 128  # U and V of any gray.


def to_yuv(image: Pixels) -> Picture:
    """A uint8 gray or RGB image as bt601 YUV. An odd size gains a row or a column."""
    (image,) = pad_to_even(Picture((image,))).planes
    height, width = image.shape[:2]
    if image.ndim == 2:
        return from_luma(cv2.convertScaleAbs(image, alpha=219 / 255, beta=16), Yuv())
    packed = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    return Picture((packed[:height], *packed[height:].reshape(2, height // 2, width // 2)), Yuv())


def from_luma(luma: Pixels, yuv: Yuv) -> Picture:
    """The gray picture with this Y plane."""
    chroma = _flat(tuple((side + 1) // 2 for side in luma.shape), NEUTRAL)
    return Picture((luma, chroma, chroma), yuv)


def pad_to_even(picture: Picture) -> Picture:
    """Repeat the last row and the last column where their number is odd."""
    height, width = picture.shape
    if height % 2 == width % 2 == 0:
        return picture
    first, *chroma = picture.planes
    padded = cv2.copyMakeBorder(first, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return Picture((padded, *chroma), picture.yuv)


def paint(picture: Picture, where: Mask, rgb: tuple[int, int, int]) -> Picture:
    """A YUV picture with a flat colour on the pixels of a mask."""
    return _select(where, _solid(picture, rgb), picture)


def cut_out(picture: Picture, where: Mask, rgb: tuple[int, int, int]) -> Picture:
    """The pixels of a mask from a YUV picture, on a flat colour."""
    return _select(where, picture, _solid(picture, rgb))


def _select(where: Mask, inside: Picture, outside: Picture) -> Picture:
    (where,) = pad_to_even(Picture((where,))).planes
    inside, outside = pad_to_even(inside), pad_to_even(outside)
    halved = cv2.resize(where, None, fx=0.5, fy=0.5).view(np.uint8) & 128  # Half or more of four.
    layers = zip(inside.planes, (where, halved, halved), outside.planes, strict=True)
    return Picture(tuple(cv2.copyTo(a, mask, b.copy()) for a, mask, b in layers), inside.yuv)


def _solid(like: Picture, rgb: tuple[int, int, int]) -> Picture:
    levels = ((like.yuv or Yuv()).from_rgb @ (*rgb, 1)).round().clip(0, 255)
    planes = zip(like.planes, levels, strict=True)
    return Picture(tuple(_flat(plane.shape, int(level)) for plane, level in planes), like.yuv)


@lru_cache(maxsize=12)
def _flat(shape: tuple[int, ...], level: int) -> Pixels:
    return np.full(shape, level, np.uint8)
