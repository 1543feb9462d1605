"""Principal component analysis, with one column per sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bgsub.errors import InputError
from bgsub.lowrank import blocks
from bgsub.lowrank.matrix import (
    Floats,
    as_matrix,
    float_type,
    largest_magnitude,
    safe_shift,
    shifted,
)
from bgsub.lowrank.spectrum import Gram, Sketch, Spectrum

SPECTRAL_GAP = 5  # A drop by this factor ends the signal, even just past the knee.
WELL_CONDITIONED = 1e3  # Up to this ratio of singular values, squaring them still leaves 10 digits.


@dataclass(frozen=True)
class PCAResult:
    """M ≈ mean + scale · (directions @ coefficients), as `pca` found it.

    Attributes
    ----------
    directions : (features, rank) ndarray
        Orthonormal columns, each with its largest entry positive.
    coefficients : (rank, samples) ndarray
        Each sample along each direction.
    mean, scale : (features,) ndarray
        What was subtracted from each row, and what it was divided by.
    singular_values : (min(features, samples),) ndarray
        Of every component, kept or not, largest first.
    rank, knee : int
        How many components were kept, and how many would be by default.
    """

    directions: Floats = field(repr=False)
    coefficients: Floats = field(repr=False)
    mean: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    singular_values: Floats = field(repr=False)
    rank: int
    knee: int

    @property
    def variance(self) -> Floats:
        """σ²/(samples − 1) for every component, kept or not."""
        return self.singular_values**2 / max(1, self.coefficients.shape[1] - 1)

    @property
    def explained(self) -> Floats:
        """Every component's share of the total variance; zeros if there is none."""
        squares: Floats = (self.singular_values / (self.singular_values[0] or 1)) ** 2
        return squares / (float(squares.sum()) or 1)

    @cached_property
    def low_rank(self) -> Floats:
        """The approximation of M, in M's own units."""
        basis = np.column_stack([self.directions * self.scale[:, None], self.mean])
        weights = np.vstack([self.coefficients, np.ones_like(self.coefficients[:1])])
        with blocks.serial_blas():
            product: Floats = weights.T @ basis.T  # Each sample is contiguous.
        return product.T


def pca(
    M: ArrayLike, rank: int | None = None, *, center: bool = True, standardize: bool = False
) -> PCAResult:
    """Centre the rows of a matrix, then truncate its SVD.

    Parameters
    ----------
    M : (features, samples) array_like
        Real numbers, none missing. It is never changed.
    rank : int, optional
        How many components to keep. By default, those before the knee of the singular values.
    center : bool, optional
        Remove each row's mean. Without it, the result is the best of its rank for M [1]_.
    standardize : bool, optional
        Divide each row by its standard deviation, for mixed units.

    Returns
    -------
    result : PCAResult
        The components, in float32 if that holds every value of M's type, and otherwise in float64.

    References
    ----------
    .. [1] C. Eckart and G. Young, "The approximation of one matrix by another of lower rank",
           Psychometrika 1(3), 1936.

    Examples
    --------
    >>> result = pca([[0, 3, 6], [1, 5, 9]], rank=1)
    >>> result.directions.T, result.mean
    (array([[0.6, 0.8]]), array([3., 5.]))
    """
    matrix = as_matrix(M)
    most = min(matrix.shape)
    if rank is not None and not (isinstance(rank, int | np.integer) and 1 <= rank <= most):
        raise InputError(f"rank must be a whole number from 1 to {most} for this M, not {rank}")
    dtype = float_type(matrix.dtype)
    shift = safe_shift(largest_magnitude(matrix), dtype)
    matrix = shifted(matrix, shift)
    mean = matrix.mean(axis=1, dtype=np.float64)
    if np.isnan(mean).any():
        raise InputError(
            f"row {np.isnan(mean).argmax()} of M has a missing entry (NaN), which pca cannot use; "
            "pcp fills such entries in"
        )
    scale = _deviations(matrix, mean) if standardize else None
    if not center:
        mean[:] = 0
    tall = matrix.shape[0] >= matrix.shape[1]
    shape = most, max(matrix.shape)

    def read(span: slice) -> Floats:
        """Columns of the centred and scaled matrix, transposed if need be to make it wide."""
        rows, columns = (span, slice(None)) if tall else (slice(None), span)
        block: Floats = matrix[rows, columns].astype(np.float64)
        block -= mean[rows, None]
        if scale is not None:
            block /= scale[rows, None]
        return block.T if tall else block

    # Centring leaves at most samples − 1 singular values that can be other than zero.
    max_rank = max(1, most - (center and tall))
    with blocks.serial_blas():
        values, short = _spectrum(read, shape, max_rank, dtype)
        knee = _knee(values[:max_rank])
        rank = knee if rank is None else int(rank)
        short = short[:, :rank]
        long = _right_vectors(read, shape, Spectrum(values[:rank], short), dtype)
    directions, samples = (long, short) if tall else (short, long)
    # The SVD leaves signs open. As in scikit-learn, each direction's largest entry is positive.
    signs = np.where(directions.max(axis=0) >= -directions.min(axis=0), 1, -1).astype(dtype)
    directions *= signs
    values = shifted(values, -shift) if scale is None else values
    return PCAResult(
        directions.astype(dtype, copy=False),
        (samples * (signs * values[:rank])).T.astype(dtype),
        shifted(mean, -shift).astype(dtype),
        np.ones(len(mean), dtype) if scale is None else shifted(scale, -shift).astype(dtype),
        values,
        rank,
        knee,
    )


