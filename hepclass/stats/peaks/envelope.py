"""Tests and limits by discrete profiling: at each μ, the background function that fits best counts.

The method is that of Dauncey, Kenzie, Wardle and Davies, arXiv:1408.6865.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from hepclass.arrays import Floats
from hepclass.stats.fitting import FitError
from hepclass.stats.inference import BAND_SIGMAS, CLS_LEVEL, Limits
from hepclass.stats.peaks.likelihood import PeakFits, PeakLikelihood, Spectra, inverse
from hepclass.stats.tails import z_from_log_p

# A function that fits worse than the best by this much in −2 ln L, at every μ, changes nothing.
_HOPELESS = 30.0


class BestFit(NamedTuple):
    model: PeakLikelihood
    theta: Floats
    """(1, parameters)"""
    deviance: float

    @property
    def mu(self) -> float:
        return float(self.theta[0, 0])

    def at(self, mu: float | Floats) -> Floats:
        """Its parameters, with one row for each μ."""
        theta = np.repeat(self.theta, np.size(mu), axis=0)
        theta[:, 0] = mu
        return theta


@dataclass(frozen=True, eq=False)
class Envelope:
    """One data set, fitted with each of the competing models."""

    models: Sequence[PeakLikelihood]
    data: Spectra

    @cached_property
    def _nulls(self) -> list[BestFit]:
        fits = (m.fit(self.data, m.flat_start(self.data), float_mu=False) for m in self.models)
        return _converged(self.models, list(fits))

    @cached_property
    def _bests(self) -> list[BestFit]:
        fits = [each.model.fit(self.data, each.theta, float_mu=True) for each in self._nulls]
        return _converged([each.model for each in self._nulls], fits)

    @property
    def null(self) -> BestFit:
        """Without signal."""
        return min(self._nulls, key=lambda each: each.deviance)

    @cached_property
    def best(self) -> BestFit:
        return min(self._bests, key=lambda each: each.deviance)

    @property
    def q0(self) -> float:
        return max(self.null.deviance - self.best.deviance, 0.0) if self.best.mu > 0 else 0.0

    @cached_property
    def z(self) -> float:
        """√q0, less what a peak gains when its nuisances let it move towards a fluctuation.

        That multiplies p by √det(1 + q0 Λ), where Λ is the covariance of the slopes of Z in them.
        """
        if not self.q0:
            return 0.0
        model, theta = self.null.model, self.null.theta
        (expected, without), with_signal = model.jacobian(theta), model.jacobian(self.null.at(1))[1]
        changes = np.concatenate([without[0, :1], (with_signal - without)[0, model.pulled]])
        changes, others = (
            (each / np.sqrt(expected)).reshape(len(each), -1).T
            for each in (changes, without[0, model.pulled.stop :])
        )
        changes = changes - others @ np.linalg.lstsq(others, changes)[0]
        signal, moves = changes[:, 0], changes[:, 1:]
        moves = moves - np.outer(signal, signal @ moves) / (signal @ signal)
        spread = np.eye(moves.shape[1]) + self.q0 * (moves.T @ moves) / (signal @ signal)
        log_p = special.log_ndtr(-math.sqrt(self.q0)) + np.linalg.slogdet(spread)[1] / 2
        return z_from_log_p(min(float(log_p), math.log(0.5)))

    @cached_property
    def covariance(self) -> Floats:
        """Of the best model's parameters."""
        return inverse(self.best.model.slopes(self.data, self.best.theta)[1][0])

    @property
    def scale(self) -> float:
        """A rough error of μ, which is at least one event."""
        return max(math.sqrt(self.covariance[0, 0]), 1 / float(self.best.model.signal.sum()))

    def profile(self, mu: Floats) -> Floats:
        """The least deviance at each μ. It is infinite where μ would make a bin negative."""
        close = [each for each in self._bests if each.deviance < self.best.deviance + _HOPELESS]
        fits = [each.model.fit(self.data, each.at(mu), float_mu=False).deviance for each in close]
        return np.asarray(np.nan_to_num(np.fmin.reduce(fits), nan=math.inf, posinf=math.inf))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Where the deviance is within 1 of its least value."""
        steps = self.scale * np.array([0.3, 0.6, 0.9, 1.2, 1.6, 2.2, 3, 5])
        ends = []
        for sign in (-1, 1):
            rise = self.profile(self.best.mu + sign * steps) - self.best.deviance
            # The lowest value further out counts, since another function may dip below 1 there.
            root = np.sqrt(np.maximum(np.minimum.accumulate(rise[::-1])[::-1], 0))
            ends.append(self.best.mu + sign * np.interp(1, np.r_[0, root], np.r_[0, steps]))
        return float(ends[0]), float(ends[1])

    @cached_property
    def limits(self) -> Limits:
        """Asymptotic CLs limits for q̃μ (Cowan, Cranmer, Gross, Vitells, arXiv:1007.1727)."""
        asimov = Envelope(self.models, self.null.model.asimov(self.null.theta))
        start = max(self.best.mu, 0.0)
        mu = start + self.scale * np.r_[0, np.geomspace(0.25, 30, 16)]
        grid = np.unique(np.r_[mu, asimov.scale * np.r_[0, np.geomspace(0.25, 30, 16)]])
        sensitivity = _root_of_rise(asimov, grid)
        fine = np.r_[start + self.scale * np.geomspace(1e-3, 30, 3000)]
        seen, expected = _root_of_rise(self, mu)(fine), np.maximum(sensitivity(fine), 1e-9)
        t = np.where(seen <= expected, seen - expected, (seen**2 - expected**2) / (2 * expected))
        log_cls = special.log_ndtr(-t - expected) - special.log_ndtr(-t)
        observed = _crossing(fine, -log_cls, -math.log(CLS_LEVEL))
        fine = np.geomspace(grid[1] / 100, grid[-1], 3000)
        needed = (n - special.ndtri(CLS_LEVEL * special.ndtr(n)) for n in BAND_SIGMAS)
        return Limits(observed, tuple(_crossing(fine, sensitivity(fine), each) for each in needed))

    def deciding_count(self) -> float:
        """The background events that the test rests on: (Σbw²)³/(Σbw³)² with w = s/b."""
        expected, jacobian = self.null.model.jacobian(self.null.theta)
        weight = jacobian[:, 0] / expected
        return float(np.sum(expected * weight**2) ** 3 / np.sum(expected * weight**3) ** 2)


def _converged(models: Sequence[PeakLikelihood], fits: Sequence[PeakFits]) -> list[BestFit]:
    found = [
        BestFit(model, fit.theta, float(fit.deviance[0]))
        for model, fit in zip(models, fits, strict=True)
        if np.isfinite(fit.deviance[0])
    ]
    if not found:
        raise FitError("the fit did not converge")
    return found


def _root_of_rise(envelope: Envelope, mu: Floats) -> PchipInterpolator:
    """√(deviance − its value at the first μ)."""
    deviance = envelope.profile(mu)
    if not (known := np.isfinite(deviance))[:8].all():
        raise FitError("the fits for the limit did not converge")
    rise = np.maximum.accumulate(deviance[known] - deviance[0])
    return PchipInterpolator(mu[known], np.sqrt(rise), extrapolate=False)


def _crossing(x: Floats, rising: Floats, level: float) -> float:
    known = np.isfinite(rising)
    return float(np.interp(level, np.maximum.accumulate(rising[known]), x[known], right=math.inf))
