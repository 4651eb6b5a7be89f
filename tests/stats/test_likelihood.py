"""The likelihood and its fits against pyhf, closed formulae and finite differences."""

from dataclasses import replace

import numpy as np
import pyhf
import pytest
from scipy import optimize, stats

from benchmarks.fitting import pyhf_z, random_model
from hepclass.stats import inference, predictions
from hepclass.stats.fitting import FitError, covariance, fit
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.merit import asimov_z
from hepclass.stats.projections import luminosity_reach, power
from hepclass.stats.variations import mirrored_like
from tests.stats.models import in_pyhf, norm, simple_model

# pyhf 0.7.6 validates through a deprecated part of jsonschema.
pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

SHAPES = [
    {"backgrounds": 1, "systematics": 2},
    {"backgrounds": 2, "systematics": 3},
    {"backgrounds": 2, "systematics": 2, "free": True},
    {"backgrounds": 2, "systematics": 2, "constraint": "gaussian"},
    {"backgrounds": 1, "systematics": 4, "constraint": "none"},
]


def fluctuated(model, seed):
    return model.dataset(np.random.default_rng(seed).poisson(model.asimov(1).counts[0]) * 1.0)


@pytest.mark.parametrize("seed", range(10))
def test_z_matches_pyhf(seed):
    model = random_model(seed, 5, **SHAPES[seed % 5])
    data = fluctuated(model, seed) if seed < 5 else model.asimov(1)
    assert inference.discovery(model, data).z == pytest.approx(
        pyhf_z(*in_pyhf(model, data)), abs=1e-3
    )


def check_limits(seed, bins, bands):
    model = random_model(seed, bins, **SHAPES[seed % 5])
    data = fluctuated(model, seed)
    limits = inference.upper_limits(model, data, inference.discovery(model, data))
    pdf, observed = in_pyhf(model, data)
    # 1% in μ is about 4% in CLs.
    assert pyhf.infer.hypotest(limits.observed, observed, pdf) == pytest.approx(0.05, rel=0.01)
    for band in bands:
        mu = limits.expected[band]
        _, expected = pyhf.infer.hypotest(mu, observed, pdf, return_expected_set=True)
        assert expected[band] == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_pyhf_finds_cls_of_five_percent_at_the_limits(seed):
    check_limits(seed, 3, [seed])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 130))
def test_many_random_models_match_pyhf(seed):
    check_limits(seed, 8, range(5))
    model = random_model(seed, 12, **SHAPES[seed % 5])
    data = fluctuated(model, seed)
    assert inference.discovery(model, data).z == pytest.approx(
        pyhf_z(*in_pyhf(model, data)), abs=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [0.5, 30.0])
def test_gradient_matches_finite_differences(seed, size):
    """Huge shapes reach the part where a yield levels off instead of turning negative."""
    model = random_model(seed, 6, **SHAPES[seed])
    nuisances = tuple(each._replace(shifts=size * each.shifts) for each in model.nuisances)
    model, random = replace(model, nuisances=nuisances), np.random.default_rng(seed)
    data = fluctuated(model, seed)
    theta = model.nominal_parameters(0.7)
    theta[model.n_factors :] = random.normal(0, 1.3, len(nuisances))
    steps = 1e-6 * np.eye(len(theta))
    up, down = (model.evaluate(theta + side * steps, data).deviance for side in (1, -1))
    at = model.evaluate(theta[None], data)
    assert at.gradient[0] == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-5)
    assert (at.expected.counts > 0).all()


@pytest.mark.parametrize("scale", [1e-7, 1.0, 1e7])
def test_mc_statistics_alone_give_the_asimov_formula(scale):
    s, b = scale * np.array([2.0, 9.0, 4.0]), scale * np.array([50.0, 12.0, 1.5])
    model = simple_model(s, b, 0.4 * scale)
    expected = np.linalg.norm(asimov_z(s, b, 0.4 * scale))
    assert inference.discovery(model, model.asimov(1)).z == pytest.approx(expected, rel=1e-6)


def test_a_free_norm_with_a_control_region_is_the_on_off_problem():
    free = (FreeNorm("scale", np.array([False, True])),)
    model = simple_model([10, 0], [20, 100], free=free)
    assert inference.asimov_significance(model) == pytest.approx(asimov_z(10, 20, 2), rel=1e-6)
    alone = simple_model(10, 20, free=free)
    assert inference.asimov_significance(alone) < 1e-3
    assert luminosity_reach(alone, [3]) == ([np.inf], 0)


def test_a_deficit_gives_no_significance_and_no_signal():
    model = simple_model(5, 10, 1.0)
    for count in (0.0, 4.0):
        fits = inference.discovery(model, model.dataset(np.array([count])))
        assert (fits.z, fits.best.mu) == (0, 0)


def test_a_systematic_whose_sides_agree_still_costs_significance():
    shifts = np.zeros((2, 2, 1))
    shifts[:, 1] = 15
    model = simple_model(40, 100, nuisances=(Nuisance("bump", np.ones((2, 2)), shifts),))

    def deviance(alpha):
        nu = 100 + 15 * alpha
        return 2 * (nu - 140 + 140 * np.log(140 / nu)) + alpha**2

    best = optimize.minimize_scalar(deviance, bounds=(1, 5)).fun
    assert inference.asimov_significance(model) == pytest.approx(np.sqrt(best), abs=1e-4)


