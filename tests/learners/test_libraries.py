"""Predictors against the raw output of the libraries, on thresholds and missing values too."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hepclass.engine.executor import thread_map
from hepclass.errors import InputError
from hepclass.learners.pruning import pruned
from hepclass.learners.registry import learn
from hepclass.learners.scikit import plain_tree
from hepclass.learners.task import Transformed
from hepclass.predictors.trees import Trees
from tests.learners.toys import fit, gaussians, settings, task_of, three_classes


def with_gaps(events):
    x = events.features.copy()
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    return replace(events, features=x)


PLAIN = task_of(gaussians(600))
GAPPY = [task_of(with_gaps(gaussians(600))), task_of(with_gaps(three_classes(600, 0)))]


def probes(trees, task):
    """Training events with one value on a threshold, or one float32 to either side of it."""
    splits = np.flatnonzero((trees.feature >= 0) & np.isfinite(trees.threshold))[:600]
    sets = [task.train.features[:]]
    for towards in (-np.inf, None, np.inf):
        x = task.train.features[np.arange(len(splits)) % len(task.train)]
        value = trees.threshold[splits]
        moved = value if towards is None else np.nextafter(value, np.float32(towards))
        x[np.arange(len(x)), trees.feature[splits]] = moved
        sets.append(x)
    return np.vstack(sets)


def spy(monkeypatch, owner, method):
    """The objects whose method the learner calls."""
    seen, original = [], getattr(owner, method)

    def recording(self, *arguments, **options):
        seen.append(self)
        return original(self, *arguments, **options)

    monkeypatch.setattr(owner, method, recording)
    return seen


@pytest.mark.parametrize("task", GAPPY)
@pytest.mark.parametrize(
    "given", [{}, {"tree_method": "exact", "gamma": 2}, {"num_parallel_tree": 2, "subsample": 0.7}]
)
def test_xgboost_up_to_its_best_round(monkeypatch, task, given):
    boosters = spy(monkeypatch, xgboost.Booster, "update")
    given = given | {"eta": 0.3, "early_stopping_rounds": 5}
    learnt = learn(settings("xgboost", **given), task)
    curve, x = learnt.record.curves[0], probes(learnt.predictor, task)
    assert curve.kept == np.argmin(curve.validation) + 1 == boosters[0].num_boosted_rounds() - 5
    raw = boosters[0].inplace_predict(x, iteration_range=(0, curve.kept), predict_type="margin")
    assert learnt.predictor.margins(x).ravel() == pytest.approx(raw.ravel(), abs=1e-6)


@pytest.mark.parametrize("task", GAPPY)
@pytest.mark.parametrize("kind", ["tree", "bagging", "random_forest"])
def test_trees_and_forests(monkeypatch, task, kind):
    estimators = spy(monkeypatch, DecisionTreeClassifier, "fit")
    given = {"max_depth": 8} if kind == "tree" else {"n_estimators": 4, "criterion": "entropy"}
    trees = learn(settings(kind, **given), task).predictor.predictor
    x = probes(trees, task)
    raw = np.mean([estimator.predict_proba(x) for estimator in estimators], axis=0)
    assert trees.margins(x) == pytest.approx(raw[:, -task.n_outputs :], abs=1e-9)


def test_a_majority_vote_counts_trees(monkeypatch):
    estimators = spy(monkeypatch, DecisionTreeClassifier, "fit")
    given = settings("random_forest", n_estimators=5, vote="majority", max_depth=3)
    trees, x = learn(given, PLAIN).predictor.predictor, PLAIN.validation.features[:]
    assert trees.margins(x)[:, 0] == pytest.approx(np.mean([e.predict(x) for e in estimators], 0))


@pytest.mark.parametrize("alpha", [1e-3, 3e-3, 2e-2])
def test_pruning_gives_scikit_learn_s_subtree(alpha):
    data = PLAIN.train.features[:], PLAIN.train.label, PLAIN.train.weight
    full = DecisionTreeClassifier(random_state=0).fit(*data)
    theirs = DecisionTreeClassifier(random_state=0, ccp_alpha=alpha).fit(*data)
    tree = pruned(plain_tree(full, full.tree_.value[:, 0]), full, alpha)
    ours = Trees.of([tree], width=3, base=[0, 0])
    assert len(ours.feature) == theirs.tree_.node_count < full.tree_.node_count
    assert ours.margins(data[0]) == pytest.approx(theirs.predict_proba(data[0]))


@pytest.mark.parametrize("task", [PLAIN, task_of(three_classes(600, 0))])
def test_gradient_boosting_is_scikit_learn_s(task):
    given = {"n_estimators": 6, "max_depth": 2, "min_samples_leaf": 20, "n_iter_no_change": None}
    trees = learn(settings("gradient_boosting", **given), task).predictor
    theirs = GradientBoostingClassifier(init="zero", **given)
    theirs.fit(task.train.features[:], task.train.label, task.train.weight.astype(float))
    x = probes(trees, task)
    assert trees.margins(x).ravel() == pytest.approx(theirs.decision_function(x).ravel(), abs=1e-6)


def test_adaboost_is_scikit_learn_s():
    given = settings("adaboost", n_estimators=8, max_depth=1, n_iter_no_change=None)
    trees, stump = learn(given, PLAIN).predictor, DecisionTreeClassifier(max_depth=1)
    theirs = AdaBoostClassifier(stump, n_estimators=8, learning_rate=0.5)
    theirs.fit(PLAIN.train.features[:], PLAIN.train.label, PLAIN.train.weight.astype(float))
    x = probes(trees, PLAIN)
    raw = theirs.decision_function(x) * theirs.estimator_weights_.sum() / 2
    assert trees.margins(x)[:, 0] == pytest.approx(raw, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "library", "given"),
    [
        ("logistic", LogisticRegression, {"degree": 2}),
        ("logistic", LogisticRegression, {"penalty": "elasticnet", "C": 0.1}),
        *(("svm", SVC, {"kernel": kernel}) for kernel in ("rbf", "poly", "linear")),
    ],
)
def test_linear_models_and_kernel_machines(monkeypatch, kind, library, given):
    fitted, task = spy(monkeypatch, library, "fit"), GAPPY[0]
    pipeline, x = learn(settings(kind, **given), task).predictor, task.validation.features[:]
    raw = fitted[0].decision_function(Transformed(x, pipeline.steps)[:].astype(float))
    assert pipeline.margins(x)[:, 0] == pytest.approx(raw, abs=1e-6)


def test_neighbours_vote_with_their_event_weights():
    pipeline = learn(settings("knn", n_neighbors=7, scaling="none"), PLAIN).predictor
    x, train = PLAIN.validation.features[:], PLAIN.train
    near = NearestNeighbors(n_neighbors=7).fit(train.features[:]).kneighbors(x)[1]
    vote = np.average(train.label[near], weights=train.weight[near], axis=1)
    assert pipeline.predictor.predictor.margins(x)[:, 0] == pytest.approx(vote, abs=1e-6)


def test_settings_that_xgboost_refuses_get_its_reason_without_the_stack():
    given = {"sampling_method": "gradient_based", "subsample": 0.5, "tree_method": "exact"}
    with pytest.raises(InputError, match=r"sampling_method: gradient_based.*: .*sampling") as error:
        fit("xgboost", gaussians(200), **given)
    assert "\n" not in str(error.value)


def test_fits_in_threads_leave_the_warning_filters_alone():
    filters = list(warnings.filters)
    kinds = ["logistic", "svm", "tree"] * 2
    thread_map(lambda kind: fit(kind, gaussians(300)), kinds, 3)
    assert warnings.filters == filters
