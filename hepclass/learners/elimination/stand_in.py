"""A model that is quick enough to be fitted anew for every set of features that is tried.

It is a logistic regression with the products of pairs that stand out, followed by a few trees. The
first part sees differences and interactions that small trees miss. The trees see edges and windows.
"""

from typing import NamedTuple

import numpy as np
import xgboost

from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.folds import mix
from hepclass.learners.booster import Boosting, labelled
from hepclass.learners.losses import mean_loss, probabilities, residuals
from hepclass.learners.task import Part, Task, in_memory
from hepclass.learners.weights import effective_size, in_event_units
from hepclass.learners.xgb import signed_leaf_weight

_SLICES = 3
_SLICE_SALT = np.uint64(0x2545F4914F6CDD1D)
_ENOUGH_HELD_OUT = 15_000
_NEWTON_STEPS = 4
_MOST_PRODUCTS = 32
_BINS = 64
_SKETCH_EVENTS = 2000
_ROUNDS_PER_CHECK = 4
_MOST_ROUNDS = 40
_LEAST_PROGRESS = 1e-4


class StandInFit(NamedTuple):
    loss: float
    """On events that were held out of the fit, from among the fold's training events."""
    importance: Floats
    """By feature: about twice the training loss that it saves."""
    validation_margin: Floats


