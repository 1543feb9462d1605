"""Principal component pursuit: min ‖L‖* + λ‖S‖₁ subject to L + S = M.

This file sets the problem up, admm.py has one iteration, and pcp_iterate.py repeats it.
docs/matrices.md explains the choices.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bgsub.errors import InputError
from bgsub.lowrank import blocks
from bgsub.lowrank.admm import Rules, Weights
from bgsub.lowrank.matrix import (
    Floats,
    as_matrix,
    float_type,
    largest_magnitude,
    safe_shift,
    shifted,
)
from bgsub.lowrank.pcp_iterate import Iterate, is_solved_whole

SINGLE_TOL = 1e-5  # What float32 reaches with room to spare.
DOUBLE_TOL = 1e-7
SMALL_SIZE = 50_000  # Entries. Up to this, steps cost so little that we take more of them.
# A large matrix like video is solved in haste: its sides differ by at least the first factor, and
# its entries lie between 0 and the second times a typical one. Others would lose more accuracy.
LONG, EVEN = 16, 32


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
    least = matrix.min()
    missing_share = float(np.isnan(matrix).mean()) if np.isnan(least) else 0.0
    lam, weights = _default_lam(wide, missing_share) if lam is None else (float(lam), None)
    shift = safe_shift(peak, dtype)
    peak, typical = math.ldexp(peak, shift), _typical_magnitude(wide, shift)
    small, whole = matrix.size <= SMALL_SIZE, is_solved_whole(wide.shape)
    # A large float64 solve takes its early steps in float32, at twice the speed, if the data allow.
    single = not small and not shift and peak < 1e6 * typical
    working = np.float64 if whole else np.float32 if single else dtype
    long = not small and wide.shape[1] >= LONG * len(wide)
    hasty = long and bool(least >= 0) and peak < EVEN * typical
    objective_tol = _objective_tol(tol, matrix.size, hasty)
    inlier_norm = 4 * typical * math.sqrt(matrix.size)
    # In video the first singular value dwarfs the others, so a high threshold only costs steps.
    first_threshold, history = 1 / 8 if hasty else 1 / 2, []
    with blocks.serial_blas():
        iterate = Iterate(wide, shift, peak, lam, weights, working, first_threshold)
        rules = Rules(lam, tol, objective_tol, iterate.norm, inlier_norm, missing_share, hasty)
        reviews = (
            iterate.whole(rules, max_iter) if whole else iterate.in_blocks(rules, max_iter, dtype)
        )
        for latest in reviews:
            history.append(latest)
            if progress is not None:
                progress(len(history), latest.residual)
    low_rank, sparse = (part.astype(dtype, copy=False) for part in iterate.finish())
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
    itemsize = 8 if is_solved_whole(shape) else float_type(dtype).itemsize
    return entries * itemsize + 8 * 8 * rows**2  # The last is LAPACK's.


def _objective_tol(tol: float, size: int, hasty: bool) -> float:
    """The tolerance in `Rules`. Less ends nearer the optimum and takes more steps."""
    return min((200 if hasty else 20) * tol, 2e-5) * min(max(size / SMALL_SIZE, 0.05), 1)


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


def _typical_magnitude(matrix: NDArray[Any], shift: int) -> float:
    """The median size of the non-zero entries, from a sample; infinite if that has none."""
    picks = np.arange(min(matrix.size, 4096))
    if matrix.size > len(picks):
        picks = picks * 2_654_435_761 % matrix.size  # A prime stride follows no row or column.
    sample = np.abs(shifted(matrix[np.divmod(picks, matrix.shape[1])], shift).astype(np.float64))
    sample = np.sort(sample[sample > 0])
    floor = float(np.finfo(float_type(matrix.dtype)).tiny) ** 0.7  # Keeps μ finite.
    return max(float(sample[len(sample) // 2]), floor) if len(sample) else math.inf
