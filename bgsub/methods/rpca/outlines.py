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


def ghosts(mask: Mask, change: Floats, image: Floats, background: Floats) -> Mask:
    """The still blobs that have no outline in the image, or one that is the background's.

    `change` is each cell's change in luma since the image before.
    """
    contrast, change = cv2.absdiff(image[0], background[0]), np.abs(cv2.blur(change, (3, 3)))
    labels, (seen, known, moved, differs, area, length) = _tally(
        mask, (image, background), (change, contrast)
    )
    outlined = (seen > GHOST * known) & (seen * area > SOFT * differs * length)
    gone = ~outlined & (moved < GHOST_MOTION * differs)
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
        labels, sums = _tally(differs, (image, plate), (votes, support))
        ours, theirs = (sums[:2] + SLACK) / (sums[2:4] + 1) ** MAJORITY
        if (wins := (ours < 0.8 * theirs) & (sums[2] > RARE * len(images) * sums[4])).any():
            taken = wins.take(labels)
            plate[:, taken], support[taken] = image[:, taken], votes[taken]
    return plate


def _support(image: Floats, images: Floats, tolerance: Floats, stride: int) -> Floats:
    """How many of the images agree with each cell of one, counted on every `stride`-th row."""
    rows, columns = image.shape[1:]
    votes = np.zeros((-(-rows // stride), columns), np.float32)
    _count_agreement(images, image, tolerance, stride, votes)
    return votes.repeat(stride, axis=0)[:rows]


def _tally(
    mask: Pixels, images: tuple[Floats, Floats], planes: tuple[Pixels, Pixels]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The blobs' labels, and six sums for each.

    They are both images' edges along its outline, both planes inside it, its area, and the length
    of its outline.
    """
    count, labels = labelled(grown(mask, 5))  # An outline may be blurred over this margin.
    sums = np.zeros((8, count))
    _sum_blobs(mask, labels, *images, *planes, sums)
    # A plain object differs from a textured background only here and there, and has no edge round
    # those places. So the first image counts as no smoother than the second is on both sides.
    np.maximum(sums[0], sums[6:].min(axis=0), out=sums[0])
    return labels, sums[:6]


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
def _sum_blobs(
    mask: Mask,
    labels: Pixels,
    first: Floats,
    second: Floats,
    plane: Pixels,
    other_plane: Pixels,
    sums: NDArray[np.float64],
) -> None:
    """The six sums of `_tally`, then the second image's texture outside and inside the outline."""
    rows, columns = mask.shape
    for y in range(rows):
        for x in range(columns):
            if not labels[y, x]:
                continue
            if mask[y, x]:
                sums[2, labels[y, x]] += plane[y, x]
                sums[3, labels[y, x]] += other_plane[y, x]
                sums[4, labels[y, x]] += 1
            for down in range(2):
                y1, x1 = min(y + down, rows - 1), min(x + 1 - down, columns - 1)
                if mask[y, x] == mask[y1, x1]:
                    continue
                sums[5, labels[y, x]] += 1
                outward = -_BESIDE if mask[y1, x1] else _BESIDE
                dy, dx = outward * down, outward * (1 - down)
                for channel in range(3):
                    sums[6, labels[y, x]] += _step(second[channel], y + dy, x + dx, down)
                    sums[7, labels[y, x]] += _step(second[channel], y - dy, x - dx, down)
                    sums[0, labels[y, x]] += _step(first[channel], y, x, down)
                    sums[1, labels[y, x]] += _step(second[channel], y, x, down)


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
