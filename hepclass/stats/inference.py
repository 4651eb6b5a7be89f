"""Asymptotic results of the profile likelihood (Cowan, Cranmer, Gross, Vitells, arXiv:1007.1727).

The signal strength μ is bounded at 0 throughout.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats, ratio
from hepclass.stats.breakdown import unbounded_covariance
from hepclass.stats.fitting import (
    Fit,
    FitError,
    covariance,
    fit,
    fit_each,
    solve_increasing,
    thorough_fit,
)
from hepclass.stats.goodness import Goodness
from hepclass.stats.likelihood import Dataset, Likelihood

BAND_SIGMAS = (-2, -1, 0, 1, 2)
CLS_LEVEL = 0.05
# A crossing this many Gaussian widths away is no crossing: the data do not bound μ.
_FARTHEST = 1e3
# Only Asimov data are fitted with a smaller deviance.
_PERFECT_FIT = 1e-4


class Discovery(NamedTuple):
    """The fits without and with signal."""

    null: Fit
    best: Fit

    @property
    def q0(self) -> float:
        """−2 ln [L(0, θ̂̂)/L(μ̂, θ̂)], which is 0 for a deficit (eq. 12)."""
        return max(self.null.deviance - self.best.deviance, 0.0) if self.best.mu > 0 else 0.0

    @property
    def z(self) -> float:
        """√q0 (eq. 52)."""
        return math.sqrt(self.q0)


def discovery(model: Likelihood, data: Dataset) -> Discovery:
    """Test the background-only hypothesis.

    >>> yields = np.array([[8.0], [1.0]])
    >>> model = Likelihood(("s", "b"), np.array([True, False]), yields, yields, constraint="none")
    >>> round(discovery(model, model.asimov(1)).z, 5)
    4.85284
    """
    null, best = thorough_fit(model, data, mu=0.0), thorough_fit(model, data)
    if best.deviance > null.deviance:
        best = fit(model, data, start=null.theta)
    return Discovery(null, best)


def asimov_significance(model: Likelihood, mu: float = 1.0) -> float:
    """The median Z for a signal of strength μ. The free fit to Asimov data has no deviance."""
    return math.sqrt(thorough_fit(model, model.asimov(mu), mu=0.0).deviance)


def significances_without(model: Likelihood) -> Floats:
    """`asimov_significance` with each parameter after μ in turn held at its nominal value."""
    data, nominal = model.asimov(1.0), model.nominal_parameters(0.0)
    own = np.eye(len(nominal), dtype=bool)[1:]
    start = np.where(own, nominal, thorough_fit(model, data, mu=0.0).theta)
    floating = ~own & (np.arange(len(nominal)) > 0)
    return np.sqrt(fit_each(model, data, start, floating).deviance)


def simulation_error(model: Likelihood, asimov: Discovery) -> float:
    """The standard error of the Asimov Z from the finite simulation, to first order.

    The fitted parameters are stationary, so q0's derivatives by each bin's signal and background
    need no further fit. A background's effective count is taken to change in step with it.
    """
    if asimov.z == 0:
        return 0.0
    data, null = model.asimov(1.0), asimov.null.at.expected
    n, nu = data.counts[0], null.counts[0]
    by_signal = 2 * np.log(np.where(n > 0, n, nu) / nu)
    by_background = by_signal + (2 * (nu - n) + model.mc_deviance(data, null)[0]) / model.background
    variance = by_signal**2 @ model.variance[model.signal].sum(axis=0)
    variance += by_background**2 @ model.background_variance
    return math.sqrt(variance) / (2 * asimov.z)


def fixed_poi_fit(model: Likelihood, data: Dataset, best: Fit, mu: float) -> Fit:
    """The fit at a fixed μ, from the free fit `best`.

    In real data a noisy shape may leave a minimum on either side of α = 0, and the lower one
    changes with μ. A second start at the nominal parameters guards against the higher one.
    """
    held = fit(model, data, fixed={0: mu}, start=best.theta)
    if best.deviance > _PERFECT_FIT and any(each.shifts.any() for each in model.nuisances):
        with suppress(FitError):
            other = thorough_fit(model, data, mu=mu)
            return other if other.deviance < held.deviance - 1e-6 else held
    return held


def _profile(model: Likelihood, data: Dataset, best: Fit) -> Callable[[float], float]:
    """√(−2Δ ln L) as a function of μ."""

    def distance(mu: float) -> float:
        return math.sqrt(max(fixed_poi_fit(model, data, best, mu).deviance - best.deviance, 0.0))

    return distance


def _width(model: Likelihood) -> float:
    """Roughly the error on μ; never less than one event's worth."""
    s, variance = model.signal_yield, model.background + prefit_error(model) ** 2
    return float(np.sum(s**2 / variance) ** -0.5 + 1 / np.abs(s).sum())


def interval(model: Likelihood, data: Dataset, best: Fit) -> tuple[float, float]:
    """The μ at which −2 ln L has risen by 1 on either side. The upper end may be ∞."""
    distance, width = _profile(model, data, best), _width(model)
    above = solve_increasing(lambda step: distance(best.mu + step) - 1, width, _FARTHEST * width)
    if best.mu == 0:
        return 0.0, best.mu + above
    guess = min(above, best.mu)
    below = solve_increasing(lambda step: distance(best.mu - step) - 1, guess, best.mu)
    return max(best.mu - below, 0.0), best.mu + above


