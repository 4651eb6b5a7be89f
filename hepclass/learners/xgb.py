"""The `xgboost` model: the user's parameters, early stopping, and a refit on small samples."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import xgboost

from hepclass.config.model_base import CommonSettings, matching
from hepclass.config.tree_models import XGBoostParameters, XGBoostSettings
from hepclass.errors import InputError
from hepclass.learners.booster import (
    Boosting,
    candidate_cuts,
    grown_trees,
    labelled,
    paged,
    quantise,
    unbinned,
)
from hepclass.learners.losses import Margins, mean_loss, probabilities
from hepclass.learners.record import FitRecord, gain_shares
from hepclass.learners.stopping import Stopper, watched_training, watched_validation
from hepclass.learners.task import Learnt, Part, Task
from hepclass.metrics.roc import auc
from hepclass.predictors.trees import Trees

# Above this, another 18% of events gain too little to be worth a second training.
_MOST_EVENTS_TO_REFIT = 30_000
_MOST_EVENTS_TO_WATCH_EACH_ROUND = 50_000
_SIGNED_LEAF_EVENTS = 20
_PARAMETERS = XGBoostParameters.model_fields.keys() - CommonSettings.model_fields.keys()
# Which settings XGBoost can combine depends on its version. This finds the reason in its error.
_REFUSAL = re.compile(r".*src[/\\]tree[/\\].*: (.+)")


def learn(settings: XGBoostSettings, task: Task) -> Learnt:
    if settings.scale_pos_weight != 1:
        factor = np.where(task.signal_classes, settings.scale_pos_weight, 1)
        train, validation = (
            part.with_weight(part.weight * factor[part.label])
            for part in (task.train, task.validation)
        )
        task = replace(task, train=train, validation=validation)
    try:
        stopped = _train(settings, task)
    except xgboost.core.XGBoostError as error:
        if reason := _REFUSAL.match(str(error)):
            own = sorted(settings.model_fields_set & _PARAMETERS)
            given = ", ".join(f"{name}: {getattr(settings, name)}" for name in own)
            message = f"XGBoost {xgboost.__version__} refuses {{{given}}}: {reason[1]}"
            raise InputError(message) from error
        raise
    if not (task.refit and len(task.validation) and len(task.train) <= _MOST_EVENTS_TO_REFIT):
        return stopped
    whole = replace(task, train=task.train.joined(task.validation))
    with _training_matrix(settings, whole) as matrix:
        boosting = Boosting(_parameters(settings, whole), whole, whole.train, matrix)
        boosting.grow(stopped.record.curves[0].kept)
        refitted = _learnt(boosting, boosting.rounds, whole)
    refitted = refitted.noting(curves=stopped.record.curves, refitted=True)
    return replace(refitted, held_out=stopped.held_out_on(task))


def _train(settings: XGBoostSettings, task: Task) -> Learnt:
    train, validation = watched_training(task), watched_validation(task)
    watched = [unbinned(part, task) for part in (train, validation) if len(part)]
    stopper = Stopper("xgboost", "trees", settings.early_stopping_rounds)
    # Scoring ten trees at once costs little more than scoring one.
    rounds = min(settings.n_estimators // 10, settings.early_stopping_rounds or 10, 10)
    stride = max(1, rounds) if len(task.train) > _MOST_EVENTS_TO_WATCH_EACH_ROUND else 1
    with _training_matrix(settings, task) as matrix:
        boosting = Boosting(_parameters(settings, task), task, task.train, matrix, watched)
        while boosting.rounds < settings.n_estimators and not stopper.should_stop:
            boosting.grow(min(stride, settings.n_estimators - boosting.rounds))
            loss = metric = None
            if len(validation):
                margins = boosting.margins(watched[1])
                loss = mean_loss(margins, validation)
                metric = _other_metric(settings, margins, validation, task)
            own_loss = mean_loss(boosting.margins(watched[0]), train)
            stopper.record(boosting.rounds, own_loss, loss, metric)
        return _learnt(boosting, stopper.best, task).noting(curves=[stopper.curve()])


def _learnt(boosting: Boosting, rounds: int, task: Task) -> Learnt:
    grown = grown_trees(boosting.booster, rounds, len(task.names), task.n_outputs)
    trees = Trees.of(grown.trees, width=len(task.names))
    return Learnt(trees, FitRecord(gain=gain_shares(task.names, grown.gain.tolist())))


@contextmanager
def _training_matrix(settings: XGBoostSettings, task: Task) -> Iterator[xgboost.DMatrix]:
    if settings.tree_method in ("approx", "exact"):
        if task.scratch is not None:
            raise InputError("Memory is short, and only tree_method: hist can train from disk.")
        yield labelled(unbinned(task.train, task), task.train)
        return
    cuts = candidate_cuts(task, settings.max_bin)
    if task.scratch is None:
        yield quantise(task.train, cuts, task)
        return
    with paged(task.train, cuts, task) as matrix:
        yield matrix


def _parameters(settings: XGBoostSettings, task: Task) -> dict[str, object]:
    expected = "binary:logistic" if task.n_outputs == 1 else "multi:softprob"
    if settings.objective not in (None, expected):
        raise InputError(f"With {task.n_classes} classes, XGBoost's objective must be {expected}.")
    parameters: dict[str, object] = {name: getattr(settings, name) for name in sorted(_PARAMETERS)}
    if settings.min_child_weight is None:
        parameters["min_child_weight"] = max(1, signed_leaf_weight(task.train))
    if settings.monotone_constraints:
        directions = {
            name: direction
            for pattern, direction in settings.monotone_constraints.items()
            for name in matching([pattern], task.names, setting="monotone_constraints")
        }
        parameters["monotone_constraints"] = tuple(directions.get(name, 0) for name in task.names)
    if settings.interaction_constraints:
        groups = (
            matching(group, task.names, setting="interaction_constraints")
            for group in settings.interaction_constraints
        )
        parameters["interaction_constraints"] = str(
            [[task.names.index(name) for name in group] for group in groups]
        )
    return parameters


def signed_leaf_weight(part: Part) -> float:
    """The hessian that a leaf needs so that a few negative weights cannot dominate it."""
    if not part.has_negative:
        return 0.0
    negative = part.weight[part.weight < 0].astype(np.float64)
    typical = negative @ negative / -negative.sum()
    return float(min(_SIGNED_LEAF_EVENTS * typical, 0.005 * np.abs(part.weight).sum()))


def _other_metric(
    settings: XGBoostSettings, margins: Margins, part: Part, task: Task
) -> float | None:
    """What early stopping watches, if not the loss. Less is better."""
    if settings.eval_metric == "auc":
        score = margins if task.n_outputs == 1 else probabilities(margins)[:, task.signal_classes]
        signal = task.signal_classes[part.label]
        return -auc(score.sum(axis=1, dtype=np.float64), signal, part.weight.astype(np.float64))
    if settings.eval_metric in ("error", "merror"):
        guess = margins[:, 0] > 0 if task.n_outputs == 1 else margins.argmax(axis=1)
        return float(np.average(guess != part.label, weights=part.weight))
    return None
