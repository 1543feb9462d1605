"""Repeat the iteration of admm.py: on a small matrix as a whole, and on a large one in blocks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 (Kernels multiply with its BLAS, which `serial_blas` has to find.)
from numpy.typing import DTypeLike, NDArray

from bgsub.lowrank import admm, blocks
from bgsub.lowrank.matrix import Floats, shifted
from bgsub.lowrank.spectrum import Gram, Sketch, Spectrum

RELAXATION = 1.5  # How far past L a step aims: 1 is plain ADMM, and 2 no longer converges.
DOUBLE_FROM = 5e-6  # The residual at which float32 hands over. Lower, its rounding begins to show.
SKETCH_FROM = 128  # Rows. Below this, finding every singular value costs little more than a few.
WHOLE_SIZE = 50_000  # Entries. Up to this, one compiled loop is faster than sweeps over blocks.
OVERSAMPLING = 16  # Directions that a sketch follows beyond the rank, to notice the rank growing.
BATCH = 50  # Iterations on a small matrix between chances for progress and Ctrl-C.
NEAR_THE_END = 4  # Within this many times `tol`, a step keeps its L in case it is the last.


def is_solved_whole(shape: tuple[int, ...]) -> bool:
    """Whether to use `Iterate.whole`. It needs all singular vectors; a sketch has only some."""
    return math.prod(shape) <= WHOLE_SIZE and min(shape) < SKETCH_FROM


class Iterate:
    """S and Y for the wide matrix M = `matrix` · 2^`shift`, starting from zero.

    It owns two arrays of M's size, which end up as L and S: a working copy of M, and the W that
    `admm` describes. `peak` is M's largest magnitude, and `norm` is ‖M‖. The `first_threshold` is
    a share of the largest singular value.
    """

    def __init__(
        self,
        matrix: NDArray[Any],
        shift: int,
        peak: float,
        lam: float,
        weights: admm.Weights,
        dtype: DTypeLike,
        first_threshold: float,
    ) -> None:
        self._matrix, self._shift, self._lam, self._weights = matrix, shift, lam, weights
        self._M: Floats = np.empty(matrix.shape, dtype)
        self._W: Floats = np.zeros(matrix.shape, dtype)
        self._holds_M = False
        self._mus = [0, 1 / peak, 0]  # Of the last step, this one and the next.

        nothing = Spectrum(np.empty(0), np.empty((len(matrix), 0)))
        (values, vectors), squares = self._sweep([], _probe(nothing, 1, self._W.dtype))
        start = 1 / (first_threshold * float(values[0]))
        self._spectrum, self.norm = Spectrum(values * start, vectors), math.sqrt(squares) * peak
        self._mus = [0, start / peak, admm.MAX_GROWTH * start / peak]

    def whole(self, rules: admm.Rules, max_iter: int) -> Iterator[admm.Review]:
        """Iterate in float64 until converged or `max_iter`."""
        block, scalars = (self._M, self._W, 0, self._weights), self._scalars()
        vectors, self._M = self._spectrum.vectors.T.copy(), np.empty_like(self._M)
        for done in range(0, max_iter, BATCH):
            count = min(BATCH, max_iter - done)
            reviews = admm.iterate_whole(block, scalars, rules, vectors, self._M, count)
            yield from reviews
            if reviews[-1].converged:
                break
        self._mus = scalars[2:].tolist()

    def in_blocks(
        self, rules: admm.Rules, max_iter: int, dtype: DTypeLike
    ) -> Iterator[admm.Review]:
        """Iterate until converged or `max_iter`. The last iterations are in `dtype`."""
        residual = math.inf
        for iteration in range(1, max_iter + 1):
            may_end = iteration == max_iter or residual <= NEAR_THE_END * rules.tol
            if self._W.dtype != dtype and (may_end or residual <= DOUBLE_FROM):
                del self._M
                self._W = self._W.astype(dtype)
                self._M, self._holds_M = np.empty_like(self._W), False
            spectrum, (_, mu, next_mu), working = self._spectrum, self._mus, self._W.dtype
            values, svt = spectrum.values, _svt_factors(spectrum, mu, working)
            probe = _probe(spectrum, next_mu / mu, working)
            self._spectrum, sums = self._sweep(svt, probe, keep_low_rank=may_end)

            latest = admm.review(rules, mu, values, tuple(sums), float(np.finfo(working).eps))
            # A sketch that found too few values below the threshold may have missed some above it.
            if len(values) < min(len(self._W), latest.rank + OVERSAMPLING // 2):
                latest = latest._replace(converged=False, growth=1)
            self._mus = [mu, next_mu, next_mu * latest.growth]
            yield latest._replace(converged=latest.converged and may_end)
            if latest.converged and may_end:
                return
            residual = latest.residual

    def finish(self) -> tuple[Floats, Floats]:
        """L and S in the matrix's own units, after the last iteration."""
        lam, _, last_mu, _, _ = self._scalars()
        with np.errstate(over="ignore"):
            threshold, weights = lam / last_mu, self._weights

        def visit(columns: slice) -> None:
            limit = np.outer(threshold * weights[0], weights[1][columns]) if weights else threshold
            sparse = shifted(self._matrix[:, columns], self._shift) - self._W[:, columns]
            sparse -= sparse.clip(-limit, limit)
            sparse[np.isnan(sparse)] = 0
            self._W[:, columns] = shifted(sparse, -self._shift)
            if self._shift:
                self._M[:, columns] = shifted(self._M[:, columns], -self._shift)

        blocks.sweep(visit, self._W.shape)
        return self._M, self._W

    def _scalars(self) -> Floats:
        """The kernels' numbers, in the arrays' float type so that the arithmetic stays in it."""
        with np.errstate(over="ignore"):  # An infinite λ is as good as a huge one.
            return np.array([self._lam, RELAXATION, *self._mus], self._W.dtype)

    def _sweep(
        self, svt: list[Floats], probe: Gram | Sketch, *, keep_low_rank: bool = False
    ) -> tuple[Spectrum, Any]:
        """Take `admm.step` on each block, and find the next target's spectrum while it is in cache.

        With that come the step's sums. Without `svt` there is no step, and the sum is of squares.
        L is dropped block by block. If kept, it replaces the copy of M until the next sweep.
        """
        M, W, rows = self._M, self._W, len(self._M)
        scalars = self._scalars()

        def visit(columns: slice) -> tuple[Floats, Any]:
            if not self._holds_M:
                M[:, columns] = shifted(self._matrix[:, columns], self._shift)
            weights = self._weights and (self._weights[0], self._weights[1][columns])
            block = M, W, columns.start, weights
            # One allocation for both, which the allocator then reuses from block to block.
            space = np.empty((rows + max(rows, probe.width), columns.stop - columns.start), W.dtype)
            target, scratch = space[:rows], space[rows:]
            admm.fill_target(block, scalars, target)
            L = scratch[:rows]
            sums = admm.step(block, scalars, svt, target, L) if svt else np.vdot(target, target)
            if keep_low_rank:
                M[:, columns] = L
            return probe.summarize(target, scratch), sums

        summary, sums = blocks.sweep(visit, W.shape, probe.width)
        self._holds_M = not keep_low_rank
        return probe.spectrum(summary), sums


def _svt_factors(spectrum: Spectrum, mu: float, dtype: DTypeLike) -> list[Floats]:
    """V diag(1 − 1/σ) Vᵀ / μ, which takes the target to L: whole, or as two thinner factors."""
    values, vectors = spectrum
    rank = np.count_nonzero(values > 1)
    vectors = np.ascontiguousarray(vectors[:, :rank])
    weighted = vectors * ((1 - 1 / values[:rank]) / mu)
    factors = (weighted, vectors.T) if 2 * rank < len(vectors) else (weighted @ vectors.T,)
    return [factor.astype(dtype, copy=False) for factor in factors]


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
