"""Categorical features, as one indicator for each value."""

from collections.abc import Callable, Sequence

import numpy as np

from hepclass.arrays import blocks
from hepclass.config.model_base import matching
from hepclass.config.models import TrainedSettings
from hepclass.errors import InputError
from hepclass.learners.task import Learnt, Task
from hepclass.predictors.steps import OneHot

_MOST_CATEGORIES = 256


def with_categories(
    learner: Callable[[TrainedSettings, Task], Learnt], settings: TrainedSettings, task: Task
) -> Learnt:
    """Run a learner on the indicators, and credit their gain to the features they came from."""
    step, origin = encoding(settings.categorical, task)
    learnt = learner(settings, task.through([step], list(origin)))
    gain = dict.fromkeys(task.names, 0.0) if learnt.record.gain else {}
    for name, share in learnt.record.gain.items():
        gain[origin[name]] += share
    return learnt.after([step]).noting(gain=gain)


def encoding(patterns: Sequence[str], task: Task) -> tuple[OneHot, dict[str, str]]:
    """The step for the values seen in training, and the feature behind each of its outputs."""
    chosen = matching(patterns, task.names, setting="categorical")
    seen = {task.names.index(name): np.empty(0, np.float32) for name in chosen}
    for rows in blocks(len(task.train), 1 << 16):
        block = task.train.features[rows]
        for column, values in seen.items():
            seen[column] = np.union1d(values, block[~np.isnan(block[:, column]), column])
            if len(seen[column]) > _MOST_CATEGORIES:
                raise InputError(
                    f"categorical: {task.names[column]!r} takes more than "
                    f"{_MOST_CATEGORIES} values. Is it a continuous feature?"
                )
    pairs = [(column, value) for column, values in seen.items() for value in values]
    origin = {name: name for name in task.names if name not in chosen}
    origin |= {f"{task.names[at]} == {value:.9g}": task.names[at] for at, value in pairs}
    columns, values = np.array([at for at, _ in pairs]), np.array([value for _, value in pairs])
    return OneHot(len(task.names), columns, values), origin
