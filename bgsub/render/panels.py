"""Lay labelled pictures out side by side."""

from collections.abc import Mapping
from functools import lru_cache

import cv2
import numpy as np

from bgsub.frames import Mask, Picture, Yuv
from bgsub.imaging.pictures import resize
from bgsub.imaging.yuv import from_luma, pad_to_even

MAX_SIZE = 3840  # Of the whole, each way: many players refuse more.
MIN_PANEL_WIDTH = 128  # Narrower pictures are enlarged, so that their labels can be read.
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def panel_size(shape: tuple[int, int], columns: int) -> tuple[int, int]:
    """The width and height at which a picture of this shape is shown in a row of so many."""
    height, width = (side + side % 2 for side in shape)
    zoom = min(max(1, MIN_PANEL_WIDTH / width), MAX_SIZE / columns / width, MAX_SIZE / height)
    width, height = (max(2, int(side * zoom + 1e-6) // 2 * 2) for side in (width, height))
    return width, height


def compose(panels: Mapping[str, Picture]) -> Picture:
    """YUV pictures in a row, each under its label. The first sets their size and colours."""
    first = next(iter(panels.values()))
    width, height = panel_size(first.shape, len(panels))
    luma = np.empty((height, len(panels) * width), np.uint8)
    chroma = np.empty((2, height // 2, len(panels) * width // 2), np.uint8)
    for column, (label, picture) in enumerate(panels.items()):
        scaled = resize(pad_to_even(picture), width, height)
        tag = from_luma(_tag(label, width, height), Yuv())
        for whole, part, corner in zip((luma, *chroma), scaled.planes, tag.planes, strict=True):
            left = column * part.shape[1]
            for layer in part, corner:
                whole[: len(layer), left : left + layer.shape[1]] = layer
    return Picture((luma, *chroma), first.yuv)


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
