"""Principal component pursuit: min ‖L‖* + λ‖S‖₁ subject to L + S = M.

admm.py has the three steps of an iteration. This file repeats them, sets the penalty μ, and
decides when to stop. docs/matrices.md explains the choices.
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
from bgsub.lowrank.admm import Weights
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
MAX_GROWTH = 2.0  # Of μ in a step. More saves steps, but leaves stray small singular values.
SETTLED_GROWTH = 1.5  # The same once Y barely moves. More leaves stray small entries in S.
MISSING_DAMPING = 5  # Slows μ by the missing share. Less stops short of the optimum; more is slow.
SMALL_SIZE = 50_000  # Entries. Below this, steps cost so little that we take more of them.
SKETCH_FROM = 256  # Rows. Below this, finding every singular value costs little more than a few.
OVERSAMPLING = 16  # Directions that a sketch follows beyond the rank, to notice the rank growing.


@dataclass(frozen=True)
class PCPResult:
    """M = low_rank + sparse, and how `pcp` got there.

    Attributes
    ----------
    low_rank, sparse : (m, n) ndarray
        L, which fills in the missing entries, and S, which is zero there.
    rank : int
        The rank of L. On noisy data it counts many tiny singular values.
    n_iter : int
        How many iterations ran.
    converged : bool
        Whether they met the stopping rule.
    residuals, objectives : (n_iter,) ndarray
        The relative ‖M − L − S‖, and ‖L‖* + λ‖M − L‖₁, after each iteration.
    """

    low_rank: Floats = field(repr=False)
    sparse: Floats = field(repr=False)
    rank: int
    n_iter: int
    converged: bool
    residuals: Floats = field(repr=False)
    objectives: Floats = field(repr=False)


class _Iteration(NamedTuple):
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

    Parameters
    ----------
    M : (m, n) array_like
        Real numbers, with NaN or a mask where missing. It is never changed.
    lam : float, optional
        λ in min ‖L‖* + λ‖S‖₁ [1]_. More moves entries from S to L. By default 1/√max(m, n),
        and more in rows and columns that have missing entries.
    tol : float, optional
        Stop when ‖M − L − S‖ ≤ tol · ‖M‖ and the iterates have settled. By default 1e-7 in
        float64 and 1e-5 in float32.
    max_iter : int, optional
        Give up after this many iterations, with a RuntimeWarning.
    progress : callable, optional
        Called after each iteration with its number, from 1, and its residual.

    Returns
    -------
    result : PCPResult
        L and S, in float32 if that holds every value of M's type, and otherwise in float64.

    References
    ----------
    .. [1] E. Candès, X. Li, Y. Ma and J. Wright, "Robust Principal Component Analysis?",
           Journal of the ACM 58(3), 2011.

    Examples
    --------
    >>> M = np.ones((20, 10))
    >>> M[3, 4] = 9
    >>> result = pcp(M)
    >>> result.rank, np.argwhere(result.sparse > 1).tolist()
    (1, [[3, 4]])
    """
    matrix = as_matrix(M)
    dtype = float_type(matrix.dtype)
    tol = (SINGLE_TOL if dtype == np.float32 else DOUBLE_TOL) if tol is None else float(tol)
    for name, value in ("lam", lam), ("tol", tol):
        if value is not None and not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a positive number, not {value}")
    if not isinstance(max_iter, int | np.integer) or max_iter < 1:
        raise InputError(f"max_iter must be a whole number of at least 1, not {max_iter}")
    peak = largest_magnitude(matrix)
    if peak == 0:
        low_rank, sparse = np.zeros_like(matrix, dtype), np.zeros_like(matrix, dtype)
        return PCPResult(low_rank, sparse, 0, 0, True, np.empty(0), np.empty(0))

    tall = matrix.shape[0] >= matrix.shape[1]
    wide = matrix.T if tall else matrix
    missing_share = float(np.isnan(matrix).mean()) if np.isnan(matrix.min()) else 0
    lam, weights = _default_lam(wide, missing_share) if lam is None else (float(lam), None)
    shift = safe_shift(peak, dtype)
    peak, typical = math.ldexp(peak, shift), _typical_magnitude(wide, shift)
    # A float64 solve takes its early steps in float32, at twice the speed, if the data allow.
    start_single = matrix.size > SMALL_SIZE and shift == 0 and peak < 1e6 * typical
    iterate = Iterate(wide, shift, weights, np.float32 if start_single else dtype)
    history = []
    with blocks.serial_blas():
        for latest in _solve(iterate, dtype, peak, typical, missing_share, lam, tol, max_iter):
            history.append(latest)
            if progress is not None:
                progress(len(history), latest.residual)
    low_rank, sparse = iterate.finish()
    if not latest.converged:
        warnings.warn(
            f"pcp did not converge in {max_iter} iterations (residual {latest.residual:.1e}, "
            f"tol {tol:.1e}, {dtype}); raise max_iter or tol",
            RuntimeWarning,
            stacklevel=2,
        )
    return PCPResult(
        low_rank.T if tall else low_rank,
        sparse.T if tall else sparse,
        latest.rank,
        len(history),
        latest.converged,
        np.array([each.residual for each in history]),
        shifted(np.array([each.objective for each in history]), -shift),
    )


def peak_bytes(shape: tuple[int, int], dtype: DTypeLike) -> int:
    """The most memory that `pcp` allocates for such a matrix, beyond the matrix itself."""
    rows, columns = sorted(shape)
    if rows == 0:
        return 0
    width = blocks.block_width((rows, columns), rows)
    per_thread = 4 * rows * width + 3 * rows**2
    entries = (2 * rows + 1) * columns + blocks.thread_count(columns, width) * per_thread
    return entries * float_type(dtype).itemsize + 8 * 8 * rows**2  # The last is LAPACK's.


