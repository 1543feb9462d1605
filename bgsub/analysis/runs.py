"""Compiled loops over runs, so that the work on a blob grows with its height and not its area.

A run is a row, a first column and the column after its last. `Runs` holds one in each row.
"""

import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Mask
from bgsub.jit import kernel

Runs = NDArray[np.int64]

_GLANCE = 16  # Pixels of background that the processor passes over at once.


def find_runs(mask: Mask) -> Runs:
    """The runs of the pixels that are not 0, in reading order."""
    mask, runs = np.ascontiguousarray(mask), np.empty((4 * len(mask), 3), np.int64)
    while (count := _scan(mask, runs)) > len(runs):
        runs = np.empty((count, 3), np.int64)
    return runs[:count]


@kernel
def _scan(mask: Mask, runs: Runs) -> int:
    """Count the runs, and write down as many as there is room for. Unsigned indices are faster."""
    count, width = 0, mask.shape[1]
    for row in range(len(mask)):
        line = mask[row]
        stop = 0 if _any(line, width - width, width) else width
        while stop < width:
            start = stop
            while start + _GLANCE <= width and not _any(line, start, start + _GLANCE):
                start += _GLANCE
            while start < width and not line[np.uint64(start)]:
                start += 1
            stop = start
            while stop < width and line[np.uint64(stop)]:
                stop += 1
            if stop > start and count < len(runs):
                runs[count, 0], runs[count, 1], runs[count, 2] = row, start, stop
            count += stop > start
    return count


@kernel
def _any(line: Mask, start: int, stop: int) -> bool:
    seen = np.uint8(0)
    for column in range(start, stop):
        seen = np.uint8(seen | line[np.uint64(column)])
    return bool(seen)


@kernel
def connect(runs: Runs) -> tuple[Runs, NDArray[np.int64]]:
    """Runs in reading order, sorted into 8-connected blobs, and where each blob starts and ends."""
    parents = np.zeros(len(runs), np.int64)  # Each run's leads to the first run of its blob.
    above = 0  # The first run that can still touch one in the next row.
    for run in range(len(runs)):
        row, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        while runs[above, 0] < row - 1 or (runs[above, 0] < row and runs[above, 2] < start):
            above += 1
        parents[run], other = run, above
        while runs[other, 0] < row and runs[other, 1] <= stop:
            ours, theirs = parents[run], other
            while theirs != parents[theirs]:
                parents[theirs] = parents[parents[theirs]]
                theirs = parents[theirs]
            parents[run] = parents[ours] = parents[theirs] = min(ours, theirs)
            other += 1
    labels, ends, blobs = parents, np.zeros(len(runs) + 2, np.int64), 0
    for run in range(len(runs)):
        is_first = parents[run] == run
        labels[run] = blobs if is_first else labels[parents[run]]
        blobs += is_first
        ends[labels[run] + 2] += 1
    for blob in range(blobs):
        ends[blob + 2] += ends[blob + 1]
    ordered = np.empty_like(runs)
    for run in range(len(runs)):
        for field in range(3):
            ordered[ends[labels[run] + 1], field] = runs[run, field]
        ends[labels[run] + 1] += 1
    return ordered, ends[: blobs + 1]


@kernel
def measure(runs: Runs) -> tuple[tuple[int, int, int, int], complex, int]:
    """The left, top, right and bottom of some runs, their centroid as x + iy, and their area."""
    top, left, right = runs[0, 0], runs[0, 1], runs[0, 2]
    bottom = area = x = y = 0
    for run in range(len(runs)):
        row, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        left, right = min(left, start), max(right, stop)
        top, bottom = min(top, row), max(bottom, row + 1)
        area += stop - start
        x += (stop - start) * (start + stop - 1)
        y += (stop - start) * row
    return (left, top, right, bottom), complex(x / (2 * area), y / area), area


@kernel
def paint(runs: Runs, left: int, top: int, step: int, samples: Mask) -> None:
    """Put 1 in the samples that are on a run. They are `step` pixels apart, from a corner."""
    for run in range(len(runs)):
        row = runs[run, 0] - top
        if 0 <= row < step * len(samples) and row % step == 0:
            start, stop = -((left - runs[run, 1]) // step), -((left - runs[run, 2]) // step)
            samples[row // step, max(start, 0) : max(stop, 0)] = 1
