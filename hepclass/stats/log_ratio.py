"""The log likelihood ratio T of two hypotheses, and its distribution without toys.

Counts and auxiliary measurements are Poisson or Gaussian, so T is a weighted sum of them. Its
characteristic function is known, and one Fourier transform gives its distribution: with its skew,
and with the steps that appear when one count decides.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize, special

from hepclass.arrays import Floats
from hepclass.stats.likelihood import Dataset, Likelihood

# The grid spans ±8 standard deviations. A blur of 1.5 cells keeps steps from ringing.
_CELLS, _SPAN, _BLUR = 2048, 16.0, 1.5
# Sums of counts are equal within this share of one event's weight.
_EQUAL = 1e-6
# Ties matter only while the auxiliary measurements blur a count by less than this.
_NEAR = 4


def flat(data: Dataset) -> Floats:
    """(data sets, measurements): the counts, then the auxiliary measurements."""
    return np.concatenate(data, axis=1)


@dataclass(frozen=True, eq=False)
class LogRatio:
    """T = weights · measurements. Data and expectations are rows of `flat`."""

    weights: Floats
    gaussian: Floats
    """The variance of each Gaussian measurement, and 0 for a Poisson one."""
    bins: int

    @classmethod
    def between(cls, model: Likelihood, base: Dataset, signal: Dataset) -> Self:
        """ln [L(signal)/L(base)], up to a constant."""
        mc = model.tau * (model.constraint == "gaussian")
        gaussian = np.concatenate([np.zeros_like(mc), mc, np.ones(len(model.nuisances))])
        return cls(_weights(flat(base), flat(signal), gaussian)[0], gaussian, len(mc))

    def slope(self, base: Dataset, signal: Dataset, direction: Floats) -> Floats:
        """For each row, how fast the log ratio of these other hypotheses changes in a direction."""
        return _weights(flat(base), flat(signal), self.gaussian) @ direction

    @cached_property
    def one_event(self) -> float:
        """The most that one event changes T."""
        return float(np.abs(self.weights[: self.bins]).max())

    def dataset(self, rows: Floats) -> Dataset:
        return Dataset(*np.split(np.atleast_2d(rows), [self.bins, 2 * self.bins], axis=1))

    def variances(self, expected: Floats) -> Floats:
        return np.where(self.gaussian > 0, self.gaussian, expected)

    def spread(self, expected: Floats) -> float:
        return math.sqrt(self.weights**2 @ self.variances(expected))

    def tilted(self, expected: Floats, tilt: float) -> Floats:
        """The expectation after every outcome's probability is multiplied by exp(tilt × T)."""
        step = tilt * self.weights
        poisson = expected * np.exp(np.minimum(step, 50))
        return np.where(self.gaussian > 0, expected + step * self.gaussian, poisson)

    def saddlepoint(self, expected: Floats, t: float, highest: float) -> float:
        """The tilt, up to `highest`, that makes t the mean of T."""

        def miss(tilt: float) -> float:
            return float(self.weights @ self.tilted(expected, tilt)) - t

        if miss(highest) <= 0:
            return highest
        # No finite tilt reaches data without any event.
        for lowest in (-1.0, -4.0, -16.0, -64.0):
            if miss(lowest) <= 0:
                return float(optimize.brentq(miss, lowest, highest, xtol=1e-4))
        return lowest

    def centred(self, expected: Floats, t: float) -> Floats:
        """The mean of the data sets with T = t. Far above the signal, it stops short of t."""
        return self.tilted(expected, self.saddlepoint(expected, t, 2.0))

    def share_with_same_counts(self, counts: Floats, references: Floats) -> Floats:
        """For each row of `counts`, the share of the `references` that add as much to T."""
        sums, others = (each @ self.weights[: self.bins] for each in (counts, references))
        return np.asarray((np.abs(sums[:, None] - others) <= _EQUAL * self.one_event).mean(axis=1))

    def log_same_counts(self, expected: Floats, references: Floats) -> Floats:
        """The log probability of counts that add as much to T as each of the `references`.

        Bins of equal weight act as one, and those of no weight do not matter.
        """
        levels = np.round(self.weights[: self.bins] / (_EQUAL * self.one_event))
        groups = levels[:, None] == np.unique(levels[levels != 0])
        n, nu = references @ groups, expected[: self.bins] @ groups
        return np.asarray((special.xlogy(n, nu) - nu - special.gammaln(n + 1)).sum(axis=1))


