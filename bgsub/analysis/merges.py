"""Find each of several things in the one blob that they make when they touch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bgsub.analysis.blobs import Blob, Box, crop
from bgsub.frames import Floats, Pixels

# A shape is fitted with at most this many samples across. More place it better, and take longer.
SAMPLES_ACROSS = 16
# A shape is looked for this many of its sizes from where it is expected. More follows sharper
# turns, and jumps to the neighbour more often.
REACH = 0.5
# A shape gains 1 on a free pixel of the blob, -1 off the blob, and this on a pixel that another
# shape covers. A lower value pushes shapes apart, and a higher one lets them pile up.
SHARED_GAIN = 0.15
# What a shape loses at the end of its reach. More trusts its speed, and less its outline.
DETOUR_LOSS = 0.7
# A thing is hidden unless this share of it is not covered by larger ones. A lower value sees more
# of a crowd, and keeps more duplicate tracks alive.
VISIBLE = 0.25
# Things whose centres are this many of their widths apart are beside each other, and so have new
# outlines to give. A lower value follows turning bodies better, and mixes up more that overlap.
BESIDE = 0.5
# A new outline reaches at most this many sizes beyond the old one's box, and is believed if its
# area is within these factors of the thing's. Laxer values follow changes of shape better, and let
# a thing take more of its neighbour.
SLACK, AREA_LIMITS = 0.15, (0.5, 1.5)
# Two things abreast are each this many times as high as wide, and the blob between them is at
# most this share of their height. Laxer values part closer pairs, and cut more single things.
UPRIGHT, VALLEY = 1.5, 0.5


class Share(NamedTuple):
    """A thing's part of a blob. It is `fresh` if it is a new outline, not the old one moved."""

    blob: Blob
    fresh: bool


def split(blob: Blob, expected: Sequence[Blob], areas: Sequence[float]) -> list[Share | None]:
    """Slide the things' shapes, from where they are expected, until together they cover the blob.

    `areas` are the things' own, from before they touched. A thing that is hidden behind the
    others gets None.
    """
    placed = list(expected)
    for number, shape in enumerate(expected):
        placed[number] = _fit(shape, blob, placed[:number] + placed[number + 1 :])
    rows, columns = np.ogrid[blob.box.slices]
    nearest = np.argmin([_remoteness(shape, columns, rows) for shape in placed], axis=0)
    x, y = np.array([(shape.centre.real, shape.centre.imag) for shape in placed]).T
    apart = np.array([_remoteness(shape, x, y) for shape in placed]) > BESIDE**2
    beside = np.sum(apart | apart.T, axis=1) == len(placed) - 1

    def share(number: int, shape: Blob) -> Share | None:
        near = shape.box.grown(round(SLACK * math.sqrt(shape.area)))
        cell = crop((nearest == number) & blob.pixels, near.moved(-blob.box.left, -blob.box.top))
        part = Blob.trimmed(near, cell) if beside[number] else None
        if part and AREA_LIMITS[0] < part.area / areas[number] < AREA_LIMITS[1]:
            return Share(part, fresh=True)
        larger = [other for other in placed if other is not shape and other.area >= shape.area]
        free = (_gains(shape.box, 1, blob, larger) == 1) & shape.pixels
        return Share(shape, fresh=False) if np.count_nonzero(free) >= VISIBLE * shape.area else None

    return [share(number, shape) for number, shape in enumerate(placed)]


def part_abreast(blob: Blob) -> list[Blob]:
    """Cut apart two upright things that only a hand or a shadow joins. Other blobs stay whole."""
    height, width = blob.box.shape
    if height > width * UPRIGHT:
        return [blob]
    heights = blob.pixels.sum(axis=0)
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    cut = int((rims - heights).argmax())
    if heights[cut] > VALLEY * rims[cut] or rims[cut] < VALLEY * height:
        return [blob]
    on_left = np.arange(width) < cut
    sides = (Blob.trimmed(blob.box, blob.pixels & side) for side in (on_left, ~on_left))
    upright = [
        side
        for side in sides
        if side and side.box.shape[0] >= UPRIGHT * side.box.shape[1] and side.area > blob.area / 4
    ]
    return upright if len(upright) == 2 else [blob]


def _fit(shape: Blob, blob: Blob, others: Sequence[Blob]) -> Blob:
    size = math.sqrt(shape.area)
    step = math.ceil(size / SAMPLES_ACROSS)
    reach = math.ceil(REACH * size / step)
    template = shape.pixels[::step, ::step].astype(np.float32)
    gains = _gains(shape.box.grown(reach * step), step, blob, others)
    mean_gains = cv2.matchTemplate(gains, template, cv2.TM_CCORR) / max(1, template.sum())
    losses = DETOUR_LOSS * (np.arange(-reach, reach + 1) / reach) ** 2
    row, column = divmod(int((mean_gains - losses - losses[:, None]).argmax()), len(losses))
    return shape.moved(complex(column - reach, row - reach) * step)


def _gains(window: Box, step: int, blob: Blob, others: Sequence[Blob]) -> Floats:
    """What every `step`-th pixel of a window is worth to a shape that covers it."""
    covered = np.zeros(window.shape, np.uint8)
    for other in others:
        covered |= other.seen_through(window)
    worth = np.array([[-1, -1], [1, SHARED_GAIN]], np.float32)
    return worth[blob.seen_through(window)[::step, ::step], covered[::step, ::step]]


def _remoteness(shape: Blob, x: Pixels, y: Pixels) -> Pixels:
    """The squared distance of places from a shape's centre, in its own widths and heights."""
    height, width = shape.box.shape
    return ((x - shape.centre.real) / width) ** 2 + ((y - shape.centre.imag) / height) ** 2
