"""Learning curves: the error against the number of training events, and its extrapolation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, blocks
from hepclass.commands.cv.summary import CurvePoint, LearningCurve, Metrics, SizePoint
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.folds import mix
from hepclass.learners.fit import FitOptions
from hepclass.learners.search.cross_validate import (
    METRICS,
    FitPool,
    FoldPerformance,
    Refit,
    averages,
    evaluate_fold,
)
from hepclass.metrics.weights import balanced, effective_count

TRAIN_SHARES = np.arange(5, 96) / 100
_EXPONENTS = np.linspace(0.1, 1.5, 57)
_SIZE_SALT = np.uint64(0x5851F42D4C957F2D)
_Z_95 = 1.96
_FEWEST_SIZES = 3
# More simulation is said to help if doubling it removes this share of 1 − AUC.
_WORTHWHILE_GAIN = 0.01


class PowerLaw(NamedTuple):
    """ε(N) = floor + scale·N^−exponent."""

    floor: float
    scale: float
    exponent: float

    def __call__(self, size: Floats) -> Floats:
        return np.asarray(self.floor + self.scale * size**-self.exponent)


def curve_point(outcomes: Sequence[FoldPerformance]) -> CurvePoint:
    seen = averages(outcome.training for outcome in outcomes)
    training = Metrics.model_validate({metric: seen[f"{metric}_mean"] for metric in METRICS})
    return CurvePoint(**averages(outcome.held_out for outcome in outcomes), training=training)


def learning_curve(
    pool: FitPool, refits: Sequence[Refit], points: int, label: str
) -> LearningCurve | None:
    """Halve the training events again and again. None if all folds fit at too few sizes."""
    tasks = [(refit, 0.5**halvings) for halvings in reversed(range(points)) for refit in refits]
    results = pool.map(_fit_on_share, tasks, label)
    by_size = (list(filter(None, results[at])) for at in blocks(len(results), len(refits)))
    steps = [fits for fits in by_size if len(fits) == len(refits)]
    curve = [curve_point([outcome for _, outcome in fits]) for fits in steps]
    if len(curve) < _FEWEST_SIZES or math.isnan(curve[-1].error_mean):
        return None
    sizes = np.array([np.mean([size for size, _ in fits]) for fits in steps])
    errors, aucs = (
        np.array([[outcome.held_out[metric] for _, outcome in fits] for fits in steps])
        for metric in ("error", "auc")
    )
    law = fit_power_law(sizes, errors.mean(axis=1))
    gain, gain_error = gain_from_doubling(sizes, 1 - aucs)
    worthwhile = gain > _WORTHWHILE_GAIN * (1 - curve[-1].auc_mean)
    events = pool.events.get()
    used = events.take(np.flatnonzero(refits[0].partition.used & events.trainable))
    total = int(events.trainable.sum())
    labels = used.event_labels()
    effective = effective_count(balanced(used.signal, used.weight), labels) * total / len(used)
    bounds = error_bound(law, TRAIN_SHARES, events=total, effective=effective)
    return LearningCurve(
        points=[SizePoint(**dict(each), events=n) for each, n in zip(curve, sizes, strict=True)],
        **law._asdict(),
        auc_gain=gain,
        auc_gain_error=gain_error,
        error_drop=gain_from_doubling(sizes, errors)[0],
        more_simulation_helps=None if worthwhile and gain <= 2 * gain_error else worthwhile,
        events=total,
        effective_events=effective,
        train_fraction=TRAIN_SHARES[bounds.argmin()],
        error_bound=bounds.min(),
    )


def _fit_on_share(
    events: Events, options: FitOptions, task: tuple[Refit, float]
) -> tuple[int, FoldPerformance] | None:
    """The number of training and validation events, and the outcome."""
    (settings, partition, fold), share = task
    # Each fold draws its own events, and a smaller draw is part of every larger one.
    drawn = mix(events.identity ^ (_SIZE_SALT + np.uint64(fold))) <= share * 2.0**64
    fewer = partition.only(drawn | (partition.fold == fold))
    size = sum(map(len, fewer.rows(events, fold)[:2]))
    try:
        return size, evaluate_fold(events, options, Refit(settings, fewer, fold))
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
