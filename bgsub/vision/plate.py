"""A first picture of the empty scene, chosen by how well its parts fit together.

A majority vote would keep whatever rests for half the clip. But an object has an outline, and
the background that it hides continues its surroundings; so where two candidates differ, the
one with the weaker edge along the difference is the background.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask
from bgsub.jit import kernel
from bgsub.vision.grid import resized, square
from bgsub.vision.light import light_between

# Cells agree within two standard deviations plus these levels of luma and chroma.
AGREEMENT = np.array([10, 5, 5], np.float32)[:, None, None]
# An outline is divided by its candidate's support to this power. At 0 votes count for nothing;
# at 0.3 a candidate seen a fifth of the time wins with two thirds of the other's outline.
MAJORITY = 0.3
# A candidate's outline must be below this share of the plate's, so that a toss-up changes
# nothing. A candidate that is otherwise empty gets the benefit of the doubt.
MARGIN, EMPTY_MARGIN = 0.9, 1.5
# A ghost has less than this share of the background's outline, and changes from frame to frame
# by less than this share of its contrast.
GHOST, GHOST_MOTION = 0.7, 0.1
_FEW = 24  # With fewer images, each is a candidate.


def median(images: Floats) -> Floats:
    """The middle value along the first axis: sorting is far faster than `np.median`."""
    return cast("Floats", np.sort(images, axis=0)[len(images) // 2].copy())


def under_one_light(images: Floats, like: Floats, sensitivity: float = 1) -> tuple[Floats, Floats]:
    """Each of (n, 3, rows, columns) images under the light of `like`, and its tiles' gains."""
    gains = np.array([light_between(image, like, sensitivity) for image in images])
    levelled = np.empty_like(images)
    for image, gain, out in zip(images, gains, levelled, strict=True):
        np.multiply(image, resized(1 / gain, like.shape[1:]), out=out)
    return levelled, gains