class StandIn:
    """`task` has two classes and scaled columns. Column i comes from the feature `origin[i]`."""

    def __init__(self, task: Task, origin: Ints, width: int, *, linear: bool) -> None:
        self._task, self._origin, self.width, self._linear = task, origin, width, linear
        train = in_event_units(task.train)
        self._x = in_memory(train.features)
        self._validation = in_memory(task.validation.features)
        place = mix(task.identity[train.rows] ^ _SLICE_SALT) % np.uint64(_SLICES)
        count = min(_SLICES, -(-_ENOUGH_HELD_OUT * _SLICES // len(train)))
        self._held_out = [place == index for index in range(count)]
        self._train, self.events = train, effective_size(train)
        self._fits: dict[frozenset[int], StandInFit] = {}

    def fit(self, features: list[int]) -> StandInFit:
        if (key := frozenset(features)) not in self._fits:
            self._fits[key] = self._fit(np.flatnonzero(np.isin(self._origin, features)))
        return self._fits[key]

    def novelty(self, features: list[int]) -> Floats:
        """The share of each feature's variance that those before it do not explain linearly."""
        columns = np.concatenate([np.flatnonzero(self._origin == each) for each in features])
        x = self._x[: _SKETCH_EVENTS * 10, columns].astype(np.float64)
        x -= x.mean(axis=0)
        x *= ratio(1, np.sqrt((x**2).sum(axis=0)))
        left = np.diag(np.linalg.cholesky(x.T @ x + 1e-9 * np.eye(len(columns)))) ** 2
        largest = np.zeros(self.width)
        np.maximum.at(largest, self._origin[columns], left)
        return largest[features]

    def _fit(self, columns: Ints) -> StandInFit:
        x, validation = self._x[:, columns], self._validation[:, columns]
        margins, used = np.zeros(len(x)), np.logical_or.reduce(self._held_out)
        importance, outside = np.zeros(len(columns)), np.zeros(len(validation))
        for held in self._held_out:
            found, gain = self._fit_without(held, x, np.concatenate([x[held], validation]))
            margins[held], tested = np.split(found, [np.count_nonzero(held)])
            importance += gain
            outside += tested / len(self._held_out)
        loss = mean_loss(margins[used, None], self._train.take(used))
        by_feature = np.bincount(self._origin[columns], importance, self.width)
        return StandInFit(loss, by_feature.astype(np.float64), outside)

    def _fit_without(self, held: Bools, x: Floats32, unseen: Floats32) -> tuple[Floats, Floats]:
        """The margins of `unseen`, which start with the held-out events, and each column's gain."""
        part, x = self._train.take(~held), x[~held]
        terms = np.column_stack([np.arange(-1, x.shape[1]), np.full(x.shape[1] + 1, -1)])
        basis = _products(x, terms)
        coefficients, gains = _logistic(basis, part, np.zeros(len(terms), np.float32))
        if not self._linear and len(pairs := _outstanding_pairs(x, basis @ coefficients, part)):
            terms, basis = np.concatenate([terms, pairs]), np.hstack([basis, _products(x, pairs)])
            coefficients, gains = _logistic(basis, part, np.pad(coefficients, (0, len(pairs))))
        gain = np.bincount(terms.ravel() + 1, gains.repeat(2))[1:].astype(np.float64)
        margins = _products(unseen, terms) @ coefficients
        if self._linear or not x.shape[1]:
            return margins.astype(np.float64), gain
        # XGBoost takes longer to find quantiles than to train, so it is handed them.
        sketch = np.sort(x[:: -(-len(x) // _SKETCH_EVENTS)], axis=0)
        sketch = sketch[np.linspace(0, len(sketch) - 1, _BINS).round().astype(np.intp)]
        options = {"max_bin": _BINS, "nthread": self._task.threads}
        cuts = xgboost.QuantileDMatrix(sketch, **options)
        matrix = xgboost.QuantileDMatrix(x, base_margin=basis @ coefficients, ref=cuts, **options)
        watched = xgboost.DMatrix(unseen, base_margin=margins, nthread=self._task.threads)
        margins, tree_gain = self._boosted(part, matrix, watched, self._train.take(held))
        return margins, gain + tree_gain

    def _boosted(
        self, part: Part, matrix: xgboost.DMatrix, watched: xgboost.DMatrix, held_out: Part
    ) -> tuple[Floats, Floats]:
        parameters = {
            "max_bin": _BINS,
            "learning_rate": 0.5,
            "max_depth": 4,
            "reg_lambda": 50,
            "reg_alpha": 1,
            "min_child_weight": max(2, signed_leaf_weight(part)),
        }
        boosting = Boosting(parameters, self._task, part, labelled(matrix, part), [watched])
        best, lowest = boosting.margins(watched), np.inf
        while held_out.weight.sum() > 0:
            margins = boosting.margins(watched)
            loss = mean_loss(margins[: len(held_out)], held_out)
            best = margins if loss < lowest else best
            if loss > lowest - _LEAST_PROGRESS or boosting.rounds == _MOST_ROUNDS:
                break
            lowest = loss
            boosting.grow(_ROUNDS_PER_CHECK)
        return best[:, 0].astype(np.float64), boosting.gain() if boosting.rounds else np.zeros(1)


def _products(x: Floats32, terms: Ints) -> Floats32:
    """A column for each pair of columns in `terms`, where −1 stands for 1."""
    factors = np.vstack([x.T, np.ones(len(x), np.float32)])
    return np.asarray((factors[terms[:, 0]] * factors[terms[:, 1]]).T)


def _logistic(basis: Floats32, part: Part, start: Floats32) -> tuple[Floats32, Floats]:
    """Newton's method with a small ridge. Returns the coefficients, and each one's gain."""
    coefficients, size = start.astype(np.float64), np.abs(part.weight)
    for _ in range(_NEWTON_STEPS):
        margins = (basis @ coefficients.astype(np.float32))[:, None]
        chance = probabilities(margins)[:, 0]
        scaled = basis * np.sqrt(size * chance * (1 - chance))[:, None]
        curvature = (scaled.T @ scaled).astype(np.float64)
        ridge = 1 + 1e-4 * curvature.diagonal()
        gradient = (residuals(margins, part)[:, 0] * part.weight) @ basis + ridge * coefficients
        coefficients -= np.linalg.solve(curvature + np.diag(ridge), gradient)
    return coefficients.astype(np.float32), coefficients**2 * curvature.diagonal()


def _outstanding_pairs(x: Floats32, margins: Floats32, part: Part) -> Ints:
    """The products, squares included, whose correlation with the residuals is most significant."""
    pulls = x * (residuals(margins[:, None], part)[:, 0] * part.weight)[:, None]
    significance = np.triu(np.abs(ratio(pulls.T @ x, np.sqrt((pulls**2).T @ x**2))))
    best = np.argsort(-significance, axis=None, kind="stable")[:_MOST_PRODUCTS]
    # About the largest that so many products would reach by chance.
    best = best[significance.flat[best] > np.sqrt(2 * np.log(significance.size + 1))]
    return np.column_stack(np.unravel_index(best, significance.shape))