def _deviations(matrix: NDArray[Any], mean: Floats) -> Floats:
    """Each row's standard deviation; for a constant row, its size, or 1 if it is zero."""
    deviations = np.empty_like(mean)

    def visit(rows: slice) -> None:
        block = matrix[rows] - mean[rows, None]
        spread = np.ptp(block, axis=1)
        block /= np.where(spread, spread, 1)[:, None]  # So that no square underflows.
        variance = np.einsum("ij,ij->i", block, block) / max(1, matrix.shape[1] - 1)
        deviations[rows] = np.where(spread, spread * np.sqrt(variance), np.abs(mean[rows]))

    blocks.sweep(visit, matrix.shape[::-1])
    deviations[deviations == 0] = 1
    return deviations


def _spectrum(
    read: Callable[[slice], Floats], shape: tuple[int, int], max_rank: int, dtype: np.dtype[Any]
) -> Spectrum:
    """Every singular value of a wide matrix, with its vector on the short side."""
    rows, columns = shape
    if columns < 4 * rows:
        vectors, values, _ = np.linalg.svd(read(slice(None)), full_matrices=False)
        return Spectrum(values, vectors)

    def measure(probe: Gram | Sketch) -> Spectrum:
        def visit(span: slice) -> list[Floats]:
            block = read(span)
            return [probe.summarize(block, np.empty(block.shape))]

        return probe.spectrum(*blocks.sweep(visit, shape, rows))

    found = measure(Gram(np.empty((rows, 0))))
    if dtype == np.float64 and found.values[0] > WELL_CONDITIONED * found.values[max_rank - 1]:
        found = measure(Sketch(np.ascontiguousarray(found.vectors)))  # Wins the lost digits back.
    found.values[max_rank:] = 0
    return found


def _right_vectors(
    read: Callable[[slice], Floats], shape: tuple[int, int], known: Spectrum, dtype: np.dtype[Any]
) -> Floats:
    """The singular vectors on the long side of a wide matrix, as columns."""
    values, vectors = known
    conditioned = values[0] < WELL_CONDITIONED * values[-1]
    weights = np.ascontiguousarray((vectors / values if conditioned else vectors).T)
    found = np.empty((len(values), shape[1]), dtype if conditioned else np.float64)

    def visit(span: slice) -> None:
        found[:, span] = weights @ read(span)

    blocks.sweep(visit, shape)
    if conditioned:
        return found.T
    # Dividing by a singular value near zero would give noise, and QR gives orthonormal columns.
    orthonormal, triangle = np.linalg.qr(found.T)
    signed: Floats = orthonormal * np.where(triangle.diagonal() < 0, -1, 1)
    return signed


def _knee(values: Floats) -> int:
    """How many values come before the one that lies farthest below the chord from first to last."""
    knee = max(1, int(np.argmax(np.linspace(values[0], values[-1], len(values)) - values)))
    near = values[: 2 * knee + 3]
    gaps = np.flatnonzero((near[:-1] > SPECTRAL_GAP * near[1:]) & (near[:-1] > 1e-6 * values[0]))
    return max([knee, *(gaps + 1).tolist()])
