"""Flat efficiencies in several variables, measured on events that the table has not seen."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.shapes import dalitz_plane
from hepclass.errors import InputError
from hepclass.learners.flattening import Margins, fit_flattening
from hepclass.learners.planing import planed
from hepclass.metrics.roc import auc
from tests.learners.toys import events_of, fit, settings


def in_plane(rng, n):
    """A margin whose centre, width and skew all change across a Dalitz plane."""
    m12, m13, m23 = dalitz_plane(rng, n)
    trend = -2 * np.exp((0.4 - m12) / 0.3) - 1.5 * np.exp(-(((m23 - 0.6) / 0.15) ** 2))
    margin = trend + rng.normal(0, 1 + 0.3 * m12) - m13 * rng.lognormal(0, 0.5, n) / 2
    return Margins(margin, np.c_[m12, m13], np.ones(n))


def with_cancelling_weights(rng, n):
    """The same, with pairs of opposite weight at high margins on one side."""
    events, extra = in_plane(rng, n), in_plane(rng, n // 4)
    extra = extra.take(extra.spectators[:, 0] > 1.7)
    pairs = [extra._replace(margin=extra.margin + 2, weight=s * extra.weight) for s in (1, -1)]
    return Margins(*map(np.concatenate, zip(events, *pairs, strict=True)))


def peak_time_and_jets(rng, n):
    mass, time, jets = 100 + rng.exponential(30, n), rng.exponential(1, n), rng.integers(3, size=n)
    margin = np.log(0.05 + np.exp(-(((mass - 125) / 8) ** 2))) + np.log(time + 0.05)
    return Margins(
        margin + 2 * (jets == 1) + rng.normal(size=n), np.c_[mass, time, jets], np.ones(n)
    )


def partly_missing(rng, n):
    events = in_plane(rng, n)
    events.spectators[::4, 1] = np.nan
    events.margin[::4] += 3
    return events


def scatter(score, events, cut):
    """The RMS of the efficiency over cells, less what their finite size explains."""
    cell = np.zeros(len(score), int)
    for values in np.nan_to_num(events.spectators, nan=-1).T:
        cell = 6 * cell + np.searchsorted(np.quantile(values, np.arange(1, 6) / 6), values)
    total, passed = (
        np.bincount(cell, events.weight),
        np.bincount(cell, events.weight * (score > cut)),
    )
    full = total > 300
    squares = (passed[full] / total[full] - (1 - cut)) ** 2 - cut * (1 - cut) / total[full]
    return np.sqrt(max(squares.mean(), 0))


@pytest.mark.parametrize(
    "toy", [in_plane, with_cancelling_weights, peak_time_and_jets, partly_missing]
)
def test_every_cut_keeps_its_share_everywhere(toy):
    table = fit_flattening(toy(np.random.default_rng(0), 20_000))
    fresh = toy(np.random.default_rng(1), 100_000)
    score = expit(table.apply(fresh.margin, fresh.spectators))
    assert scatter(expit(fresh.margin - np.median(fresh.margin)), fresh, 0.5) > 0.12
    for cut, allowed in [(0.1, 0.015), (0.5, 0.025), (0.9, 0.015), (0.99, 0.004)]:
        assert scatter(score, fresh, cut) < allowed


@pytest.mark.parametrize("seed", range(8))
def test_odd_inputs_give_an_increasing_map(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([40, 300]))
    columns = [np.ones(n), rng.integers(2, size=n), rng.standard_cauchy(n), 1e9 + rng.random(n)]
    points = np.column_stack([columns[i] for i in rng.permutation(4)[: 1 + seed % 3]])
    margin = rng.integers(3, size=n).astype(float) if seed % 2 else rng.normal(size=n)
    table = fit_flattening(Margins(margin, points, rng.uniform(0.5, 1.5, n) * 1e-8))
    lower, higher = (table.apply(margin + step, points) for step in (0, 0.01))
    assert (lower < higher).all()
    assert seed % 2 or abs(expit(lower).mean() - 0.5) < 0.1


def test_a_list_stands_for_a_flat_background():
    section = settings("fisher", decorrelate={"variables": ["m", "t"], "class": "background"})
    assert settings("fisher", decorrelate=["m", "t"]) == section
    assert type(section).model_validate(section.model_dump()) == section


def test_the_model_does_not_guess_the_flat_variable():
    """The best flat cut is on x0 alone, with the AUC Φ(1/√2). x1 is a noisy copy of t."""
    rng = np.random.default_rng(0)
    signal = rng.random(20_000) < 0.5
    time = rng.normal(1.2 * signal)
    x = np.c_[rng.normal(1.0 * signal), rng.normal(time)]
    events = events_of(x, signal, spectators={"t": time})

    def area(decorrelate):
        score = fit("fisher", events, decorrelate=decorrelate).scorer.score(events.features, time)
        return auc(score, signal, events.weight)

    assert area(["t"]) == pytest.approx(0.760, abs=0.008)
    assert area("t") < area(["t"]) - 0.015


def test_sweights_are_not_reweighted_in_their_own_variable():
    rng = np.random.default_rng(0)
    signal, mass = rng.random(4000) < 0.5, rng.normal(size=4000)
    weight = np.where(signal, 2 * np.exp(-(mass**2)) - 0.3, 1)
    events = events_of(np.zeros((4000, 1)), signal, weight, spectators={"m": mass})
    assert planed(events, ["m"], np.arange(3000), np.arange(3000, 4000)) is events


def test_too_few_events_with_the_variables_are_refused():
    rng = np.random.default_rng(0)
    signal = np.arange(400) % 3 == 0
    spectators = {"t": np.where(signal, np.nan, 1.0)}
    events = events_of(rng.normal(size=(400, 2)), signal, spectators=spectators)
    with pytest.raises(InputError, match="30 effective signal events with a value of t, but has 0"):
        fit("fisher", events, decorrelate={"variables": ["t"], "class": "signal"})


@pytest.mark.parametrize(
    ("kind", "deep"),
    [
        ("xgboost", {"n_estimators": 30, "max_depth": 7, "early_stopping_rounds": None}),
        ("random_forest", {"n_estimators": 20, "min_samples_leaf": 1}),
    ],
)
def test_an_overtrained_model_is_flat_on_new_events(kind, deep):
    """Each third has 600 training events, so the margins are three of their standard errors."""

    def sample(seed, n):
        rng = np.random.default_rng(seed)
        signal, mass = rng.random(n) < 0.5, rng.random(n)
        x = rng.normal(size=(n, 6)) + np.outer(signal * 2 * mass + mass, [1, 0, 0, 0, 0, 0])
        return events_of(np.c_[x, mass], signal, spectators={"m": mass})

    scorer = fit(kind, sample(0, 5000), decorrelate=["m"], **deep).scorer
    fresh = sample(1, 60_000)
    mass = fresh.spectators["m"][~fresh.signal]
    score = scorer.score(fresh.features[~fresh.signal], mass)
    for third in range(3):
        own = score[(3 * mass).astype(int) == third]
        assert np.mean(own > 0.5) == pytest.approx(0.5, abs=0.06)
        assert np.mean(own > 0.9) == pytest.approx(0.1, abs=0.04)
        assert np.mean(own > 0.99) < 0.025
