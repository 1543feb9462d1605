"""How much blobs differ from the background, which tells a body from its faint shadow."""

import math

import numpy as np

from bgsub.analysis.blobs import Blob
from bgsub.analysis.patches import SAMPLES_ACROSS, sample
from bgsub.frames import Picture

# Pixels with this share of a blob's highest contrast count in full toward its centre. A higher
# value ignores darker shadows, and more of a body's paler parts.
FULL = 0.5


def mass(blob: Blob, frame: Picture, background: Picture) -> float:
    """The sum of a blob's differences in the first plane, which is quick to take. Never 0."""
    step = math.ceil(math.sqrt(blob.area) / SAMPLES_ACROSS)
    left, top, right, bottom = blob.box
    where = np.s_[top:bottom:step, left:right:step]
    differences = np.subtract(frame.planes[0][where], background.planes[0][where], dtype=np.float32)
    on = blob.pixels[::step, ::step].ravel()
    return math.fsum(on.dot(np.abs(differences).reshape(len(on), -1)).tolist()) * step**2 + 1e-30


def body_centre(blob: Blob, frame: Picture, background: Picture) -> complex:
    """The blob's centroid, with little weight on faint parts such as a shadow or a reflection."""
    differences = sample(frame, blob.box, 1) - sample(background, blob.box, 1)
    contrast = np.abs(differences).sum(axis=2) * blob.pixels
    if not contrast.any():
        return blob.centre
    weights = np.minimum(contrast / (FULL * contrast.max()), 1) ** 2
    rows, columns = np.ogrid[blob.box.slices]
    return complex((weights * columns).sum(), (weights * rows).sum()) / float(weights.sum())
