"""Principal component analysis, with one column per sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class PCAResult:
    """M ≈ mean + scale · (directions @ coefficients)."""

    directions: Floats  # (features, rank)
    coefficients: Floats  # (rank, samples)
    mean: Floats  # (features,)
    scale: Floats  # (features,)
    singular_values: Floats  # All min(features, samples) of them.
    variance: Floats
    explained: Floats
    rank: int

    @cached_property
    def low_rank(self) -> Floats:
        """The approximation of M."""
        return (self.coefficients.T @ self.directions.T * self.scale + self.mean).T


def pca(
    M: ArrayLike, rank: int | None = None, *, center: bool = True, standardize: bool = False
) -> PCAResult:
    """Centre the rows of M, then truncate its SVD."""
    given = np.asarray(M)
    data = np.asarray(given, np.result_type(given.dtype, np.float32))
    mean = data.mean(axis=1) * center
    scale = data.std(axis=1, ddof=1) if standardize else np.ones_like(mean)
    scale[scale == 0] = 1
    u, s, vt = np.linalg.svd((data - mean[:, None]) / scale[:, None], full_matrices=False)
    if rank is None:
        rank = max(1, int(np.argmax(np.linspace(s[0], s[-1], len(s)) - s)))
    variance = s**2 / max(1, data.shape[1] - 1)
    explained = variance / (variance.sum() or 1)
    coefficients = s[:rank, None] * vt[:rank]
    return PCAResult(u[:, :rank], coefficients, mean, scale, s, variance, explained, rank)
