"""A model that is quick enough to be fitted anew for every set of features that is tried.

It is a logistic regression with products and windows, followed by a few trees for what is left.
Trees alone miss faint effects, and their luck from fit to fit is worth more than a weak feature.
"""

from typing import NamedTuple

import numpy as np
import xgboost

from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.folds import mix
from hepclass.learners.booster import Boosting, labelled
from hepclass.learners.elimination.regression import STEPS, quantile_steps, regression
from hepclass.learners.losses import mean_loss
from hepclass.learners.task import Part, Task, in_memory
from hepclass.learners.weights import effective_size, in_event_units
from hepclass.learners.xgb import signed_leaf_weight

_SLICES = 3
_SLICE_SALT = np.uint64(0x2545F4914F6CDD1D)
_ENOUGH_HELD_OUT = 15_000
_NOVELTY_EVENTS = 20_000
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
        self._x = np.concatenate([in_memory(each.features) for each in (train, task.validation)])
        self._steps = quantile_steps(self._x, len(train))
        place = mix(task.identity[train.rows] ^ _SLICE_SALT) % np.uint64(_SLICES)
        count = min(_SLICES, -(-_ENOUGH_HELD_OUT * _SLICES // len(train)))
        self._held_out = [place == index for index in range(count)]
        self._train, self.events = train, effective_size(train)
        self._fits: dict[frozenset[int], StandInFit] = {}

    def fit(self, features: list[int]) -> StandInFit:
        if (key := frozenset(features)) not in self._fits:
            self._fits[key] = self._fit(np.flatnonzero(np.isin(self._origin, features)))
        return self._fits[key]

    def has_fitted(self, features: list[int]) -> bool:
        return frozenset(features) in self._fits

    def novelty(self, features: list[int]) -> Floats:
        """The share of each feature's variance that those before it do not explain linearly."""
        columns = np.concatenate([np.flatnonzero(self._origin == each) for each in features])
        x = self._x[: min(len(self._train), _NOVELTY_EVENTS), columns].astype(np.float64)
        x -= x.mean(axis=0)
        x *= ratio(1, np.sqrt((x**2).sum(axis=0)))
        left = np.diag(np.linalg.cholesky(x.T @ x + 1e-9 * np.eye(len(columns)))) ** 2
        largest = np.zeros(self.width)
        np.maximum.at(largest, self._origin[columns], left)
        return largest[features]

    def _fit(self, columns: Ints) -> StandInFit:
        x, steps = self._x[:, columns], self._steps[:, columns]
        size, used = len(self._train), np.logical_or.reduce(self._held_out)
        margins, importance = np.zeros(size), np.zeros(len(columns))
        outside = np.zeros(len(x) - size)
        for held in self._held_out:
            found, gain = self._fit_without(held, x, steps)
            margins[held], tested = np.split(found, [np.count_nonzero(held)])
            importance += gain
            outside += tested / len(self._held_out)
        loss = mean_loss(margins[used, None], self._train.take(used))
        by_feature = np.bincount(self._origin[columns], importance, self.width)
        return StandInFit(loss, by_feature.astype(np.float64), outside)

    def _fit_without(self, held: Bools, x: Floats32, steps: Floats32) -> tuple[Floats, Floats]:
        """The margins of the held-out and then the validation events, and each column's gain."""
        part, size = self._train.take(~held), np.count_nonzero(~held)
        unseen = np.pad(held, (0, len(x) - len(held)), constant_values=True)
        rows = np.argsort(unseen, kind="stable")
        x, steps = x[rows], steps[rows]
        linear = self._linear or not x.shape[1]
        margins, gain = regression(x, steps, part, linear=linear)
        if linear:
            return margins[size:].astype(np.float64), gain
        # XGBoost takes longer to find quantiles than to train, so it is handed them.
        options, threads = {"max_bin": STEPS}, self._task.threads
        levels = np.arange(STEPS, dtype=np.float32)[:, None].repeat(x.shape[1], axis=1)
        cuts = xgboost.QuantileDMatrix(levels, nthread=threads, **options)
        matrix = xgboost.QuantileDMatrix(
            steps[:size], base_margin=margins[:size], ref=cuts, nthread=threads, **options
        )
        watched = xgboost.DMatrix(steps[size:], base_margin=margins[size:], nthread=threads)
        boosted, tree_gain = self._boosted(part, matrix, watched, self._train.take(held))
        # Half of the trees' step has more than half of their gain, and less of their luck.
        return (margins[size:] + boosted) / 2, gain + tree_gain

    def _boosted(
        self, part: Part, matrix: xgboost.DMatrix, watched: xgboost.DMatrix, held_out: Part
    ) -> tuple[Floats, Floats]:
        parameters = {
            "max_bin": STEPS,
            "learning_rate": 0.5,
            "max_depth": 4,
            "reg_lambda": 50,
            "reg_alpha": 4,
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