def test_interval_pulls_and_impacts_in_the_gaussian_limit():
    s, b, sigma = 5e3, 1e6, 2e3
    model = simple_model([s, 0], [b, b], nuisances=(norm(1.002, 1 / 1.002, 2),))
    data = model.asimov(1)
    best = fit(model, data)
    measured = (sigma**-2 + 1 / b) ** -0.5
    error = np.sqrt(s + b + measured**2) / s
    assert inference.interval(model, data, best) == pytest.approx((1 - error, 1 + error), abs=1e-3)
    assert np.sqrt(covariance(model, data, best)[0, 0]) == pytest.approx(error, rel=1e-3)
    (effect,) = inference.ranking(model, data, best)
    assert effect.error == pytest.approx(measured / sigma, rel=2e-3)
    assert effect[3:] == pytest.approx((-measured / s, measured / s), rel=2e-3)
    after = predictions.postfit(model, data, best, covariance(model, data, best))
    total, of_signal = after.errors(np.array([[True, True], model.signal]), slice(None))
    assert total[:2] == pytest.approx([np.sqrt(s + b), measured], rel=2e-3)
    assert of_signal == pytest.approx([s * error, 0, s * error], rel=2e-3)


@pytest.mark.parametrize("backgrounds", [[100], [300, -200]])
def test_a_subtracted_process_does_not_widen_the_error_after_the_fit(backgrounds):
    """The first bin's B is measured twice as 100 ± 10, and the second only by the simulation."""
    nominal = np.array([[0.0, 30], *([each] * 2 for each in backgrounds)])
    signal, variance = np.arange(len(nominal)) == 0, np.zeros_like(nominal)
    variance[1] = 100
    model = Likelihood(tuple("sab"[: len(nominal)]), signal, nominal, variance)
    best = fit(model, data := model.asimov(1))
    after = predictions.postfit(model, data, best, covariance(model, data, best))
    assert after.errors(~signal[None], slice(None))[0, :2] == pytest.approx([50**0.5, 10], 1e-3)


def test_impacts_do_not_vanish_when_mu_is_at_its_bound():
    s, b, sigma = 5e3, 1e6, 2e3
    model = simple_model([s, 0], [b, b], nuisances=(norm(1.002, 1 / 1.002, 2),))
    best = fit(model, data := model.dataset(np.array([b - 3e3, b])))
    (effect,), measured = inference.ranking(model, data, best), (sigma**-2 + 1 / b) ** -0.5
    assert best.mu == 0
    assert effect[3:] == pytest.approx((-measured / s, measured / s), rel=5e-3)


def test_goodness_of_fit_is_uniform_when_the_model_is_right():
    model = simple_model([20, 40, 80, 160], [900, 700, 500, 300])
    fits = (fit(model, fluctuated(model, seed)) for seed in range(150))
    assert (
        stats.kstest([inference.goodness_of_fit(best, 1).p for best in fits], "uniform").pvalue
        > 0.01
    )


def test_a_fit_that_fails_raises():
    model = simple_model(5, 10)
    with pytest.raises(FitError, match="did not converge"):
        fit(model, model.dataset(np.array([np.nan])))


def test_luminosity_follows_the_asimov_formula():
    reach = luminosity_reach(simple_model(10, 100), [3, 5])
    assert reach.factors == pytest.approx((np.array([3, 5]) / asimov_z(10, 100)) ** 2, rel=1e-4)
    assert reach.ceiling == np.inf

    limited = luminosity_reach(simple_model(40, 100, nuisances=(norm(1.1, 0.9),)), [3, 5])
    assert limited.ceiling == pytest.approx(np.log(1.4) / np.log(1.1), rel=1e-3)
    assert limited.factors[1] == np.inf
    model = simple_model(40, 100, 5.0)
    factor = luminosity_reach(model, [5]).factors[0]
    assert asimov_z(40 * factor, 100 * factor, 5 * factor) == pytest.approx(5, abs=1e-4)


def test_power_of_exact_and_asymptotic_tests():
    # Over b = 1.75, 6 events are the fewest that pass 2σ, and 8 the fewest that pass 3σ.
    exact = power(simple_model(2.47, 1.75), "exact", [2, 3], [1, 2])
    assert exact == pytest.approx(stats.poisson.sf([5, 7], [[4.22], [6.69]]))
    median = float(asimov_z(30, 100))
    assert power(simple_model(30, 100), "asymptotic", [median], [1])[0, 0] == pytest.approx(0.5)


def test_other_bins_follow_a_variation_that_the_fit_mirrors():
    def model(up, down):
        shifts = np.array([[[0.0, 0], up], [[0, 0], down]])
        return simple_model([5, 5], [100, 100], nuisances=(Nuisance("a", np.ones((2, 2)), shifts),))

    given, other = model([10, 10], [5, 5]), model([8, -2], [1, 3])
    found = mirrored_like(other, given)
    assert found.nuisances[0].shifts[:, 1].tolist() == [[8, -2], [-8, 2]]
