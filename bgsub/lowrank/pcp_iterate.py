"""The large arrays of `pcp`, and the one sweep over them that an iteration takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bgsub.lowrank import admm, blocks
from bgsub.lowrank.matrix import Floats, shifted
from bgsub.lowrank.spectrum import Gram, Sketch, Spectrum


class Norms(NamedTuple):
    """What a step measured."""

    primal: float  # ‖μ(M − L − S)‖, which is also the change in Y.
    dual: float  # ‖μ ΔS‖, by which Y misses being a subgradient of ‖L‖*.
    multiplier: float  # ‖Y‖
    l1: float  # ‖M − L‖₁, with the weights of the entries.


class Iterate:
    """S and Y for the wide matrix M = `matrix` · 2^`shift`, starting from zero.

    It owns two arrays of M's size, which end up as L and S: a working copy of M, and the W that
    `admm` describes.
    """

    def __init__(
        self, matrix: NDArray[Any], shift: int, weights: admm.Weights, dtype: DTypeLike
    ) -> None:
        self._matrix, self._shift, self._weights = matrix, shift, weights
        self.shape = matrix.shape
        self._M: Floats = np.empty(matrix.shape, dtype)
        self._W: Floats = np.zeros(matrix.shape, dtype)
        self._loaded = False
        self._last = math.inf, 0.0  # The last step's threshold λ/μ, and its μ over the next one's.

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        return self._W.dtype

    def convert(self, dtype: DTypeLike) -> None:
        """Go on in another float type."""
        del self._M
        self._W = self._W.astype(dtype)
        self._M = np.empty_like(self._W)
        self._loaded = False

    def spectrum(self, mu: float, probe: Gram | Sketch) -> tuple[Spectrum, float]:
        """The spectrum and the Frobenius norm of the target, μ(M − S) + Y."""
        scalars = self._scalars(mu)

        def visit(block: admm.Block, target: Floats, scratch: Floats) -> float:
            admm.fill_target(block, scalars, target)
            return float(np.vdot(target, target))

        spectrum, squares = self._sweep(visit, probe)
        return spectrum, math.sqrt(squares)

    def step(
        self,
        svt: list[Floats],
        *,
        lam: float,
        mu: float,
        next_mu: float,
        relaxation: float,
        probe: Gram | Sketch,
        keep_low_rank: bool,
    ) -> tuple[Spectrum, Norms]:
        """Take `admm.step` on every block, and find the spectrum of the next target.

        L is dropped block by block. If kept, it replaces the copy of M until the next step.
        """
        this = lam / mu, mu / next_mu
        scalars = self._scalars(mu, *this, next_mu, relaxation)

        def visit(block: admm.Block, target: Floats, scratch: Floats) -> Floats:
            low_rank, start = scratch[: len(target)], block[2]
            sums = admm.step(block, scalars, svt, target, low_rank)
            if keep_low_rank:
                self._M[:, start : start + target.shape[1]] = low_rank
            return np.array(sums)

        spectrum, sums = self._sweep(visit, probe)
        self._last, self._loaded = this, not keep_low_rank
        primal, dual, multiplier = np.sqrt(sums[:3]).tolist()
        return spectrum, Norms(primal, dual, multiplier, float(sums[3]))

    def finish(self) -> tuple[Floats, Floats]:
        """L and S in the matrix's own units, after a step that kept L."""
        threshold, weights = self._scalars()[0], self._weights

        def visit(columns: slice) -> None:
            limit = np.outer(threshold * weights[0], weights[1][columns]) if weights else threshold
            sparse = shifted(self._matrix[:, columns], self._shift) - self._W[:, columns]
            sparse -= sparse.clip(-limit, limit)
            sparse[np.isnan(sparse)] = 0
            self._W[:, columns] = shifted(sparse, -self._shift)
            if self._shift:
                self._M[:, columns] = shifted(self._M[:, columns], -self._shift)

        blocks.for_each(visit, self.shape)
        return self._M, self._W

    def _scalars(self, *more: float) -> Floats:
        """The kernels' numbers, in the arrays' float type so that the arithmetic stays in it."""
        with np.errstate(over="ignore"):  # An infinite threshold is as good as a huge one.
            return np.array([*self._last, *more], self.dtype)

    def _sweep(
        self, visit: Callable[[admm.Block, Floats, Floats], Any], probe: Gram | Sketch
    ) -> tuple[Spectrum, Any]:
        """Let `visit` fill each block of a target. Gives its spectrum, and the results' sum."""
        M, W, rows = self._M, self._W, len(self._M)

        def work(columns: slice) -> tuple[Floats, Any]:
            if not self._loaded:
                M[:, columns] = shifted(self._matrix[:, columns], self._shift)
            weights = self._weights and (self._weights[0], self._weights[1][columns])
            # One allocation for both, which the allocator then reuses from block to block.
            space = np.empty((rows + max(rows, probe.width), columns.stop - columns.start), W.dtype)
            target, scratch = space[:rows], space[rows:]
            result = visit((M, W, columns.start, weights), target, scratch)
            return probe.summarize(target, scratch), result

        with blocks.sweep(work, W.shape[1], blocks.block_width(W.shape, probe.width)) as results:
            total, sums = next(results)
            total = total.astype(np.float64, copy=False)
            for summary, more in results:
                total += summary
                sums += more
        self._loaded = True
        return probe.spectrum(total), sums
