"""Ask the picture whether a thing has moved, since a mask also changes with light and noise."""

import math
from functools import cached_property, reduce
from statistics import median

import cv2
import numpy as np

from bgsub.analysis.blobs import Blob, Box
from bgsub.frames import Floats, Mask, Picture, Pixels

# A patch has at most this many samples across its thing. More see finer detail, and take longer.
SAMPLES_ACROSS = 32
# Detail under this share of the whole picture's contrast is taken for noise. A higher value
# ignores more light on bare walls, and more faint things.
FAINT = 0.03
# Detail that correlates less than this with the earlier detail has replaced it. A higher value
# notices smaller moves, and more changes of focus.
SAME_DETAIL = 0.7
_MARGIN = 6  # Samples of the surroundings on each side.
# The Laplacian of a 3×3 Gaussian blur.
_EDGES = np.outer([1, 0, -2, 0, 1], [0, 1, 2, 1, 0]).astype(np.float32) / 16
_EDGES = _EDGES + _EDGES.T


def sample(picture: Picture, box: Box, step: int) -> Floats:
    """Every `step`-th pixel of a box as (rows, columns, channels), with the edge repeated."""
    first, *chroma = picture.planes
    rows, columns = np.arange(box.top, box.bottom, step), np.arange(box.left, box.right, step)
    if min(box) >= 0 and box.bottom <= first.shape[0] and box.right <= first.shape[1]:
        first = first[box.top : box.bottom : step, box.left : box.right : step]
    else:
        first = first.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    if not chroma:
        return np.atleast_3d(first).astype(np.float32)
    samples, rows, columns = np.empty((*first.shape, 3), np.float32), rows // 2, columns // 2
    samples[..., 0] = first
    for channel, plane in enumerate(chroma, 1):
        samples[..., channel] = plane.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    return samples


class Patch:
    """How a blob and its surroundings looked, to compare the same place in later pictures with."""

    def __init__(self, blob: Blob, picture: Picture) -> None:
        self._blob, self._step = blob, math.ceil(math.sqrt(blob.area) / SAMPLES_ACROSS)
        self._samples = self.look(picture)

    def is_replaced(self, picture: Picture) -> bool:
        """Whether other detail is there now. Light that comes or goes leaves detail in place."""
        on, unit = np.flatnonzero(self._near_blob(1).view(bool)), _contrast(picture)
        before, after = (
            cv2.filter2D(samples, -1, _EDGES).reshape(-1, samples.shape[2]).take(on, 0)
            for samples in (self._samples / unit, self.look(picture) / unit)
        )
        noise = len(before) * FAINT**2
        energy = math.sqrt(math.prod(float(np.vdot(x, x)) + noise for x in (before, after)))
        return float(np.vdot(before, after)) + noise < SAME_DETAIL * energy

    def shift(self, samples: Floats) -> float:
        """By how many samples the thing's corners have typically shifted in a later `look`.

        It is the less of their shifts in the frame and against the surroundings, which a camera's
        shake moves too.
        """
        before, corners = self._corners
        after = _detail(samples)
        own, flow = (_flow(before, after, each) for each in corners)
        around = complex(median(each.real for each in flow), median(each.imag for each in flow))
        return min(median(abs(each - base) for each in own) for base in (0, around))

    def look(self, picture: Picture) -> Floats:
        """The samples of its place in a picture."""
        return sample(picture, self._blob.box.grown(_MARGIN * self._step), self._step)

    @cached_property
    def _corners(self) -> tuple[Pixels, list[Pixels]]:
        """Its detail, and the corners in that: those on the blob, and those around it."""
        detail, masks = (
            _detail(self._samples),
            (self._near_blob(0), 1 - self._near_blob(_MARGIN // 2)),
        )
        return detail, [cv2.goodFeaturesToTrack(detail, 40, 0.02, 3, mask=mask) for mask in masks]

    def _near_blob(self, reach: int) -> Mask:
        """The samples that are on the blob, or within so many samples of it."""
        pixels = self._blob.pixels[:: self._step, :: self._step]
        padded = cv2.copyMakeBorder(pixels, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT)
        return np.asarray(cv2.dilate(padded, np.ones((2 * reach + 1,) * 2, np.uint8)), np.uint8)


def _contrast(picture: Picture) -> float:
    step = max(1, max(picture.shape) // SAMPLES_ACROSS)
    values = picture.planes[0][::step, ::step].astype(float).ravel()
    values -= values.sum() / values.size
    return math.sqrt(values.dot(values) / values.size) or 1


def _detail(samples: Floats) -> Pixels:
    """The samples in 8-bit gray, with the light and the exposure taken out."""
    gray = reduce(np.add, samples.transpose(2, 0, 1))
    detail = gray - cv2.GaussianBlur(gray, (0, 0), 3)
    return np.asarray(np.clip(128 + 32 * detail / (detail.std() or 1), 0, 255), np.uint8)


def _flow(before: Pixels, after: Pixels, corners: Pixels | None) -> list[complex]:
    """How far corners have moved, as x + iy, by Lucas and Kanade."""
    if corners is None:
        return [0j]
    found, _, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(7, 7), maxLevel=1
    )
    return [complex(x, y) for x, y in np.reshape(found - corners, (-1, 2)).tolist()]
