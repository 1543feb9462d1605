"""Principal component pursuit: min ‖L‖* + λ‖S‖₁ subject to L + S = M."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


@dataclass(frozen=True)
class PCPResult:
    """M = low_rank + sparse, and how the solver got there."""

    low_rank: NDArray[np.floating[Any]]
    sparse: NDArray[np.floating[Any]]
    rank: int
    n_iter: int
    converged: bool
    residuals: NDArray[np.float64]
    objectives: NDArray[np.float64]


def peak_bytes(shape: tuple[int, int], dtype: DTypeLike) -> int:
    """The most memory that `pcp` allocates for such a matrix, beyond the matrix itself."""
    return 6 * math.prod(shape) * np.result_type(dtype, np.float32).itemsize


def pcp(
    M: ArrayLike,
    *,
    lam: float | None = None,
    tol: float | None = None,
    max_iter: int = 1000,
    progress: Callable[[int, float], object] | None = None,
) -> PCPResult:
    """Split M into a low-rank and a sparse part. `progress` gets the iteration and its residual."""
    given = np.asarray(M)
    tall = given.shape[0] >= given.shape[1]
    data = np.asarray(given.T if tall else given, np.result_type(given.dtype, np.float32))
    lam = lam or 1 / math.sqrt(max(data.shape))
    tol = tol or (1e-5 if data.dtype == np.float32 else 1e-7)
    norm = float(np.linalg.norm(data)) or 1.0
    mu = 1.25 / norm
    sparse, dual = np.zeros_like(data), np.zeros_like(data)
    residuals, objectives = [], []
    for iteration in range(1, max_iter + 1):
        target = (data - sparse + dual).astype(np.float64)
        squares, vectors = np.linalg.eigh(target @ target.T)
        keep = squares > mu**-2
        values, vectors = np.sqrt(squares[keep]), vectors[:, keep]
        low = ((vectors * (1 - 1 / (mu * values))) @ (vectors.T @ target)).astype(data.dtype)
        state = data - low + dual
        dual = state.clip(-lam / mu, lam / mu)
        sparse = state - dual
        residuals.append(float(np.linalg.norm(data - low - sparse)) / norm)
        objectives.append(float((values - 1 / mu).sum() + lam * np.abs(data - low).sum()))
        if progress:
            progress(iteration, residuals[-1])
        if residuals[-1] <= tol:
            break
        mu *= 1.5
        dual /= 1.5
    return PCPResult(
        low.T if tall else low,
        sparse.T if tall else sparse,
        len(values),
        iteration,
        residuals[-1] <= tol,
        np.array(residuals),
        np.array(objectives),
    )
