"""Which of two images an outline belongs to: the test that tells an object from its ghost.

An object has an outline, and the background that it hides continues its surroundings. So where
two images differ, the one with the weaker edge along the difference shows the background.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.morphology import closed, grown, labelled
from bgsub.jit import kernel

# A ghost has less than this share of the background's outline, and changes from frame to frame
# by less than this share of its contrast.
GHOST, GHOST_MOTION = 0.6, 0.1
# An outline with less than this share of its blob's contrast is that of light.
SOFT = 0.2
# In choosing a plate, an outline is divided by its image's support to this power. At 0 votes count
# for nothing; at 0.4 what is seen a fifth of the time wins with half of the other's outline.
MAJORITY = 0.4
# What fewer than this share of the images show is only passing.
RARE = 0.15
# Levels added to each blob's outline, which leaves the smallest blobs to the majority.
SLACK = 300
_BESIDE = 5  # Cells from an outline at which the texture on each side of it is measured.

_Sums = NDArray[np.float64]  # A row for each sum, and a column for each blob.


def ghosts(mask: Mask, change: Floats, image: Floats, background: Floats) -> Mask:
    """The still blobs that have no outline in the image, or one that is the background's.

    `change` is each cell's change in luma since the image before.
    """
    contrast, change = cv2.absdiff(image[0], background[0]), np.abs(cv2.blur(change, (3, 3)))
    labels, (moved, differs, area) = _blobs(mask, change, contrast)
    still = moved < GHOST_MOTION * differs
    seen, known, length = _outlines(mask, labels, still, image, background)
    gone = still & ((seen <= GHOST * known) | (seen * area <= SOFT * differs * length))
    return cast("Mask", mask * gone.take(labels)) if gone.any() else np.zeros_like(mask)


def by_outlines(
    plate: Floats, images: Floats, typical: Floats, tolerance: Floats, *, proven: bool
) -> Floats:
    """Replace each blob of a plate that has more of an outline than some image has there.

    That removes what lies still for most of a clip. A `proven` plate counts as if all showed it.
    `typical` is the images' median.
    """
    plate, support = plate.copy(), _support(plate, images, tolerance, 3)
    if proven:
        support[:] = len(images)
    for image in typical, *images[:: 1 + len(images) // 16]:
        differs = (_support(plate, image[None], tolerance, 1) == 0).view(np.uint8)
        differs &= cv2.boxFilter(differs, -1, (3, 3), normalize=False) > 2  # No lone cells.
        differs = closed(differs, 7)
        votes = _support(image, images, tolerance, 3)
        if (
            image is typical
        ):  # No two images agree on water, but half of them lie on each side of it.
            np.maximum(votes, len(images) / 4, out=votes)
        labels, sums = _blobs(differs, votes, support)
        common = sums[0] > RARE * len(images) * sums[2]
        edges = _outlines(differs, labels, common, image, plate)
        ours, theirs = (edges[:2] + SLACK) / (sums[:2] + 1) ** MAJORITY
        if (wins := common & (ours < 0.8 * theirs)).any():
            # A large blob can win as a whole, but not the cells where all others show the plate.
            alone = (votes < RARE / 3 * len(images)) & (support > (1 - RARE) * len(images))
            taken = wins.take(labels) & (grown(alone.view(np.uint8), 5) == 0)
            plate[:, taken], support[taken] = image[:, taken], votes[taken]
    return plate


def _support(image: Floats, images: Floats, tolerance: Floats, stride: int) -> Floats:
    """How many of the images agree with each cell of one, counted on every `stride`-th row."""
    rows, columns = image.shape[1:]
    votes = np.zeros((-(-rows // stride), columns), np.float32)
    _count_agreement(images, image, tolerance, stride, votes)
    return votes.repeat(stride, axis=0)[:rows]


def _blobs(mask: Mask, plane: Floats, other_plane: Floats) -> tuple[Pixels, _Sums]:
    """The blobs' labels, and for each blob the sums of both planes and its area."""
    count, labels = labelled(grown(mask, 5))  # An outline may be blurred over this margin.
    return labels, _sum_inside(mask, labels, count, plane, other_plane)


@kernel
def _count_agreement(
    images: Floats, candidate: Floats, tolerance: Floats, stride: int, votes: Floats
) -> None:
    for row in range(len(votes)):
        y = stride * row
        for i in range(len(images)):
            for x in range(votes.shape[1]):
                votes[row, x] += np.float32(
                    (abs(images[i, 0, y, x] - candidate[0, y, x]) < tolerance[0, y, x])
                    & (abs(images[i, 1, y, x] - candidate[1, y, x]) < tolerance[1, y, x])
                    & (abs(images[i, 2, y, x] - candidate[2, y, x]) < tolerance[2, y, x])
                )


@kernel
def _sum_inside(mask: Mask, labels: Pixels, count: int, plane: Floats, other: Floats) -> _Sums:
    sums = np.zeros((3, count))
    for y in range(len(mask)):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                sums[0, labels[y, x]] += plane[y, x]
                sums[1, labels[y, x]] += other[y, x]
                sums[2, labels[y, x]] += 1
    return sums


@kernel
def _outlines(mask: Mask, labels: Pixels, chosen: Pixels, first: Floats, second: Floats) -> _Sums:
    """For each chosen blob, both images' edges along its outline, and the length of that."""
    (rows, columns), some = mask.shape, False
    sums = np.zeros((5, len(chosen)))  # The last two are the texture outside and inside.
    for is_chosen in chosen:
        some |= is_chosen
    for y in range(rows if some else 0):
        for x in range(columns):
            for down in range(2 if chosen[labels[y, x]] else 0):
                y1, x1 = min(y + down, rows - 1), min(x + 1 - down, columns - 1)
                if mask[y, x] == mask[y1, x1]:
                    continue
                sums[2, labels[y, x]] += 1
                outward = -_BESIDE if mask[y1, x1] else _BESIDE
                dy, dx = outward * down, outward * (1 - down)
                for channel in range(3):
                    sums[0, labels[y, x]] += _step(first[channel], y, x, down)
                    sums[1, labels[y, x]] += _step(second[channel], y, x, down)
                    sums[3, labels[y, x]] += _step(second[channel], y + dy, x + dx, down)
                    sums[4, labels[y, x]] += _step(second[channel], y - dy, x - dx, down)
    # A plain object differs from a textured background only here and there, and has no edge round
    # those places. So the first image counts as no smoother than the second is on both sides.
    for label in range(len(chosen)):
        sums[0, label] = max(sums[0, label], min(sums[3, label], sums[4, label]))
    return sums[:3]


@kernel
def _step(plane: Floats, y: int, x: int, down: int) -> float:
    """The edge between a cell and the next one down or, if `down` is 0, to the right.

    It is taken between strips on both sides, beyond any blur. Fine texture averages out in them.
    """
    rows, columns = plane.shape
    total = 0.0
    for along in range(-2, 3):
        for across in (-2, -1, 2, 3):
            i, j = (y + across, x + along) if down else (y + along, x + across)
            value = plane[min(max(i, 0), rows - 1), min(max(j, 0), columns - 1)]
            total += value if across > 0 else -value
    return abs(total) / 10
