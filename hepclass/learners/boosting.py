"""The loop that AdaBoost and gradient boosting share, around scikit-learn's trees.

scikit-learn's own ensembles refuse missing values, and cannot stop on given validation events.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hepclass.arrays import Floats, Floats32
from hepclass.config.tree_models import BoostingSettings
from hepclass.errors import InputError
from hepclass.learners.losses import mean_loss
from hepclass.learners.record import FitRecord
from hepclass.learners.scikit import magnified, plain_tree, total_gain
from hepclass.learners.stopping import Stopper, watched_validation
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.predictors.trees import Trees

_MOST_EVENTS_PER_TREE = 20_000


class Batch(NamedTuple):
    """The events that one round sees, with their margins so far."""

    x: Floats32
    part: Part
    margins: Floats
    seed: int


class Addition(NamedTuple):
    """A fitted tree, and what its nodes add to each output."""

    estimator: Any
    value: Floats


def boost(
    settings: BoostingSettings, task: Task, grow: Callable[[Batch], list[Addition]], *, name: str
) -> Learnt:
    """`grow` makes one round's trees, or none if there is no more to learn."""
    task, step = magnified(task)
    random, validation = task.random("boosting"), watched_validation(task)
    x, held_out = in_memory(task.train.features), in_memory(validation.features)
    margins, held_out_margins = (np.zeros((len(m), task.n_outputs)) for m in (x, held_out))
    chance = _sampling_probability(settings, task.train)
    weight = task.train.weight / chance
    stopper = Stopper(name, "trees", settings.n_iter_no_change)
    rounds: list[list[Addition]] = []
    while len(rounds) < settings.n_estimators and not stopper.should_stop:
        if not (rows := np.flatnonzero(random.random(len(x), np.float32) < chance)).size:
            raise InputError(f"subsample: {settings.subsample} leaves a tree with no events.")
        part = task.train.take(rows).with_weight(weight[rows])
        if not (added := grow(Batch(x[rows], part, margins[rows], int(random.integers(2**31))))):
            break
        rounds.append(added)
        for estimator, value in added:
            margins += value[estimator.tree_.apply(x)]
            held_out_margins += value[estimator.tree_.apply(held_out)]
        loss = mean_loss(held_out_margins, validation) if len(validation) else None
        stopper.record(len(rounds), mean_loss(margins[rows], part), loss)
    if not rounds:
        raise InputError(f"The {name} model came out constant: no tree does better than chance.")
    kept = [addition for added in rounds[: stopper.best] for addition in added]
    record = FitRecord(curves=[stopper.curve()], gain=total_gain((a.estimator for a in kept), task))
    trees = [
        replace(plain_tree(estimator, value, step), cover=estimator.tree_.weighted_n_node_samples)
        for estimator, value in kept
    ]
    learnt = Learnt(Trees.of(trees, width=x.shape[1]), record)
    if settings.subsample is None and len(x) > _MOST_EVENTS_PER_TREE:
        return learnt.noting(f"Each tree saw up to {_MOST_EVENTS_PER_TREE:,} events (subsample).")
    return learnt


def _sampling_probability(settings: BoostingSettings, part: Part) -> Floats32:
    if settings.subsample is None and len(part) > _MOST_EVENTS_PER_TREE:
        return (part.weight * np.float32(_MOST_EVENTS_PER_TREE / len(part))).clip(max=1)
    return np.full(len(part), settings.subsample or 1, np.float32)
