"""Z and limits from toys, for counts that are too low for the asymptotic formulae.

Toys are fitted with the best background function alone: at such counts the others add nothing.
They are drawn where the answer is decided, and weighted by likelihood ratios.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.stats.inference import BAND_SIGMAS, CLS_LEVEL, Limits
from hepclass.stats.peaks.envelope import BestFit, Envelope
from hepclass.stats.peaks.likelihood import PeakFits, PeakLikelihood, Spectra
from hepclass.stats.toys import at_least, check_failures, z_with_error

_LIMIT_POINTS = 7


def _fitted(model: PeakLikelihood, toys: Spectra, start: Floats) -> tuple[PeakFits, PeakFits]:
    """Without signal, and with μ ≥ 0."""
    null = model.fit(toys, np.repeat(start, len(toys.counts), axis=0), float_mu=False)
    best = PeakFits(null.theta.copy(), null.deviance.copy())
    signal = model.components(null.theta)[0]
    slope = np.sum(signal * (toys.counts / model.expected(null.theta) - 1), axis=(1, 2))
    if len(rows := np.flatnonzero(slope > 0)):
        best.theta[rows], best.deviance[rows] = model.fit(
            toys.take(rows), null.theta[rows], float_mu=True
        )
    return null, best


def toy_z(envelope: Envelope, n: int, seed: int, *, median: bool = False) -> tuple[float, float]:
    """The Z of the envelope's q0, or of the median q0 of its best fit, and its error."""
    if not envelope.q0:
        return 0.0, 0.0
    source, null = envelope.best, envelope.null
    toys = source.model.draw(source.at(np.full(n, source.mu)), np.random.default_rng([seed, 0]))
    without, best = _fitted(null.model, toys, null.theta)
    check_failures(q0 := without.deviance - best.deviance)
    passing = at_least(q0, float(np.nanmedian(q0)) if median else envelope.q0)
    log_weight = _log_likelihood(null, toys) - _log_likelihood(source, toys)
    if not passing.any():
        return envelope.z, math.nan
    weight = passing * np.exp(np.minimum(log_weight - (top := log_weight[passing > 0].max()), 0))
    spread = float(weight.std() / weight.mean())
    return z_with_error(top + math.log(weight.mean()), spread, n)


def _log_likelihood(fit: BestFit, toys: Spectra) -> Floats:
    expected, pulls = fit.model.expected(fit.theta), fit.theta[:, fit.model.pulled]
    poisson = np.sum(toys.counts * np.log(expected) - expected, axis=(1, 2))
    return np.asarray(poisson - 0.5 * (toys.auxiliary - pulls) ** 2 @ fit.model.constrained)


class LimitToys(NamedTuple):
    """For each tested μ: the toys' q in falling order, ln CLs at each, and ln CLs of the bands."""

    mu: Floats
    q: Floats
    log_cls: Floats
    bands: Floats

    def limits(self, envelope: Envelope, scale: float = 1.0) -> Limits:
        """They also serve a peak over as much background, whose μ are `scale` times as large."""
        mu = scale * self.mu
        reference = envelope.best if envelope.best.mu > 0 else envelope.null
        seen = np.where(mu > reference.mu, envelope.profile(mu) - reference.deviance, 0)
        # Beyond the most extreme toys, CLs hardly changes any more.
        at = np.maximum(np.count_nonzero(self.q >= seen[:, None] - 1e-4, axis=1) - 1, 10)
        found = _excluded_from(mu, self.log_cls[np.arange(len(mu)), at])
        bands = sorted(_excluded_from(mu, column) for column in self.bands.T)
        # A limit beyond the tested μ's follows an excess of many events, where asymptotics hold.
        found = found if found < mu[-1] else max(envelope.limits.observed, float(mu[-1]))
        return Limits(found, tuple(bands))


def limit_toys(background: Envelope, n: int, seed: int) -> LimitToys:
    """For CLs limits, around the Asimov data `background`.

    One pool of toys serves all tests: half have no signal, and half have the tested μ's.
    """
    null, model, bands = background.null, background.null.model, list(background.limits.expected)
    mu = np.geomspace(0.8 * bands[0], 1.5 * bands[-1], _LIMIT_POINTS)
    tested = model.fit(background.data, null.at(mu), float_mu=False)
    check_failures(tested.deviance)
    each = n // (2 * len(mu))
    sources = np.concatenate([null.theta] * len(mu) + [tested.theta])
    toys = model.draw(np.repeat(sources, each, axis=0), np.random.default_rng([seed, 1]))
    log_likelihood = np.array([_log_likelihood(BestFit(model, t[None], 0), toys) for t in sources])
    weights = np.exp(log_likelihood - special.logsumexp(log_likelihood, axis=0))
    best = _fitted(model, toys, null.theta)[1]
    tables = []
    for value, with_signal in zip(mu, weights[len(mu) :], strict=True):
        q, below = np.zeros(len(best.theta)), np.flatnonzero(~(best.theta[:, 0] >= value))
        start = best.theta[below]
        start[:, 0] = value
        q[below] = (
            model.fit(toys.take(below), start, float_mu=False).deviance - best.deviance[below]
        )
        check_failures(q)
        order = np.argsort(-np.nan_to_num(q))
        cl_b, cl_sb = (np.cumsum(w[order]) / w.sum() for w in (weights[0], with_signal))
        places = [np.searchsorted(cl_b, special.ndtr(sigma)) for sigma in BAND_SIGMAS]
        log_cls = np.log(cl_sb / np.maximum(cl_b, 1e-300) + 1e-300)
        tables.append((q[order], log_cls, log_cls[places]))
    return LimitToys(mu, *map(np.array, zip(*tables, strict=True)))


def _excluded_from(mu: Floats, log_cls: Floats) -> float:
    """√(−ln CLs) is close to linear in μ. Beyond the last μ the line goes on."""
    x, y = np.r_[0, mu], np.sqrt(np.maximum.accumulate(np.r_[0, -log_cls]))
    level = math.sqrt(-math.log(CLS_LEVEL))
    if level < y[1]:  # Without events, CLs = exp(−s).
        return float(mu[0] * (level / y[1]) ** 2)
    beyond = x[-1] + (level - y[-1]) * (x[-1] - x[-2]) / max(y[-1] - y[-2], 1e-9)
    return float(np.interp(level, y, x, right=beyond))
