"""Fits that share a Hessian, and pruning, against fits one at a time."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pytest

from benchmarks.fitting import random_model
from hepclass.stats import inference
from hepclass.stats.fitting import fit, fit_many
from hepclass.stats.pruning import negligible
from hepclass.stats.toys import draw


@pytest.mark.parametrize("scale", [0.05, 30])
def test_toys_reach_the_minima_of_single_fits(scale):
    model = random_model(1, 12, systematics=20, free=True).scaled(scale)
    toys = draw(model, model.asimov(1.0), 25, (1,))
    found = fit_many(model, toys, np.tile(model.nominal_parameters(1.0), (25, 1)), float_mu=True)
    single = [fit(model, toys.take(np.array([row]))).deviance for row in range(25)]
    assert found.deviance == pytest.approx(single, abs=1e-4)


def test_impacts_and_the_breakdown_of_z_are_those_of_single_fits():
    model = random_model(2, 12, systematics=16, free=True)
    data = draw(model, model.asimov(1.5), 1, (2,))
    best = fit(model, data)
    for each in inference.ranking(model, data, best):
        held = {model.parameters.index(each.name): each.value + each.error}
        assert each.impact_up == pytest.approx(fit(model, data, fixed=held).mu - best.mu, abs=5e-4)
    others = [model.nuisances[:at] + model.nuisances[at + 1 :] for at in range(16)]
    without = [replace(model, free=()), *(replace(model, nuisances=each) for each in others)]
    expected = list(map(inference.asimov_significance, without))
    assert inference.significances_without(model) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_pruning_changes_no_result_by_half_a_percent(seed):
    model = random_model(seed, 8, systematics=24, free=seed % 2).scaled(10.0 ** (seed % 4 - 1.5))
    sizes = np.geomspace(1e-4, 1, 24)
    nuisances = [
        each._replace(factors=each.factors**size, shifts=each.shifts * size)
        for each, size in zip(model.nuisances, sizes, strict=True)
    ]
    model = replace(model, nuisances=tuple(nuisances))
    pruned = negligible(model)
    lean = replace(model, nuisances=tuple(compress(nuisances, ~pruned)))
    counts = np.ceil(model.asimov(1.5).counts[0])

    def results(each):
        fits = inference.discovery(each, data := each.dataset(counts))
        limits = inference.upper_limits(each, data, fits)
        return [inference.asimov_significance(each), fits.z, limits.observed, *limits.expected]

    assert pruned.sum() > 5
    assert results(lean) == pytest.approx(results(model), rel=5e-3)
