"""Singular values and left singular vectors of a wide matrix X that is seen one block at a time.

A probe turns each block of columns into a small summary, and the float64 sum of the summaries
into a `Spectrum`. `Gram` finds every singular value; `Sketch` finds the largest, for less work.
"""

from typing import NamedTuple

import numpy as np

from bgsub.lowrank.matrix import Floats


class Spectrum(NamedTuple):
    """Singular values, largest first, and their vectors as columns."""

    values: Floats
    vectors: Floats


class Gram:
    """The eigenvectors of X Xᵀ.

    Squaring drowns singular values below √eps times the largest. So the `dominant` directions,
    which need only be roughly right, are taken out of X first and carried as extra rows.
    """

    def __init__(self, dominant: Floats) -> None:
        self.dominant = dominant
        self.width = sum(dominant.shape)

    def summarize(self, block: Floats, scratch: Floats) -> Floats:
        """`scratch` has the block's columns and at least `width` rows."""
        rows = len(block)
        if self.width > rows:
            rest, along = scratch[:rows], scratch[rows : self.width]
            np.dot(self.dominant.T, block, out=along)
            np.subtract(block, np.dot(self.dominant, along, out=rest), out=rest)
            block = scratch[: self.width]
        return block @ block.T

    def spectrum(self, total: Floats) -> Spectrum:
        rows, count = self.dominant.shape
        if count == 0:
            return _gram_spectrum(total)
        dominant = self.dominant.astype(np.float64)
        rest, cross, along = total[:rows, :rows], total[:rows, rows:], total[rows:, rows:]
        mixed = (cross + dominant @ along / 2) @ dominant.T
        values, vectors = _gram_spectrum(rest + mixed + mixed.T)
        if self.dominant.dtype == np.float32:
            return Spectrum(values, vectors)
        # In float64 the sum above is itself too coarse: find the small values apart from the large.
        others = vectors[:, count:]
        projection = np.hstack([others.T, others.T @ dominant])
        small = _gram_spectrum(projection @ total @ projection.T)
        values[count:], vectors[:, count:] = small.values, others @ small.vectors
        return Spectrum(values, vectors)


class Sketch:
    """One step of subspace iteration from the orthonormal `guess`, by Nyström's approximation.

    It never overestimates a singular value, and is exact once `guess` spans the leading vectors.
    """

    def __init__(self, guess: Floats) -> None:
        self.guess = guess
        self.width = guess.shape[1]

    def summarize(self, block: Floats, scratch: Floats) -> Floats:
        """`scratch` has the block's columns and at least `width` rows."""
        along = np.dot(self.guess.T, block, out=scratch[: self.width])
        summary = np.empty((len(block) + self.width, self.width), block.dtype)
        np.dot(block, along.T, out=summary[: len(block)])
        np.dot(along, along.T, out=summary[len(block) :])
        return summary

    def spectrum(self, total: Floats) -> Spectrum:
        product, inner = total[: -self.width], total[-self.width :]
        # At unit diagonal, small directions are as accurate as large ones.
        lengths = np.sqrt(inner.diagonal())
        lengths[lengths == 0] = 1
        squares, axes = np.linalg.eigh(inner / lengths / lengths[:, None])
        independent = squares > 100 * np.finfo(self.guess.dtype).eps
        weights = independent / np.sqrt(np.where(independent, squares, 1))
        factor = product @ (axes * weights / lengths[:, None])
        vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
        return Spectrum(values, vectors)


def _gram_spectrum(gram: Floats) -> Spectrum:
    squares, vectors = np.linalg.eigh(gram)
    return Spectrum(np.sqrt(np.maximum(squares[::-1], 0)), vectors[:, ::-1])
