"""CLs limits against Poisson sums, enumeration, plain toys and the asymptotic limit."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.fitting import random_model
from benchmarks.limits import plain_model, summed_limits
from hepclass.commands.significance.hypotest import Fitter
from hepclass.engine.executor import Executor
from hepclass.stats import inference, limits, toy_limits
from hepclass.stats.fitting import fit, fit_many
from hepclass.stats.likelihood import Nuisance
from hepclass.stats.toys import ToySource, draw
from tests.stats.models import norm, simple_model

QUANTILES = stats.norm.cdf([-2, -1, 0, 1, 2])


def quoted(model, counts=None, *, seed=1, threads=1):
    fitter = Fitter(ToySource(seed, Executor(threads)), always_asymptotic=False)
    return fitter.limit(model, None if counts is None else np.array(counts, dtype=float, ndmin=1))


def poisson_cls_limit(n, b):
    cdf = stats.poisson.cdf
    return optimize.brentq(lambda s: cdf(n, s + b) / cdf(n, b) - 0.05, 0, 200)


@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-4), ("toys", 0.015)])
@pytest.mark.parametrize(("n", "b"), [(0, 1e-6), (0, 3), (0, 12), (3, 3), (30, 1)])
def test_one_bin_gives_the_poisson_limit(n, b, method, tolerance):
    found = quoted(simple_model(2, b, 1e-3 * b if method == "toys" else None), n)
    bands = [poisson_cls_limit(count, b) / 2 for count in stats.poisson.ppf(QUANTILES, b)]
    assert found.method == method
    assert found.limit == pytest.approx(poisson_cls_limit(n, b) / 2, rel=tolerance)
    assert found.bands == pytest.approx(bands, rel=tolerance)
    assert n or 2 * found.limit == pytest.approx(2.996, abs=1e-3)


def test_the_expected_limit_is_that_of_the_median_count():
    found = quoted(simple_model(1, 2.5))
    assert found.limit == found.bands[2] == pytest.approx(poisson_cls_limit(2, 2.5), rel=1e-4)


def enumerated_cls(s, b, observed):
    """CLs as a function of μ, for the observed counts and for each quantile of the background."""
    n = np.array(list(itertools.product(range(20), repeat=len(s))))
    seen = np.flatnonzero((n == observed).all(axis=1))[0]
    low, high = np.zeros(len(n)), np.full(len(n), 100.0)
    for _ in range(40):
        best = (low + high) / 2
        rising = (n / (best[:, None] * s + b) - 1) @ s > 0
        low, high = np.where(rising, best, low), np.where(rising, high, best)

    def log_p(mu):
        mean = np.multiply.outer(mu, s) + b
        return (n * np.log(mean) - mean - special.gammaln(n + 1)).sum(axis=1)

    def cls(mu):
        q = np.where(best < mu, 2 * (log_p(best) - log_p(mu)), 0)
        order, signal, null = np.argsort(-q), np.exp(log_p(mu)), np.exp(log_p(0))
        typical = order[np.searchsorted(np.cumsum(null[order]), QUANTILES)]
        passing = q >= q[[seen, *typical], None] - 1e-9
        return (passing @ signal) / (passing @ null)

    return cls


@pytest.mark.parametrize(
    ("s", "b", "n"), [([1, 2], [2.2, 0.6], [3, 1]), ([1, 1.5, 2], [3, 1, 0.3], [1, 2, 0])]
)
def test_few_bins_agree_with_enumeration(s, b, n):
    cls = enumerated_cls(np.array(s), np.array(b), n)
    exact = [
        optimize.brentq(lambda mu, i=i: cls(mu)[i] - 0.05, 0.3, 5, xtol=1e-3) for i in range(6)
    ]
    found = quoted(simple_model(s, b), n)
    assert found.method == "toys"
    assert [found.limit, *found.bands] == pytest.approx(exact, rel=0.03)


def test_signal_events_in_a_bin_without_background_are_not_missed():
    s, b, n = [1, 3], [1e-6, 5], [0, 7]
    cls = enumerated_cls(np.array(s), np.array(b), n)
    found = quoted(simple_model(s, b), n)
    assert [cls(found.limit)[0], cls(found.bands[4])[5]] == pytest.approx([0.05] * 2, rel=0.15)


@pytest.mark.slow
def test_weighted_toys_agree_with_plain_ones_under_systematics():
    model = simple_model([1, 2, 2.5], [20, 3, 0.8], 0.25, nuisances=(norm(1.3, 0.75, 3),))
    data, n = model.dataset(np.array([24.0, 2, 1])), 30_000
    mu = quoted(model, data.counts[0]).limit
    held, null = (fit(model, data, fixed={0: value}) for value in (mu, 0.0))

    def p(truth):
        toys, start = draw(model, truth.at.expected, n, (5,)), np.tile(held.theta, (n, 1))
        best, tested = (fit_many(model, toys, start, float_mu=free) for free in (True, False))
        q = (tested.deviance - best.deviance) * (best.theta[:, 0] < mu)
        return np.mean(q >= held.deviance - fit(model, data).deviance)

    assert p(held) / p(null) == pytest.approx(0.05, rel=0.12)


def test_no_limit_is_below_three_events():
    efficiency = Nuisance("efficiency", np.array([[1.1, 1], [0.9, 1]]), np.zeros((2, 2, 1)))
    found = quoted(simple_model(1, 0.2, 0.05, nuisances=(efficiency,)), 0)
    assert found.asymptotic_limit < 2.5
    assert 2.995 < min(found.limit, *found.bands) <= found.limit < 3.2


@pytest.mark.parametrize("sigma", [0.05, 5])
def test_the_methods_meet_at_the_switch(sigma):
    below, above = (quoted(simple_model(1, b, sigma), 25) for b in (24.95, 25.05))
    assert (below.method, above.method) == ("toys", "corrected")
    inner = [below.limit, *below.bands[1:4]]
    assert inner == pytest.approx([above.limit, *above.bands[1:4]], rel=0.03)
    # Both outer quantiles of the count happen to step at b = 25.
    assert below.bands == pytest.approx(above.bands, rel=0.07)


@pytest.mark.parametrize(
    ("n", "b", "sigma"), [(16, 25.2, None), (25, 25.9, 0.05), (44, 31.5, 0.01), (70, 88.8, None)]
)
def test_above_the_switch_one_bin_still_gives_the_poisson_limit(n, b, sigma):
    found = quoted(simple_model(1, b, sigma), n)
    exact = [poisson_cls_limit(count, b) for count in (n, *stats.poisson.ppf(QUANTILES, b))]
    assert found.method == "corrected"
    assert [found.limit, *found.bands] == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize(
    ("model", "n"),
    [
        (plain_model([1, 0.02], [27, 9]), [19, 14]),
        (plain_model([1, 1], [14, 14]), [17, 12]),
        (plain_model([1, 0], [28, 50], free=True), [21, 56]),
    ],
)
def test_corrected_limits_agree_with_sums_over_all_counts(model, n):
    found = quoted(model, n)
    summed = summed_limits(model, np.array(n, dtype=float), [found.limit, *found.bands])
    assert found.method == "corrected"
    assert [found.limit, *found.bands] == pytest.approx(summed, rel=0.015)


def test_the_correction_follows_a_large_signal_systematic():
    efficiency = Nuisance("efficiency", np.array([[1.3, 1], [0.7, 1]]), np.zeros((2, 2, 2)))
    model = simple_model([1, 2], [300, 60], 2, nuisances=(efficiency,))
    found = quoted(model, [280, 48])
    assert found.method == "corrected"
    assert found.limit < 0.97 * found.asymptotic_limit
    data = model.dataset(np.array([280.0, 48]))
    fits = inference.discovery(model, data)
    toys = toy_limits.toy_limit(model, data, fits, found.limit, ToySource(1, Executor(1)))
    assert found.limit == pytest.approx(toys, rel=0.025)


def test_high_counts_and_the_asymptotic_method_give_the_plain_values():
    high = quoted(simple_model([1, 2], [4000, 900], 5), [4050, 880])
    fitter = Fitter(ToySource(1, Executor(1)), always_asymptotic=True)
    for found in (high, fitter.limit(simple_model(1, 26), np.array([26.0]))):
        assert found.method == "asymptotic"
        assert (found.limit, found.bands) == (found.asymptotic_limit, found.asymptotic_bands)


def test_toys_take_over_when_the_correction_is_large(monkeypatch):
    monkeypatch.setattr(toy_limits, "toy_count", lambda _: 1000)
    shifts = np.zeros((2, 2, 3))
    shifts[:, 1] = [[0, 30, 5], [0, 3, 10]]
    two_minima = Nuisance("x", np.ones((2, 2)), shifts)
    model = simple_model([2, 10, 30], [900, 200, 60], nuisances=(two_minima,))
    assert quoted(model, [880, 215, 75]).method == "toys"


def test_ties_do_not_loosen_a_limit_that_an_uncertainty_decides():
    """MC statistics are a control region of simulated events, so the sum applies."""
    b, tau = 20.0, 20.0
    found = quoted(simple_model(1, b, b / np.sqrt(tau)), b)
    summed = summed_limits(
        plain_model([1, 0], [b, tau], free=True), np.array([b, tau]), [found.limit, *found.bands]
    )
    assert found.method == "toys"
    assert [found.limit, *found.bands] == pytest.approx(summed, rel=0.04)


def test_toys_approach_the_asymptotic_limit():
    model = simple_model([1, 2, 2.5], [2000, 900, 300], 5, nuisances=(norm(1.05, 0.95, 3),))
    data = model.dataset(np.array([2050.0, 880, 290]))
    fits, source = inference.discovery(model, data), ToySource(1, Executor(1))
    formula = inference.upper_limits(model, data, fits)
    toys = limits.limits_from_toys(model, data, fits, formula, source)
    assert toys.observed == pytest.approx(formula.observed, rel=0.03)
    assert toys.expected == pytest.approx(formula.expected, rel=0.04)


def test_the_switch_follows_the_excluded_signal_and_not_the_nominal_one(monkeypatch):
    monkeypatch.setattr(toy_limits, "toy_count", lambda _: 1000)
    methods = {
        quoted(simple_model([k, 10 * k], [1e-3, 300], [1e-4, 1])).method for k in (1e-6, 1e3)
    }
    assert methods == {"toys"}


def test_limits_depend_on_the_seed_and_not_on_threads(monkeypatch):
    monkeypatch.setattr(toy_limits, "toy_count", lambda _: 600)
    monkeypatch.setattr(toy_limits, "batch_size", lambda _: 200)
    model = random_model(1, 3, systematics=1)
    model = model.scaled(5 / model.background.sum())
    first = quoted(model, [3, 1, 1])
    assert first == quoted(model, [3, 1, 1], threads=3)
    assert first.limit != quoted(model, [3, 1, 1], seed=2).limit


def test_failed_toys_give_no_number(monkeypatch):
    def failing(*arguments, **options):
        fits = fit_many(*arguments, **options)
        fits.deviance[::20] = np.nan
        return fits

    monkeypatch.setattr(toy_limits, "fit_many", failing)
    found = quoted(simple_model(1, 3, 0.5), 3)
    assert np.isnan([found.limit, *found.bands]).all()
    assert "toys did not converge" in found.failure
    assert np.isfinite(found.asymptotic_limit)


def test_a_fit_at_fixed_mu_does_not_stay_in_the_higher_of_two_minima():
    shifts = np.zeros((2, 2, 2))
    shifts[:, 1] = [[30, 10], [30, -10]]
    model = simple_model([0, 20], [100, 100], nuisances=(Nuisance("x", np.ones((2, 2)), shifts),))
    data = model.dataset(np.array([140.0, 115.0]))
    best = fit(model, data, start=np.array([0.0, 1.0]))
    scan = np.column_stack([np.full(601, 2.0), np.linspace(-3, 3, 601)])
    lowest = model.evaluate(scan, data.take(np.zeros(601, dtype=int))).deviance.min()
    assert fit(model, data, fixed={0: 2.0}, start=best.theta).deviance > lowest + 1
    assert inference.fixed_poi_fit(model, data, best, 2.0).deviance == pytest.approx(
        lowest, abs=1e-3
    )
