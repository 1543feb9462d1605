"""A first picture of the empty scene, chosen by how well its parts fit together.

A majority vote would keep whatever rests for half the clip. But an object has an outline, and
the background that it hides continues its surroundings; so where two candidates differ, the
one with the weaker edge along the difference is the background.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import labelled, resized, square
from bgsub.jit import kernel
from bgsub.masking.light import TILE, light_between
from bgsub.methods.rpca.outlines import tally, with_margin

# Cells agree within these levels of luma and chroma, plus two standard deviations of noise. The
# latter stops at NOISIEST, since a crowd looks like noise at this stage.
AGREEMENT, NOISIEST = np.array([10, 5, 5], np.float32)[:, None, None], 20
# An outline is divided by its candidate's support to this power. At 0 votes count for nothing;
# at 0.3 a candidate seen a fifth of the time wins with two thirds of the other's outline.
MAJORITY = 0.3
# A candidate's outline must be below this share of the plate's, so that a toss-up changes nothing.
MARGIN = 0.85
# The outlines of a nearly empty candidate count for as little as this share.
TRUST = 0.45
# A candidate with less than this share of the plate's support is only passing.
RARE = 0.1
# Levels added to each blob's outline, which leaves the smallest blobs to the majority.
SLACK = 300
# Parts of a blob are judged by the outlines within about this many tiles.
PART = 4.0
_FEW = 24  # With fewer images than this, each is a candidate.


class _Candidate(NamedTuple):
    image: Floats
    support: Floats  # How many images agree with each cell.


def median(images: Floats) -> Floats:
    """The middle value along the first axis.

    Whole planes are bubbled into order, which for a few is far faster than `np.median`.
    """
    planes = list(images)
    for _ in range(len(images) // 2 + 1):
        highest = planes.pop()
        for i, plane in enumerate(planes):
            planes[i], highest = np.minimum(plane, highest), np.maximum(plane, highest)
    return cast("Floats", highest.copy())


def under_one_light(images: Floats, like: Floats, sensitivity: float = 1) -> tuple[Floats, Floats]:
    """Each of (n, 3, rows, columns) images under the light of `like`, and its tiles' gains."""
    gains = np.array([light_between(image, like, sensitivity) for image in images])
    levelled = np.empty_like(images)
    for image, gain, out in zip(images, gains, levelled, strict=True):
        np.multiply(image, resized(1 / gain, like.shape[1:]), out=out)
    return levelled, gains


def clean_plate(images: Floats, variance: Floats, start: Floats, *, proven: bool = False) -> Floats:
    """The empty scene in aligned, equally lit images, which are in order of time.

    `start` is their median, or a `proven` plate, which counts as if all the images showed it.
    """
    tolerance = AGREEMENT + np.minimum(2 * np.sqrt(variance[[0, 1, 1]]), NOISIEST)
    # The median of three neighbours is free of most of what moves.
    trios = zip(images[::3], images[1::3], images[2::3], strict=False)
    medians = (np.clip(c, np.minimum(a, b), np.maximum(a, b)) for a, b, c in trios)
    candidates = [
        _supported(each, images, tolerance) for each in (images if len(images) < _FEW else medians)
    ]
    plate = _supported(start.copy(), images, tolerance)
    if proven:
        plate.support[:] = len(images)
    else:
        # In a busy place the median is a blend that no image shows. Start from what many do show.
        for candidate in candidates:
            _take(plate, candidate, _better_supported(candidate, plate, 1.3))

    def emptiest_last() -> Iterator[tuple[_Candidate, Mask, float]]:
        """Each candidate, where it differs by now, and how much of it does next to the others."""
        areas = [cv2.countNonZero(_difference(plate, each, tolerance)) for each in candidates]
        for i in np.argsort(areas)[::-1]:
            fullness = areas[i] / (np.quantile(areas, 0.75) + 1)
            yield candidates[i], _difference(plate, candidates[i], tolerance), float(fullness)

    for candidate, differs, _ in emptiest_last():
        _take_parts(plate, candidate, differs)
    for candidate, differs, fullness in emptiest_last():
        # Where little else differs from the plate, what does is more likely the plate's error.
        _take_blobs(
            plate,
            candidate,
            differs,
            1 if proven else np.interp(fullness, (1 / 3, 0.6), (TRUST, 1)),
        )
    return plate.image


def _take_blobs(plate: _Candidate, candidate: _Candidate, differs: Mask, weight: float) -> None:
    count, labels = labelled(with_margin(differs))
    sums = _tally(plate, candidate, differs, labels, count)
    sums[0, sums[1] > 3 * SLACK] *= weight
    wins = _fits_better(sums, SLACK) & (sums[2] > RARE * sums[3])
    if wins.any():
        _take(plate, candidate, wins.take(labels))


def _take_parts(plate: _Candidate, candidate: _Candidate, differs: Mask) -> None:
    """Where objects overlap a ghost they share a blob with it, so go by the nearest outlines."""
    tiles = tuple(-(-side // TILE) for side in differs.shape)
    numbers = np.arange(1, tiles[0] * tiles[1] + 1, dtype=np.int32).reshape(tiles)
    labels = resized(numbers, differs.shape, cv2.INTER_NEAREST) * with_margin(differs)
    sums = _tally(plate, candidate, differs, labels, numbers.size + 1)
    for each in sums:
        each[1:] = cv2.GaussianBlur(each[1:].reshape(tiles), (0, 0), PART).ravel()
    wins = _fits_better(sums, 0)
    if wins.any():  # A part leaves a seam, which only a candidate with fair support is worth.
        _take(plate, candidate, wins.take(labels) & _better_supported(candidate, plate, 3 * RARE))


def _tally(
    plate: _Candidate, candidate: _Candidate, differs: Mask, labels: Pixels, count: int
) -> NDArray[np.float64]:
    return tally(
        differs, labels, count, (candidate.image, plate.image), (candidate.support, plate.support)
    )


def _fits_better(sums: NDArray[np.float64], slack: float) -> NDArray[np.bool_]:
    ours, theirs = (sums[:2] + slack) / (sums[2:] + 1) ** MAJORITY
    return cast("NDArray[np.bool_]", ours < MARGIN * theirs)


def _better_supported(candidate: _Candidate, plate: _Candidate, times: float) -> NDArray[np.bool_]:
    return cv2.blur(candidate.support - times * plate.support, (9, 9)) > 0


def _take(plate: _Candidate, candidate: _Candidate, where: NDArray[np.bool_]) -> None:
    for ours, theirs in zip(
        [*plate.image, plate.support], [*candidate.image, candidate.support], strict=True
    ):
        cv2.copyTo(theirs, where.view(np.uint8), ours)


def _difference(plate: _Candidate, candidate: _Candidate, tolerance: Floats) -> Mask:
    """1 where the two differ, in solid shapes."""
    agree = np.zeros(tolerance.shape[1:], np.float32)
    _count_agreement(candidate.image[None], plate.image, tolerance, 1, agree)
    differs = (agree == 0).view(np.uint8)
    differs = differs & (cv2.boxFilter(differs, -1, (3, 3), normalize=False) > 2)  # No lone cells.
    return cast("Mask", cv2.morphologyEx(differs, cv2.MORPH_CLOSE, square(7)))


def _supported(image: Floats, images: Floats, tolerance: Floats) -> _Candidate:
    rows, columns = image.shape[1:]
    votes = np.zeros((-(-rows // 3), columns), np.float32)
    _count_agreement(images, image, tolerance, 3, votes)
    return _Candidate(image, votes.repeat(3, axis=0)[:rows])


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
