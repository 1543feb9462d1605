"""A moving camera's full-size background: the frame itself, patched where something hides it.

So the background is as sharp as the frame, and parallax shows only inside the patches.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Picture
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.flow import Homography, rescaled, shifted, warp
from bgsub.imaging.grid import Grid, computable, grown, resized, square
from bgsub.imaging.pictures import in_type
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL

# A patch covers what is this many standard deviations from the background. Lower leaves less of
# objects and their shadows behind, and replaces more of the frame.
DIFFERENT = 1.8
# A patch is made of no more pictures than this. More fill it better, with more joins.
DONORS = 4
# Where no donor has this much trust, a patch is filled in from its surroundings.
LEAST_TRUST = 0.07
# A donor is relit by up to these levels. A larger difference is no light, but parallax.
RELIGHTING = 20


class Donor(NamedTuple):
    """A picture that may show what is hidden, and the homography from the frame into it.

    In the frame's cells, `image` is what it shows times its `gain`, as (rows, columns, 3), and
    `trust` is from 0 to 1.
    """

    picture: Picture
    homography: Homography
    gain: float
    image: Floats
    trust: Floats


def hidden_cells(image: Floats, background: Floats, variance: Floats) -> Mask:
    """The cells to patch: those that differ from the background, and a margin round them."""
    score = cv2.blur(np.square(image - background).sum(axis=0) / variance, (3, 3))
    differs = cv2.compare(score, DIFFERENT**2, cv2.CMP_GT)
    solid = cv2.morphologyEx(differs, cv2.MORPH_OPEN, square(4))
    return grown(cv2.morphologyEx(differs & grown(solid, 21), cv2.MORPH_CLOSE, square(9)), 7)


def patched(
    picture: Picture,
    grid: Grid,
    image: Floats,
    background: Floats,
    variance: Floats | None,
    scene: Picture,
) -> Estimate:
    """The estimate of a frame whose full-size background is `scene`."""
    planes = Picture(tuple(plane.astype(np.float32) for plane in scene.planes[:1]), scene.yuv)
    plate = Plate(grid, planes, background)
    return Estimate(picture, image, image, background, STILL, plate, lambda: scene, variance)


def box_round(hidden: Mask) -> tuple[slice, slice]:
    """The cells that a patch is worked out in. They begin at an even pixel, for the chroma."""
    left, top, width, height = cv2.boundingRect(hidden)
    first_row, first_column = (max(0, side - 4) & ~1 for side in (top, left))
    return np.s_[first_row : top + height + 4, first_column : left + width + 4]


def patch(
    picture: Picture, grid: Grid, image: Floats, hidden: Mask, donors: Sequence[Donor]
) -> Picture:
    """Replace the `hidden` cells of a picture. The donors' arrays cover `box_round(hidden)`."""
    box = box_round(hidden)
    seen, hole = cv2.merge([plane[box] for plane in image]), hidden[box] > 0
    donors, shares = _choose(donors, hole)
    given = sum(shares, np.zeros(hole.shape, np.float32))
    # The donors' light is fitted to the frame's round the hole, which leaves no seam.
    offset = np.zeros_like(seen)
    for donor, share in zip(donors, shares, strict=True):
        change = np.clip(seen - donor.image, -RELIGHTING, RELIGHTING)
        known = ~hole & (donor.trust > LEAST_TRUST)
        offset += share[..., None] * from_around(change, known.astype(np.float32))
    shown = offset + sum(s[..., None] * d.image for d, s in zip(donors, shares, strict=True))
    # What no donor shows is filled in from its surroundings.
    sure = np.where(hole, given > 0.99, True).astype(np.float32)
    offset += (1 - given[..., None]) * from_around(np.where(hole[..., None], shown, seen), sure)

    blend = cv2.blur(hole.astype(np.float32), (3, 3))
    offsets = grid.in_planes(np.moveaxis(offset, 2, 0), picture)
    planes = []
    for k, plane in enumerate(picture.planes):
        zoom, out = grid.zoom(k), computable(plane).copy()
        top, left = (int(side.start * zoom) for side in box)
        shape = tuple(int(np.ceil(side * zoom)) for side in hole.shape)
        part = out[top : top + shape[0], left : left + shape[1]]

        def enlarged(cells: Floats, part: Floats = part, shape: tuple[int, ...] = shape) -> Floats:
            pixels = resized(cells, shape)[: part.shape[0], : part.shape[1]]
            return pixels if pixels.ndim == part.ndim else pixels[..., None]

        fill = enlarged(offsets[k])
        for donor, share in zip(donors, shares, strict=True):
            into = rescaled(donor.homography, zoom) @ shifted(left, top)
            taken = warp(computable(donor.picture.planes[k]), into, part.shape, edge=True)
            fill += enlarged(donor.gain * share) * (taken - np.float32(grid.zero(k)))
        part[:] = in_type(part + enlarged(blend) * (fill - part), part.dtype)
        planes.append(in_type(out, plane.dtype))
    return replace(picture, planes=tuple(planes))


def _choose(donors: Sequence[Donor], hole: Mask) -> tuple[list[Donor], list[Floats]]:
    """The few donors that show most of a hole between them, and each one's share of each cell."""
    chosen: list[Donor] = []
    shares: list[Floats] = []
    best = np.full(hole.shape, LEAST_TRUST, np.float32)
    for _ in range(min(DONORS, len(donors))):
        gains = [cv2.sumElems(np.maximum(donor.trust - best, 0) * hole)[0] for donor in donors]
        if max(gains) < 1:
            break
        chosen.append(donors[int(np.argmax(gains))])
        share = cv2.blur((chosen[-1].trust > best).astype(np.float32), (3, 3))
        shares = [*(each * (1 - share) for each in shares), cast("Floats", share)]
        best = np.maximum(best, 1.15 * chosen[-1].trust)  # A join must be worth it.
    return chosen, shares


def from_around(values: Floats, known: Floats) -> Floats:
    """(rows, columns, 3) values, smoothly continued from where `known` is 1 to where it is 0."""
    levels = [cv2.merge([values * known[..., None], known])]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1]
    for level in levels[-2::-1]:
        # Each coarser level counts for a little, which matters only where the finer has nothing.
        filled = cv2.scaleAdd(resized(filled, level.shape), 0.1, level)
    return cast("Floats", filled[..., :3] / (filled[..., 3:] + 1e-20))
