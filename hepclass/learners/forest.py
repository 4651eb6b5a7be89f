"""Bagging and random forests, which differ only in the features tried at each split."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from hepclass.arrays import Bools, Floats32, Ints
from hepclass.config.tree_models import ForestSettings
from hepclass.engine.executor import thread_map
from hepclass.learners.record import FitRecord
from hepclass.learners.scikit import (
    Magnify,
    as_outputs,
    class_shares,
    growth_limits,
    magnified,
    plain_tree,
    total_gain,
    votes,
)
from hepclass.learners.task import Learnt, Task, in_memory
from hepclass.metrics.roc import auc
from hepclass.metrics.weights import has_both_classes
from hepclass.predictors.composite import LogOdds
from hepclass.predictors.trees import Tree, Trees

_MOST_DRAWS = 50_000
_MOST_OUT_OF_BAG_EVENTS = 20_000


class _Member(NamedTuple):
    estimator: Any
    tree: Tree
    out_of_bag: Bools
    """Which of the probe events the tree did not see."""


def learn(settings: ForestSettings, task: Task) -> Learnt:
    task, step = magnified(task)
    x, events = in_memory(task.train.features), len(task.train)
    probe = np.arange(0, events, -(-events // _MOST_OUT_OF_BAG_EVENTS))
    grow = partial(_member, settings, task, step, x, probe)
    members = thread_map(grow, range(settings.n_estimators), task.threads)
    record = FitRecord(
        gain=total_gain((member.estimator for member in members), task),
        out_of_bag_auc=_out_of_bag_auc(members, x[probe], probe, task),
    )
    trees = Trees.of([m.tree for m in members], width=x.shape[1])
    learnt = Learnt(LogOdds(trees, floor=min(0.25, 0.25 / len(members))), record)
    if settings.bootstrap and settings.max_samples is None and events > _MOST_DRAWS:
        return learnt.noting(f"Each tree drew {_MOST_DRAWS:,} events (max_samples).")
    return learnt


def _draws(settings: ForestSettings, events: int) -> int:
    if isinstance(settings.max_samples, float):
        return max(1, round(settings.max_samples * events))
    return settings.max_samples or min(events, _MOST_DRAWS)


def _member(
    settings: ForestSettings, task: Task, step: Magnify, x: Floats32, probe: Ints, index: int
) -> _Member:
    """The bootstrap draws events in proportion to their weights."""
    random, part = task.random(f"tree {index}"), task.train
    rows, weight = np.arange(len(x)), part.weight.astype(np.float64)
    if settings.bootstrap:
        ends = np.cumsum(weight)
        drawn = np.searchsorted(ends, np.sort(random.random(_draws(settings, len(x)))) * ends[-1])
        rows, copies = np.unique(drawn, return_counts=True)
        weight = copies.astype(np.float64)
    estimator = DecisionTreeClassifier(
        criterion=settings.criterion,
        random_state=int(random.integers(2**31)),
        **growth_limits(settings, default_leaf=int(np.clip(len(rows) ** 0.5 / 12, 1, 20))),
    )
    estimator.fit(x[rows] if settings.bootstrap else x, part.label[rows], weight)
    shares = class_shares(estimator, task)
    value = as_outputs(votes(shares) if settings.vote == "majority" else shares)
    tree = plain_tree(estimator, value / settings.n_estimators, step)
    return _Member(estimator, tree, np.isin(probe, rows, invert=True))


def _out_of_bag_auc(members: list[_Member], x: Floats32, probe: Ints, task: Task) -> float | None:
    """Each training event is scored by the trees that did not draw it."""
    total, count = np.zeros(len(x)), np.zeros(len(x))
    outputs = task.signal_classes[-task.n_outputs :]
    for estimator, tree, unseen in members:
        if unseen.any():
            total[unseen] += tree.value[:, outputs].sum(axis=1)[estimator.apply(x[unseen])]
            count += unseen
    part = task.train.take(probe[count > 0])
    signal, weight = task.signal_classes[part.label], part.weight.astype(np.float64)
    if not has_both_classes(signal, weight):
        return None
    return auc(total[count > 0] / count[count > 0], signal, weight)
