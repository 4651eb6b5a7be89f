"""Smoothing widely scattered training weights, for `auto`.

The best classifier depends on the weights only through their mean E[w | x] in each class. Their
scatter around it is pure noise, which can cost most of a sample's effective size. So the mean is
estimated, and the scatter is scaled down. Calibration and all results keep the physics weights.
"""

from dataclasses import replace

import numpy as np
import xgboost

from hepclass.arrays import Floats, Floats32
from hepclass.learners.booster import grown_trees
from hepclass.learners.task import Part, Task, in_memory
from hepclass.learners.weights import effective_size, rebalanced
from hepclass.predictors.trees import Trees

# Relative variances of the weights: what is worth treating, and what is left afterwards.
_NOISY = 0.5
_REMAINING = 0.1
# Far above this effective size, noise costs less than a bias of the estimate might.
_AMPLE_EVENTS = 200_000
_FEWEST_EVENTS = 50
_MOST_VALUES = 1 << 21


def smoothed(task: Task) -> Task:
    """The task itself if no class has noisy weights."""
    parts = (task.train, task.validation)
    weights = [part.weight.copy() for part in parts]
    changed = False
    for label in range(task.n_classes):
        members = task.train.take(task.train.label == label)
        size = effective_size(members)
        if len(members) < max(_FEWEST_EVENTS, (1 + _NOISY) * size):
            continue
        changed, mean = True, _MeanWeight(members, task)
        centre = mean(members)
        noise = np.sum((members.weight - centre) ** 2) / np.sum(centre**2)
        kept = min(1, max(np.sqrt(_REMAINING / max(noise, 1e-12)), size / (size + _AMPLE_EVENTS)))
        weights[0][task.train.label == label] = centre + kept * (members.weight - centre)
        if (held_out := task.validation.take(task.validation.label == label)).rows.size:
            centre = mean(held_out)
            # Validation weights have a normalisation of their own.
            own = held_out.weight * (members.weight.mean() / held_out.weight.mean())
            weights[1][task.validation.label == label] = centre + kept * (own - centre)
    if not changed:
        return task
    train, validation = (rebalanced(*pair) for pair in zip(parts, weights, strict=True))
    return replace(task, train=train, validation=validation)


class _MeanWeight:
    """E[w | x] as E[|w|] × the mean sign. The first may span decades: its logarithm is fitted."""

    def __init__(self, part: Part, task: Task) -> None:
        self._threads = task.threads
        order = task.random("smoothing").permutation(len(part))
        sample = part.take(order[: max(20_000, _MOST_VALUES // len(task.names))])
        x, size = in_memory(sample.features), np.abs(sample.weight)
        self._size = _regression(x, size, np.ones(len(x)), "reg:gamma", task)
        self._sign = None
        if sample.has_negative and (sample.weight > 0).any():
            relative = size / np.exp(self._size.margins(x)[:, 0])
            self._sign = _regression(x, sample.weight > 0, relative, "binary:logistic", task)
        self._scale = 1.0
        self._scale = float(part.weight.mean(dtype=np.float64) / self(sample).mean())

    def __call__(self, part: Part) -> Floats:
        mean = np.exp(self._size.margins(part.features, threads=self._threads)[:, 0])
        if self._sign is not None:
            odds = self._sign.margins(part.features, threads=self._threads)[:, 0]
            mean *= np.tanh(odds / 2).clip(min=0.01)
        return self._scale * mean


def _regression(
    x: Floats32, target: np.ndarray, weight: Floats, objective: str, task: Task
) -> Trees:
    """Small boosted trees, stopped on a quarter of the (shuffled) events."""
    mean = float(np.clip(np.average(target, weights=weight), 1e-6, None))
    gamma = objective == "reg:gamma"
    mean = mean if gamma else min(mean, 1 - 1e-6)
    fitted, held_out = (
        xgboost.DMatrix(x[rows], target[rows], weight=weight[rows], nthread=task.threads)
        for rows in (slice(len(x) // 4, None), slice(len(x) // 4))
    )
    parameters = {
        "objective": objective,
        "base_score": mean,
        "learning_rate": 0.3,
        "max_depth": 4,
        "max_delta_step": 2,
        "min_child_weight": 5,
        "reg_lambda": 20,
        "nthread": task.threads,
    }
    booster = xgboost.train(
        parameters, fitted, 100, evals=[(held_out, "")], early_stopping_rounds=5, verbose_eval=False
    )
    trees = grown_trees(booster, booster.best_iteration + 1, x.shape[1], 1).trees
    return Trees.of(trees, width=x.shape[1], base=[np.log(mean if gamma else mean / (1 - mean))])
