"""Binned efficiencies against sums by event, and the coverage of their intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

from hepclass.metrics.efficiency import efficiencies, passing_sums


@pytest.mark.parametrize("candidates", [False, True])
def test_against_sums_by_event(candidates):
    random, cuts = np.random.default_rng(1), np.array([0.7, 0.2, 0.5, 0.5])
    score = np.where(random.random(900) < 0.05, np.nan, random.random(900).round(1))
    weight, index = random.normal(1, 1, 900), random.integers(0, 3, 900)
    event = random.integers(0, 250, 900) if candidates else np.arange(900)
    found = efficiencies(passing_sums(score, weight, cuts, index, 4, event if candidates else None))
    for at, cut in enumerate(cuts):
        rows = pd.DataFrame({"all": weight, "passing": weight * (score >= cut)})
        for place, own in rows.groupby([index, event]).sum().groupby(level=0):
            share = own["passing"].sum() / own["all"].sum()
            error = np.linalg.norm(own["passing"] - share * own["all"]) / own["all"].sum()
            assert (found.efficiency[place, at], found.error[place, at]) == pytest.approx(
                (share, error)
            )
    assert np.isnan(found.efficiency[3]).all()


@pytest.mark.parametrize("passing", [0, 1, 7, 20])
def test_equal_weights_give_wilsons_interval(passing):
    score = (np.arange(20) < passing).astype(float)
    sums = passing_sums(score, np.full(20, 0.37), np.array([0.5]), np.zeros(20, int), 1)
    found = efficiencies(sums)
    expected = binomtest(passing, 20).proportion_ci(2 * norm.cdf(1) - 1, method="wilson")
    assert (found.lower.item(), found.upper.item()) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize("truth", [0.03, 0.5])
def test_the_intervals_cover_with_signed_weights(truth):
    random, toys, size = np.random.default_rng(2), 2000, 300
    weight = random.uniform(0.5, 1.5, toys * size) * random.choice(
        [1, -1], toys * size, p=[0.85, 0.15]
    )
    index, cut = np.arange(toys).repeat(size), np.array([1 - truth])
    found = efficiencies(passing_sums(random.random(toys * size), weight, cut, index, toys))
    assert np.mean((found.lower <= truth) & (truth <= found.upper)) == pytest.approx(
        0.683, abs=0.04
    )