def clean_plate(images: Floats, variance: Floats, earlier: Floats | None = None) -> Floats:
    """The empty scene in aligned, equally lit images, which are in order of time.

    An `earlier` plate of the same scene is kept wherever the images show nothing better.
    """
    tolerance = np.minimum(2 * np.sqrt(variance[[0, 1, 1]]), 20) + AGREEMENT
    # The median of three neighbours is free of most of what moves.
    trios = zip(images[::3], images[1::3], images[2::3], strict=False)
    candidates = [
        np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)) for a, b, c in trios
    ]
    if len(images) < _FEW:
        candidates = list(images)
    supports = [_support(images, candidate, tolerance) for candidate in candidates]
    if earlier is None:
        plate = median(images[:: 1 + len(images) // 32])
        support = _support(images, plate, tolerance)
        for candidate, votes in zip(candidates, supports, strict=True):
            # In a busy place the median is a blend that no image shows. Start from one that many do.
            better = cv2.blur(votes, (9, 9)) > 1.3 * cv2.blur(support, (9, 9))
            np.copyto(plate, candidate, where=better)
            np.copyto(support, votes, where=better)
    else:
        plate = earlier.copy()
        support = np.full(plate.shape[1:], len(images), np.float32)

    def difference(candidate: Floats) -> Mask:
        differs = (np.abs(candidate - plate) > tolerance).any(axis=0).view(np.uint8)
        return cast(
            "Mask", cv2.morphologyEx(cv2.medianBlur(differs, 3), cv2.MORPH_CLOSE, square(7))
        )

    def fuse(candidate: Floats, votes: Floats, margin: float) -> None:
        differs = difference(candidate)
        labels, outlines = outline_strengths(differs, candidate, plate)
        backing = [_sums(labels, differs, each, outlines.shape[1]) + 1 for each in (votes, support)]
        ours, theirs = outlines / np.power(backing, MAJORITY)
        if (wins := ours < margin * theirs).any():
            better = wins.take(labels)
            np.copyto(plate, candidate, where=better)
            np.copyto(support, votes, where=better)

    for candidate, votes in zip(candidates, supports, strict=True):
        fuse(candidate, votes, MARGIN)
    # If one candidate is empty but for crumbs, the crumbs are more likely errors in the plate.
    areas = [cv2.countNonZero(difference(candidate)) for candidate in candidates]
    if areas and earlier is None and 4 * min(areas) < np.quantile(areas, 0.75):
        emptiest = int(np.argmin(areas))
        fuse(candidates[emptiest], supports[emptiest], EMPTY_MARGIN)
    return plate


def ghosts(mask: Mask, change: Floats, image: Floats, background: Floats) -> Mask:
    """The blobs that are outlined in the background and not in the image: where something was.

    `change` is each cell's change in luma since the frame before. A ghost does not move.
    """
    labels, (seen, known) = outline_strengths(mask, image, background)
    gone = seen < GHOST * known
    if not gone.any():
        return np.zeros_like(mask)
    moved, contrast = (
        _sums(labels, mask, each, len(gone)) for each in (change, np.abs(image[0] - background[0]))
    )
    return cast("Mask", mask * (gone & (moved < GHOST_MOTION * contrast)).take(labels))


def outline_strengths(
    mask: Mask, first: Floats, second: Floats
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Label the blobs of a mask, with a margin, and sum each image's edge across their outlines.

    Returns the labels (0 outside) and the sums, of shape (2, labels).
    """
    count, found = cv2.connectedComponents(cv2.dilate(mask, square(5)))
    labels, strengths = cast("NDArray[np.int32]", found), np.zeros((2, count))
    _sum_outlines(mask, labels, first, second, strengths)
    return labels, strengths


def _sums(labels: NDArray[np.int32], mask: Mask, values: Floats, count: int) -> NDArray[np.intp]:
    inside = np.flatnonzero(mask)
    return np.bincount(labels.take(inside), values.take(inside), count)


def _support(images: Floats, candidate: Floats, tolerance: Floats) -> Floats:
    """How many images agree with the candidate, judged at every other row."""
    votes = np.zeros((-(-images.shape[2] // 2), images.shape[3]), np.float32)
    _count_agreement(images, candidate, tolerance, votes)
    return votes.repeat(2, axis=0)[: images.shape[2]]


@kernel
def _count_agreement(images: Floats, candidate: Floats, tolerance: Floats, votes: Floats) -> None:
    for row in range(len(votes)):
        y = 2 * row
        for i in range(len(images)):
            for x in range(votes.shape[1]):
                votes[row, x] += np.float32(
                    (abs(images[i, 0, y, x] - candidate[0, y, x]) < tolerance[0, y, x])
                    & (abs(images[i, 1, y, x] - candidate[1, y, x]) < tolerance[1, y, x])
                    & (abs(images[i, 2, y, x] - candidate[2, y, x]) < tolerance[2, y, x])
                )


@kernel
def _sum_outlines(
    mask: Mask, labels: NDArray[np.int32], first: Floats, second: Floats, sums: NDArray[np.float64]
) -> None:
    rows, columns = mask.shape
    for y in range(rows):
        for x in range(columns):
            if not labels[y, x]:
                continue
            for down in range(2):
                y1, x1 = min(y + down, rows - 1), min(x + 1 - down, columns - 1)
                if mask[y, x] == mask[y1, x1]:
                    continue
                # Step from one cell before the outline to one after it: edges are blurred.
                y0, x0 = max(y - down, 0), max(x - 1 + down, 0)
                y2, x2 = min(y1 + down, rows - 1), min(x1 + 1 - down, columns - 1)
                for channel in range(3):
                    sums[0, labels[y, x]] += abs(first[channel, y0, x0] - first[channel, y2, x2])
                    sums[1, labels[y, x]] += abs(second[channel, y0, x0] - second[channel, y2, x2])
