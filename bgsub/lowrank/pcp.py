"""Principal component pursuit: min ‖L‖* + λ‖S‖₁ subject to L + S = M.

The program is that of Candès, Li, Ma and Wright (2011), and the solver is ADMM with a penalty μ
that grows only as fast as the iterates keep up. docs/matrices.md explains the choices.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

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
from bgsub.lowrank.pcp_iterate import Iterate, Norms
from bgsub.lowrank.spectrum import Gram, Sketch, Spectrum

SINGLE_TOL = 1e-5  # What float32 reaches with room to spare.
DOUBLE_TOL = 1e-7
RELAXATION = 1.5  # How far past L a step aims: 1 is plain ADMM, and 2 no longer converges.
MOST_GROWTH = 2.0  # Of μ in a step. More saves steps, but leaves stray small singular values.
SETTLED_GROWTH = 1.5  # Once Y barely moves. More outruns the error, and leaves stray entries in S.
SMALL = 50_000  # Entries. Below this, steps cost so little that we take more of them.
SKETCH_FROM = 256  # Rows. Below this, finding every singular value costs little more than a few.
SPARE_DIRECTIONS = 16  # That a sketch follows beyond the rank, to notice the rank growing.


@dataclass(frozen=True)
class PCPResult:
    """M = low_rank + sparse, and how the solver got there."""

    low_rank: Floats = field(repr=False)  # L, with the missing entries filled in.
    sparse: Floats = field(repr=False)  # S, zero where M is missing.
    rank: int
    n_iter: int
    converged: bool
    residuals: Floats = field(repr=False)  # Relative ‖M − L − S‖ after each iteration.
    objectives: Floats = field(repr=False)  # ‖L‖* + λ‖M − L‖₁ after each iteration.


class _Report(NamedTuple):
    rank: int
    residual: float
    objective: float
    converged: bool


def pcp(
    M: ArrayLike,
    *,
    lam: float | None = None,
    tol: float | None = None,
    max_iter: int = 5000,
    progress: Callable[[int, float], object] | None = None,
) -> PCPResult:
    """Split a matrix into a low-rank part L and a sparse part S: exact Robust PCA.

    Args:
        M: Any real 2-D array; it is never changed. NaN marks a missing entry. float32 and
            integers of up to 16 bits are solved in float32, and the rest in float64.
        lam: The weight λ of ‖S‖₁; by default 1/√max(m, n). More moves entries from S to L.
        tol: The solver stops when ‖M − L − S‖ ≤ tol · ‖M‖ and the iterates have settled;
            by default 1e-7 in float64 and 1e-5 in float32.
        max_iter: After this many iterations it gives up, with a RuntimeWarning.
        progress: Called after each iteration with its number, from 1, and its residual.
    """
    matrix = as_matrix(M)
    dtype = float_type(matrix.dtype)
    lam = 1 / math.sqrt(max(matrix.shape)) if lam is None else float(lam)
    tol = (SINGLE_TOL if dtype == np.float32 else DOUBLE_TOL) if tol is None else float(tol)
    for name, value in ("lam", lam), ("tol", tol):
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, not {value}")
    if not isinstance(max_iter, int | np.integer) or max_iter < 1:
        raise InputError(f"max_iter must be a whole number of at least 1, not {max_iter}")
    peak = largest_magnitude(matrix)
    if peak == 0:
        low_rank, sparse = np.zeros_like(matrix, dtype), np.zeros_like(matrix, dtype)
        return PCPResult(low_rank, sparse, 0, 0, True, np.empty(0), np.empty(0))

    tall = matrix.shape[0] >= matrix.shape[1]
    wide = matrix.T if tall else matrix
    shift = safe_shift(peak, dtype)
    peak, typical = math.ldexp(peak, shift), _typical_magnitude(wide, shift)
    # A float64 solve takes its early steps in float32, at twice the speed, if the data allow.
    start_single = matrix.size > SMALL and shift == 0 and peak < 1e6 * typical
    iterate = Iterate(wide, shift, np.float32 if start_single else dtype)
    reports = []
    with blocks.serial_blas():
        for report in _admm(iterate, wide.shape, dtype, peak, typical, lam, tol, max_iter):
            reports.append(report)
            if progress is not None:
                progress(len(reports), report.residual)
    low_rank, sparse = iterate.finish()
    if not report.converged:
        warnings.warn(
            f"pcp did not converge in {max_iter} iterations (residual {report.residual:.1e}, "
            f"tol {tol:.1e}, {dtype}); raise max_iter or tol",
            RuntimeWarning,
            stacklevel=2,
        )
    return PCPResult(
        low_rank.T if tall else low_rank,
        sparse.T if tall else sparse,
        report.rank,
        len(reports),
        report.converged,
        np.array([report.residual for report in reports]),
        shifted(np.array([report.objective for report in reports]), -shift),
    )


def peak_bytes(shape: tuple[int, int], dtype: DTypeLike) -> int:
    """The most memory that `pcp` allocates for such a matrix, beyond the matrix itself."""
    rows, columns = sorted(shape)
    if rows == 0:
        return 0
    width = blocks.block_width((rows, columns), rows)
    per_thread = 4 * rows * width + 3 * rows**2
    entries = 2 * rows * columns + blocks.thread_count(columns, width) * per_thread
    return entries * float_type(dtype).itemsize + 8 * 8 * rows**2  # The last is LAPACK's.


def _admm(
    iterate: Iterate,
    shape: tuple[int, ...],
    dtype: np.dtype[np.floating[Any]],
    peak: float,
    typical: float,
    lam: float,
    tol: float,
    max_iter: int,
) -> Iterator[_Report]:
    """Iterate until converged or `max_iter`; either way the last step keeps its L.

    Singular values are those of μ(M − S) + Y, so their threshold is always 1.
    """
    rows, size = shape[0], math.prod(shape)
    # The share of the objective that a step may still be worth when μ grows or the solver stops.
    slack = min(20 * tol, 2e-5) * min(max(size / SMALL, 0.05), 1)

    nothing = Spectrum(np.empty(0), np.empty((rows, 0)))
    spectrum, norm = iterate.survey(1 / peak, _probe(nothing, 1, iterate.dtype))
    start = 2 / float(spectrum.values[0])  # The first threshold is half the largest singular value.
    mu, norm = start / peak, norm * peak
    spectrum = Spectrum(spectrum.values * start, spectrum.vectors)
    growth, residual = MOST_GROWTH, math.inf

    for iteration in range(1, max_iter + 1):
        last = iteration == max_iter
        if iterate.dtype != dtype and (last or residual <= max(SINGLE_TOL, 8 * tol)):
            iterate.convert(dtype)
        keep = last or residual <= 8 * tol
        rank = int(np.count_nonzero(spectrum.values > 1))
        complete = len(spectrum.values) >= min(rows, rank + SPARE_DIRECTIONS // 2)
        shrunk = spectrum.values[:rank] - 1
        spectrum, norms = iterate.step(
            _singular_value_thresholding(spectrum, rank, mu, iterate.dtype),
            lam=lam,
            mu=mu,
            next_mu=mu * growth,
            relaxation=RELAXATION if iteration > 1 else 1,
            probe=_probe(spectrum, growth, iterate.dtype),
            keep=keep,
        )

        # Outliers can make ‖M‖ so large that any L would pass, so they are left out of it.
        nuclear, frobenius = float(shrunk.sum()), math.sqrt(shrunk @ shrunk)
        reference = min(mu * norm, max(frobenius, 4 * mu * typical * math.sqrt(size)))
        residual = norms.primal / reference if reference > 1e-3 else 1.0
        allowance = math.sqrt(slack * (nuclear + norms.multiplier**2))
        converged = keep and complete and residual <= tol and norms.dual <= allowance
        yield _Report(rank, residual, nuclear / mu + lam * norms.misfit, converged)
        if converged:
            return

        mu *= growth
        resolvable = spectrum.values[0] * np.finfo(iterate.dtype).eps < 0.25
        growth = _growth(norms, allowance) if complete and resolvable else 1


def _singular_value_thresholding(
    spectrum: Spectrum, rank: int, mu: float, dtype: DTypeLike
) -> tuple[Floats, ...]:
    """V diag(1 − 1/σ) Vᵀ / μ, which takes the target to L: whole, or as two thinner factors."""
    vectors = np.ascontiguousarray(spectrum.vectors[:, :rank])
    weighted = vectors * ((1 - 1 / spectrum.values[:rank]) / mu)
    factors = (weighted, vectors.T) if 2 * rank < len(vectors) else (weighted @ vectors.T,)
    return tuple(factor.astype(dtype, copy=False) for factor in factors)


def _growth(norms: Norms, allowance: float) -> float:
    """The factor by which to raise μ.

    A larger μ closes the gap M − L − S, but shortens every later step. Raised on a fixed schedule,
    it freezes L short of the optimum with a residual of zero. So it rises only while the dual
    residual is below what we allow, plus a share of the primal one that fades as Y settles.
    """
    unrest = norms.primal / (norms.multiplier or math.inf)
    room = allowance + min(0.3 + 20 * unrest, 1.55) * norms.primal
    most = MOST_GROWTH if unrest > 0.02 else SETTLED_GROWTH
    return most if room >= most * norms.dual else max(room / norms.dual, 1)


def _probe(spectrum: Spectrum, growth: float, dtype: np.dtype[np.floating[Any]]) -> Gram | Sketch:
    """The cheapest way to find the next target's singular values above 1, given this one's."""
    values, vectors = spectrum
    rows, known = vectors.shape
    if rows >= SKETCH_FROM:
        rank = int(np.count_nonzero(values > 1))
        width = rank + max(SPARE_DIRECTIONS, rank if rank == known else rank // 8)
        if 4 * width <= rows:
            if width > known:
                fresh = np.random.default_rng(known).standard_normal((rows, width - known))
                fresh -= vectors @ (vectors.T @ fresh)
                vectors = np.hstack([vectors, np.linalg.qr(fresh).Q])
            return Sketch(np.ascontiguousarray(vectors[:, :width], dtype))
    # A singular value σ blurs the Gram matrix by eps · σ², which has to stay far below 1.
    dominant = np.count_nonzero(values > 0.1 / growth / math.sqrt(np.finfo(dtype).eps))
    return Gram(np.ascontiguousarray(vectors[:, :dominant], dtype))


def _typical_magnitude(matrix: NDArray[Any], shift: int) -> float:
    """The median size of the non-zero entries, from a sample; infinite if that has none."""
    picks = np.arange(min(matrix.size, 4096))
    if matrix.size > len(picks):
        picks = picks * 2_654_435_761 % matrix.size  # A prime stride follows no row or column.
    sample = np.abs(shifted(matrix[np.divmod(picks, matrix.shape[1])], shift).astype(np.float64))
    sample = np.sort(sample[sample > 0])
    floor = float(np.finfo(float_type(matrix.dtype)).tiny) ** 0.7  # Keeps μ finite.
    return max(float(sample[len(sample) // 2]), floor) if len(sample) else math.inf
