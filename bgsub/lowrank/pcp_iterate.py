"""The large arrays of a pursuit, and the one sweep over them that an iteration takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bgsub.lowrank import blocks, pcp_kernels
from bgsub.lowrank.matrix import Floats, shifted
from bgsub.lowrank.spectrum import Gram, Sketch, Spectrum


class Norms(NamedTuple):
    """What a step measured."""

    primal: float  # ‖μ(M − L − S)‖, which is also the change in Y.
    dual: float  # ‖μ ΔS‖, by which Y misses being a subgradient of ‖L‖*.
    multiplier: float  # ‖Y‖
    misfit: float  # ‖M − L‖₁


class Iterate:
    """S and Y for the wide matrix M = `matrix` · 2^`shift`, starting from zero.

    It owns two arrays of M's size, which end up as L and S: a working copy of M, and the state W
    that `pcp_kernels` describes. The "target" is μ(M − S) + Y.
    """

    def __init__(self, matrix: NDArray[Any], shift: int, dtype: DTypeLike) -> None:
        self._matrix, self._shift = matrix, shift
        self._data: Floats = np.empty(matrix.shape, dtype)
        self._state: Floats = np.zeros(matrix.shape, dtype)
        self._loaded = False
        self._bound = math.inf  # The λ/μ of the last step.
        self._carry = 0.0  # The μ of the last step over that of the next.

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        return self._state.dtype

    def convert(self, dtype: DTypeLike) -> None:
        """Go on in another float type."""
        del self._data
        self._state = self._state.astype(dtype)
        self._data = np.empty_like(self._state)
        self._loaded = False

    def survey(self, mu: float, probe: Gram | Sketch) -> tuple[Spectrum, float]:
        """The target's spectrum and Frobenius norm."""
        scalars = np.array([self._bound, self._carry, mu], self.dtype)

        def visit(columns: slice) -> tuple[Floats, float]:
            target, scratch = self._target(columns, scalars, probe)
            return probe.summarize(target, scratch), float(np.vdot(target, target))

        total, squares = self._sum(visit, probe)
        return probe.spectrum(total), math.sqrt(squares)

    def step(
        self,
        shrinkage: tuple[Floats, ...],
        *,
        lam: float,
        mu: float,
        next_mu: float,
        relaxation: float,
        probe: Gram | Sketch,
        keep: bool,
    ) -> tuple[Spectrum, Norms]:
        """Set L to the product of `shrinkage` and the target, then update S and Y.

        Returns the spectrum of the next target. L is dropped block by block unless `keep` is
        set: then it takes the place of the copy of M, which a further step has to load again.
        """
        following = lam / mu, mu / next_mu, next_mu
        with np.errstate(over="ignore"):  # An infinite bound is as good as a huge one.
            scalars = np.array([self._bound, self._carry, mu, *following, relaxation], self.dtype)
        first, *others = shrinkage

        def visit(columns: slice) -> tuple[Floats, Floats]:
            target, scratch = self._target(columns, scalars, probe)
            low = scratch[: len(target)]
            np.dot(first, others[0] @ target if others else target, out=low)
            sums = pcp_kernels.update(self._data, self._state, columns.start, low, target, scalars)
            if keep:
                self._data[:, columns] = low
            return probe.summarize(target, scratch), np.array(sums)

        total, sums = self._sum(visit, probe)
        self._bound, self._carry = following[:2]
        self._loaded = not keep
        primal, dual, multiplier = np.sqrt(sums[:3]).tolist()
        return probe.spectrum(total), Norms(primal, dual, multiplier, float(sums[3]))

    def finish(self) -> tuple[Floats, Floats]:
        """L and S in the matrix's own units, after a step that kept L."""
        bound = min(self._bound, float(np.finfo(self.dtype).max))

        def visit(columns: slice) -> None:
            excess = shifted(self._matrix[:, columns], self._shift) - self._state[:, columns]
            excess -= excess.clip(-bound, bound)
            excess[np.isnan(excess)] = 0
            self._state[:, columns] = shifted(excess, -self._shift)
            if self._shift:
                self._data[:, columns] = shifted(self._data[:, columns], -self._shift)

        blocks.for_each(visit, self._state.shape)
        return self._data, self._state

    def _target(
        self, columns: slice, scalars: Floats, probe: Gram | Sketch
    ) -> tuple[Floats, Floats]:
        """A block of the target, and scratch space that fits both it and the probe."""
        if not self._loaded:
            self._data[:, columns] = shifted(self._matrix[:, columns], self._shift)
        rows = len(self._data)
        # One allocation for both, which the allocator then reuses from block to block.
        space = np.empty((rows + max(rows, probe.width), columns.stop - columns.start), self.dtype)
        pcp_kernels.fill_target(self._data, self._state, columns.start, space[:rows], scalars)
        return space[:rows], space[rows:]

    def _sum(
        self, visit: Callable[[slice], tuple[Floats, Any]], probe: Gram | Sketch
    ) -> tuple[Floats, Any]:
        shape = self._state.shape
        with blocks.sweep(visit, shape[1], blocks.block_width(shape, probe.width)) as results:
            total, sums = next(results)
            total = total.astype(np.float64, copy=False)
            for summary, more in results:
                total += summary
                sums += more
        self._loaded = True
        return total, sums
