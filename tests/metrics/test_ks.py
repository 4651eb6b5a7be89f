import numpy as np
import pytest
from scipy.stats import ks_2samp

from hepclass.metrics.effects import scatter, smallest_p
from hepclass.metrics.ks import ks_test
from hepclass.metrics.ranking import rank
from hepclass.metrics.roc import auc_with_error
from tests.metrics.toys import KINDS, REPEATS, assert_rate, gaussian, toy


def ranked(values, weight, event):
    return rank(values, weight, event=event)


@pytest.mark.parametrize("shift", [0.0, 0.1, 0.2])
def test_unit_weights_give_scipys_result(shift):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=1700), rng.normal(shift, size=601)
    result = ks_test(rank(first, np.ones(1700)), rank(second, np.full(601, 1e-6)))
    expected = ks_2samp(first, second)
    assert result.distance == pytest.approx(expected.statistic)
    assert result.p == pytest.approx(expected.pvalue, rel=0.1)


def test_constant_samples():
    ones = np.ones(50)
    assert ks_test(rank(ones, ones), rank(ones, ones)) == (0, 1)
    assert ks_test(rank(ones, ones), rank(2 * ones, ones)).p < 1e-20


@pytest.mark.parametrize("repeats", REPEATS)
@pytest.mark.parametrize("kind", KINDS)
def test_equal_distributions_are_rejected_at_the_nominal_rate(kind, repeats):
    rng = np.random.default_rng(1)
    p = np.array(
        [
            ks_test(ranked(*gaussian(rng, 900, kind)), ranked(*gaussian(rng, 300, kind))).p
            for _ in range(repeats)
        ]
    )
    # Candidates smooth the cumulative distribution, which makes the test somewhat conservative.
    margin = 0.6 if kind == "candidates" else 0.2
    assert_rate(p < 0.05, 0.05, slack=0.05 * margin)
    assert_rate(p < 0.2, 0.2, slack=0.2 * margin)


def test_candidates_taken_for_events_would_raise_false_alarms():
    rng = np.random.default_rng(2)
    pairs = [[gaussian(rng, 300, "candidates")[:2] for _ in range(2)] for _ in range(200)]
    assert (
        np.mean([ks_test(rank(*first), rank(*second)).p < 0.05 for first, second in pairs]) > 0.15
    )


@pytest.mark.parametrize("repeats", REPEATS)
def test_the_smallest_p_of_overlapping_folds_keeps_the_rate(repeats):
    rng = np.random.default_rng(3)
    p = []
    for _ in range(repeats):
        values, weight, _ = gaussian(rng, 1500, "signed")
        tested = [np.arange(1500) % 5 == fold for fold in range(5)]
        parts = [[rank(values, weight, where=part) for part in (test, ~test)] for test in tested]
        p.append(smallest_p([ks_test(*pair).p for pair in parts]))
    assert_rate(np.array(p) < 0.05, 0.05, slack=0.015)


@pytest.mark.parametrize("repeats", REPEATS)
def test_folds_that_agree_are_flagged_at_the_nominal_rate(repeats):
    rng = np.random.default_rng(4)
    p = []
    for _ in range(repeats):
        areas = [auc_with_error(*toy(rng, 200, "signed", shift=2.3)) for _ in range(5)]
        p.append(scatter(*np.array([(each.value, each.error) for each in areas]).T).p)
    assert_rate(np.array(p) < 0.05, 0.05, slack=0.015)


def test_scatter_beyond_the_errors():
    effect = scatter(np.array([0.75, 0.8, 0.85]), np.full(3, 0.03))
    assert (effect.size, effect.p) == pytest.approx((0.04, np.exp(-(0.05**2) / 0.03**2)))
