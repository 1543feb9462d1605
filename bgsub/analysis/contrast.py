"""How much blobs differ from the background, which tells a body from its faint shadow."""

import numpy as np

from bgsub.analysis.blobs import Blob
from bgsub.analysis.runs import Runs
from bgsub.frames import Picture, Pixels
from bgsub.jit import kernel

# Pixels with this share of a blob's highest contrast count in full toward its centre. A higher
# value ignores darker shadows, and more of a body's paler parts.
FULL = 0.5
# A blob is weighed on about this many of its runs. More are more exact, and take longer.
_RUNS = 24


@kernel
def mass(runs: Runs, frame: Pixels, background: Pixels) -> float:
    """The sum of the differences between two planes on some runs. Never 0."""
    ours = frame.reshape(len(frame), -1)
    theirs = background.reshape(ours.shape)
    channels, total = ours.shape[1] // frame.shape[1], 1e-30
    step = 1 + len(runs) // _RUNS
    for run in range(len(runs)):
        row, start, stop = runs[run, 0], runs[run, 1] * channels, runs[run, 2] * channels
        if row % step == 0:
            for column in range(np.uint64(start), np.uint64(stop)):
                total += abs(np.float64(ours[row, column]) - theirs[row, column])
    return total * step


def body_centre(blob: Blob, frame: Picture, background: Picture) -> complex:
    """The blob's centroid, with little weight on faint parts such as a shadow or a reflection."""
    left, top, right, bottom = blob.box
    rows, columns = np.arange(top, bottom), np.arange(left, right)
    contrast = np.zeros(blob.box.shape)
    for *planes, zoom in zip(frame.planes, background.planes, (1, 2, 2), strict=False):
        ours, theirs = (each.take(rows // zoom, 0).take(columns // zoom, 1) for each in planes)
        contrast += np.atleast_3d(np.abs(np.subtract(ours, theirs, dtype=float))).sum(axis=2)
    contrast *= blob.pixels(blob.box)
    if not contrast.any():
        return blob.centre
    weights = np.minimum(contrast / (FULL * contrast.max()), 1) ** 2
    return complex(weights.sum(0) @ columns, weights.sum(1) @ rows) / float(weights.sum())
