"""The global p of a scan, against pseudo-experiments that draw events and fit every point."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.toys import toy_q0
from hepclass.stats.trials import Trials, correlation, response

CELLS = np.linspace(0, 1, 300)


def points(size, free):
    """Overlapping peaks, each binned in the distance from its own centre, with a common tilt."""
    background = size * np.exp(-2 * CELLS)
    for centre in np.linspace(0.15, 0.85, 12):
        distance = np.abs(CELLS - centre)
        bins = np.searchsorted([0.02, 0.05, 0.1], distance)
        nominal = np.array(
            [np.bincount(bins, each) for each in (np.exp(-((distance / 0.05) ** 2)), background)]
        )
        tilt = np.array([np.zeros(4), np.bincount(bins, background * 0.2 * (CELLS - 0.3))])
        model = Likelihood(
            ("s", "b"),
            np.array([True, False]),
            nominal,
            0 * nominal,
            free=(FreeNorm("b", np.array([False, True])),) * free,
            nuisances=(Nuisance("tilt", np.ones((2, 2)), np.array([tilt, -tilt])),),
            constraint="none",
        )
        yield model, bins, background


@pytest.mark.parametrize(("size", "free"), [(5, False), (100, True)])
def test_the_global_p_is_flat_without_a_signal(size, free):
    random, scan, n = np.random.default_rng(1), list(points(size, free)), 4000
    background = scan[0][2]
    counts, alpha = random.poisson(background, (n, len(CELLS))), random.normal(size=(n, 1))
    z = []
    for model, bins, _ in scan:
        seen = counts @ np.eye(4)[bins]
        data = model.asimov(0)._replace(counts=seen, simulated=0 * seen, alpha=alpha)
        z.append(toy_q0(model, data, *[model.nominal_parameters(0)] * 2) ** 0.5)
    responses = [response(model, ["tilt"]) for model, _, _ in scan]
    matrix = correlation(responses, [(background, [bins + 1 for _, bins, _ in scan])])
    trials, highest = Trials(matrix, seed=1), np.max(z, axis=0)
    for level in (1.0, 1.5, 2.0, 2.5, 3.0):
        p = trials.global_p(level).p
        assert np.mean(highest >= level) == pytest.approx(p, abs=3.5 * (p * (1 - p) / n) ** 0.5)


def test_a_margin_on_each_fit_adds_no_trials():
    """Two equal fits, whose variance is twice what the events give."""
    model, bins, background = next(points(100, free=False))
    model = replace(model, nuisances=(), variance=model.nominal, constraint="gaussian")
    matrix = correlation([response(model, [])] * 2, [(background, [bins + 1] * 2)])
    assert matrix == pytest.approx(np.ones((2, 2)))


def test_up_crossings_go_on_where_the_toys_end():
    place = np.linspace(0, 6, 200)
    trials = Trials(np.exp(-((place[:, None] - place) ** 2) / 2), seed=1)
    for z in (3.0, 3.6, 4.2, 7.0, 25.0):
        rice = stats.norm.sf(z) + 6 / (2 * np.pi) * np.exp(-(z**2) / 2)
        assert trials.global_p(z).p == pytest.approx(rice, rel=0.12)
    assert [trials.global_p(z).method for z in (3.0, 4.2)] == ["toys", "up-crossings"]
    assert 59.9 < trials.global_p(60.0).z < 60


def test_equal_points_are_one_trial():
    for size in (1, 5):
        trials = Trials(np.ones((size, size)), seed=1)
        assert [trials.global_p(z).z for z in (2.0, 6.0)] == pytest.approx([2, 6], abs=0.02)
