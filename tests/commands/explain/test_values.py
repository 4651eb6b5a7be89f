"""SHAP values against Shapley's formula, and against XGBoost's own."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pytest
import xgboost
from scipy.special import softmax

from hepclass.commands.explain.attribution import Batch, attribute
from hepclass.commands.explain.covers import recounted_covers
from hepclass.commands.explain.tree_shap import tree_shap
from hepclass.learners.booster import grown_trees
from hepclass.predictors.trees import Trees
from tests.predictors import builders
from tests.predictors.builders import WIDTH


def shapley(worth):
    """By the definition. `worth` maps a mask of known features to the events' margins."""
    values = []
    for feature in range(WIDTH):
        others, total = np.delete(np.arange(WIDTH), feature), 0
        for size in range(WIDTH):
            for known in combinations(others, size):
                before, after = (np.isin(range(WIDTH), k) for k in (known, (*known, feature)))
                total += (worth(after) - worth(before)) / (WIDTH * comb(WIDTH - 1, size))
        values.append(total)
    return np.stack(values, axis=1)


@pytest.mark.parametrize("splits", [0, 1, 6, 60])
def test_trees_follow_the_formula(splits):
    """Deep trees meet each feature many times, and some of their nodes are empty."""
    random = np.random.default_rng(splits)
    tree, x = builders.random_tree(random, splits, outputs=2), builders.features(random, 150)
    cover = random.integers(0, 5, len(tree.left)).astype(np.float32)

    def worth(known, node=0):
        if (feature := tree.feature[node]) < 0:
            return np.tile(tree.value[node], (len(x), 1))
        left, right, value = tree.left[node], tree.right[node], x[:, feature, None]
        both = float(cover[left] + cover[right])
        share = float(cover[left]) / both if both else 0.5
        if known[feature]:
            share = np.where(np.isnan(value), tree.missing_left[node], value < tree.threshold[node])
        return share * worth(known, left) + (1 - share) * worth(known, right)

    trees = Trees.of([replace(tree, cover=cover)], width=WIDTH)
    values, base = tree_shap(trees, trees.cover, x, threads=2)
    np.testing.assert_allclose(values, shapley(worth), atol=1e-12)
    np.testing.assert_allclose(base, worth(np.zeros(WIDTH, bool))[0], atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_values_and_recounted_covers_are_xgboosts_own(classes):
    random = np.random.default_rng(1)
    x, weight = builders.features(random, 2000), random.uniform(0.5, 2, 2000).astype(np.float32)
    label = np.digitize(np.nansum(x[:, :2] * x[:, 1:3], axis=1), [-0.3, 0.3][: classes - 1])
    objective = {"objective": "binary:logistic", "base_score": 0.5}
    if classes > 2:
        objective = {"objective": "multi:softprob", "num_class": classes, "base_score": 0}

    def derivatives(margins, _):
        """As in XGBoost 3.2. Later ones take |p − y| as the hessian of several classes."""
        p = softmax(margins, axis=1)
        return weight[:, None] * (p - np.eye(classes)[label]), weight[:, None] * 2 * p * (1 - p)

    matrix, own = xgboost.DMatrix(x, label, weight=weight), derivatives if classes > 2 else None
    booster = xgboost.train({**objective, "nthread": 1}, matrix, 12, obj=own)
    outputs = 1 if classes == 2 else classes
    trees = Trees.of(grown_trees(booster, 12, WIDTH, outputs).trees, width=WIDTH)
    own = booster.predict(xgboost.DMatrix(x[:200]), pred_contribs=True).reshape(200, outputs, -1)
    for cover in (trees.cover, recounted_covers(trees, x, weight)):
        values, base = tree_shap(trees, cover, x[:200])
        np.testing.assert_allclose(values, own[:, :, :-1].swapaxes(1, 2), atol=2e-5)
        np.testing.assert_allclose(base, own[0, :, -1], atol=2e-5)


@pytest.mark.parametrize("kind", ["linear", "tanh", "rbf", "neighbours", "mixture"])
def test_sampled_values_approach_the_formula_and_know_their_error(kind):
    random = np.random.default_rng(2)
    predictor, x = builders.PREDICTORS[kind](random), builders.features(random, 60)

    def worth(known):
        mixed = np.where(known, x[:, None], x).reshape(-1, WIDTH)
        return predictor.margins(mixed).reshape(len(x), -1, 1).mean(axis=1)

    def estimate():
        orders = [random.permutation(WIDTH) for _ in range(16)]
        return attribute(predictor, Batch(x, np.ones(len(x)), random.choice(x, 16), orders, None))

    values, base, noise = map(np.array, zip(*(estimate() for _ in range(16)), strict=True))
    assert np.abs(base + values.sum(axis=2) - predictor.margins(x)).max() < 1e-9
    errors = values - (exact := shapley(worth))
    assert np.linalg.norm(errors.mean(axis=0)) < 0.12 * np.linalg.norm(exact)
    assert 0.6 < np.linalg.norm(errors) / np.linalg.norm(noise) < 1.6
