"""What `xgboost` and `auto` share: XGBoost's matrices, its rounds, and reading its trees."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import xgboost

from hepclass.arrays import Floats, Floats32
from hepclass.learners.losses import probabilities, residuals
from hepclass.learners.task import Part, Task, in_memory, row_blocks
from hepclass.predictors.trees import Tree

_SKETCH_EVENTS = 40_000
_PAGE_VALUES = 1 << 23


class _Batches(xgboost.DataIter):  # type: ignore[misc]
    """Hands XGBoost a block at a time, so that it holds only its own one-byte copy."""

    def __init__(self, part: Part, pages: Path | None) -> None:
        super().__init__(cache_prefix=None if pages is None else str(pages / "page"), on_host=False)
        self._features, self._values = part.features, _PAGE_VALUES if pages else 1 << 20
        self.reset()

    def reset(self) -> None:
        self._blocks = row_blocks(self._features, self._values)

    def next(self, input_data: Callable[..., None]) -> bool:
        if rows := next(self._blocks, None):
            input_data(data=self._features[rows])
        return rows is not None


def candidate_cuts(task: Task, max_bin: int) -> xgboost.QuantileDMatrix:
    """Bin edges for the trees. For speed, they come from a sample that is drawn by weight."""
    part = task.train
    if len(part) > _SKETCH_EVENTS:
        size = max(_SKETCH_EVENTS, 100 * max_bin)
        drawn = part.draws(min(size, len(part)), task.random("sketch"))
        # Only each column's quantiles count, and XGBoost finds them faster in sorted columns.
        x, weight = np.sort(in_memory(part.take(drawn).features), axis=0), None
    else:
        x, weight = in_memory(part.features), np.abs(part.weight)
    return xgboost.QuantileDMatrix(x, weight=weight, max_bin=max_bin, nthread=task.threads)


def quantise(part: Part, cuts: xgboost.QuantileDMatrix, task: Task) -> xgboost.DMatrix:
    """The events as bins between the cuts."""
    matrix = xgboost.QuantileDMatrix(
        _Batches(part, None), ref=cuts, max_bin=cuts.max_bin, nthread=task.threads
    )
    return labelled(matrix, part)


@contextmanager
def paged(part: Part, cuts: xgboost.QuantileDMatrix, task: Task) -> Iterator[xgboost.DMatrix]:
    """Like `quantise`, with the bins in files under the task's scratch folder."""
    with TemporaryDirectory(dir=task.scratch, prefix="xgboost-") as pages:
        matrix = xgboost.ExtMemQuantileDMatrix(
            _Batches(part, Path(pages)), ref=cuts, max_bin=cuts.max_bin, nthread=task.threads
        )
        try:
            yield labelled(matrix, part)
        finally:
            matrix.__del__()  # It removes its own pages, and complains if they have gone.


def labelled(matrix: xgboost.DMatrix, part: Part) -> xgboost.DMatrix:
    matrix.set_info(label=part.label, weight=np.abs(part.weight))
    return matrix


def unbinned(part: Part, task: Task) -> xgboost.DMatrix:
    return xgboost.DMatrix(in_memory(part.features), nthread=task.threads)


class Boosting:
    """A booster that grows one round at a time. It keeps the margins of `watched` up to date."""

    def __init__(
        self,
        parameters: Mapping[str, object],
        task: Task,
        part: Part,
        matrix: xgboost.DMatrix,
        watched: Sequence[xgboost.DMatrix] = (),
    ) -> None:
        # Both starts are a margin of zero: a probability for two classes, and a margin for more.
        objective: dict[str, object] = {"objective": "binary:logistic", "base_score": 0.5}
        if task.n_outputs > 1:
            objective = {
                "objective": "multi:softprob",
                "num_class": task.n_classes,
                "base_score": 0,
            }
        run = {"nthread": task.threads, "seed": task.seed, "seed_per_iteration": True}
        self.booster = xgboost.Booster({**objective, **run, **parameters}, [matrix, *watched])
        self._part, self._matrix, self._outputs = part, matrix, task.n_outputs
        self.rounds = 0

    def grow(self, rounds: int) -> None:
        for _ in range(rounds):
            if self._part.has_negative:
                gradient, hessian = self._signed_derivatives()
                self.booster.boost(self._matrix, self.rounds, grad=gradient, hess=hessian)
            else:
                self.booster.update(self._matrix, self.rounds)
            self.rounds += 1

    def margins(self, matrix: xgboost.DMatrix) -> Floats32:
        if self.rounds:
            flat = self.booster.predict(matrix, output_margin=True, validate_features=False)
        elif not len(flat := matrix.get_base_margin()):  # XGBoost 3.5 cannot predict yet.
            flat = np.zeros(matrix.num_row() * self._outputs, np.float32)
        return np.asarray(flat).reshape(-1, self._outputs)

    def gain(self) -> Floats:
        """By feature, over all rounds so far."""
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0.0) for at in range(self._matrix.num_col())])

    def _signed_derivatives(self) -> tuple[Floats32, Floats32]:
        """XGBoost refuses negative weights. The gradient keeps their sign, and the hessian not."""
        margins = self.margins(self._matrix)
        weight, chance = self._part.weight[:, None], probabilities(margins)
        curvature = (chance * (1 - chance) * min(2, self._outputs)).clip(min=1e-16)
        gradient = residuals(margins, self._part) * weight
        return gradient.astype(np.float32, copy=False), curvature * np.abs(weight)


class GrownTrees(NamedTuple):
    trees: list[Tree]
    gain: Floats
    """The fall in the loss that is due to each feature."""


def grown_trees(booster: xgboost.Booster, rounds: int, width: int, outputs: int) -> GrownTrees:
    """The trees of the first rounds. With several classes, each tree adds to one of them."""
    model = json.loads(booster[:rounds].save_raw("json"))["learner"]["gradient_booster"]["model"]
    gain = np.zeros(width)
    trees = []
    for nodes, output in zip(model["trees"], model["tree_info"], strict=True):
        trees.append(tree := xgboost_tree(nodes, output, outputs))
        split = tree.left >= 0
        gain += np.bincount(tree.feature[split], np.array(nodes["loss_changes"])[split], len(gain))
    return GrownTrees(trees, gain)


def xgboost_tree(nodes: Mapping[str, Any], output: int, outputs: int) -> Tree:
    # One array holds the thresholds of splits and the values of leaves.
    numbers = np.array(nodes["split_conditions"], np.float32)
    value = np.zeros((len(numbers), outputs))
    value[:, output] = numbers
    return Tree(
        feature=np.array(nodes["split_indices"]),
        threshold=numbers,
        missing_left=np.array(nodes["default_left"], bool),
        left=np.array(nodes["left_children"]),
        right=np.array(nodes["right_children"]),
        value=value,
        cover=np.array(nodes["sum_hessian"], np.float32).clip(min=0),
    )
