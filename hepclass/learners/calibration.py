"""Calibration and blend weights, fitted on held-out events, with priors for small samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hepclass.arrays import Floats
from hepclass.learners.losses import mean_loss, residuals
from hepclass.learners.task import Learnt, Part, Task
from hepclass.learners.weights import effective_size, rebalanced
from hepclass.predictors.base import Predictor

# Widths of the priors. A few hundred events outweigh them, and a dozen do not.
_LOG_SLOPE_WIDTH = 0.25
_INTERCEPT_WIDTH = 0.25
_SHARE_WIDTH = 0.2
_TAIL_FREEDOM = 4
_LOG_SLOPE_RANGE = 6.0
_WIDEST_SEPARATION = 16.0
_MOMENT_EVENTS = 20_000


class Affine(NamedTuple):
    """slope · margins + intercepts, with one intercept for each output and a positive slope."""

    slope: float
    intercepts: Floats

    def __call__(self, margins: Floats) -> Floats:
        return self.slope * margins + self.intercepts


def expected_map(learnt: Learnt, task: Task) -> Affine:
    """What the calibration should be, judging by the training events alone."""
    if learnt.log_odds or task.n_outputs > 1:
        return Affine(1.0, np.zeros(task.n_outputs))
    return _gaussian_map(learnt.predictor, task)


def _gaussian_map(predictor: Predictor, task: Task) -> Affine:
    """The log likelihood ratio if each class's margin were a Gaussian of one common width."""
    part = task.train.thinned(_MOMENT_EVENTS, task.random("moments"))
    margin = predictor.margins(part.features, threads=task.threads)[:, 0]
    weight = np.abs(part.weight)
    means = np.bincount(part.label, weight * margin) / np.bincount(part.label, weight)
    gap = abs(means[1] - means[0])
    variance = np.average((margin - means[part.label]) ** 2, weights=weight)
    slope = float(gap / max(variance, gap**2 / _WIDEST_SEPARATION)) if gap else 1.0
    return Affine(slope, np.array([-slope * means.mean()]))


def calibrate(margins: Floats, part: Part, expected: Affine) -> Affine:
    """The increasing affine map with the lowest cross-entropy at equal class priors.

    This is Platt's scaling at the mode of a posterior around `expected`. Its slope cannot reach
    zero or change sign, and its priors have Student's tails, so data can override them.
    """
    part, margins = _balanced(part, margins)
    if len(np.unique(part.label)) < max(2, margins.shape[1]):
        return expected
    margins, count = expected(margins), effective_size(part)
    widths = np.array([_LOG_SLOPE_WIDTH, *[_INTERCEPT_WIDTH] * margins.shape[1]])
    scale = _TAIL_FREEDOM * widths**2

    def objective(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * margins
        loss, by_margin = _loss_and_gradient(scaled + parameters[1:], part)
        strength = (_TAIL_FREEDOM + 1) / count
        loss += strength / 2 * np.log1p(parameters**2 / scale).sum()
        gradient = np.array([np.vdot(by_margin, scaled), *by_margin.sum(axis=0)])
        return loss, gradient + strength * parameters / (scale + parameters**2)

    # Separable or net-negative tails would take the slope to where scores round to 0 and 1.
    steepest = np.log(max(1, _WIDEST_SEPARATION / max(float(np.std(margins)), 1e-12) / 2))
    bounds = [(-_LOG_SLOPE_RANGE, steepest), *[(None, None)] * margins.shape[1]]
    best = minimize(objective, np.zeros(len(widths)), jac=True, bounds=bounds, tol=1e-10).x
    slope = float(np.exp(best[0]))
    return Affine(slope * expected.slope, slope * expected.intercepts + best[1:])


def blend_weights(members: Sequence[Floats], part: Part) -> Floats:
    """Weights ≥ 0 for calibrated margins, by cross-entropy, with a prior on equal shares."""
    equal = np.full(len(members), 1 / len(members))
    part, stacked = _balanced(part, np.stack(members, axis=2))
    if not len(part):
        return equal
    strength = 1 / (effective_size(part) * _SHARE_WIDTH**2)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = np.split(parameters, [len(members)])
        loss, by_margin = _loss_and_gradient(stacked @ weights + intercepts, part)
        gradient = np.tensordot(by_margin, stacked, 2) + strength * (weights - equal)
        loss += strength / 2 * np.sum((weights - equal) ** 2)
        return loss, np.concatenate([gradient, by_margin.sum(axis=0)])

    start = np.concatenate([equal, np.zeros(stacked.shape[1])])
    bounds = [*[(0, 2)] * len(members), *[(None, None)] * stacked.shape[1]]
    weights: Floats = minimize(objective, start, jac=True, bounds=bounds, tol=1e-10).x[: len(equal)]
    return weights if weights.any() else equal


def _balanced(part: Part, margins: Floats) -> tuple[Part, Floats]:
    """The events of the classes that have a positive yield, weighted for equal priors."""
    kept = (np.bincount(part.label, part.weight) > 0)[part.label] & (part.weight != 0)
    part = part.take(kept)
    return rebalanced(part, part.weight), margins[kept]


def _loss_and_gradient(margins: Floats, part: Part) -> tuple[float, Floats]:
    share = part.weight / part.weight.sum(dtype=np.float64)
    return mean_loss(margins, part), residuals(margins, part) * share[:, None]
