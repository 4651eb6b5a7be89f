"""Which learner fits which model type. Each is imported on first use, which is slow."""

import warnings
from collections.abc import Callable
from contextlib import ContextDecorator, ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from threading import Lock
from typing import NamedTuple

from hepclass.config.models import BlendSettings, TrainedSettings
from hepclass.config.smooth_models import MlpSettings
from hepclass.learners.categories import with_categories
from hepclass.learners.negative import apply_policy
from hepclass.learners.task import Learnt, Task


class Family(NamedTuple):
    """A learner `hepclass.learners.MODULE.learn(settings, task)`, and what it supports."""

    module: str
    signed: bool
    """Whether it can train on negative weights."""
    multiclass: bool


FAMILIES = {
    "auto": Family("auto.learner", signed=True, multiclass=True),
    "xgboost": Family("xgb", signed=True, multiclass=True),
    "fisher": Family("fisher", signed=True, multiclass=False),
    "logistic": Family("logistic", signed=True, multiclass=True),
    "linear": Family("descent.learner", signed=True, multiclass=False),
    "mlp": Family("descent.learner", signed=True, multiclass=True),
    "svm": Family("svm", signed=False, multiclass=False),
    "knn": Family("knn", signed=False, multiclass=False),
    "tree": Family("tree", signed=False, multiclass=True),
    "bagging": Family("forest", signed=False, multiclass=True),
    "random_forest": Family("forest", signed=False, multiclass=True),
    "adaboost": Family("boosting", signed=False, multiclass=True),
    "gradient_boosting": Family("boosting", signed=False, multiclass=True),
    "blend": Family("blend", signed=True, multiclass=True),
}


def is_multiclass(settings: TrainedSettings) -> bool:
    """Whether the model can keep a score for each of more than two classes."""
    if isinstance(settings, BlendSettings):
        return all(is_multiclass(member) for member in settings.members.values())
    if isinstance(settings, MlpSettings):
        return settings.loss == "log_loss"
    return FAMILIES[settings.type].multiclass


class _OwnWarningFilters(ContextDecorator):
    """Restores the caller's warning filters when the last of the fits that run at once has ended.

    One `catch_warnings` in each thread would restore another thread's filters.
    """

    def __init__(self) -> None:
        self._lock, self._stack, self._fits = Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._stack.enter_context(warnings.catch_warnings())
            self._fits += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._stack.close()


@_OwnWarningFilters()
def learn(settings: TrainedSettings, task: Task) -> Learnt:
    """Apply the settings that all models share, and run the model's own learner."""
    family = FAMILIES[settings.type]
    learner: Callable[[TrainedSettings, Task], Learnt]
    learner = import_module(f"hepclass.learners.{family.module}").learn
    task, policy, notes = apply_policy(settings, task, signed=family.signed)
    if settings.categorical and not isinstance(settings, BlendSettings):
        learner = partial(with_categories, learner)
    learnt = learner(settings, task).noting(*notes, negative_weights=policy)
    # Without a refit all validation events are held out, even those that the policy dropped.
    return learnt if learnt.record.refitted else replace(learnt, held_out=None)
