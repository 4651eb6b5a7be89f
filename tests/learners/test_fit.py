"""Weights, calibration, decorrelation and the models' own promises."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from hepclass.data.events import SampleInfo
from hepclass.errors import InputError
from hepclass.learners.calibration import Affine, calibrate
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.weights import classes_of, training_part
from hepclass.metrics.sculpting import flatness
from tests.learners.toys import (
    TEST,
    TRAIN,
    area,
    events_of,
    fit,
    gaussians,
    quick_fit,
    settings,
    task_of,
)
from tests.support import REPOSITORY, hepclass_json, toy_analysis


def test_fisher_reaches_the_analytic_optimum():
    mixing, shift = np.array([[1, 0.8, 0], [0, 0.6, 5], [0, 0, 30]]), np.array([1.2, 0.6, 0])
    events = gaussians(60_000)
    events = replace(events, features=(events.features @ mixing + 1000).astype(np.float32))
    fitted = fit("fisher", events, scaling="none")
    exact = np.linalg.solve(mixing.T @ mixing, shift @ mixing)
    assert list(fitted.record.coefficients.values()) == pytest.approx(exact, abs=0.04)
    assert area(fitted, events) == pytest.approx(ndtr(np.linalg.norm(shift) / 2**0.5), abs=0.005)


def test_fisher_survives_a_singular_covariance():
    x = TRAIN.features
    repeated = events_of(np.c_[x, x[:, 0], np.ones(len(x))], TRAIN.signal, TRAIN.weight)
    expected = fit("fisher", TRAIN).scorer.score(x)
    assert fit("fisher", repeated).scorer.score(repeated.features) == pytest.approx(expected, 1e-4)
    give_away = events_of(np.c_[x, TRAIN.signal], TRAIN.signal)
    assert area(fit("fisher", give_away), give_away) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["xgboost", "logistic", "mlp", "tree"])
@pytest.mark.parametrize("policy", ["signed", "drop", "abs"])
def test_what_each_policy_learns_where_a_third_of_the_background_is_negative(kind, policy):
    # Counts of (x, signal, weight). At x = 1 the background is 350 − 150; both classes sum to 1000.
    counts = {(1, 1, 1): 500, (0, 1, 1): 500, (1, 0, 1): 350, (1, 0, -1): 150, (0, 0, 1): 800}
    x, signal, weight = np.repeat(list(counts), 4 * np.array(list(counts.values())), axis=0).T
    events = events_of(x[:, None], signal, weight)
    background = {"signed": 200 / 1000, "drop": 350 / 1150, "abs": 500 / 1300}[policy]
    fitted = quick_fit(kind, events, negative_weights=policy)
    one = np.ones((1, 1), np.float32)
    raw = 1 / (1 + np.exp(-fitted.scorer.predictor.margins(one)[0, 0]))
    assert raw == pytest.approx(0.5 / (0.5 + background), abs=0.015)
    # Whatever was learnt, the score is calibrated with the signed weights.
    assert fitted.scorer.score(one)[0] == pytest.approx(5 / 7, abs=0.03)


def test_balance_samples_gives_each_signal_sample_the_same_weight():
    samples = tuple(SampleInfo(n, "signal" if n < "c" else "background", n) for n in "abcd")
    sample = np.arange(400) % 4
    events = events_of(np.zeros((400, 1)), sample, np.array([1, 99, 1, 3])[sample], samples=samples)
    classes = classes_of(samples, multiclass=True)
    for balance, sums in (("classes", [2, 198, 50, 150]), ("samples", [100, 100, 50, 150])):
        part = training_part(events, np.arange(400), classes, balance)
        assert np.bincount(sample, part.weight) == pytest.approx(sums)


def test_a_class_without_a_positive_yield_is_named():
    with pytest.raises(InputError, match="class 'signal' have a sum of weights of -"):
        fit("fisher", replace(TRAIN, weight=np.where(TRAIN.signal, -1.0, 1.0)))


def test_calibration_follows_many_events_and_resists_few():
    expected = Affine(1.0, np.zeros(1))
    many = task_of(gaussians(20_000, shift=(2,))).train
    fitted = calibrate((many.features[:].astype(float) + 3) / 10, many, expected)
    # The true log ratio is 2x − 2.
    assert (fitted.slope, fitted.intercepts[0]) == pytest.approx((20, -8), rel=0.05)
    for seed in range(20):
        few = task_of(gaussians(300, seed=seed, shift=(1,), share=0.04)).train
        right, wrong = (sign * (few.features[:].astype(float) - 0.5) for sign in (1, -1))
        assert 0.6 < calibrate(right, few, expected).slope < 1.7
        assert calibrate(wrong, few, expected).slope > 0


def test_a_refit_is_calibrated_on_the_margins_from_before_it():
    given = {"n_estimators": 40, "max_depth": 10, "eta": 0.5, "early_stopping_rounds": None}
    once, twice = (fit("xgboost", TRAIN, refit=refit, **given) for refit in (False, True))
    assert (once.record.refitted, twice.record.refitted) == (False, True)
    assert twice.scorer.slope == once.scorer.slope < 0.7
    seen = TRAIN.take(np.flatnonzero(TRAIN.validation))
    assert area(twice, seen) > area(once, seen) + 0.1


@pytest.mark.parametrize("kind", ["auto", "mlp", "random_forest"])
def test_other_rows_are_never_read(kind):
    def scores(events):
        model, options = settings(kind, **QUICKER[kind]), FitOptions(seed=1, refit=True)
        fitted = fit_fold(model, events, np.arange(300), np.arange(300, 400), options=options)
        return fitted.scorer.score(TEST.features[:50])

    late = np.arange(len(TRAIN)) >= 400
    spoilt = replace(
        TRAIN, features=TRAIN.features + 9 * late[:, None], weight=TRAIN.weight * (1 + 9 * late)
    )
    assert np.array_equal(scores(spoilt), scores(TRAIN))


QUICKER = {"auto": {}, "mlp": {"max_iter": 3}, "random_forest": {"n_estimators": 3}}


def test_decorrelation_flattens_the_background_at_every_cut():
    def sample(seed):
        random = np.random.default_rng(seed)
        signal = random.random(20_000) < 0.3
        mass = np.where(signal, random.normal(125, 4, 20_000), 100 + random.exponential(30, 20_000))
        x = np.c_[mass + random.normal(0, 3, 20_000), random.normal(signal, 1)]
        return events_of(x, signal, spectators={"mass": mass})

    fresh = sample(1)
    background = fresh.take(np.flatnonzero(~fresh.signal))
    mass, found = background.spectators["mass"], {}
    for spectator in (None, "mass"):
        scorer = quick_fit("xgboost", sample(0), decorrelate=spectator).scorer
        score = scorer.score(background.features, mass)
        found[spectator] = flatness(score, mass, background.weight)
    assert found["mass"].dependence < found[None].dependence / 10
    assert np.quantile(score, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.02)
    assert scorer.score(fresh.features, fresh.spectators["mass"])[fresh.signal].mean() > 0.7


def test_xgboost_gives_the_same_model_from_disk_and_leaves_nothing(tmp_path):
    paged, usual = (quick_fit("xgboost", TRAIN, scratch=folder) for folder in (tmp_path, None))
    assert paged.scorer.score(TEST.features) == pytest.approx(usual.scorer.score(TEST.features))
    assert not list(tmp_path.iterdir())


def test_xgboost_s_constraints_take_feature_names():
    given = {"monotone_constraints": {"x1": -1}, "interaction_constraints": [["x0"], ["x1", "x2"]]}
    scorer = quick_fit("xgboost", TRAIN, eval_metric="auc", **given).scorer
    x = TEST.features[:300]
    step = scorer.margin(x + np.float32([0, 1, 0])) - scorer.margin(x)
    assert (step <= 0).all()
    moved = x + np.float32([2, 0, 0])
    assert scorer.margin(moved + np.float32([0, 1, 0])) - scorer.margin(moved) == pytest.approx(
        step
    )
    with pytest.raises(InputError, match="Did you mean"):
        quick_fit("xgboost", TRAIN, monotone_constraints={"x11": 1})


def test_a_tree_is_pruned_unless_it_is_limited_and_prints_as_cuts():
    chosen, whole = fit("tree", TRAIN), fit("tree", TRAIN, ccp_alpha=0)
    assert area(chosen, TEST) > area(whole, TEST) + 0.08
    box = events_of(np.array([[0.0], [1.0]] * 20), [0, 1] * 20)
    box = replace(box, validation=np.arange(40) >= 30)
    lines = ["x0 < 0.50000006: purity 0.000", "x0 >= 0.50000006: purity 1.000"]
    assert fit("tree", box).record.cuts == lines


def test_the_out_of_bag_score_predicts_the_test_score():
    fitted = fit("random_forest", TRAIN, n_estimators=30)
    assert fitted.record.out_of_bag_auc == pytest.approx(area(fitted, TEST), abs=0.035)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_a_large_svm_is_approximated_and_says_so(kernel):
    fitted = fit("svm", TRAIN, kernel=kernel, max_exact_events=500, n_components=40)
    assert "approximated" in fitted.record.notes[0]
    assert area(fitted, TEST) > 0.78


def test_a_blend_weighs_its_members_by_their_worth():
    members = {name: {"type": "fisher", "features": name} for name in ("x0", "x1")}
    fitted = fit("blend", gaussians(20_000), members=members)
    assert area(fitted, TEST) == pytest.approx(area(fit("fisher", TRAIN), TEST), abs=0.003)
    members["x1"] = {"type": "logistic"}
    assert fit("blend", gaussians(20_000), members=members).record.blend_weights["x1"] > 0.8


def test_models_without_trees_import_neither_library():
    code = (
        "import sys; from tests.learners.toys import *\n"
        "for kind in ('fisher', 'linear', 'mlp', 'knn'): quick_fit(kind, gaussians(200))\n"
        "assert not {'sklearn', 'xgboost'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, check=True)


def test_a_blend_of_named_models_trains_from_the_command_line(tmp_path):
    models = {
        "net": {"type": "mlp", "hidden_layer_sizes": 8, "max_iter": 10, "features": "x[01]"},
        "near": {"type": "knn"},
        "both": {"type": "blend", "members": ["net", "near"], "decorrelate": "mass"},
    }
    config = toy_analysis(tmp_path, n=1000, models=models)
    hepclass_json("train", config, "--model", "both")
    found = hepclass_json("roc", config, "--model", "both")["models"]["both"]["auc"]
    assert found == pytest.approx(ndtr(1.5 / 2**0.5), abs=0.03)
