"""Lay labelled pictures out side by side."""

import math
from collections.abc import Mapping
from functools import lru_cache

import cv2
import numpy as np

from bgsub.frames import Mask, Picture, Pixels
from bgsub.vision.yuv import NEUTRAL, pad_to_even, resize

MAX_SIZE = 3840  # Of the whole, each way: many players refuse more.
MIN_PANEL_WIDTH = 128  # Narrower pictures are enlarged, so that their labels can be read.
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def panel_size(shape: tuple[int, int], columns: int, rows: int = 1) -> tuple[int, int]:
    """The width and height at which a picture of this shape is shown in a grid."""
    height, width = (side + side % 2 for side in shape)
    largest = min(MAX_SIZE / columns / width, MAX_SIZE / rows / height)
    zoom = min(max(1, MIN_PANEL_WIDTH / width), largest)
    width, height = (max(2, int(side * zoom + 1e-6) // 2 * 2) for side in (width, height))
    return width, height


def compose(panels: Mapping[str, Picture], *, columns: int | None = None) -> Picture:
    """YUV pictures, each under its label, in rows of `columns`. The first sets size and colours."""
    first = next(iter(panels.values()))
    columns = min(columns or len(panels), len(panels))
    rows = math.ceil(len(panels) / columns)
    width, height = panel_size(first.shape, columns, rows)

    luma = np.zeros((rows * height, columns * width), np.uint8)
    chroma = np.full((2, rows * height // 2, columns * width // 2), NEUTRAL, np.uint8)
    for place, (label, picture) in enumerate(panels.items()):
        row, column = divmod(place, columns)
        tag = _tag(label, width, height)
        scaled = resize(pad_to_even(picture), width, height)
        tags = tag, *[np.full_like(tag[::2, ::2], NEUTRAL)] * 2
        for whole, part, corner in zip((luma, *chroma), scaled.planes, tags, strict=True):
            top, left = row * part.shape[0], column * part.shape[1]
            _paste(whole, part, top, left)
            _paste(whole, corner, top, left)
    return Picture((luma, *chroma), first.yuv)


def _paste(whole: Pixels, part: Pixels, top: int, left: int) -> None:
    whole[top : top + part.shape[0], left : left + part.shape[1]] = part


@lru_cache(maxsize=32)
def _tag(label: str, width: int, height: int) -> Mask:
    """The Y plane of a label, light on dark, for the corner of a panel of this size."""
    size = max(0.36, min(width, height) / 800)
    thickness = max(1, round(1.5 * size))
    (text_width, text_height), descent = cv2.getTextSize(label, _FONT, size, thickness)
    margin = max(2, text_height // 3)
    shape = text_height + descent + 2 * margin, text_width + 2 * margin
    tag = np.full([side + side % 2 for side in shape], 32, np.uint8)
    origin = margin, margin + text_height
    cv2.putText(tag, label, origin, _FONT, size, (235,), thickness, cv2.LINE_AA)
    return tag[:height, :width]
