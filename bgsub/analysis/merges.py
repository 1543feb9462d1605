"""Find each of several things in the one blob that they make when they touch."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bgsub.analysis.blobs import Blob, Box
from bgsub.frames import Mask, Pixels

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
_GAINS = np.array([-1, 1, SHARED_GAIN], np.float32)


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

    def share(number: int, shape: Blob) -> Share | None:
        others = placed[:number] + placed[number + 1 :]
        part = _cell(blob, number, placed) if all(_beside(shape, o) for o in others) else None
        if part and AREA_LIMITS[0] < part.area / areas[number] < AREA_LIMITS[1]:
            return Share(part, fresh=True)
        larger = [other for other in others if other.area >= shape.area]
        free = (_cover(shape.box, blob, larger) == 1) & shape.pixels
        return Share(shape, fresh=False) if np.count_nonzero(free) >= VISIBLE * shape.area else None

    return [share(number, shape) for number, shape in enumerate(placed)]


def part_abreast(blob: Blob) -> list[Blob]:
    """Cut apart two upright things that only a hand or a shadow joins. Other blobs stay whole."""
    height, width = blob.box.shape
    if height > width * UPRIGHT or width < 3 or blob.area == height * width:
        return [blob]
    heights = np.add.reduce(blob.pixels, 0, np.int32)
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
    template = shape.pixels[::step, ::step]
    gains = _GAINS.take(_cover(shape.box.grown(reach * step), blob, others)[::step, ::step])
    # With rows of one length, sliding in two directions is sliding along the flattened pixels.
    rows = np.zeros((len(template), gains.shape[1]), np.float32)
    rows[:, : template.shape[1]] = template
    side, length = 2 * reach + 1, rows.size - 2 * reach
    windows = np.ndarray((side, side, 1, length), np.float32, gains, 0, (*gains.strides, 0, 4))
    sums = (windows @ rows.ravel()[:length])[..., 0]
    worth = sums / max(1, int(np.count_nonzero(template))) - _detours(reach)
    row, column = divmod(int(worth.argmax()), side)
    return shape.moved(complex(column - reach, row - reach) * step)


@cache
def _detours(reach: int) -> Pixels:
    losses = DETOUR_LOSS * (np.arange(-reach, reach + 1) / reach) ** 2
    return losses + losses[:, None]


def _cover(window: Box, blob: Blob, others: Sequence[Blob]) -> Mask:
    """A window with 1 on the blob's free pixels, 2 on those that others cover, and 0 elsewhere."""
    cover = np.zeros(window.shape, np.uint8)
    blob.box.cut(cover, window)[:] = window.cut(blob.pixels, blob.box)
    for other in others:
        part = other.box.cut(cover, window)
        part += part & window.cut(other.pixels, other.box)
    return cover


def _beside(one: Blob, other: Blob) -> bool:
    (height, width), (its_height, its_width) = one.box.shape, other.box.shape
    x, y = (one.centre - other.centre).real, (one.centre - other.centre).imag
    return (
        max(math.hypot(x / width, y / height), math.hypot(x / its_width, y / its_height)) > BESIDE
    )


def _cell(blob: Blob, number: int, shapes: Sequence[Blob]) -> Blob | None:
    """The part of a blob that is around one of the shapes, and nearer to it than to the rest."""
    near = shapes[number].box.grown(round(SLACK * math.sqrt(shapes[number].area)))
    pixels = near.cut(blob.pixels, blob.box).copy()
    left, top = max(near.left, blob.box.left), max(near.top, blob.box.top)
    box = Box(left, top, left + pixels.shape[1], top + pixels.shape[0])
    x, y = np.arange(left, box.right, 1.0), np.arange(top, box.bottom, 1.0)
    across, down = _remoteness(shapes[number], x, y)
    for rank, other in enumerate(shapes):
        if rank != number:
            its_across, its_down = _remoteness(other, x, y)
            nearer = np.less if rank < number else np.less_equal
            pixels &= nearer(across - its_across, (its_down - down)[:, None]).view(np.uint8)
    return Blob.trimmed(box, pixels) if pixels.size else None


def _remoteness(shape: Blob, x: Pixels, y: Pixels) -> tuple[Pixels, Pixels]:
    """Squared distances of columns and rows from a shape's centre, in its widths and heights."""
    height, width = shape.box.shape
    return ((x - shape.centre.real) / width) ** 2, ((y - shape.centre.imag) / height) ** 2
