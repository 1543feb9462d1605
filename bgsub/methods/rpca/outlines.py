"""Which of two images an outline belongs to: the test that tells an object from its ghost."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import grown, labelled
from bgsub.jit import kernel

# A ghost has less than this share of the background's outline, and changes from frame to frame
# by less than this share of its contrast.
GHOST, GHOST_MOTION = 0.7, 0.1
_BESIDE = 5  # Cells from an outline at which the texture on each side of it is measured.


def ghosts(mask: Mask, change: Floats, image: Floats, background: Floats) -> Mask:
    """The blobs that are outlined in the background and not in the image: where something was.

    `change` is each cell's change in luma since the frame before.
    """
    count, labels = labelled(with_margin(mask))
    contrast = cv2.absdiff(image[0], background[0])
    seen, known, moved, differs = tally(
        mask, labels, count, (image, background), (change, contrast)
    )
    gone = (seen < GHOST * known) & (moved < GHOST_MOTION * differs)
    return cast("Mask", mask * gone.take(labels)) if gone.any() else np.zeros_like(mask)


def with_margin(mask: Mask) -> Mask:
    """A mask grown by the cells that an outline may be blurred over."""
    return grown(mask, 5)


def tally(
    mask: Mask,
    labels: Pixels,
    count: int,
    images: tuple[Floats, Floats],
    planes: tuple[Pixels, Pixels],
) -> NDArray[np.float64]:
    """Sum per label, as (4, count): each image's edge across the outline, each plane within it.

    `labels` are 0 away from the mask, and must cover its margin.
    """
    sums = np.zeros((6, count))
    _tally(mask, labels, *images, *planes, sums)
    # A plain object differs from a textured background only here and there, and has no edge round
    # those places. So the first image counts as no smoother than the second is on both sides.
    np.maximum(sums[0], sums[4:].min(axis=0), out=sums[0])
    return sums[:4]


@kernel
def _tally(
    mask: Mask,
    labels: Pixels,
    first: Floats,
    second: Floats,
    third: Pixels,
    fourth: Pixels,
    sums: NDArray[np.float64],
) -> None:
    rows, columns = mask.shape
    for y in range(rows):
        for x in range(columns):
            if not labels[y, x]:
                continue
            if mask[y, x]:
                sums[2, labels[y, x]] += third[y, x]
                sums[3, labels[y, x]] += fourth[y, x]
            for down in range(2):
                y1, x1 = min(y + down, rows - 1), min(x + 1 - down, columns - 1)
                if mask[y, x] == mask[y1, x1]:
                    continue
                outward = -_BESIDE if mask[y1, x1] else _BESIDE
                dy, dx = outward * down, outward * (1 - down)
                for channel in range(3):
                    sums[4, labels[y, x]] += _step(second[channel], y + dy, x + dx, down)
                    sums[5, labels[y, x]] += _step(second[channel], y - dy, x - dx, down)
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
