"""A moving camera's full-size background: the frame itself, patched where something hides it.

So the background is as sharp as the frame, and parallax shows only inside the patches.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Picture, Pixels
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.flow import Homography, rescaled, shifted, warp
from bgsub.imaging.grid import Grid, computable, resized
from bgsub.imaging.morphology import closed, grown, square
from bgsub.imaging.pictures import in_type
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL

# A patch covers what is this many standard deviations from the background. Lower leaves less of
# objects and their shadows behind, and replaces more of the frame.
DIFFERENT = 1.8
# A patch is made of no more pictures than this. More fill it better, with more joins.
DONORS = 4
# Where no donor has this much trust, of 255, a patch is filled in from its surroundings.
LEAST_TRUST = 14
# A donor is relit by up to these levels. A larger difference is no light, but parallax.
RELIGHTING = 20

Box = tuple[slice, slice]


class Donor(NamedTuple):
    """A picture that may show what is hidden, and the homography from the frame into it.

    `trust` is from 0 to 255 in each of the frame's cells. `image` gives what the picture shows in a
    box of them, times its `gain`, as (rows, columns, 3).
    """

    picture: Picture
    homography: Homography
    gain: float
    trust: Mask
    image: Callable[[Box], Floats]
    relighting: float = RELIGHTING


def hidden_cells(image: Floats, background: Floats, variance: Floats) -> Mask:
    """The cells to patch: those that differ from the background, and a margin round them."""
    score = cv2.blur(np.square(image - background).sum(axis=0) / variance, (3, 3))
    differs = (score > DIFFERENT**2).view(np.uint8)
    solid = cv2.morphologyEx(differs, cv2.MORPH_OPEN, square(4))
    return grown(closed(differs & grown(solid, 21), 9), 5)


def patched(
    picture: Picture, grid: Grid, image: Floats, hidden: Mask, donors: Sequence[Donor]
) -> Picture:
    """A picture with its `hidden` cells taken from the donors."""
    if not cv2.hasNonZero(hidden):
        return picture
    left, top, width, height = cv2.boundingRect(hidden)
    first_row, first_column = (max(0, side - 6) & ~1 for side in (top, left))  # Even, for chroma.
    box = np.s_[first_row : top + height + 6, first_column : left + width + 6]
    hole = hidden[box].astype(np.float32)
    shares = _choose(donors, box, hole)
    offset = _offset(cv2.merge([plane[box] for plane in image]), box, hole, shares)
    blend, planes = cv2.blur(hole, (3, 3)), []
    for k, offsets in enumerate(grid.in_planes(np.moveaxis(offset, 2, 0), picture)):
        zoom, plane = grid.zoom(k), computable(picture.planes[k]).copy()
        part = plane[tuple(slice(int(s.start * zoom), int(np.ceil(s.stop * zoom))) for s in box)]
        corner = shifted(int(first_column * zoom), int(first_row * zoom))
        fill = _in_pixels(offsets, zoom, part)
        for donor, share in shares:
            into = rescaled(donor.homography, zoom) @ corner
            taken = warp(computable(donor.picture.planes[k]), into, part.shape, edge=True)
            fill += _in_pixels(donor.gain * share, zoom, part) * (taken - np.float32(grid.zero(k)))
        part[:] = in_type(part + _in_pixels(blend, zoom, part) * (fill - part), part.dtype)
        planes.append(in_type(plane, picture.planes[k].dtype))
    return replace(picture, planes=tuple(planes))


def estimate_with(
    scene: Picture, picture: Picture, grid: Grid, images: tuple[Floats, Floats], variance: Floats
) -> Estimate:
    """The estimate of a picture whose background is `scene`. `images` are the two on the grid."""
    image, background = images
    planes = tuple(plane.astype(np.float32) for plane in scene.planes)
    plate = Plate(grid, Picture(planes, scene.yuv), background)
    return Estimate(picture, image, image, background, STILL, plate, lambda: scene, variance)


def _choose(donors: Sequence[Donor], box: Box, hole: Floats) -> list[tuple[Donor, Floats]]:
    """The few donors that show most of a hole between them, and each one's share of each cell."""
    trusts = [cv2.blur(cv2.erode(donor.trust[box], square(3)), (5, 5)) for donor in donors]
    best, inside = np.full(hole.shape, LEAST_TRUST, np.uint8), hole.astype(np.uint8)
    chosen: list[tuple[Donor, Floats]] = []
    for _ in range(min(DONORS, len(donors))):
        gains = [cv2.mean(cv2.subtract(trust, best), inside)[0] for trust in trusts]
        if max(gains) < 0.2:
            break
        i = int(np.argmax(gains))
        share = cast("Floats", cv2.blur((trusts[i] > best).astype(np.float32), (3, 3)))
        chosen = [*((donor, each * (1 - share)) for donor, each in chosen), (donors[i], share)]
        # A join must be worth it, so later donors need more trust.
        np.maximum(best, cv2.convertScaleAbs(trusts[i], alpha=1.15), out=best)
    return chosen


def _offset(seen: Floats, box: Box, hole: Floats, shares: Sequence[tuple[Donor, Floats]]) -> Floats:
    """What to add to the donors: the light round the hole, and its colours where none shows it."""
    offset, shown = np.zeros((2, *seen.shape), np.float32)
    missing = np.ones_like(hole)
    for donor, share in shares:
        image, known = donor.image(box), (1 - hole) * (donor.trust[box] > LEAST_TRUST)
        light = _from_around(np.clip(seen - image, -donor.relighting, donor.relighting), known)
        weights = cv2.merge([share] * 3)
        offset += weights * light
        shown += weights * image
        missing -= share
    if (missing * hole).max() > 0.01 or not shares:
        known = ((hole == 0) | (missing < 0.01)).astype(np.float32)
        around = _from_around(np.where(hole[..., None], shown + offset, seen), known)
        return cast("Floats", offset + missing[..., None] * around)
    return cast("Floats", offset + missing[..., None] * seen)


def _from_around(values: Floats, known: Floats) -> Floats:
    """(rows, columns, 3) values, smoothly continued from where `known` is 1 to where it is 0."""
    levels = [cv2.pyrDown(cv2.merge([*(plane * known for plane in cv2.split(values)), known]))]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1]
    for level in levels[-2::-1]:
        # Each coarser level counts for a little, which matters only where the finer has nothing.
        filled = cv2.scaleAdd(resized(filled, level.shape), 0.1, level)
    return resized(filled[..., :3] / (filled[..., 3:] + 1e-20), known.shape)


def _in_pixels(cells: Pixels, zoom: float, like: Pixels) -> Pixels:
    """Cells, interpolated to the pixels of a part of a plane that starts where they do."""
    whole = resized(cells, tuple(int(np.ceil(side * zoom)) for side in cells.shape[:2]))
    pixels = whole[: like.shape[0], : like.shape[1]]
    return pixels if pixels.ndim == like.ndim else cv2.merge([pixels] * 3)
