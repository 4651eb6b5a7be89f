"""Toys against exact sums, against one another, and against single fits."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.fitting import random_model
from hepclass.commands.significance.null_check import check_null, flatness
from hepclass.engine.executor import Executor
from hepclass.stats import methods
from hepclass.stats.inference import discovery
from hepclass.stats.tails import p_from_z, poisson_z
from hepclass.stats.toys import ToySource, draw, importance_p, run_toys, toy_q0
from tests.stats.models import norm, simple_model

SOURCE = ToySource(1, Executor(1))


def expected(model):
    return methods.expected_significance(model, methods.choose_method(model), SOURCE)


def test_low_counts_get_the_exact_median():
    result = expected(simple_model(2.47, 1.75))
    assert result.method == "exact"
    assert (result.z, result.fits.z) == pytest.approx((1.28, 1.58), abs=0.005)
    assert expected(simple_model(2.47, 10)).method == "asymptotic"


def test_a_large_bin_without_signal_does_not_hide_low_counts():
    assert methods.choose_method(simple_model([0.5, 2.47], [5000, 1.75])) == "toys"


@pytest.mark.parametrize("constraint", ["poisson", "gaussian", "none"])
def test_batched_fits_agree_with_single_ones(constraint):
    model = random_model(3, 6, free=True, constraint=constraint).scaled(0.1)
    fits = discovery(model, model.asimov(1))
    data = draw(model, fits.best.at.expected, 25, (1,))
    single = [discovery(model, data.take(np.array([row]))).q0 for row in range(25)]
    assert toy_q0(model, data, fits.null.theta, fits.best.theta) == pytest.approx(single, abs=2e-3)


def test_weighted_toys_reach_a_far_poisson_tail():
    model = simple_model(20, 1.5)
    found = importance_p(
        model, discovery(model, model.dataset(np.array([20.0]))), 10_000, SOURCE, median=False
    )
    assert found.z_error < 0.01
    assert found.z == pytest.approx(poisson_z(20, 1.5), abs=3 * found.z_error)


def test_weighted_toys_agree_with_plain_ones_under_systematics():
    model = simple_model([1, 2, 2.5], [20, 3, 0.8], 0.25, nuisances=(norm(1.2, 0.85, 3),))
    result = expected(model)
    plain = check_null(model, result, 30_000, SOURCE)
    assert result.method == "toys"
    assert p_from_z(result.z) == pytest.approx(plain.p, abs=3.5 * plain.p_error)
    assert result.z < result.fits.z
    assert plain.flatness_p > 0.01 > plain.asymptotic_flatness_p


def test_toys_depend_on_the_seed_and_not_on_threads():
    model = random_model(1, 25, systematics=1)
    null = discovery(model, model.asimov(1)).null

    def q0(seed, threads):
        return run_toys(model, null, null, 2100, ToySource(seed, Executor(threads))).q0

    assert np.array_equal(first := q0(1, 1), q0(1, 3))
    assert not np.array_equal(first, q0(2, 1))


@pytest.mark.parametrize(("b", "sigma"), [(1.75, None), (1.75, 0.5), (100, None), (100, 0.01)])
def test_flatness_allows_for_discrete_counts(b, sigma):
    model = simple_model(2.47, b, sigma)
    check = check_null(model, expected(model), 20_000, SOURCE)
    assert check.flatness_p > 0.01
    assert sum(check.p_histogram) == 20_000
    if sigma is None:
        median = stats.poisson.median(2.47 + b) if check.p_tested == "exact" else np.ceil(2.47 + b)
        assert check.p == pytest.approx(stats.poisson.sf(median - 1, b), abs=4 * check.p_error)


def test_flatness_notices_where_asymptotics_fail():
    model = simple_model([1, 2, 1, 3], [0.5, 0.4, 0.3, 0.2], 0.1)
    result = methods.expected_significance(model, "asymptotic", SOURCE)
    assert check_null(model, result, 10_000, SOURCE).flatness_p < 1e-3
    assert flatness(np.random.default_rng(1).random(10_000) ** 1.1) < 1e-3


def test_no_passing_toy_gives_a_bound():
    model = simple_model(100, 100)
    check = check_null(model, expected(model), 1000, SOURCE)
    assert check.passing == 0
    assert check.p_upper_bound == pytest.approx(1 - 0.05 ** (1 / 1000))
