"""The elementwise half of an ADMM iteration, fused into single passes over a block of columns.

One matrix, W, stands for both S and the multiplier Y. With U = clip(M − W, ±bound), or 0 where M
is missing, Y = μU and S = M − W − U. So K = W + U is M − S, the part of M that L has to match.
W stays at the size of L, so an outlier costs no precision, however large it is.

`data` and `state` are the whole of M and W; the other arrays are blocks from column `start` on.
Scalars come in the arrays' float type.
"""

from typing import Any

import numpy as np

from bgsub.jit import kernel
from bgsub.lowrank.matrix import Floats

Scalar = np.floating[Any]


@kernel
def _multiplier(value: Scalar, state: Scalar, bound: Scalar) -> Scalar:
    excess = value - state
    excess = excess if excess == excess else np.float32(0)
    excess = excess if excess < bound else bound
    return excess if excess > -bound else -bound


@kernel
def fill_target(data: Floats, state: Floats, start: int, target: Floats, scalars: Floats) -> None:
    """Write μ(M − S) + Y, the matrix whose singular values are to be thresholded at 1."""
    bound, carry, mu = scalars[0], scalars[1], scalars[2]
    rows, width = target.shape
    for row in range(rows):
        m, w, x = data[row][start:], state[row][start:], target[row]
        for j in range(width):
            u = _multiplier(m[j], w[j], bound)
            x[j] = (w[j] + u + carry * u) * mu


@kernel
def update(
    data: Floats, state: Floats, start: int, low: Floats, target: Floats, scalars: Floats
) -> tuple[float, float, float, float]:
    """Given L, soft-threshold S, update Y, and write the next target.

    Returns ‖μ(M − L − S)‖², ‖μ ΔS‖², ‖Y‖² and ‖M − L‖₁.
    """
    bound, carry, mu = scalars[0], scalars[1], scalars[2]
    next_bound, next_carry, next_mu, relaxation = scalars[3], scalars[4], scalars[5], scalars[6]
    rows, width = target.shape
    primal = dual = multiplier = misfit = 0.0
    for row in range(rows):
        m, w, x, fit = data[row][start:], state[row][start:], target[row], low[row]
        row_primal = row_dual = row_multiplier = row_misfit = scalars.dtype.type(0)
        for j in range(width):
            u = _multiplier(m[j], w[j], bound)
            kept = w[j] + u
            next_w = kept + relaxation * (fit[j] - kept) - carry * u
            next_u = _multiplier(m[j], next_w, next_bound)
            next_kept = next_w + next_u
            gap, step, y = (next_kept - fit[j]) * mu, (next_kept - kept) * mu, next_u * mu
            error = abs(m[j] - fit[j])
            w[j] = next_w
            x[j] = (next_kept + next_carry * next_u) * next_mu
            row_primal += gap * gap
            row_dual += step * step
            row_multiplier += y * y
            row_misfit += error if error == error else np.float32(0)
        primal += float(row_primal)
        dual += float(row_dual)
        multiplier += float(row_multiplier)
        misfit += float(row_misfit)
    return primal, dual, multiplier, misfit
