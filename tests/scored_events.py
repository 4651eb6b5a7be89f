"""Events for the models of `tests.predictors.builders`, and the scores that they must get."""

import numpy as np

from hepclass.folds import identity
from tests.predictors import builders
from tests.predictors.builders import RECIPE

N = 900


def events(n=N, seed=0):
    rng = np.random.default_rng(seed)
    columns = dict(zip("abcd", builders.features(rng, n).T.copy(), strict=True))
    columns["b"][::7] = -999
    return columns | {
        "m": rng.normal(size=n),
        "a_up": columns["a"] + np.float32(0.5),
        "run": rng.integers(1, 4, n, np.int32),
        "event": np.arange(n, dtype=np.uint64) + np.uint64(2**63 + seed * n),
    }


def expected(kind, columns, *, fold=None):
    """Each event's score from the scorer of its fold, without `Model` or the recipe."""
    x = np.column_stack([columns[name] for name in "abcd"])
    x[x == -999] = np.nan
    fold = folds(columns) if fold is None else fold
    scores = [scorer.score(x, columns["m"]) for scorer in builders.model(kind).folds]
    return np.choose(fold, scores)


def folds(columns):
    return RECIPE.rule.fold_of(identity([columns["run"], columns["event"]]))