def _default_lam(matrix: NDArray[Any], missing_share: float) -> tuple[float, Weights]:
    """λ = 1/√(p · max(m, n)) where a share p of the entries is observed, as a number and weights.

    Each entry has its own p: its row's count of observed entries times its column's, over the
    total. With one p for all, rows and columns that have few entries would be taken for outliers.
    """
    if not missing_share:
        return 1 / math.sqrt(max(matrix.shape)), None
    counts = [np.count_nonzero(~np.isnan(matrix), axis) for axis in (1, 0)]
    long_side = max(map(np.count_nonzero, counts))  # Empty rows and columns play no part.
    rows, columns = ((count.clip(1) ** -0.5).astype(np.float32) for count in counts)
    return math.sqrt(counts[0].sum() / long_side), (rows, columns)


def _solve(
    iterate: Iterate,
    dtype: np.dtype[np.floating[Any]],
    peak: float,
    typical: float,
    missing_share: float,
    lam: float,
    tol: float,
    max_iter: int,
) -> Iterator[_Iteration]:
    """Iterate until converged or `max_iter`; either way the last step keeps its L.

    Singular values are those of μ(M − S) + Y, so their threshold is always 1.
    """
    rows, size = iterate.shape[0], math.prod(iterate.shape)
    # The share of the objective that a step may still be worth when μ grows or the solver stops.
    objective_tol = min(20 * tol, 2e-5) * min(max(size / SMALL_SIZE, 0.05), 1)

    empty = Spectrum(np.empty(0), np.empty((rows, 0)))
    spectrum, norm = iterate.spectrum(1 / peak, _probe(empty, 1, iterate.dtype))
    start = 2 / float(spectrum.values[0])  # The first threshold is half the largest singular value.
    mu, norm = start / peak, norm * peak
    spectrum = Spectrum(spectrum.values * start, spectrum.vectors)
    growth, residual = MAX_GROWTH, math.inf

    for iteration in range(1, max_iter + 1):
        last = iteration == max_iter
        if iterate.dtype != dtype and (last or residual <= max(SINGLE_TOL, 8 * tol)):
            iterate.convert(dtype)
        keep_low_rank = last or residual <= 8 * tol
        rank = int(np.count_nonzero(spectrum.values > 1))
        # A sketch that found too few values below the threshold may have missed some above it.
        rank_known = len(spectrum.values) >= min(rows, rank + OVERSAMPLING // 2)
        shrunk = spectrum.values[:rank] - 1
        spectrum, norms = iterate.step(
            _svt_factors(spectrum, rank, mu, iterate.dtype),
            lam=lam,
            mu=mu,
            next_mu=mu * growth,
            relaxation=RELAXATION if iteration > 1 else 1,
            probe=_probe(spectrum, growth, iterate.dtype),
            keep_low_rank=keep_low_rank,
        )

        # Outliers can make ‖M‖ so large that any L would pass, so they are left out of it.
        nuclear, frobenius = float(shrunk.sum()), math.sqrt(shrunk @ shrunk)
        reference = min(mu * norm, max(frobenius, 4 * mu * typical * math.sqrt(size)))
        residual = norms.primal / reference if reference > 1e-3 else 1.0
        dual_tol = math.sqrt(objective_tol * (nuclear + norms.multiplier**2))
        within_tol = residual <= tol and norms.dual <= dual_tol
        converged = keep_low_rank and rank_known and within_tol
        yield _Iteration(rank, residual, nuclear / mu + lam * norms.l1, converged)
        if converged:
            return

        mu *= growth
        # Beyond this μ, the threshold of 1 is lost in the rounding of the largest singular value.
        resolvable = spectrum.values[0] * np.finfo(iterate.dtype).eps < 0.25
        growth = _growth(norms, dual_tol, missing_share) if rank_known and resolvable else 1


def _svt_factors(spectrum: Spectrum, rank: int, mu: float, dtype: DTypeLike) -> list[Floats]:
    """V diag(1 − 1/σ) Vᵀ / μ, which takes the target to L: whole, or as two thinner factors."""
    vectors = np.ascontiguousarray(spectrum.vectors[:, :rank])
    weighted = vectors * ((1 - 1 / spectrum.values[:rank]) / mu)
    factors = (weighted, vectors.T) if 2 * rank < len(vectors) else (weighted @ vectors.T,)
    return [factor.astype(dtype, copy=False) for factor in factors]


def _growth(norms: Norms, dual_tol: float, missing_share: float) -> float:
    """The factor by which to raise μ.

    A larger μ closes the gap M − L − S, but shortens every later step. Raised on a fixed schedule,
    it freezes L short of the optimum with a residual of zero. So it rises only while the dual
    residual is below its tolerance, plus a share of the primal one that fades as Y settles.
    """
    y_change = norms.primal / (norms.multiplier or math.inf)
    dual_limit = dual_tol + min(0.3 + 20 * y_change, 1.55) * norms.primal
    most = MAX_GROWTH if y_change > 0.02 else SETTLED_GROWTH
    dual = norms.dual * (1 + MISSING_DAMPING * missing_share)
    return most if dual_limit >= most * dual else max(dual_limit / dual, 1)


def _probe(spectrum: Spectrum, growth: float, dtype: np.dtype[np.floating[Any]]) -> Gram | Sketch:
    """The cheapest way to find the next target's singular values above 1, given this one's."""
    values, vectors = spectrum
    rows, known = vectors.shape
    if rows >= SKETCH_FROM:
        rank = int(np.count_nonzero(values > 1))
        width = rank + max(OVERSAMPLING, rank if rank == known else rank // 8)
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
