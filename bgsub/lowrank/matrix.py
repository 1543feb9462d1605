"""Check a user's matrix, and choose the float type and the units in which to work on it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bgsub.errors import InputError

Floats = NDArray[np.floating[Any]]


def float_type(dtype: DTypeLike) -> np.dtype[np.floating[Any]]:
    """float32 if it holds every value of `dtype` exactly, otherwise float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def as_matrix(M: ArrayLike) -> NDArray[Any]:
    """View M as a 2-D array of real numbers. Masked entries become NaN."""
    matrix = np.asarray(M)
    if matrix.ndim != 2:
        raise InputError(
            f"M must be a 2-D matrix, but its shape is {matrix.shape}; "
            "reshape it to one column per sample or frame"
        )
    if matrix.size == 0:
        raise InputError(f"M is empty: its shape is {matrix.shape}")
    if matrix.dtype.kind not in "buif":
        raise InputError(f"M must hold real numbers, not {matrix.dtype}; convert it to float")
    if isinstance(M, np.ma.MaskedArray) and M.mask.any():
        return np.where(M.mask, float_type(matrix.dtype).type("nan"), matrix)
    return matrix


def largest_magnitude(matrix: NDArray[Any]) -> float:
    """The largest |entry|, NaN aside. Refuses infinity, and a matrix of nothing but NaN."""
    peak = max(float(np.fmax.reduce(matrix, None)), -float(np.fmin.reduce(matrix, None)))
    if math.isnan(peak):
        raise InputError("every entry of M is missing (NaN)")
    if math.isinf(peak):
        row, column = np.unravel_index(np.isinf(matrix).argmax(), matrix.shape)
        raise InputError(f"M[{row}, {column}] is infinite; replace it, or mark it missing with NaN")
    return peak


def safe_shift(peak: float, dtype: DTypeLike) -> int:
    """The power of two that takes data far from overflow and underflow; 0 for ordinary data."""
    exponent = math.frexp(peak)[1]
    return 0 if -20 <= exponent <= 42 else np.finfo(float_type(dtype)).maxexp // 3 - exponent


def shifted(values: NDArray[Any], shift: int) -> NDArray[Any]:
    """values · 2^shift, which is exact."""
    return np.ldexp(values, shift, dtype=float_type(values.dtype)) if shift else values