class Distribution:
    """Of T under one expectation. It is precise at `near`, however far down the tail that is."""

    def __init__(self, ratio: LogRatio, expected: Floats, near: float = math.inf) -> None:
        self._ratio, self._expected = ratio, expected
        tilt = ratio.saddlepoint(expected, near, 0.0)
        centre, weights = ratio.tilted(expected, tilt), ratio.weights
        cell = ratio.spread(centre) * _SPAN / _CELLS
        self._blur = _BLUR * cell
        counted, gaussian = (ratio.gaussian == 0) & (weights != 0), weights**2 @ ratio.gaussian
        frequency = 2 * np.pi * np.fft.rfftfreq(_CELLS, cell)
        # The logarithm of the characteristic function of T less its mean, conjugated.
        phase = -1j * np.outer(frequency, weights[counted])
        log_cf = (np.expm1(phase) - phase) @ centre[counted]
        log_cf -= (gaussian + self._blur**2) * frequency**2 / 2
        mass = np.fft.fftshift(np.fft.irfft(np.exp(log_cf))).clip(1e-300)
        offset = cell * (np.arange(_CELLS) - _CELLS // 2)
        self._grid = weights @ centre + offset + cell / 2
        self._below = np.cumsum(mass * np.exp(np.minimum(-tilt * offset, 100)))
        # Undoing the tilt costs the Kullback–Leibler divergence.
        divergence = special.kl_div(centre[counted], expected[counted]).sum()
        self._log_scale = -float(divergence + tilt**2 * gaussian / 2)

    def log_below(self, thresholds: Floats) -> float:
        """ln P(T ≤ threshold), averaged over the thresholds."""
        return math.log(np.interp(thresholds, self._grid, self._below).mean()) + self._log_scale

    def quantile(self, p: float, offsets: Floats) -> float:
        """The t for which the thresholds t + `offsets` have a probability of p below them."""
        ends = self._grid[[0, -1]]
        return float(optimize.brentq(lambda t: self.log_below(t + offsets) - math.log(p), *ends))

    def counts_near(self, t: float) -> tuple[Floats, Floats]:
        """Rows of counts that data with T = t may have, and their shares."""
        ratio = self._ratio
        data = ratio.centred(self._expected, t)
        leading = np.argmax((ratio.weights**2 * data)[: ratio.bins])
        data[: ratio.bins] = data[: ratio.bins].round()
        missing = round((t - ratio.weights @ data) / ratio.weights[leading])
        counts = np.tile(data[: ratio.bins], (2 * _NEAR + 1, 1))
        counts[:, leading] = (data[leading] + missing + np.arange(-_NEAR, _NEAR + 1)).clip(0)
        pulls = self._auxiliary_pulls(np.array([t]), counts)[0]
        return counts, special.softmax(ratio.log_same_counts(self._expected, counts) - pulls**2 / 2)

    def log_passing(self, thresholds: Floats, counts: Floats, shares: Floats) -> float:
        """`log_below` with the ties that toys count, for data with any row of `counts`."""
        # The auxiliary measurements take T beyond the threshold, but by less than one event.
        beyond, too_far = (
            special.ndtr(-self._auxiliary_pulls(thresholds + step, counts)).mean(axis=0)
            for step in (0.0, self._ratio.one_event)
        )
        log_ties = self._ratio.log_same_counts(self._expected, counts)
        terms, factors = [self.log_below(thresholds), *log_ties], [1, *shares * (beyond - too_far)]
        return float(special.logsumexp(terms, b=factors))

    def _auxiliary_pulls(self, targets: Floats, counts: Floats) -> Floats:
        """(targets, rows of counts): how far the auxiliary measurements must take T."""
        ratio, rest = self._ratio, slice(self._ratio.bins, None)
        weights, auxiliary = np.split(ratio.weights, [ratio.bins])
        variance = auxiliary**2 @ ratio.variances(self._expected)[rest] + self._blur**2
        means = counts @ weights + auxiliary @ self._expected[rest]
        return np.asarray((targets[:, None] - means) / math.sqrt(variance))


def _weights(base: Floats, signal: Floats, gaussian: Floats) -> Floats:
    weights = np.log(np.maximum(signal, 1e-300)) - np.log(np.maximum(base, 1e-300))
    return np.asarray(np.divide(signal - base, gaussian, out=weights, where=gaussian > 0))
