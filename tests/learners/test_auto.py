"""`auto` against XGBoost and the known optimum, on generated samples."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.generators import edges, smooth
from hepclass.learners.auto.smoothing import smoothed
from hepclass.learners.weights import effective_size
from hepclass.metrics.roc import auc
from tests.learners.toys import area, events_of, fit, gaussians, task_of, three_classes

PEER = {"n_estimators": 400, "max_depth": 6, "learning_rate": 0.1}


def halves(generator, n, width, n_test=20_000):
    made = generator(n + n_test, width, problem=2)
    best = auc(made.log_ratio[n:], made.signal[n:], np.ones(n_test))
    train = events_of(made.features[:n], made.signal[:n])
    return train, events_of(made.features[n:], made.signal[n:]), best


@pytest.mark.parametrize(("generator", "winner"), [(smooth, "network"), (edges, "trees")])
def test_the_learner_that_suits_the_data_leads_the_blend(generator, winner):
    train, test, best = halves(generator, 6000, 8)
    fitted = fit("auto", train, refit=True)
    assert fitted.record.blend_weights[winner] > 0.6
    assert area(fit("xgboost", train, refit=True, **PEER), test) < area(fitted, test) < best


def test_thorough_averages_more_copies_than_fast():
    events = gaussians(500)
    fits = [fit("auto", events, effort=effort) for effort in ("fast", "thorough")]
    trees = [f.scorer.predictor.members[0].n_trees / f.record.curves[0].kept for f in fits]
    assert trees == [5, 10]


def test_sixty_signal_events_are_enough():
    events, test = gaussians(6000, share=0.01), gaussians(6000, seed=1)
    fitted = fit("auto", events, refit=True)
    assert area(fitted, test) > 0.79
    assert 0.5 < fitted.scorer.slope < 1.6


def test_smoothing_removes_the_scatter_of_weights_and_keeps_their_trend():
    random = np.random.default_rng(0)
    events = gaussians(12_000, shift=(0, 0))
    trend = np.where(events.features[:, 0] > 0, 0.01, 1)
    noise = random.lognormal(0, 1, 12_000) * np.where(random.random(12_000) < 0.15, -1, 1)
    task = task_of(replace(events, weight=trend * noise))
    quiet = smoothed(task).train
    assert effective_size(quiet) > 3 * effective_size(task.train)
    light = quiet.features[:][:, 0] > 0
    assert quiet.weight[light].mean() / quiet.weight[~light].mean() == pytest.approx(0.01, rel=0.6)
    mild = task_of(events)
    assert smoothed(mild) is mild


def test_a_large_multiclass_sample_with_negative_weights_reaches_the_optimum():
    events, test = three_classes(140_000, 0), three_classes(10_000, 1)
    events = replace(events, weight=events.weight * np.where(np.arange(140_000) % 25, 1, -1))
    fitted = fit("auto", events, effort="fast")
    assert "race" in fitted.record.notes[0]
    assert area(fitted, test) == pytest.approx(area(fit("logistic", test), test), abs=0.002)


@pytest.mark.slow
def test_millions_of_events_are_boosted_in_stages():
    train, test, best = halves(edges, 2_400_000, 8, 100_000)
    fitted = fit("auto", train, threads=2, effort="thorough")
    assert "trees, stage 1" in [curve.name for curve in fitted.record.curves]
    assert area(fitted, test) > best - 0.005


@pytest.mark.slow
@pytest.mark.parametrize(("generator", "closed"), [(smooth, 0.6), (edges, 0)])
def test_on_a_million_events_it_closes_the_gap_to_the_optimum(generator, closed):
    train, test, best = halves(generator, 800_000, 28, 200_000)
    peer = area(fit("xgboost", train, threads=2, **PEER), test)
    assert area(fit("auto", train, threads=2), test) > peer + closed * (best - peer)
