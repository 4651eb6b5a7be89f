"""What every model type promises. `test_libraries.py` compares each with its library's output."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from hepclass.errors import InputError
from hepclass.learners.registry import FAMILIES
from hepclass.metrics.roc import auc
from hepclass.metrics.weights import balanced
from hepclass.predictors.model_file import load_scorer, save_scorer
from tests.learners.toys import (
    CENTRES,
    QUICK,
    TEST,
    TRAIN,
    area,
    events_of,
    gaussians,
    quick_fit,
    three_classes,
)

every_type = pytest.mark.parametrize("kind", QUICK)


@cache
def usual(kind):
    return quick_fit(kind, TRAIN)


def scores(fitted):
    return fitted.scorer.score(TEST.features[:500])


def test_the_suite_covers_every_type():
    assert QUICK.keys() == FAMILIES.keys()


@every_type
def test_it_comes_close_to_the_best_auc(kind):
    assert 0.77 < area(usual(kind), TEST) < 0.845


@every_type
def test_it_is_calibrated_for_equal_priors(kind):
    score, weight = usual(kind).scorer.score(TEST.features), balanced(TEST.signal, TEST.weight)
    for low, high in ((0, 0.3), (0.3, 0.7), (0.7, 1.01)):
        inside = (score >= low) & (score < high)
        if inside.sum() > 300:
            miss = np.average((score - TEST.signal)[inside], weights=weight[inside])
            assert abs(miss) < 0.07


@every_type
def test_the_scale_of_each_class_s_weights_changes_nothing(kind):
    scaled = replace(TRAIN, weight=TRAIN.weight * np.where(TRAIN.signal, 1e-7, 1e7))
    assert scores(quick_fit(kind, scaled)) == pytest.approx(scores(usual(kind)), abs=1e-5)


@every_type
@pytest.mark.parametrize("unit", [1e-10, 1e10])
def test_the_unit_of_a_feature_changes_nothing(kind, unit):
    train, test = (
        replace(e, features=e.features * np.float32([unit, 1, 1])) for e in (TRAIN, TEST)
    )
    filters = list(warnings.filters)
    assert area(quick_fit(kind, train), test) == pytest.approx(area(usual(kind), TEST), abs=1e-4)
    assert warnings.filters == filters


@every_type
def test_the_largest_float_is_used_or_named(kind):
    def with_defaults(events):
        x = events.features.copy()
        x[::20, 2], x[1::20, 2] = np.finfo(np.float32).max, np.finfo(np.float32).min
        return replace(events, features=x * np.float32([1e-10, 1, 1]))

    if kind in ("fisher", "logistic", "linear", "svm", "knn", "blend"):
        with pytest.raises(InputError, match=r"the feature 'x2' takes the value .*e\+38"):
            quick_fit(kind, with_defaults(TRAIN))
    else:
        assert area(quick_fit(kind, with_defaults(TRAIN)), with_defaults(TEST)) > 0.77


@every_type
def test_it_follows_the_weights(kind):
    """Unweighted, the classes are identical. The weights alone tilt x0."""
    random = np.random.default_rng(2)
    x, signal = random.normal(size=(2000, 3)), random.random(2000) < 0.5
    weight = np.exp(np.where(signal, 0.6, -0.6) * x[:, 0])
    fitted = quick_fit(kind, events_of(x, signal, weight))
    assert np.corrcoef(scores(fitted), TEST.features[:500, 0])[0, 1] > 0.7


@every_type
def test_negative_weights_cancel_and_missing_values_are_used(kind):
    """A background as large as the true one lies under the signal, and is subtracted again."""
    random = np.random.default_rng(3)
    base, spurious = gaussians(2000), gaussians(1200, seed=4, share=1)
    x = np.vstack([base.features, spurious.features])
    x[random.random(len(x)) < 0.2, 2] = np.nan
    weight = np.r_[base.weight, np.where(np.arange(1200) % 8 < 4, 1, -1)]
    fitted = quick_fit(kind, events_of(x, np.r_[base.signal, np.zeros(1200)], weight))
    assert fitted.record.negative_weights == ("signed" if FAMILIES[kind].signed else "resampled")
    assert FAMILIES[kind].signed or "resampled" in fitted.record.notes[-1]
    assert area(fitted, TEST) > 0.72
    assert np.isfinite(fitted.scorer.score(np.full((1, 3), np.nan, np.float32))).all()


@every_type
def test_the_seed_decides_and_the_threads_do_not(kind):
    assert scores(quick_fit(kind, TRAIN, threads=2)) == pytest.approx(scores(usual(kind)), abs=1e-9)
    if kind in ("auto", "linear", "mlp", "bagging", "random_forest", "adaboost"):
        assert not np.allclose(scores(quick_fit(kind, TRAIN, seed=2)), scores(usual(kind)))


@every_type
def test_it_scores_the_same_after_saving_and_loading(kind, tmp_path):
    save_scorer(usual(kind).scorer, tmp_path / "fold")
    x = TEST.features[:500].copy()
    x[::3, 0] = np.nan
    assert np.array_equal(load_scorer(tmp_path / "fold").score(x), usual(kind).scorer.score(x))


@every_type
def test_meaningless_labels_train_and_give_chance(kind):
    noise = gaussians(600, shift=(0, 0, 0))
    fresh = gaussians(4000, seed=1, shift=(0, 0, 0))
    assert area(quick_fit(kind, noise, refit=True), fresh) == pytest.approx(0.5, abs=0.035)


@every_type
def test_a_constant_model_is_an_error(kind):
    flat = gaussians(300)
    with pytest.raises(InputError, match="constant"):
        quick_fit(kind, replace(flat, features=np.ones_like(flat.features)))


@every_type
def test_it_trains_without_validation_events(kind):
    few = gaussians(400)
    fitted = quick_fit(kind, replace(few, validation=few.validation & ~few.signal))
    assert area(fitted, TEST) > 0.65
    assert "lack signal" in fitted.record.notes[-1]


@every_type
def test_a_categorical_feature_has_no_order(kind):
    random = np.random.default_rng(5)
    code = random.integers(6, size=900)
    signal = random.random(900) < np.array([0.1, 0.9, 0.1, 0.1, 0.9, 0.1])[code]
    events = events_of(np.c_[random.normal(size=900), code], signal)
    fitted = quick_fit(kind, events, categorical="x1")
    assert area(fitted, events) > 0.84
    assert set(fitted.record.gain) <= {"x0", "x1"}
    assert np.isfinite(fitted.scorer.score(np.float32([[0, 99], [0, np.nan]]))).all()


@every_type
def test_several_classes_give_the_ratio_of_yield_weighted_mixtures(kind):
    multiclass = kind not in ("fisher", "linear", "svm", "knn", "blend")
    fitted, fresh = quick_fit(kind, three_classes(1800, 0), refit=True), three_classes(3000, 1)
    density = np.exp(-((fresh.features[:, None] - CENTRES) ** 2).sum(axis=2) / 2)
    best = density[:, 0] / (density @ [1, 0.9, 0.1])
    assert area(fitted, fresh) > auc(best, fresh.signal, fresh.weight) - 0.045
    assert fitted.record.classes == (["Z", "signal", "top"] if multiclass else [])
    if multiclass:
        assert np.mean(np.abs(fitted.scorer.score(fresh.features) - best)) < 0.1
        guess = fitted.scorer.class_scores(fresh.features).argmax(axis=1)
        assert np.mean(guess == np.array([1, 0, 2])[fresh.sample]) > 0.72
    else:
        assert "not the classes" in fitted.record.notes[-1]
