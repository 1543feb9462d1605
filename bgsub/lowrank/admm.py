"""The three steps of ADMM for min ‖L‖* + λ‖S‖₁ subject to L + S = M, on a block of columns.

One matrix, W, stores both S and the multiplier Y. M − W is what step 2 last shrank: S is the part
that remained, and Y/μ the part that was clipped off. The steps use M − S, the "inliers", in place
of S. That stays at the size of L, so an outlier costs no precision, however large it is.
"""

from typing import Any

import numpy as np

from bgsub.jit import kernel
from bgsub.lowrank.matrix import Floats

Scalar = np.floating[Any]
Weights = tuple[Floats, Floats] | None  # A factor on λ for each row and each column, if any.
Block = tuple[Floats, Floats, int, Weights]  # All of M and W; the block's first column and weights.
Sums = tuple[float, float, float, float]  # ‖μ(M − L − S)‖², ‖μ ΔS‖², ‖Y‖² and ‖M − L‖₁.


def step(block: Block, scalars: Floats, svt: list[Floats], target: Floats, L: Floats) -> Sums:
    """One iteration. It updates W, fills `L`, and leaves the next iteration's target in `target`.

    The product of the factors `svt` shrinks the target's singular values.
    """
    # 1. Singular value thresholding: L = SVT(M − S + Y/μ, 1/μ).
    fill_target(block, scalars, target)
    np.dot(svt[0], svt[1] @ target if len(svt) > 1 else target, out=L)
    return _steps_2_and_3(block, scalars, target, L)


@kernel
def _steps_2_and_3(block: Block, scalars: Floats, target: Floats, L: Floats) -> Sums:
    M, W, start, weights = block
    old_threshold, old_rescale, mu, threshold, rescale, next_mu, relaxation = scalars
    primal = dual = multiplier = l1 = 0.0
    for i in range(len(target)):
        m, w, x, low_rank = M[i][start:], W[i][start:], target[i], L[i]
        row_primal = row_dual = row_multiplier = row_l1 = scalars.dtype.type(0)
        for j in range(len(x)):
            weight = _weight(weights, i, j)
            clipped = _clip(m[j] - w[j], weight * old_threshold)
            old_inliers, y_over_mu = w[j] + clipped, old_rescale * clipped

            # 2. Soft thresholding: S = shrink(M − L + Y/μ, λ/μ), with L over-relaxed.
            new_w = old_inliers + relaxation * (low_rank[j] - old_inliers) - y_over_mu
            clipped = _clip(m[j] - new_w, weight * threshold)
            inliers = new_w + clipped

            # 3. Dual ascent: Y = Y + μ(M − L − S), which is μ times what step 2 clipped off.
            y = clipped * mu

            w[j], x[j] = new_w, (inliers + rescale * clipped) * next_mu
            error = abs(m[j] - low_rank[j])
            row_primal += ((inliers - low_rank[j]) * mu) ** 2
            row_dual += ((inliers - old_inliers) * mu) ** 2
            row_multiplier += y * y
            row_l1 += weight * error if error == error else np.float32(0)
        primal, dual = primal + float(row_primal), dual + float(row_dual)
        multiplier, l1 = multiplier + float(row_multiplier), l1 + float(row_l1)
    return primal, dual, multiplier, l1


@kernel
def fill_target(block: Block, scalars: Floats, target: Floats) -> None:
    """Write the target, μ(M − S) + Y. At this scale, step 1 thresholds at 1."""
    M, W, start, weights = block
    threshold, rescale, mu = scalars[:3]
    for i in range(len(target)):
        m, w, x = M[i][start:], W[i][start:], target[i]
        for j in range(len(x)):
            clipped = _clip(m[j] - w[j], _weight(weights, i, j) * threshold)
            x[j] = (w[j] + clipped + rescale * clipped) * mu


@kernel
def _weight(weights: Weights, i: int, j: int) -> Scalar:
    return np.float32(1) if weights is None else weights[0][i] * weights[1][j]


@kernel
def _clip(value: Scalar, limit: Scalar) -> Scalar:
    """Clip to ±limit. A missing entry (NaN) gives 0, which frees it from the constraint."""
    value = value if value == value else np.float32(0)
    value = value if value < limit else limit
    return value if value > -limit else -limit
