import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm

from hepclass.metrics.calibration import closure, reliability
from hepclass.metrics.effects import Departure
from tests.metrics.toys import KINDS, toy


def log_ratio(x):
    return 1.5 * x - 1.5**2 / 2


def test_the_true_likelihood_ratio_lies_on_the_diagonal():
    x, *rest = toy(np.random.default_rng(0), 100_000, "signed")
    for check, tolerance in ((reliability, 0.005), (closure, 0.03)):
        result = check(expit(log_ratio(x)), *rest)
        assert result.effect.size < tolerance
        assert np.all(np.abs(result.measured - result.predicted) < 4 * result.error)


def test_a_wrong_prior_shows_with_its_size():
    x, *rest = toy(np.random.default_rng(1), 100_000, "unit")
    score = expit(log_ratio(x) + 0.7)

    def squared_miss(x):
        density = (norm.pdf(x) + norm.pdf(x, 1.5)) / 2
        return density * (expit(log_ratio(x) + 0.7) - expit(log_ratio(x))) ** 2

    effect = reliability(score, *rest).effect
    assert effect.size == pytest.approx(np.sqrt(quad(squared_miss, -8, 9)[0]), rel=0.03)
    assert effect.p < 1e-10
    assert closure(score, *rest).effect.size == pytest.approx(0.7, rel=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_calibrated_scores_raise_no_more_than_the_nominal_alarms(kind):
    rng = np.random.default_rng(2)
    p = []
    for _ in range(100):
        x, *rest = toy(rng, 1000, kind)
        p.append([check(expit(log_ratio(x)), *rest).effect.p for check in (reliability, closure)])
    assert np.all(np.mean(np.array(p) < 0.05, axis=0) <= 0.07)


def test_perfect_separation_leaves_no_ratio_to_measure():
    signal = np.arange(400) < 200
    assert closure(signal.astype(float), signal, np.ones(400)) is None
    assert reliability(signal.astype(float), signal, np.ones(400)).effect == Departure(0, 1)
