"""The search, the learning curve and the bias–variance decomposition, as parts of the summary."""

import math
from collections.abc import Sequence

import numpy as np

from hepclass.commands.cv.summary import CurvePoint, LearningCurve, Metrics, SizePoint, TrialResult
from hepclass.config.search import SearchSettings
from hepclass.learners.search import learning_curve as learning
from hepclass.learners.search.cross_validate import (
    METRICS,
    FitPool,
    FoldPerformance,
    Performance,
    Refit,
    mean_and_spread,
)
from hepclass.learners.search.trials import Trial
from hepclass.metrics.weights import balanced, effective_count

_FEWEST_SIZES = 3
# More simulation is said to help if doubling it removes this share of 1 − AUC.
_WORTHWHILE_GAIN = 0.01


def averages(mean: Performance, spread: Performance) -> dict[str, float]:
    """The fields of `Averages`."""
    both = {"mean": mean, "std": spread}
    return {f"{metric}_{name}": both[name][metric] for metric in METRICS for name in both}


def _curve_point(outcomes: Sequence[FoldPerformance]) -> CurvePoint:
    training, _ = mean_and_spread(outcome.training for outcome in outcomes)
    held_out = averages(*mean_and_spread(outcome.held_out for outcome in outcomes))
    return CurvePoint(**held_out, training=Metrics.model_validate(training))


def trial_result(trial: Trial, search: SearchSettings) -> TrialResult:
    if trial.failure:
        return TrialResult(number=trial.number, values=trial.values, failure=trial.failure)
    fitted = [outcome.coefficients for outcome in trial.outcomes if len(search.space) == 1]
    names = dict.fromkeys(name for each in fitted for name in each)
    return TrialResult(
        number=trial.number,
        values=trial.values,
        result=_curve_point(trial.outcomes),
        coefficients={
            name: sum(each.get(name, 0) for each in fitted) / len(fitted) for name in names
        },
    )


def _helps(gain: float, gain_error: float, auc: float) -> bool | None:
    if gain <= _WORTHWHILE_GAIN * (1 - auc):
        return False
    return True if gain > 2 * gain_error else None


def learning_curve(
    pool: FitPool, refits: Sequence[Refit], points: int, *, label: str
) -> LearningCurve | None:
    """None if the model could be fitted at too few sample sizes."""
    steps = learning.measure(pool, refits, points, label=label)
    if len(steps) < _FEWEST_SIZES or math.isnan(_curve_point(steps[-1].outcomes).error_mean):
        return None
    sizes = np.array([step.events for step in steps])
    errors, aucs = (
        np.array([[outcome.held_out[metric] for outcome in step.outcomes] for step in steps])
        for metric in ("error", "auc")
    )
    law = learning.fit_power_law(sizes, errors.mean(axis=1))
    gain, gain_error = learning.gain_from_doubling(sizes, 1 - aucs)
    events = pool.events.get()
    used = events.take(np.flatnonzero(refits[0].partition.used & events.trainable))
    total = int(events.trainable.sum())
    labels = used.event_labels()
    effective = effective_count(balanced(used.signal, used.weight), labels) * total / len(used)
    bounds = learning.error_bound(law, learning.TRAIN_SHARES, events=total, effective=effective)
    return LearningCurve(
        points=[
            SizePoint(**dict(_curve_point(step.outcomes)), events=step.events) for step in steps
        ],
        **law._asdict(),
        auc_gain=gain,
        auc_gain_error=gain_error,
        error_drop=learning.gain_from_doubling(sizes, errors)[0],
        more_simulation_helps=_helps(gain, gain_error, float(aucs[-1].mean())),
        events=total,
        effective_events=effective,
        train_fraction=learning.TRAIN_SHARES[bounds.argmin()],
        error_bound=bounds.min(),
    )
