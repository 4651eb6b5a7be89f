"""Random predictors of every kind, built without any learner."""

from itertools import pairwise

import numpy as np

from hepclass.folds import FoldRule
from hepclass.predictors import steps
from hepclass.predictors.composite import Blend, LogOdds, Mixture, PerBin, Pipeline
from hepclass.predictors.decorrelation import Decorrelation, GridDecorrelation
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.model import Model
from hepclass.predictors.neighbours import Neighbours
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Tree, Trees
from hepclass.recipe import Recipe

WIDTH = 4


def features(rng, n, width=WIDTH):
    """Rounded, so that many values lie exactly on the thresholds of `random_tree`."""
    x = rng.normal(size=(n, width)).round(2).astype(np.float32)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x


def random_tree(rng, n_splits, width=WIDTH, outputs=1):
    n = 2 * n_splits + 1
    left, right, leaves = np.full(n, -1), np.full(n, -1), [0]
    for k in range(n_splits):
        node = leaves.pop(rng.integers(len(leaves)))
        left[node], right[node] = children = rng.permutation([2 * k + 1, 2 * k + 2])
        leaves += list(rng.permutation(children))
    return Tree(
        feature=np.where(left >= 0, rng.integers(width, size=n), -1),
        threshold=rng.normal(size=n).round(2).astype(np.float32),
        missing_left=rng.random(n) < 0.5,
        left=left,
        right=right,
        value=rng.normal(size=(n, outputs)) / 3,
    )


def trees(rng, outputs=1):
    members = [random_tree(rng, splits, outputs=outputs) for splits in (0, 1, 7, 20, 150)]
    return Trees.of(members, width=WIDTH, base=rng.normal(size=outputs))


def network(rng, widths, activation="relu"):
    layers = [
        Layer(rng.normal(size=(a, b)) / np.sqrt(a), rng.normal(size=b) / 3)
        for a, b in pairwise(widths)
    ]
    return Network(tuple(layers), activation)


def imputed(rng, predictor):
    scaled = steps.Standardise(rng.normal(size=WIDTH) / 5, rng.uniform(0.5, 2, WIDTH))
    return Pipeline((scaled, steps.Impute(np.zeros(WIDTH), [])), predictor)


def mlp(rng, activation="relu"):
    knots, values = np.sort(rng.normal(size=(2, WIDTH, 12)))
    prepared = steps.Gaussianise(knots, values), steps.Impute(rng.normal(size=WIDTH), [0, 2])
    return Pipeline(prepared, network(rng, [WIDTH + 2, 9, 6, 1], activation))


def linear(rng):
    prepared = (
        steps.Select(WIDTH, [3, 0, 1]),
        steps.OneHot(3, [1, 1], [0.0, 0.5]),
        steps.Impute(np.zeros(4), [1]),
        steps.Polynomial(5, [[0, -1], [1, -1], [0, 1], [2, -1], [3, 0], [4, -1], [1, 1]]),
    )
    return Pipeline(prepared, network(rng, [7, 1]))


def kernel_machine(rng, kernel):
    vectors, coefficients = rng.normal(size=(20, WIDTH)), rng.normal(size=20) / 5
    return imputed(rng, KernelMachine(vectors, coefficients, 0.1, kernel, 0.2, 2, 1.0))


def neighbours(rng):
    votes = rng.integers(2, size=(150, 1))
    vote = Neighbours(rng.normal(size=(150, WIDTH)), rng.uniform(0.5, 2, 150), votes, 7, True)
    return imputed(rng, LogOdds(vote, 0.01))


def mixture(rng):
    return Mixture(trees(rng, 3), rng.normal(size=3), [1, 0.3, 0.7], [True, False, False], 0.9)


def decorrelation(rng):
    quantiles = np.sort(rng.normal(size=(4, 9)))
    return Decorrelation([-1.0, 0.0, 1.5], np.linspace(-3, 3, 9), quantiles[:3], quantiles[3])


def grid(rng, sizes=(3, 1, 4)):
    knots = np.concatenate([np.sort(rng.normal(size=size)) for size in sizes])
    quantiles = np.sort(rng.normal(size=(np.prod(np.add(sizes, 1)), 7)))
    return GridDecorrelation(sizes, knots, np.linspace(-3, 3, 7), quantiles)


def per_bin(rng, members):
    intercepts = rng.normal(size=(len(members), members[0].n_outputs))
    return PerBin(2, [-1.5, 0.1, 1], members, rng.uniform(0.5, 1.5, 2), intercepts)


PREDICTORS = {
    "trees": trees,
    "linear": linear,
    "relu": mlp,
    "tanh": lambda rng: mlp(rng, "tanh"),
    "logistic": lambda rng: mlp(rng, "logistic"),
    "silu": lambda rng: mlp(rng, "silu"),
    "rbf": lambda rng: kernel_machine(rng, "rbf"),
    "poly": lambda rng: kernel_machine(rng, "poly"),
    "neighbours": neighbours,
    "blend": lambda rng: Blend((trees(rng), mlp(rng)), [0.4, 0.7]),
    "mixture": mixture,
}
KINDS = [*PREDICTORS, "decorrelated", "column"]
RECIPE = Recipe(
    features={"a": "a", "b": "b", "c": "c", "twice_d": "2 * half"},
    spectators={"mass": "m"},
    define={"half": "d / 2"},
    missing=[-999, float("inf")],
    selection=["a > -1"],
    event_id=["run", "event"],
    rule=FoldRule(n_folds=2),
)


def model(kind, *, recipe=RECIPE, seed=0, **fields):
    rng = np.random.default_rng(seed)
    folds = tuple(
        FoldScorer(
            PREDICTORS.get(kind, trees)(rng),
            slope=rng.uniform(0.5, 1.5),
            intercept=rng.normal() / 3,
            decorrelation=decorrelation(rng) if kind == "decorrelated" else None,
        )
        for _ in range(0 if kind == "column" else recipe.rule.n_models)
    )
    defaults = {
        "name": kind,
        "type": kind,
        "spectators": () if kind in PREDICTORS else ("mass",),
        "classes": ("higgs", "top", "zz") if kind == "mixture" else (),
    }
    return Model(recipe=recipe, folds=folds, **defaults | fields)


SHAPED_KINDS = ["grid", "per_bin", "class_per_bin"]
SPECTATORS = ("mass", "time", "angle")


def shaped_model(kind, *, recipe=RECIPE):
    """A model with several spectators, or one that leaves some events without a score."""
    rng = np.random.default_rng(0)

    def scorer():
        if kind == "grid":
            return FoldScorer(trees(rng), 0.8, 0.1, grid(rng))
        if kind == "per_bin":
            return FoldScorer(per_bin(rng, (trees(rng), mlp(rng))))
        by_class = per_bin(rng, (trees(rng, 3), trees(rng, 3)))
        return FoldScorer(Mixture(by_class, [0, 0, 0], [1, 0.3, 0.7], [True, False, False]))

    return Model(
        name=kind,
        type=kind,
        recipe=recipe.model_copy(update={"spectators": {name: name for name in SPECTATORS}}),
        folds=tuple(scorer() for _ in range(recipe.rule.n_models)),
        spectators=SPECTATORS if kind == "grid" else (),
        classes=("higgs", "top", "zz") if kind == "class_per_bin" else (),
    )
