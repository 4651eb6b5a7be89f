"""Discrete AdaBoost, as SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""

from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from hepclass.config.tree_models import AdaBoostSettings
from hepclass.learners.boosting import Addition, Batch, boost
from hepclass.learners.scikit import class_shares, growth_limits, votes
from hepclass.learners.task import Learnt, Task

_SMALLEST_ERROR = 1e-6


def learn(settings: AdaBoostSettings, task: Task) -> Learnt:
    return boost(settings, task, partial(_round, settings, task), name="adaboost")


def _round(settings: AdaBoostSettings, task: Task, batch: Batch) -> list[Addition]:
    """An event's weight falls exponentially with the votes of the trees that got it right."""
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
