"""Ask the picture whether a thing has moved, since a mask also changes with light and noise."""

import math

import cv2
import numpy as np

from bgsub.analysis.blobs import Blob
from bgsub.analysis.tracks import Track
from bgsub.frames import Pixels

# A patch has at most this many samples across its thing. More see finer detail, and take longer.
SAMPLES_ACROSS = 32
# Detail under this share of the whole picture's contrast is taken for noise. A higher value
# ignores more light on bare walls, and more faint things.
FAINT = 0.03
_MARGIN = 2  # Samples around the blob, which the filter reaches into.
# The Laplacian of a 3×3 Gaussian blur.
_EDGES = np.outer([1, 0, -2, 0, 1], [0, 1, 2, 1, 0]).astype(np.float32) / 16
_EDGES = _EDGES + _EDGES.T


class Patch:
    """How the scene looked where a track's blob was, in a picture's first plane."""

    def __init__(self, track: Track, blob: Blob, plane: Pixels) -> None:
        self._blob, self._step = blob, math.ceil(math.sqrt(blob.area) / SAMPLES_ACROSS)
        self._window = blob.box.grown(_MARGIN * self._step)
        self._track, self._carried = track, track.carried
        self._samples = self._look(plane)

    def change(self, plane: Pixels) -> float:
        """1 less the correlation of its detail with that of the same place in a later picture.

        Light that comes or goes leaves detail in place, and so changes little.
        """
        on = self._blob.pixels(self._window, self._step).view(bool)
        edges = _EDGES / _contrast(plane)
        before = cv2.filter2D(self._samples, cv2.CV_32F, edges)[on].ravel()
        after = cv2.filter2D(self._look(plane), cv2.CV_32F, edges)[on].ravel()
        noise = np.count_nonzero(on) * FAINT**2 or 1
        energy = (float(before.dot(before)) + noise) * (float(after.dot(after)) + noise)
        return 1 - (float(before.dot(after)) + noise) / math.sqrt(energy)

    def _look(self, plane: Pixels) -> Pixels:
        """The samples of its place, wherever the camera has taken that, with the edge repeated."""
        shift, window, step = self._track.carried - self._carried, self._window, self._step
        to_plane = [[step, 0, window.left + shift.real], [0, step, window.top + shift.imag]]
        size = [math.ceil(side / step) for side in window.shape[::-1]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            plane, np.array(to_plane, float), size, None, flags, cv2.BORDER_REPLICATE
        )


def _contrast(plane: Pixels) -> float:
    step = max(1, max(plane.shape) // SAMPLES_ACROSS)
    return float(cv2.meanStdDev(plane[::step, ::step].ravel())[1].item()) or 1
