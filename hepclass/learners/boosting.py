"""AdaBoost and gradient boosting, around scikit-learn's trees.

scikit-learn's own ensembles refuse missing values, and cannot stop on given validation events.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hepclass.arrays import Floats, Floats32
from hepclass.config.tree_models import AdaBoostSettings, BoostingSettings, GradientBoostingSettings
from hepclass.errors import InputError
from hepclass.learners.losses import mean_loss, probabilities, residuals
from hepclass.learners.record import FitRecord
from hepclass.learners.scikit import (
    class_shares,
    growth_limits,
    magnified,
    plain_tree,
    total_gain,
    votes,
)
from hepclass.learners.stopping import Stopper, watched_validation
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.predictors.trees import Trees

_MOST_EVENTS_PER_TREE = 20_000
_SMALLEST_ERROR = 1e-6
# A leaf with a few events that are confidently wrong has almost no curvature.
_LONGEST_STEP = 10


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


def learn(settings: AdaBoostSettings | GradientBoostingSettings, task: Task) -> Learnt:
    name, (task, step) = settings.type, magnified(task)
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
        batch = Batch(x[rows], part, margins[rows], int(random.integers(2**31)))
        if isinstance(settings, AdaBoostSettings):
            added = _adaboost_round(settings, task, batch)
        else:
            added = _gradient_round(settings, task, batch)
        if not added:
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


def _adaboost_round(settings: AdaBoostSettings, task: Task, batch: Batch) -> list[Addition]:
    """Discrete AdaBoost, as SAMME (Zhu, Zou, Rosset and Hastie, 2009). No tree if none helps.

    An event's weight falls exponentially with the votes of the trees that got it right.
    """
    label, binary = batch.part.label, task.n_outputs == 1
    if binary:
        support = batch.margins[:, 0] * (label - 0.5)
    else:
        support = batch.margins[np.arange(len(label)), label]
    weight = batch.part.weight * np.exp(support.min() - support)
    weight /= weight.sum()
    estimator = DecisionTreeClassifier(
        criterion=settings.criterion,
        random_state=batch.seed,
        **growth_limits(settings, default_leaf=1),
    ).fit(batch.x, label, weight)
    error = max(weight[estimator.predict(batch.x) != label].sum(), _SMALLEST_ERROR)
    tree_weight = settings.learning_rate * np.log((1 - error) / error * (task.n_classes - 1))
    if tree_weight <= 1e-12:
        return []
    vote = votes(class_shares(estimator, task))
    return [Addition(estimator, tree_weight * (vote[:, 1:] - vote[:, :1] if binary else vote))]


def _gradient_round(settings: GradientBoostingSettings, task: Task, batch: Batch) -> list[Addition]:
    """For each output, a regression tree on the cross-entropy's gradient, with one Newton step in
    each leaf (Friedman, Annals of Statistics 29 (2001) 1189)."""
    chance, weight = probabilities(batch.margins), batch.part.weight.astype(np.float64)
    shrink = settings.learning_rate * (1 if task.n_outputs == 1 else 1 - 1 / task.n_classes)
    added = []
    for output, target in enumerate(-residuals(batch.margins, batch.part).T):
        estimator = DecisionTreeRegressor(
            random_state=batch.seed, **growth_limits(settings, default_leaf=5)
        ).fit(batch.x, target, weight)
        leaf, nodes = estimator.tree_.apply(batch.x), estimator.tree_.node_count
        curvature = np.bincount(leaf, weight * chance[:, output] * (1 - chance[:, output]), nodes)
        step = np.bincount(leaf, weight * target, nodes) / curvature.clip(min=1e-100)
        value = np.zeros((nodes, task.n_outputs))
        value[:, output] = shrink * step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        added.append(Addition(estimator, value))
    return added
