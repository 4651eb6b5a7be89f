"""CLs limits beyond the Gaussian approximation: nearly those of unlimited toys.

The data sets whose q̃μ passes a threshold lie behind a surface. It is close to a plane on which T,
the log likelihood ratio of two fits, is constant. The tails of T are computed in full, where the
asymptotic formulae take a Gaussian. Nuisance parameters bend the surface away from the plane. That
small distance is measured at a fixed sample of points, and the tails are averaged over it.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.stats.fitting import Fit, FitError, fit, fit_many, solve_increasing
from hepclass.stats.inference import BAND_SIGMAS, CLS_LEVEL, Discovery, Limits, fixed_poi_fit
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.log_ratio import Distribution, LogRatio, flat
from hepclass.stats.toys import draw

# A band depends on the spread of the distances only, and the observed limit also on their mean.
_BAND_POINTS, _OBSERVED_POINTS = 128, 384
_MOST_FAILURES = 0.05
# A correction by more than this factor is no longer a small one, and cannot be trusted.
_LARGEST = 1.2


def corrected_bands(model: Likelihood, null: Fit, asymptotic: Limits) -> tuple[float, ...]:
    """The limits at each of `BAND_SIGMAS`, for data that follow the background-only fit `null`."""
    return tuple(
        _band(model, null, sigma, guess) if math.isfinite(guess) else guess
        for sigma, guess in zip(BAND_SIGMAS, asymptotic.expected, strict=True)
    )


def _band(model: Likelihood, null: Fit, sigma: float, guess: float) -> float:
    asimov, without = null.at.expected, flat(null.at.expected)[0]

    @cache
    def held_at(mu: float) -> tuple[Fit, LogRatio]:
        held = fit(model, asimov, fixed={0: mu}, start=null.theta)
        return held, LogRatio.between(model, asimov, held.at.expected)

    held, ratio = held_at(guess)
    spread = ratio.spread(without)
    centre = ratio.centred(without, float(ratio.weights @ without) + sigma * spread)
    start = null.theta + max(sigma, 0) / spread * (held.theta - null.theta)
    distances = _distances(model, ratio, centre, centre, (start, held.theta), _BAND_POINTS) / spread

    def log_cls(mu: float) -> float:
        held, ratio = held_at(mu)
        background, offsets = Distribution(ratio, without), distances * ratio.spread(without)
        t = background.quantile(special.ndtr(sigma), offsets)
        passing = t + offsets, *background.counts_near(t)
        with_signal = Distribution(ratio, flat(held.at.expected)[0], t)
        return with_signal.log_passing(*passing) - background.log_passing(*passing)

    return _crossing(log_cls, guess)


def corrected_limit(model: Likelihood, data: Dataset, fits: Discovery, guess: float) -> float:
    """The observed limit. Each hypothesis has the nuisance parameters of its fit to `data`."""
    if not math.isfinite(guess):
        return guess
    seen, best = flat(data)[0], flat(fits.best.at.expected)[0]

    @cache
    def held_at(mu: float) -> tuple[Fit, LogRatio]:
        held = fixed_poi_fit(model, data, fits.best, mu)
        return held, LogRatio.between(model, fits.best.at.expected, held.at.expected)

    def truths(held: Fit) -> list[Floats]:
        return [flat(each.at.expected)[0] for each in (held, fits.null)]

    held, ratio = held_at(guess)
    starts, t = (fits.best.theta, held.theta), float(ratio.weights @ seen)
    distances = [
        _distances(model, ratio, ratio.centred(truth, t), seen, starts, _OBSERVED_POINTS)
        / ratio.spread(best)
        for truth in truths(held)
    ]

    def log_cls(mu: float) -> float:
        if mu <= fits.best.mu:
            return 0.0
        held, ratio = held_at(mu)
        t, spread = float(ratio.weights @ seen), ratio.spread(best)
        with_signal, without = (
            Distribution(ratio, truth, t).log_passing(
                t + spread * distance, data.counts, np.ones(1)
            )
            for truth, distance in zip(truths(held), distances, strict=True)
        )
        return with_signal - without

    return _crossing(log_cls, guess)


def _distances(
    model: Likelihood,
    ratio: LogRatio,
    centre: Floats,
    origin: Floats,
    starts: tuple[Floats, Floats],
    n: int,
) -> Floats:
    """How far in T the surface of constant q̃μ through `origin` is from the plane through it.

    The points scatter around `centre` as data do. `starts` are those of the free fit and of the
    fit at the tested μ.
    """
    t = ratio.weights @ origin
    direction = ratio.variances(centre) * ratio.weights / ratio.spread(centre) ** 2
    points = flat(draw(model, ratio.dataset(centre), n, (0,)))
    points = np.vstack([origin, points + np.outer(t - points @ ratio.weights, direction)])
    points = np.where(ratio.gaussian > 0, points, points.clip(0))
    data = ratio.dataset(points)
    best, held = (
        fit_many(model, data, np.tile(start, (n + 1, 1)), float_mu=free)
        for start, free in zip(starts, (True, False), strict=True)
    )
    q = np.maximum(held.deviance - best.deviance, 0)
    if np.isnan(q[0]) or np.isnan(q).mean() > _MOST_FAILURES:
        raise FitError("the fits of the correction did not converge")
    # One Newton step. q̃μ is linear in T while μ̂ = 0, and its root is linear beyond.
    root = np.sqrt(q) * np.sign(starts[1][0] - best.theta[:, 0])
    excess = np.where(best.theta[:, 0] > 0, np.abs(root) * (root - root[0]), (q - q[0]) / 2)
    free, tested = (model.evaluate(each.theta, data).expected for each in (best, held))
    slope = ratio.slope(free, tested, direction)
    distances = excess / np.maximum(np.abs(slope), 0.1) + points @ ratio.weights - t
    return np.asarray(distances[1:][~np.isnan(q[1:])])


def _crossing(log_cls: Callable[[float], float], guess: float) -> float:
    target = math.log(CLS_LEVEL)
    limit = solve_increasing(lambda mu: target - log_cls(mu), guess, _LARGEST * guess, 1e-3)
    if not 1 / _LARGEST < limit / guess < _LARGEST:
        raise FitError("the correction to the asymptotic limit is too large")
    return limit