def likelihood_scan(
    model: Likelihood, data: Dataset, fits: Discovery, ends: tuple[float, float]
) -> list[tuple[float, float]]:
    """Some μ with their profiled −2Δ ln L, out to about three errors. `ends` are the interval."""
    best, (low, high) = fits.best, ends
    points = {0.0: fits.q0, best.mu: 0.0} | {end: 1.0 for end in ends if 0 < end < math.inf}
    distance = _profile(model, data, best)
    for mu in (best.mu + n * (end - best.mu) for end in (low, high) for n in (2, 3.2)):
        if 0 < mu < math.inf and mu not in points:
            with suppress(FitError):
                points[mu] = distance(mu) ** 2
    return sorted(points.items())


class Limits(NamedTuple):
    """Upper limits on μ; ∞ where there is none."""

    observed: float
    expected: tuple[float, ...]
    """At each of `BAND_SIGMAS`."""


def upper_limits(model: Likelihood, data: Dataset, fits: Discovery) -> Limits:
    """Where CLs = p(μ)/(1 − p(b)) falls to 0.05, with the statistic q̃μ (eqs. 16 and 65).

    The Asimov data set, which also gives the bands, is the background-only fit to `data`.
    """
    asimov = fits.null.at.expected
    at_asimov = Fit(fits.null.theta, model.evaluate(fits.null.theta[None], asimov))
    expected_root = _profile(model, asimov, at_asimov)
    observed_root = _profile(model, data, fits.best)
    width = _width(model)
    farthest = _FARTHEST * width + 10 * fits.best.mu

    def band(sigma: float, slope: float) -> tuple[float, float]:
        target = sigma - float(special.ndtri(CLS_LEVEL * special.ndtr(sigma)))
        guess = min(slope * target, farthest)
        mu = solve_increasing(lambda mu: expected_root(mu) - target, guess, farthest)
        return mu, mu / target

    def exclusion(mu: float) -> float:
        root, root_a = observed_root(mu) if mu > fits.best.mu else 0.0, max(expected_root(mu), 1e-9)
        if root > root_a:
            root = (root**2 + root_a**2) / (2 * root_a)
        log_cls = special.log_ndtr(-root) - special.log_ndtr(root_a - root)
        return math.sqrt(max(-log_cls, 0.0)) - math.sqrt(-math.log(CLS_LEVEL))

    expected, slope = [], width
    for sigma in BAND_SIGMAS:
        mu, slope = band(sigma, slope)
        expected.append(mu)
    guess = min(fits.best.mu + expected[2], farthest)
    return Limits(solve_increasing(exclusion, guess, farthest), tuple(expected))


class Impact(NamedTuple):
    """A nuisance parameter after the fit, and how far μ̂ moves when it is held at ±1 error."""

    name: str
    value: float
    error: float
    impact_up: float
    impact_down: float


def _refitted_impacts(model: Likelihood, data: Dataset, best: Fit, spread: Floats) -> Floats:
    errors, index = np.sqrt(np.diag(spread)), np.repeat(np.arange(1, len(spread)), 2)
    sides = np.tile([1.0, -1.0], len(spread) - 1)
    # Each fit starts where a Gaussian likelihood would end.
    start = best.theta + (sides * ratio(1, errors[index]))[:, None] * spread[index]
    start[:, : model.n_factors] = np.maximum(start[:, : model.n_factors], 0)
    floating = np.arange(len(spread)) != index[:, None]
    held = fit_each(model, data, start, floating)
    if np.isnan(held.deviance).any():
        raise FitError("the likelihood fit did not converge")
    return np.asarray(held.theta[:, 0] - best.mu).reshape(-1, 2)


def ranking(model: Likelihood, data: Dataset, best: Fit) -> list[Impact]:
    """Pulls and impacts of the free normalisations and systematics, largest impact first."""
    spread = covariance(model, data, best)
    errors = np.sqrt(np.diag(spread))
    if best.mu > 0:
        impacts = _refitted_impacts(model, data, best, spread)
    else:  # Nothing would move μ̂ off its bound, and all impacts would be 0.
        free = unbounded_covariance(model, data, best)
        impacts = np.outer(free[0, 1:] / np.sqrt(np.diag(free)[1:]), [1, -1])
    found = [
        Impact(name, best.theta[at], errors[at], *impacts[at - 1])
        for at, name in enumerate(model.parameters[1:], start=1)
    ]
    return sorted(found, key=lambda each: -max(abs(each.impact_up), abs(each.impact_down)))


def goodness_of_fit(best: Fit, n_free: int) -> Goodness:
    """`n_free` counts the unconstrained parameters."""
    return Goodness.of(best.deviance, max(best.at.expected.counts.shape[1] - n_free, 0))


def prefit_error(model: Likelihood) -> Floats:
    """Each bin's uncertainty of the background: MC statistics and systematics in quadrature."""
    variance = 0.0 if model.constraint == "none" else model.background_variance
    changes = model.changes[:, :, ~model.signal].sum(axis=2).swapaxes(0, 1)
    variance = variance + np.square(symmetrised(changes)).sum(axis=0)
    return np.asarray(np.sqrt(variance))


def symmetrised(changes: Floats) -> Floats:
    """The mean size of the changes up and down, which are along the first axis."""
    return np.asarray(np.abs(changes).mean(axis=0))
