"""Bins and cuts: the rules hold, and what is quoted is honest."""

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks import coverage
from hepclass.config.significance import SignificanceSettings
from hepclass.stats.binning import DEFAULT_RULE, automatic_edges, expected_z
from hepclass.stats.counting import choose_cuts, counting_model, passes
from hepclass.stats.fine_bins import grid_edges
from hepclass.stats.inference import asimov_significance
from hepclass.stats.layout import k_folds
from hepclass.stats.merit import asimov_z
from hepclass.stats.regions import Binning, Rows
from hepclass.stats.templates import make_templates


def toy_rows(seed, n=3000, *, negative=0.0, decimals=12):
    random = np.random.default_rng(seed)
    sample = np.repeat([0, 1], n)
    score = random.normal(2.0 * (sample == 0)).round(decimals)
    weight = random.uniform(0.5, 1.5, 2 * n) * np.where(sample == 0, 0.01, 0.3)
    weight[random.random(2 * n) < negative] *= -1
    return Rows(sample, weight, score, score, 0 * sample, random.integers(5, size=2 * n))


def templates_of(rows, edges=None):
    binnings = [Binning("all", edges=edges)]
    return make_templates(
        rows, coverage.PROCESSES, k_folds(5), binnings=binnings, rule=DEFAULT_RULE
    )


@pytest.mark.parametrize("seed", range(12))
def test_every_bin_has_enough_background_and_signal(seed):
    rows = toy_rows(seed, 100 * 2 ** (seed % 6), negative=0.2 * (seed % 2), decimals=seed % 3 * 3)
    templates = templates_of(rows)
    model, edges = templates.raw_binned(), templates.layout.regions[0].edges.clip(-99, 99)
    background = rows.take(rows.sample == 1)
    b, variance = (
        np.histogram(background.score, edges, weights=background.weight**k)[0] for k in (1, 2)
    )
    assert model.background == pytest.approx(b)
    assert model.background_variance == pytest.approx(variance)
    assert (b**2 / variance >= 10 - 1e-6).all()
    assert (model.signal_yield[1:] >= 0.05 * model.signal_yield.sum() - 1e-9).all()
    quick = expected_z(rows.score, rows.sample == 0, rows.weight)
    assert model.signal_yield[0] < 0 or quick == pytest.approx(asimov_significance(model), rel=1e-6)


@pytest.mark.parametrize("scale", [1e-7, 1e7])
def test_bins_do_not_depend_on_the_scale_of_weights_or_the_order_of_rows(scale):
    rows, order = toy_rows(1, decimals=2), np.random.default_rng(0).permutation(6000)
    signal, weight = rows.sample == 0, np.full(6000, 0.1)
    moved = automatic_edges(rows.score[order], signal[order], scale * weight)
    assert np.array_equal(automatic_edges(rows.score, signal, weight), moved)


@pytest.mark.parametrize("shift", [0.0, 1.5])
@pytest.mark.parametrize("n_signal", [100, 300])
def test_bins_do_not_follow_the_noise_of_a_small_signal(n_signal, shift):
    random, signal = np.random.default_rng(0), np.arange(n_signal + 5000) < n_signal
    weight, quoted, true = np.where(signal, 30 / n_signal, 0.1), 0.0, 0.0
    for _ in range(200):
        score = random.normal(shift * signal)
        edges = automatic_edges(score, signal, weight)
        s, b = 30 * np.diff(ndtr(edges - shift)), 500 * np.diff(ndtr(edges))
        quoted += expected_z(score, signal, weight)
        true += np.linalg.norm(asimov_z(s, b, np.sqrt(0.1 * b)))
    assert quoted / true == pytest.approx(1, abs=0.035)


def test_user_bins_without_background_are_merged_and_never_floored():
    rows = toy_rows(2)
    templates = templates_of(rows, edges=[-1, 1, 2, 4.5, 5, 9])
    assert templates.layout.regions[0].edges.tolist() == [-1, 1, 2, 9]
    inside = (rows.sample == 1) & (rows.score >= -1)
    assert templates.raw_binned().background.sum() == pytest.approx(rows.weight[inside].sum())


def test_a_folds_cut_ignores_that_folds_events():
    rows, settings = toy_rows(3), SignificanceSettings()
    cuts = choose_cuts(templates_of(rows), settings)
    score = np.where(rows.fold == 2, rows.score + np.where(rows.sample == 0, -0.7, 0.7), rows.score)
    changed = choose_cuts(templates_of(rows._replace(score=score, value=score)), settings)
    assert changed[2] == cuts[2]
    assert changed != cuts


@pytest.mark.parametrize(
    "merit", ["asimov", "asimov_stat", "z_bi", "q", "ams", "punzi", "s_over_sqrt_b"]
)
def test_cuts_keep_enough_background_and_yields_follow_them(merit):
    rows = toy_rows(4, negative=0.1)
    templates = templates_of(rows)
    cuts = choose_cuts(templates, SignificanceSettings(figure_of_merit=merit))
    for fold, cut in enumerate(cuts):
        weight = rows.weight[(rows.sample == 1) & (rows.fold != fold) & (rows.score >= cut)]
        assert 10 <= weight.sum() ** 2 / (weight**2).sum() < 200
    passing = rows.score >= np.array(cuts)[rows.fold]
    assert np.array_equal(passes(rows, templates.layout, cuts), passing)
    yields = np.bincount(rows.sample[passing], rows.weight[passing])
    assert counting_model(templates, cuts)[0].likelihood().nominal[:, 0] == pytest.approx(yields)


def test_copies_of_an_event_are_no_extra_statistics():
    rows = toy_rows(5, 1000)
    tripled = Rows(*(np.repeat(each, 3) for each in rows[:-1]), np.repeat(np.arange(2000), 3))
    single, triple = templates_of(rows), templates_of(tripled._replace(weight=tripled.weight / 3))
    assert triple.raw_binned().variance == pytest.approx(single.raw_binned().variance)
    cuts = [single.layout.cuts[1]] * 5
    assert counting_model(triple, cuts)[0].likelihood().variance == pytest.approx(
        counting_model(single, cuts)[0].likelihood().variance
    )


def check_coverage(n, negative, repetitions):
    for quoted, error, true, above_2, above_3 in coverage.study(n, negative, repetitions):
        bias = (quoted - true) / true.mean()
        assert abs(bias.mean()) < 0.03 + 2 * bias.std() / np.sqrt(repetitions) * (
            repetitions < 1000
        )
        assert 0.6 < (quoted - true).std() / error.mean() < 1.25
        for rate, nominal in ((above_2, 0.02275), (above_3, 0.00135)):
            assert rate.mean() < nominal + 2 * rate.std() / np.sqrt(repetitions)


@pytest.mark.parametrize("negative", [0.0, 0.15])
def test_the_quoted_z_is_honest(negative):
    check_coverage(4000, negative, 80)


@pytest.mark.slow
@pytest.mark.parametrize("n", [2000, 10_000])
@pytest.mark.parametrize("negative", [0.0, 0.15])
def test_the_quoted_z_is_honest_over_thousands_of_simulations(n, negative):
    check_coverage(n, negative, 2000)


@pytest.mark.parametrize(("weight", "bins"), [(0.01, 8), (0.2, 4)])
def test_a_discriminants_steps_are_paired_if_simulated_events_weigh_much(weight, bins):
    values, signal = np.tile(np.arange(0.5, 8) / 8, 80), np.arange(640) < 320
    weights = np.where(signal, 0.01, weight)
    assert len(grid_edges(values, signal, weights, 8, None, DEFAULT_RULE)) == bins + 1
