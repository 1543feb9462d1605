"""A low-rank model that is fitted to some samples and then explains any other, robustly.

A sample x has three channels of any shape, and is modelled as

    x = (1 + gain + mixing) · mean + offset + Σₖ cₖ · basisₖ + sparse

where mixing is a matrix across the channels, and the offset applies to the first channel. Those
three are always there, so a change of level or of the balance between channels needs no learning.
`coefficients` are the offset, the gain, the mixing row by row without its first entry, and each c.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask
from bgsub.jit import kernel

# Points that the coefficients are estimated from: more are steadier, and slower.
PROBES = 512
# A direction is kept if it holds this many times the variance of the median one, which is noise.
ABOVE_NOISE = 3.0
# A direction is dropped if a single sample holds this share of its variance.
ONE_SAMPLE = 0.6
# Online, the directions learn this many times as fast as the mean.
TURNING = 2.0
# A change of under so many units is no novelty.
SLIGHT = 4.0
_FIXED = 10  # The coefficients before the first c.
_MAX_REWEIGHTINGS = 12
# Inverse variances of the offset, the gain, the mixing and each c. They settle what the data leave
# open, such as gain against offset in a flat sample.
_OFFSET_PRIOR, _GAIN_PRIOR, _MIXING_PRIOR, _BASIS_PRIOR = 0.1, 1.0, 30.0, 1.0


@dataclass(frozen=True, eq=False)
class Subspace:
    """`vectors` is (1 + rank, channels, ...): the mean, then directions of unit-variance c."""

    vectors: Floats

    @classmethod
    def fit(cls, samples: Floats, max_rank: int, smallest: float) -> Self:
        """The mean and leading directions of (n, channels, ...) samples.

        A direction whose typical effect on a point is below `smallest` is left out. The samples
        are centred in place.
        """
        count = len(samples)
        mean = samples.mean(axis=0)
        samples -= mean
        flat = samples.reshape(count, -1)
        variances, directions = np.linalg.eigh((flat @ flat.T).astype(np.float64))
        least = max(ABOVE_NOISE * float(np.median(variances)), smallest**2 * count * mean[0].size)
        # A direction that one sample has to itself would only memorise that sample's outliers.
        shared = np.square(directions).max(axis=0) < ONE_SAMPLE
        kept = directions[:, shared & (variances > least)][:, ::-1][:, :max_rank]
        scores = (kept * np.sqrt(count)).astype(np.float32)
        basis = (scores.T / np.float32(count) @ flat).reshape(-1, *mean.shape)
        return cls(np.concatenate([mean[None], basis]))

    @property
    def mean(self) -> Floats:
        """The sample whose coefficients are all zero."""
        mean: Floats = self.vectors[0]
        return mean

    def coefficients(self, sample: Floats, variance: Floats) -> Floats:
        """Fit a sample by iteratively reweighted least squares, so that outliers have no say.

        `variance` is the noise at each point of the first channel.
        """
        rank, channels = len(self.vectors) - 1, len(sample)
        coefficients = np.zeros(_FIXED + rank, np.float32)
        _reweighted_fit(
            self.vectors.reshape(rank + 1, channels, -1),
            sample.reshape(channels, -1),
            variance.reshape(-1),
            min(PROBES, variance.size),
            coefficients,
        )
        return coefficients

    def synthesise(self, coefficients: Floats) -> Floats:
        """The low-rank sample with these coefficients."""
        sample = np.empty_like(self.mean)
        _combine(
            self.vectors.reshape(len(self.vectors), 3, -1), coefficients, sample.reshape(3, -1)
        )
        return sample

    def novelty(self, coefficients: Floats, familiar: Floats | None) -> Floats | None:
        """Each point's squared change by gain, offset and mixing beyond the `familiar` range.

        `familiar` holds the least and the greatest coefficients. A lower gain is never novel, and
        None stands for a change too small to matter.
        """
        excess = coefficients.copy()
        if familiar is not None:
            excess -= np.minimum(np.maximum(excess, familiar[0]), familiar[1])
        excess[1], excess[_FIXED:] = max(excess[1], 0), 0
        if _largest_change(self.mean.reshape(3, -1), excess) < SLIGHT:
            return None
        squares: Floats = np.square(self.synthesise(excess) - self.mean).sum(axis=0)
        return squares

    def track(
        self, sample: Floats, fitted: Floats, coefficients: Floats, known: Mask, rate: float
    ) -> None:
        """Learn, in place, from the `known` points of a sample whose low-rank part is `fitted`.

        The mean moves toward the sample, and its other points follow only the overall gain: the
        rest of the fit would slowly draw them toward what hides them. The directions take a
        normalised gradient step on the residual, as in GROUSE (Balzano, Nowak and Recht, 2010).
        """
        scores = coefficients[_FIXED:]
        steps = scores * np.float32(min(1, TURNING * rate) / (1 + scores @ scores))
        flat = self.vectors.reshape(len(self.vectors), len(sample), -1)
        shape = flat.shape[1:]
        _track(flat, sample.reshape(shape), fitted.reshape(shape), known.reshape(-1), rate, steps)


@kernel
def _mixing(coefficients: Floats, row: int, column: int) -> np.float32:
    """An entry of the matrix that the mean is multiplied by: 1 + gain + mixing."""
    mixing = coefficients[1 + 3 * row + column] if row or column else 0
    return np.float32(mixing + (1 + coefficients[1]) * (row == column))


@kernel
def _largest_change(mean: Floats, coefficients: Floats) -> float:
    """The most that gain, offset and mixing change the mean, at some 64 of its points."""
    largest = 0.0
    for point in range(0, mean.shape[1], 1 + mean.shape[1] // 64):
        for row in range(3):
            change = coefficients[0] * (row == 0) - mean[row, point]
            for column in range(3):
                change += _mixing(coefficients, row, column) * mean[column, point]
            largest = max(largest, abs(change))
    return largest


@kernel
def _track(
    vectors: Floats, sample: Floats, fitted: Floats, known: Mask, rate: float, steps: Floats
) -> None:
    residual = np.empty(len(known), np.float32)
    seen = expected = np.float32(1)
    for i in range(len(known)):
        seen += np.float32(known[i] > 0) * sample[0, i]
        expected += np.float32(known[i] > 0) * vectors[0, 0, i]
    gain = seen / expected if min(seen, expected) > 0 else np.float32(1)
    for channel in range(len(sample)):
        for i in range(len(known)):
            residual[i] = np.float32(known[i] > 0) * (sample[channel, i] - fitted[channel, i])
            target = sample[channel, i] if known[i] else gain * vectors[0, channel, i]
            vectors[0, channel, i] += np.float32(rate) * (target - vectors[0, channel, i])
        for k in range(len(steps)):
            for i in range(len(known)):
                vectors[k + 1, channel, i] += steps[k] * residual[i]


@kernel
def fill_in(samples: Floats, known: Mask, guesses: Floats) -> None:
    """Complete (n, channels, rows, columns) samples, into `guesses`, from where they are `known`.

    An unknown point keeps its guess, corrected by the guesses' mean error in the samples where
    that point is known. So a point that is mostly hidden converges in one round too.
    """
    count, channels, rows, columns = samples.shape
    errors, seen = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for channel in range(channels):
        for y in range(rows):
            for x in range(columns):
                errors[x], seen[x] = 0, 0.01
            for i in range(count):
                for x in range(columns):
                    weight = np.float32(known[i, y, x] > 0)
                    errors[x] += weight * (samples[i, channel, y, x] - guesses[i, channel, y, x])
                    seen[x] += weight
            for i in range(count):
                for x in range(columns):
                    shown = samples[i, channel, y, x]
                    guess = guesses[i, channel, y, x] + errors[x] / seen[x]
                    guesses[i, channel, y, x] = shown if known[i, y, x] else guess


@kernel
def _combine(vectors: Floats, coefficients: Floats, out: Floats) -> None:
    offset, scores = coefficients[0], coefficients[_FIXED:]
    for start in range(0, out.shape[1], 1024):  # A block of the sum stays in the first-level cache.
        first, second, third = vectors[0, 0, start:], vectors[0, 1, start:], vectors[0, 2, start:]
        for channel in range(3):
            block, base = out[channel, start : start + 1024], np.float32(0 if channel else offset)
            a, b = _mixing(coefficients, channel, 0), _mixing(coefficients, channel, 1)
            c = _mixing(coefficients, channel, 2)
            for i in range(len(block)):
                block[i] = base + a * first[i] + b * second[i] + c * third[i]
            for k in range(len(scores)):
                direction, score = vectors[1 + k, channel, start:], scores[k]
                for i in range(len(block)):
                    block[i] += score * direction[i]


@kernel
def _reweighted_fit(
    vectors: Floats, sample: Floats, variance: Floats, probes: int, coefficients: Floats
) -> None:
    channels, points = sample.shape
    unknowns, equations = len(coefficients), channels * probes
    one = np.float32(1)
    # The columns of the design matrix and, last, the residual, all in units of the noise.
    design = np.zeros((unknowns + 1, equations), np.float32)
    for probe in range(probes):
        jitter = probe * 0.6180339887 % 1  # Even strides could all fall in one image column.
        point = int((probe + jitter) * points / probes)
        scale = one / np.sqrt(variance[point] + np.float32(4))
        for channel in range(channels):
            at, mean = channel * probes + probe, vectors[0, channel, point]
            design[0, at] = scale if channel == 0 else 0
            for other in range(channels):
                design[1 + channel * channels + other, at] = scale * vectors[0, other, point]
            design[1, at] = scale * mean
            for k in range(_FIXED, unknowns):
                design[k, at] = scale * vectors[1 + k - _FIXED, channel, point]
            design[unknowns, at] = scale * (sample[channel, point] - mean)
    residual = design[unknowns]
    weight = np.empty(equations, np.float32)
    system = np.empty((unknowns, unknowns + 1), np.float64)
    for _ in range(_MAX_REWEIGHTINGS):
        _weigh(residual, probes, weight)
        for i in range(unknowns):
            for j in range(i, unknowns + 1):
                total, shared = np.float32(0), _channels_of(i) & _channels_of(j)
                for channel in range(channels):
                    for probe in range(probes if shared >> channel & 1 else 0):
                        place = np.uint64(channel * probes + probe)
                        total += weight[place] * design[i, place] * design[j, place]
                system[i, j] = total
            prior = (_OFFSET_PRIOR, _GAIN_PRIOR, _MIXING_PRIOR, _BASIS_PRIOR)[
                min(i, 2) + (i >= _FIXED)
            ]
            system[i, i] = system[i, i] * (1 + 1e-5) + prior  # Above the float32 sums' rounding.
            system[i, unknowns] -= prior * coefficients[i]
        improvement = _solve(system)
        for i in range(unknowns):
            step = np.float32(system[i, unknowns])
            coefficients[i] += step
            for at in range(equations):
                residual[at] -= step * design[i, at]
        if improvement < 1:
            break


@kernel
def _channels_of(coefficient: int) -> int:
    """A bit for each channel that a coefficient acts on. Its column is zero in the others."""
    return 0b111 if coefficient == 1 or coefficient >= _FIXED else 1 << max(coefficient - 1, 0) // 3


@kernel
def _weigh(residual: Floats, probes: int, weight: Floats) -> None:
    """Geman–McClure weights, one for all channels of a point.

    Their scale is a harmonic mean, which the best-fitting points set: it holds even when most
    points are outliers.
    """
    one = np.float32(1)
    for probe in range(probes):
        weight[probe] = 0
    for start in range(0, len(residual), probes):
        channel = residual[start : start + probes]
        for probe in range(probes):
            weight[probe] += channel[probe] * channel[probe]
    closeness = np.float32(0)
    for probe in range(probes):
        closeness += one / (one + weight[probe])
    inverse_scale = closeness / np.float32(4 * probes)
    for probe in range(probes):
        root = one / (one + weight[probe] * inverse_scale)
        weight[probe] = root * root
    for start in range(probes, len(residual), probes):
        copy = weight[start : start + probes]
        for probe in range(probes):
            copy[probe] = weight[probe]


@kernel
def _solve(system: NDArray[np.float64]) -> float:
    """Solve [A | b] into its last column, from A's upper triangle, and return bᵀA⁻¹b.

    numba's own solver would cost half a second of imports at every start.
    """
    size, energy = len(system), 0.0
    for i in range(size):
        energy += system[i, size] * system[i, size] / system[i, i]
        for j in range(i + 1, size):
            for k in range(j, size + 1):
                system[j, k] -= system[i, j] / system[i, i] * system[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            system[i, size] -= system[i, j] * system[j, size]
        system[i, size] /= system[i, i]
    return energy
