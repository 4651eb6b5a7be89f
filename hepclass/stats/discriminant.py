"""The sum of given functions of an event that measures μ best, with all the systematics.

For T = Σ f(x) over the data, and f = a·φ, the variance of μ̂ is (aᵀCa + Σₖ(dₖ·a)²)/(s·a)². C is the
covariance of Σφ, s is Σφ over the signal, and dₖ is how nuisance k changes Σφ. It is least for
a = (C + Σdₖdₖᵀ)⁻¹s. Simulation is finite, so parts that a was not solved on choose how far to
trust it, and whether it beats the functions of the score alone.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.stats.likelihood import invertible

INNER_PARTS = 3
# Penalties on the terms of first and of higher order, relative to their variances.
_RIDGES = ((1e-3, 3e-3), (1e-3, 0.3), (0.01, np.inf), (0.2, np.inf))
# How far to believe that the signal differs from what the model's score says of it.
_TRUST = np.array([0.0, 0.4, 1.0])
# The least cost of the systematics, and the least gain, as shares of the error on μ.
_LEAST_COST, _LEAST_GAIN = 0.01, 0.01
# What chance alone can gain, times the root of the number of events.
_CHANCE_GAIN = 1.0
_OF_SCORE = 3
_TINY = 1e-5


class Sums(NamedTuple):
    """Of the functions over events. The shapes leave out any axes in front."""

    background: Floats32 | Floats
    """(functions, functions): its share of C."""
    signal: Floats32 | Floats
    total: Floats
    """(functions): s."""
    slopes: Floats
    """(nuisances, functions): d, of the background."""
    signal_slopes: Floats


class Moments(NamedTuple):
    sums: Sums
    """By the part of the simulation: `INNER_PARTS` for each fold in turn."""
    optimised: Bools
    """Which nuisances a is solved for. The others can only reject it."""
    order: Ints
    """Of each function in the features: 0 if it depends on the score alone, −1 for a category.
    The first function is the purity that the score predicts."""


class Solution(NamedTuple):
    coefficients: Floats | None
    """None if the score is as good."""
    systematics_matter: bool


class _Problem(NamedTuple):
    covariance: Floats
    total: Floats
    slopes: Floats
    order: Ints


def solve(moments: Moments, folds: Bools, scale: float, events: float) -> Solution:
    """From these folds, whose sums times `scale` are those of the whole simulation.

    They have so many effective `events` of signal or of background, whichever are fewer.
    """
    parts = np.flatnonzero(np.repeat(folds, INNER_PARTS)).reshape(-1, INNER_PARTS).T
    inner = [Sums(*(s[own].sum(axis=0, dtype=np.float64) for s in moments.sums)) for own in parts]

    def problem(sums: list[Sums]) -> _Problem:
        factor = scale * INNER_PARTS / len(sums)
        covariance = sum(each.background + each.signal for each in sums)
        slopes = sum((each.slopes + each.signal_slopes)[moments.optimised] for each in sums)
        total = sum(each.total for each in sums)
        scaled = [factor * np.asarray(each) for each in (covariance, total, slopes)]
        return _Problem(scaled[0], scaled[1], scaled[2], moments.order)

    rests = ([other for other in inner if other is not each] for each in inner)
    trials = [np.column_stack(list(_candidates(problem(rest), _RIDGES))) for rest in rests]
    errors_with = partial(_errors, _held_out(inner, trials, moments.order < 0, scale))
    everything = np.ones_like(moments.optimised)
    errors, with_all = errors_with(moments.optimised), errors_with(everything)
    # The first three candidates are functions of the score alone: see `_candidates`.
    least = (1 + _LEAST_COST) * errors_with(~everything)[:_OF_SCORE].min()
    best = _OF_SCORE + int(np.argmin(errors[_OF_SCORE:]))
    needed = 1 - _LEAST_GAIN - _CHANCE_GAIN / np.sqrt(events)
    measures = (errors, with_all, errors_with(everything, discovery=True))
    gains = all(each[best] < needed * each[:_OF_SCORE].min() for each in measures)
    if not gains or errors[:_OF_SCORE].min() <= least:
        return Solution(None, systematics_matter=bool(with_all[:_OF_SCORE].min() > least))
    ridge, trust = divmod(best - _OF_SCORE, len(_TRUST))
    *_, found = _candidates(problem(inner), _RIDGES[ridge : ridge + 1])
    return Solution(found[moments.order >= 0, trust], systematics_matter=True)


def _candidates(problem: _Problem, ridges: tuple[tuple[float, float], ...]) -> Iterator[Floats]:
    """Columns of coefficients.

    The purity itself, the best functions of the score with and without systematics, and then those
    of all functions for each ridge.
    """
    covariance, total, slopes, order = problem
    variances = np.diag(covariance)
    with_systematics = covariance + slopes.T @ slopes

    def solved(matrix: Floats, ridge: tuple[float, float], targets: Floats) -> Floats:
        penalty = np.array([_TINY, *ridge])[order.clip(0)]
        used = np.flatnonzero(np.isfinite(penalty) & (variances > 0))
        block, found = matrix[np.ix_(used, used)], np.zeros_like(targets)
        block[np.diag_indices(len(used))] += penalty[used] * variances[used]
        found[used] = linalg.lu_solve(linalg.lu_factor(block, overwrite_a=True), targets[used])
        return found

    yield np.eye(len(total), 1)
    yield solved(with_systematics, (np.inf, np.inf), total[:, None])
    yield (plain := solved(covariance, (np.inf, np.inf), total[:, None]))
    predicted = np.where(order[:, None] > 0, covariance @ plain, total[:, None])
    for ridge in ridges:
        yield solved(with_systematics, ridge, predicted + (total[:, None] - predicted) * _TRUST)


def _held_out(inner: list[Sums], trials: list[Floats], categories: Bools, scale: float) -> Sums:
    """By candidate, summed over the parts that it was not solved on.

    The functions of each are the categories, and then the candidate.
    """
    n, sums = int(categories.sum()), []
    pick = np.array([[*range(n), n + at] for at in range(trials[0].shape[1])])
    for part, candidates in zip(inner, trials, strict=True):
        functions = np.column_stack([np.eye(len(categories))[:, categories], candidates])
        b, s = ((functions.T @ c @ functions)[pick[:, :, None], pick[:, None]] for c in part[:2])
        slopes = ((each @ functions)[:, pick].transpose(1, 0, 2) for each in part[3:5])
        sums.append((b, s, (part.total @ functions)[pick], *slopes))
    return Sums(*(scale * np.sum(each, axis=0) for each in zip(*sums, strict=True)))


def _errors(sums: Sums, nuisances: Bools, *, discovery: bool = False) -> Floats:
    """Each candidate's error on μ. For a `discovery` it is about 1/Z, with Z² = Σs²/(b + s/3)."""
    slopes = (sums.slopes + (not discovery) * sums.signal_slopes)[:, nuisances]
    covariance = invertible(sums.background + sums.signal / (3 if discovery else 1), 1e-7)
    covariance += slopes.transpose(0, 2, 1) @ slopes
    best = np.linalg.solve(covariance, sums.total[:, :, None])[:, :, 0]
    return np.asarray(np.maximum((best * sums.total).sum(axis=1), 1e-300) ** -0.5)
