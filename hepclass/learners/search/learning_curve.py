"""Learning curves: the error against the number of training events, and its extrapolation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.folds import mix
from hepclass.learners.fit import FitOptions
from hepclass.learners.search.cross_validate import (
    FitPool,
    FoldPerformance,
    Refit,
    evaluate_rows,
    for_fold,
)

TRAIN_SHARES = np.arange(5, 96) / 100
_EXPONENTS = np.linspace(0.1, 1.5, 57)
_SIZE_SALT = np.uint64(0x5851F42D4C957F2D)
_Z_95 = 1.96


class LearningStep(NamedTuple):
    """The fits of all folds on one share of their training events."""

    events: float
    outcomes: list[FoldPerformance]


class PowerLaw(NamedTuple):
    """ε(N) = floor + scale·N^−exponent."""

    floor: float
    scale: float
    exponent: float

    def __call__(self, size: Floats) -> Floats:
        return np.asarray(self.floor + self.scale * size**-self.exponent)


def measure(
    pool: FitPool, refits: Sequence[Refit], points: int, *, label: str
) -> list[LearningStep]:
    """Halve the training events again and again, and keep the sizes at which every fold fits."""
    shares = [0.5**halvings for halvings in reversed(range(points))]
    tasks = [(refit, share) for share in shares for refit in refits]
    results = list(pool.map(_fit_on_share, tasks, count=len(tasks), label=label))
    steps = []
    for start in range(0, len(results), len(refits)):
        fitted = [result for result in results[start : start + len(refits)] if result]
        if len(fitted) == len(refits):
            sizes, outcomes = zip(*fitted, strict=True)
            steps.append(LearningStep(float(np.mean(sizes)), list(outcomes)))
    return steps


def _fit_on_share(
    events: Events, options: FitOptions, task: tuple[Refit, float]
) -> tuple[int, FoldPerformance] | None:
    refit, share = task
    rows = refit.partition.rows(events, refit.fold)
    # Each fold draws its own events, and a smaller draw is part of every larger one.
    salt, limit = _SIZE_SALT + np.uint64(refit.fold), share * 2.0**64
    train, validation = (
        part[mix(events.identity[part] ^ salt) <= limit] for part in (rows.train, rows.validation)
    )
    try:
        fewer = rows._replace(train=train, validation=validation)
        return len(train) + len(validation), evaluate_rows(
            events, for_fold(options, refit.fold), refit.settings, fewer
        )
    except InputError:  # Too few events for this model.
        return None


def fit_power_law(sizes: Floats, errors: Floats) -> PowerLaw:
    """Least squares with floor, scale ≥ 0. Each size weighs √N, as small fits scatter most.

    >>> sizes = np.array([100.0, 200, 400, 800])
    >>> np.round(fit_power_law(sizes, 0.1 + 2 / np.sqrt(sizes)), 6).tolist()
    [0.1, 2.0, 0.5]
    """
    from scipy.optimize import nnls

    root_weight = sizes**0.25
    fits = []
    for exponent in _EXPONENTS:
        design = np.column_stack([np.ones(len(sizes)), sizes**-exponent])
        (floor, scale), residual = nnls(design * root_weight[:, None], errors * root_weight)
        fits.append((residual, PowerLaw(float(floor), float(scale), float(exponent))))
    return min(fits)[1]


def gain_from_doubling(sizes: Floats, errors: Floats) -> tuple[float, float]:
    """ε(N) − ε(2N) at the largest size, with its jackknife error. `errors` is sizes by folds.

    >>> sizes = np.array([100.0, 200, 400])
    >>> np.round(gain_from_doubling(sizes, np.outer(40 / sizes, [1, 1, 1])), 6).tolist()
    [0.05, 0.0]
    """

    def gain(folds: Floats) -> float:
        now, doubled = fit_power_law(sizes, folds.mean(axis=1))(sizes[-1] * np.array([1.0, 2.0]))
        return float(now - doubled)

    n_folds = errors.shape[1]
    without = [gain(np.delete(errors, fold, axis=1)) for fold in range(n_folds)]
    return gain(errors), math.sqrt((n_folds - 1) * np.var(without))


def error_bound(law: PowerLaw, train_share: Floats, *, events: int, effective: float) -> Floats:
    """ε(N_train) + 1.96·√(ε(1−ε)/N_test): the upper end of the quoted error's 95% interval.

    N_test counts effective events. An error too small to be seen is taken as one event in all.

    >>> error_bound(PowerLaw(0.5, 0, 1), np.array([0.5]), events=200, effective=200).tolist()
    [0.598]
    """
    error = np.clip(law(train_share * events), 1 / effective, 0.5)
    return np.asarray(
        error + _Z_95 * np.sqrt(error * (1 - error) / ((1 - train_share) * effective))
    )
