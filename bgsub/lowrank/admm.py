"""One iteration of ADMM for min ‖L‖* + λ‖S‖₁ subject to L + S = M: three steps, and a review.

One matrix, W, stores both S and the multiplier Y. M − W is what step 2 last shrank: S is the part
that remained, and Y/μ the part that was clipped off. The steps use M − S, the "inliers", in place
of S. That stays at the size of L, so an outlier costs no precision, however large it is.

Step 1 works on the "target", μ(M − S) + Y. At this scale, its threshold is always 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bgsub.jit import kernel
from bgsub.lowrank.matrix import Floats

MAX_GROWTH = 2.0  # Of μ in a step. More saves steps, but leaves stray small singular values.
SETTLED_GROWTH = 1.5  # The same once Y barely moves. More leaves stray small entries in S.
# A hasty solve lets μ grow at a dual residual this many times the usual, but by less at a time.
# More of either saves steps, and ends farther from the optimum.
HASTE, HASTY_GROWTH = 1.4, 1.75
MISSING_DAMPING = 5  # Slows μ by the missing share. Less stops short of the optimum; more is slow.

Scalar = np.floating[Any]
Weights = tuple[Floats, Floats] | None  # A factor on λ for each row and each column, if any.
Block = tuple[Floats, Floats, int, Weights]  # All of M and W; the block's first column and weights.
Scalars = Floats  # λ, the over-relaxation, and μ of the last step (at first 0), this and the next.
Sums = tuple[float, float, float, float]  # ‖μ(M − L − S)‖², ‖μ ΔS‖², ‖Y‖² and ‖M − L‖₁.


class Rules(NamedTuple):
    """What `review` judges an iteration by."""

    lam: float
    tol: float
    objective_tol: float  # The share of the objective that a step may still be worth at the end.
    norm: float  # ‖M‖
    inlier_norm: float  # The most that ‖M‖ would be without its outliers.
    missing_share: float
    hasty: bool


class Review(NamedTuple):
    """Where an iteration has got to, and the factor by which to raise μ."""

    rank: int
    residual: float
    objective: float
    converged: bool
    growth: float


def step(block: Block, scalars: Scalars, svt: list[Floats], target: Floats, L: Floats) -> Sums:
    """The three steps. They update W, fill `L`, and leave the next target in `target`.

    The product of the factors `svt` shrinks the target's singular values.
    """
    # 1. Singular value thresholding: L = SVT(M − S + Y/μ, 1/μ).
    np.dot(svt[0], svt[1] @ target if len(svt) > 1 else target, out=L)
    return _steps_2_and_3(block, scalars, target, L)


@kernel
def _steps_2_and_3(block: Block, scalars: Scalars, target: Floats, L: Floats) -> Sums:
    M, W, start, weights = block
    lam, relaxation, last_mu, mu, next_mu = scalars
    relaxation = relaxation if last_mu else np.float32(1)
    old_threshold, old_rescale, threshold = lam / last_mu, last_mu / mu, lam / mu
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

            w[j], x[j] = new_w, inliers * next_mu + y
            error = abs(m[j] - low_rank[j])
            row_primal += ((inliers - low_rank[j]) * mu) ** 2
            row_dual += ((inliers - old_inliers) * mu) ** 2
            row_multiplier += y * y
            row_l1 += weight * error if error == error else np.float32(0)
        primal, dual = primal + float(row_primal), dual + float(row_dual)
        multiplier, l1 = multiplier + float(row_multiplier), l1 + float(row_l1)
    return primal, dual, multiplier, l1


@kernel
def review(rules: Rules, mu: float, values: Floats, sums: Sums, eps: float) -> Review:
    """Judge the steps that gave `sums`, from a target with these singular values and precision.

    A larger μ closes the gap M − L − S, but shortens every later step. Raised on a fixed schedule,
    it freezes L short of the optimum with a residual of zero. So it rises only while the dual
    residual is below its tolerance, plus a share of the primal one that fades as Y settles.
    """
    primal, dual, multiplier = math.sqrt(sums[0]), math.sqrt(sums[1]), math.sqrt(sums[2])
    rank, nuclear, squares = 0, 0.0, 0.0
    for value in values:
        if value > 1:
            rank, nuclear, squares = rank + 1, nuclear + value - 1, squares + (value - 1) ** 2
    # Outliers can make ‖M‖ so large that any L would pass, so they are left out of it.
    reference = min(mu * rules.norm, max(math.sqrt(squares), mu * rules.inlier_norm))
    residual = primal / reference if reference > 1e-3 else 1.0
    dual_tol = math.sqrt(rules.objective_tol * (nuclear + multiplier**2))
    converged = residual <= rules.tol and dual <= dual_tol

    y_change = primal / multiplier if multiplier else 0.0
    haste, most = (HASTE, HASTY_GROWTH) if rules.hasty else (1.0, MAX_GROWTH)
    most = most if y_change > 0.02 else SETTLED_GROWTH
    dual_limit = dual_tol + haste * min(0.3 + 20 * y_change, 1.55) * primal
    dual *= 1 + MISSING_DAMPING * rules.missing_share
    growth = most if dual_limit >= most * dual else max(dual_limit / dual, 1.0)
    if math.sqrt(squares) * eps > 0.25:  # The threshold of 1 is about to be lost in rounding.
        growth = 1.0
    return Review(rank, residual, nuclear / mu + rules.lam * sums[3], converged, growth)


@kernel
def iterate_whole(
    block: Block, scalars: Scalars, rules: Rules, vectors: Floats, L: Floats, count: int
) -> list[Review]:
    """Up to `count` iterations on a float64 matrix so small that Python's calls would cost most.

    The rows of `vectors` are roughly the target's singular vectors. They and `scalars` are updated.
    """
    target, values = np.empty_like(L), np.empty(len(L))
    fill_target(block, scalars, target)
    reviews = []
    for _ in range(count):
        mu, next_mu = scalars[3], scalars[4]
        rotated = np.dot(vectors, target)
        _jacobi_sweep(rotated, vectors, values)
        for i, row in enumerate(rotated):  # Step 1, in the basis of the singular vectors.
            for j in range(len(row)):
                row[j] *= (1 - 1 / values[i]) / mu if values[i] > 1 else 0
        np.dot(vectors.T, rotated, L)
        sums = _steps_2_and_3(block, scalars, target, L)
        latest = review(rules, mu, values, sums, float(np.finfo(L.dtype).eps))
        reviews.append(latest)
        scalars[2], scalars[3], scalars[4] = mu, next_mu, next_mu * latest.growth
        if latest.converged:
            break
    return reviews


@kernel
def _jacobi_sweep(rows: Floats, vectors: Floats, lengths: Floats) -> None:
    """Turn each pair of `rows` to a right angle, and `vectors` with them. Fills in their `lengths`.

    Repeated, this is the one-sided Jacobi SVD. The target changes so little between iterations
    that one sweep keeps up, for a fraction of the cost of LAPACK starting anew.
    """
    squares = np.empty_like(lengths)
    for i in range(len(rows)):
        squares[i] = _dot(rows[i], rows[i])
    for i in range(len(rows)):
        for j in range(i + 1, len(rows)):
            product, gap = _dot(rows[i], rows[j]), (squares[j] - squares[i]) / 2
            if abs(product) > 1e-12:
                tangent = product / (gap + math.copysign(math.sqrt(gap**2 + product**2), gap))
                _rotate(rows[i], rows[j], tangent)
                _rotate(vectors[i], vectors[j], tangent)
                squares[i] -= tangent * product
                squares[j] += tangent * product
        lengths[i] = math.sqrt(_dot(rows[i], rows[i]))


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel
def _rotate(a: Floats, b: Floats, tangent: float) -> None:
    cosine = 1 / math.sqrt(1 + tangent**2)
    for k in range(len(a)):
        a[k], b[k] = cosine * (a[k] - tangent * b[k]), cosine * (b[k] + tangent * a[k])


@kernel
def fill_target(block: Block, scalars: Scalars, target: Floats) -> None:
    """Write the target, μ(M − S) + Y."""
    M, W, start, weights = block
    lam, _, last_mu, mu, _ = scalars
    for i in range(len(target)):
        m, w, x = M[i][start:], W[i][start:], target[i]
        for j in range(len(x)):
            clipped = _clip(m[j] - w[j], _weight(weights, i, j) * (lam / last_mu))
            x[j] = (w[j] + clipped) * mu + clipped * last_mu


@kernel
def _weight(weights: Weights, i: int, j: int) -> Scalar:
    return np.float32(1) if weights is None else weights[0][i] * weights[1][j]


@kernel
def _clip(value: Scalar, limit: Scalar) -> Scalar:
    """Clip to ±limit. A missing entry (NaN) gives 0, which frees it from the constraint."""
    value = value if value == value else np.float32(0)
    value = value if value < limit else limit
    return value if value > -limit else -limit
