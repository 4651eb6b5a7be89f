"""What the learners built on scikit-learn share: its tree settings, and reading its trees."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.config.model_base import CommonSettings
from hepclass.config.tree_models import GrowthSettings
from hepclass.learners.record import gain_shares
from hepclass.learners.task import Task, in_memory
from hepclass.predictors.base import Step
from hepclass.predictors.trees import Tree, threshold_above

_TAKEN_AS_EQUAL = 1e-7
_EVENTS_LOOKED_AT = 4096
_USUAL_EXPONENT = 64
_CEILING = np.float32(2.0**100)  # scikit-learn adds all values up in float32.


@dataclass(frozen=True, eq=False)
class Magnify(Step):
    """Each feature times a large power of two, which is exact and which `plain_tree` undoes.

    scikit-learn's trees take values within 1e-7 as equal, so a feature's unit would matter.
    """

    exponents: Ints

    def __post_init__(self) -> None:
        self._set_widths(len(self.exponents), len(self.exponents))

    def _block(self, x: Floats32) -> Floats32:
        ceiling = np.where(self.exponents, _CEILING, np.float32(np.inf))
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(x, self.exponents).clip(-ceiling, ceiling))


def magnified(task: Task) -> tuple[Task, Magnify]:
    """The task with those features magnified that have values too close for the trees."""
    some = task.train.take(slice(None, None, -(-len(task.train) // _EVENTS_LOOKED_AT)))
    exponents = np.zeros(len(task.names), np.int32)
    for at, column in enumerate(in_memory(some.features).T):
        # A huge sentinel must not decide the factor.
        values = np.unique(column[np.abs(column) < 2.0**_USUAL_EXPONENT])
        crowded = (np.diff(values) <= 2 * _TAKEN_AS_EQUAL).any()
        if len(values) and (crowded or (np.abs(column) > _CEILING).any()):
            exponents[at] = _USUAL_EXPONENT - np.frexp(np.abs(values).max())[1]
    step = Magnify(exponents)
    return task.through([step], task.names) if exponents.any() else task, step


def ignore_convergence_warnings() -> None:
    """Learners put these in their record instead. The registry restores the caller's filters."""
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")


def growth_limits(settings: GrowthSettings, *, default_leaf: int) -> dict[str, object]:
    """The keyword arguments that all of scikit-learn's tree models take."""
    names = GrowthSettings.model_fields.keys() - CommonSettings.model_fields.keys()
    limits = {name: getattr(settings, name) for name in names}
    return limits | {"min_samples_leaf": settings.min_samples_leaf or default_leaf}


def plain_tree(estimator: Any, value: Floats, seen_through: Magnify | None = None) -> Tree:
    """A fitted scikit-learn tree, with `value` (nodes by outputs) in its leaves."""
    nodes = estimator.tree_
    exponents = seen_through.exponents[nodes.feature.clip(0)] if seen_through else 0
    return Tree(
        feature=nodes.feature,
        threshold=threshold_above(np.ldexp(nodes.threshold, -exponents)),
        missing_left=nodes.missing_go_to_left.astype(bool),
        left=nodes.children_left,
        right=nodes.children_right,
        value=value,
    )


def class_shares(estimator: Any, task: Task) -> Floats:
    """Nodes by classes: each class's share of the weight. A tree may not have met them all."""
    shares = np.zeros((estimator.tree_.node_count, task.n_classes))
    shares[:, estimator.classes_.astype(np.intp)] = estimator.tree_.value[:, 0]
    return shares


def votes(shares: Floats) -> Floats:
    """1 for each node's heaviest class, and 0 for the others."""
    return np.asarray(np.eye(shares.shape[1])[shares.argmax(axis=1)])


def as_outputs(by_class: Floats) -> Floats:
    """With two classes, only the signal's column is kept."""
    return by_class[:, 1:] if by_class.shape[1] == 2 else by_class


def total_gain(estimators: Iterable[Any], task: Task) -> dict[str, float]:
    gains = [estimator.tree_.compute_feature_importances(False) for estimator in estimators]
    return gain_shares(task.names, np.sum(gains, axis=0).tolist())
