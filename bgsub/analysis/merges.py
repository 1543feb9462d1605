"""Find each of several things in the one blob that they make when they touch."""

import math
from collections.abc import Sequence

import numpy as np

from bgsub.analysis.blobs import Blob, join
from bgsub.analysis.runs import Runs
from bgsub.analysis.tracks import Track
from bgsub.frames import Mask
from bgsub.jit import kernel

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


def split(blob: Blob, tracks: Sequence[Track], time: float) -> None:
    """Show each track its share of a blob: slide their shapes until together they cover it."""
    placed = [track.expected for track in tracks]
    for number, shape in enumerate(placed):
        placed[number] = _fit(shape, blob, join(placed[:number] + placed[number + 1 :]))
    for track, shape in zip(tracks, placed, strict=True):
        others, area = [other for other in placed if other is not shape], track.area
        part = _cell(blob, shape, others) if all(_beside(shape, o) for o in others) else None
        if part and AREA_LIMITS[0] < part.area / area < AREA_LIMITS[1]:
            track.see(part, time)
            track.area = area  # It must not follow the shares, or one thing could eat the other.
        elif _is_visible(blob, shape, others):
            track.see(shape, time, fresh=False)
        track.crowd = blob


def part_abreast(blob: Blob) -> list[Blob]:
    """Cut apart two upright things that only a hand or a shadow joins. Other blobs stay whole."""
    left, top, right, bottom = box = blob.box
    if right - left < 3 or bottom - top > (right - left) * UPRIGHT:
        return [blob]
    if not (cut := _valley(blob.runs, left, right - left, bottom - top)):
        return [blob]
    sides = blob.part(box._replace(right=left + cut)), blob.part(box._replace(left=left + cut))
    upright = [
        side
        for side in sides
        if side and side.box.shape[0] >= UPRIGHT * side.box.shape[1] and side.area > blob.area / 4
    ]
    return upright if len(upright) == 2 else [blob]


@kernel
def _valley(runs: Runs, left: int, width: int, height: int) -> int:
    """The column of a blob's box that is lowest beside those on both sides, if it is low enough."""
    heights, rims = np.zeros(width, np.int64), np.zeros(width + 1, np.int64)
    for run in range(len(runs)):
        for column in range(runs[run, 1] - left, runs[run, 2] - left):
            heights[column] += 1
    for column in range(width - 1, -1, -1):
        rims[column] = max(rims[column + 1], heights[column])
    highest = cut = 0
    for column in range(width):
        highest = max(highest, heights[column])
        rims[column] = min(rims[column], highest)
        if rims[column] - heights[column] > rims[cut] - heights[cut]:
            cut = column
    return cut if heights[cut] <= VALLEY * rims[cut] and rims[cut] >= VALLEY * height else 0


def _fit(shape: Blob, blob: Blob, others: Blob) -> Blob:
    size = math.sqrt(shape.area)
    step = math.ceil(size / SAMPLES_ACROSS)
    window = shape.box.grown(step * math.ceil(REACH * size / step))
    on, taken = blob.pixels(window, step), others.pixels(window, step)
    return shape.moved(step * _slide(shape.pixels(shape.box, step), on, taken))


@kernel
def _slide(template: Mask, on: Mask, taken: Mask) -> complex:
    """Where a template gains the most in a wider window, as x + iy from the middle."""
    reach, width = (len(on) - len(template)) // 2, on.shape[1]
    gains, sums = np.zeros(on.size, np.float32), np.zeros(2 * reach * (width + 1) + 1, np.float32)
    for y in range(len(on)):
        for x in range(width):
            gains[y * width + x] = (SHARED_GAIN if taken[y, x] else 1) if on[y, x] else -1
    area = 1e-9
    for y in range(len(template)):
        for x in range(template.shape[1]):
            if template[y, x]:
                area += 1
                # With rows of one length, sliding in two directions is sliding along all of them.
                for shift in range(len(sums)):
                    sums[shift] += gains[np.uint64(y * width + x + shift)]
    best, most = 0j, -np.inf
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            worth = sums[(y + reach) * width + x + reach] / area
            worth -= DETOUR_LOSS * (x * x + y * y) / (reach * reach)
            if worth > most:
                best, most = complex(x, y), worth
    return best


def _beside(one: Blob, other: Blob) -> bool:
    x, y = (one.centre - other.centre).real, (one.centre - other.centre).imag
    return any(math.hypot(x / w, y / h) > BESIDE for h, w in (one.box.shape, other.box.shape))


def _is_visible(blob: Blob, shape: Blob, others: Sequence[Blob]) -> bool:
    free = shape.pixels(shape.box) & blob.pixels(shape.box)
    for other in others:
        if other.area >= shape.area:
            free &= ~other.pixels(shape.box)
    return int(np.count_nonzero(free)) >= VISIBLE * shape.area


def _cell(blob: Blob, shape: Blob, others: Sequence[Blob]) -> Blob | None:
    """The part of a blob that is around a shape, and nearer to it than to the others."""
    near = shape.box.grown(round(SLACK * math.sqrt(shape.area)))
    kept, corner = np.ones(near.shape, np.uint8), complex(near.left, near.top)
    for other in others:
        _keep_nearer(
            kept, shape.centre - corner, shape.box.shape, other.centre - corner, other.box.shape
        )
    return blob.part(near, kept)


@kernel
def _keep_nearer(
    kept: Mask, ours: complex, our_shape: tuple[int, int], theirs: complex, shape: tuple[int, int]
) -> None:
    """Clear what is not nearer to our centre than to theirs, each in its own height and width."""
    for y in range(len(kept)):
        lead = ((y - theirs.imag) / shape[0]) ** 2 - ((y - ours.imag) / our_shape[0]) ** 2
        for x in range(kept.shape[1]):
            lag = ((x - ours.real) / our_shape[1]) ** 2 - ((x - theirs.real) / shape[1]) ** 2
            kept[y, x] &= lag < lead
