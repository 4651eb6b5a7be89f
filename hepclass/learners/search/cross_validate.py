"""Cross-validation: fitting a model in each fold, in parallel, and measuring its metrics."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.config.models import TrainedSettings
from hepclass.config.search import Metric
from hepclass.data.events import Events
from hepclass.engine.executor import Executor, Lazy
from hepclass.engine.progress import Progress
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.search.partition import Partition
from hepclass.metrics import losses
from hepclass.metrics.roc import auc
from hepclass.metrics.sampling import subsample
from hepclass.metrics.weights import balanced, has_both_classes
from hepclass.predictors.model import spectator_table
from hepclass.predictors.scorer import FoldScorer
from hepclass.stats.binning import expected_z

Task = TypeVar("Task")
Value = TypeVar("Value")
Performance: TypeAlias = dict[Metric, float]

METRICS: tuple[Metric, ...] = ("auc", "log_loss", "error", "expected_z")
# A fit's performance on its own training events is measured on at most this many of them.
_MOST_TRAINING_EVENTS = 50_000


@dataclass(frozen=True)
class FitPool:
    """Runs fits on one model's events. At most `width` of them run at once."""

    events: Lazy[Events]
    options: FitOptions
    executor: Executor
    width: int | None = None
    progress: Progress | None = None

    def map(
        self,
        function: Callable[[Events, FitOptions, Task], Value],
        tasks: Sequence[Task],
        label: str,
    ) -> list[Value]:
        count = len(tasks)
        threads = self.executor.threads_each(min(count, self.width or count))
        work = partial(_on_events, function, self.events, replace(self.options, threads=threads))
        results = self.executor.map(work, tasks, width=self.width)
        shown = self.progress if tasks else None
        return list(shown.track(results, label, count) if shown else results)


def _on_events(
    function: Callable[..., Value], events: Lazy[Events], options: FitOptions, task: object
) -> Value:
    return function(events.get(), options, task)


class Refit(NamedTuple):
    """Settings to train without one fold, and to evaluate on that fold."""

    settings: TrainedSettings
    partition: Partition
    fold: int


class FoldPerformance(NamedTuple):
    training: Performance
    held_out: Performance
    coefficients: dict[str, float]


def for_fold(options: FitOptions, fold: int) -> FitOptions:
    """Seeds count up as in `train`, so that the split's own folds give the same fits here."""
    return replace(options, seed=options.seed + fold)


def evaluate_fold(events: Events, options: FitOptions, refit: Refit) -> FoldPerformance:
    settings, rows = refit.settings, refit.partition.rows(events, refit.fold)
    options = for_fold(options, refit.fold)
    fit = fit_fold(settings, events, rows.train, rows.validation, options=options)
    signal, weight = events.signal[rows.train], events.weight[rows.train]
    random = np.random.default_rng(options.seed)
    some = subsample([signal, ~signal], weight, size=_MOST_TRAINING_EVENTS, rng=random)
    seen = replace(events.take(rows.train[some.rows]), weight=some.weight)

    def measured(part: Events) -> Performance:
        score = scores(fit.scorer, settings, part, options.threads)
        return performance(part, score, calibrated=not settings.decorrelate)

    training, held_out = measured(seen), measured(scaled_to_all(events, rows.test))
    training["expected_z"] = math.nan
    return FoldPerformance(training, held_out, dict(fit.record.coefficients))


def scores(scorer: FoldScorer, settings: TrainedSettings, events: Events, threads: int) -> Floats:
    spectator = spectator_table([events.spectators[name] for name in settings.spectators])
    # An event outside the bins of `per_bin` fails every cut.
    return np.nan_to_num(scorer.score(events.features, spectator, threads=threads))


def scaled_to_all(events: Events, rows: Ints) -> Events:
    """Some events, with weights raised by the inverse of their share of all events."""
    part = events.take(rows)
    share = np.count_nonzero(part.trainable) / np.count_nonzero(events.trainable)
    return replace(part, weight=part.weight / (share or 1.0))


def performance(events: Events, score: Floats, *, calibrated: bool) -> Performance:
    """All metrics; NaN where one has no meaning. Log-loss and error weigh the classes equally."""
    signal, weight = events.signal, events.weight
    if not has_both_classes(signal, weight):
        return dict.fromkeys(METRICS, math.nan)
    even = balanced(signal, weight)
    labels = events.event_labels()
    return {
        "auc": auc(score, signal, weight),
        "log_loss": losses.log_loss(score, signal, even) if calibrated else math.nan,
        "error": losses.error_rate(score, signal, even) if calibrated else math.nan,
        "expected_z": expected_z(score, signal, weight, event=labels)
        if events.normalised
        else math.nan,
    }


def averages(folds: Iterable[Performance]) -> dict[str, float]:
    """The mean and the sample standard deviation of each metric, as METRIC_mean and METRIC_std."""
    table = np.array([[fold[metric] for metric in METRICS] for fold in folds])
    both = {"mean": table.mean(axis=0).tolist(), "std": table.std(axis=0, ddof=1).tolist()}
    return {f"{name}_{kind}": both[kind][at] for at, name in enumerate(METRICS) for kind in both}
