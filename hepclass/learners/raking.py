"""A last correction to a density ratio, after which the reweighted variables match one by one.

A classifier spends its effort where both samples are dense, and leaves small differences in the
distributions. This adds a broken line of each variable to its margin, as raking does for a survey
(Deming and Stephan, Ann. Math. Stat. 11 (1940) 427).
"""

from collections.abc import Iterable

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32
from hepclass.learners.flattening import FEWEST_EVENTS
from hepclass.learners.grid_smoother import GridSmoother
from hepclass.learners.task import Part, in_memory
from hepclass.metrics.weights import balanced, effective_count
from hepclass.predictors.base import Predictor
from hepclass.predictors.composite import Blend, Pipeline
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.steps import Gaussianise, Impute

_SHARES = (np.sin(np.linspace(0, np.pi / 2, 48)) ** 2).clip(0.001, 0.999)
_QUANTILE_EVENTS = 30_000
_MOST_VALUES = 8_000_000
_ROUNDS = 3
_LEAST_FREEDOM = 3  # The broadest differences move a distribution most, and cost little noise.


def raked(scorer: FoldScorer, part: Part) -> FoldScorer:
    """`part` has the label 1 for the target, and physics weights."""
    part = part.thinned(_MOST_VALUES // max(part.source.shape[1], 16), np.random.default_rng(0))
    x, target = in_memory(part.features), part.label == 1
    weight = part.weight.astype(np.float64)
    weight[~target] *= np.exp(scorer.margin(x[~target]))
    lines = [_Line(values, balanced(target, weight)) for values in x.T]
    for line in lines * _ROUNDS:
        weight[~target] *= np.exp(line.corrected(balanced(target, weight), target)[~target])
    parts = (scorer.predictor, _broken_lines(lines))
    return FoldScorer(Blend(parts, np.array([scorer.slope, 1])), 1, scorer.intercept)


class _Line:
    """The correction in one variable, which is 0 where that is missing."""

    def __init__(self, values: Floats32, weight: Floats) -> None:
        self._rows = ~np.isnan(values) & (weight != 0)
        known, self._weight = values[self._rows].astype(np.float64), weight[self._rows]
        some = known[:: len(known) // _QUANTILE_EVENTS + 1]
        self.knots = np.unique(np.quantile(some, _SHARES, method="nearest") if len(some) else 0.0)
        self.values = np.zeros(len(self.knots))
        usable = len(self.knots) > 1 and effective_count(self._weight) > FEWEST_EVENTS
        self._smoother = (
            GridSmoother([self.knots], known[:, None], self._weight) if usable else None
        )

    def corrected(self, weight: Floats, target: Bools) -> Floats:
        """Take one step. Returns each event's change of margin."""
        change = np.zeros(len(weight))
        if self._smoother is None:
            return change
        # The local mean of this is (T − S) / (T + S), which is tanh(log(T / S) / 2).
        asymmetry = np.where(target, weight, -weight)[self._rows] / self._weight
        step = 2 * np.arctanh(
            self._smoother.fit(asymmetry, least_freedom=_LEAST_FREEDOM).clip(-0.6, 0.6)
        )
        self.values += step
        change[self._rows] = self._smoother.at_events(step)
        return change


def _broken_lines(lines: list[_Line]) -> Predictor:
    def table(rows: Iterable[Floats]) -> Floats32:
        padded = [np.pad(own, (0, len(_SHARES) - len(own)), "edge") for own in rows]
        return np.array(padded, np.float32)

    lookup = Gaussianise(table(each.knots for each in lines), table(each.values for each in lines))
    steps = (lookup, Impute(np.zeros(len(lines), np.float32), np.empty(0, np.int32)))
    return Pipeline(steps, Network((Layer(np.ones((len(lines), 1)), np.zeros(1)),)))
