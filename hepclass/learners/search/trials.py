"""Running a search: every trial is cross-validated, and the trials are ranked."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from hepclass.config.models import TrainedSettings
from hepclass.config.search import HIGHER_IS_BETTER, Metric, SearchSettings, Values, with_values
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.learners.fit import FitOptions
from hepclass.learners.search.cross_validate import FitPool, FoldPerformance, Refit, evaluate_fold
from hepclass.learners.search.journal import Journal
from hepclass.learners.search.partition import Partition
from hepclass.learners.search.samplers import sampler_for


@dataclass(frozen=True)
class Trial:
    """Values with their outcome in each fold, or with the reason why they have none."""

    number: int
    values: Values
    outcomes: Sequence[FoldPerformance]
    failure: str | None = None

    def loss(self, metric: Metric) -> float:
        """The mean over folds of the held-out metric, signed so that lower is better."""
        if self.failure:
            return math.nan
        mean = float(np.mean([outcome.held_out[metric] for outcome in self.outcomes]))
        return -mean if metric in HIGHER_IS_BETTER else mean


def run_search(
    pool: FitPool,
    settings: TrainedSettings,
    search: SearchSettings,
    partition: Partition,
    *,
    journal: Path,
    label: str = "",
) -> list[Trial]:
    """All distinct trials, the best first. Of equal ones, the one tried first comes first."""
    cache = Journal.of(journal, pool, partition, settings.decorrelate)
    sampler = sampler_for(search, pool.options.seed)
    trials: dict[str, Trial] = {}
    batch = next(sampler)
    with suppress(StopIteration):
        while True:
            new = {repr(values): values for values in batch if repr(values) not in trials}
            step = label and f"{label}, trials {len(trials) + 1}–{len(trials) + len(new)}"
            results = _try(
                pool, settings, list(new.values()), partition, cache, step if new else ""
            )
            for (key, values), result in zip(new.items(), results, strict=True):
                trials[key] = _trial(len(trials), values, result, search.metric)
            batch = sampler.send([trials[repr(values)].loss(search.metric) for values in batch])
    ranked = sorted(
        trials.values(), key=lambda trial: math.inf if trial.failure else trial.loss(search.metric)
    )
    if ranked[0].failure:
        raise InputError(
            f"Every trial of the search failed; the first because: {ranked[0].failure}"
        )
    return ranked


def _try(
    pool: FitPool,
    settings: TrainedSettings,
    batch: list[Values],
    partition: Partition,
    journal: Journal,
    label: str,
) -> list[list[FoldPerformance | str]]:
    """For each of the values, each fold's performance or error message."""
    tasks = [(values, fold) for values in batch for fold in range(partition.n_folds)]
    work = partial(_one_fit, settings, partition, journal)
    results = iter(list(pool.map(work, tasks, count=len(tasks), label=label)))
    return [list(islice(results, partition.n_folds)) for _ in batch]


def _one_fit(
    settings: TrainedSettings,
    partition: Partition,
    journal: Journal,
    events: Events,
    options: FitOptions,
    task: tuple[Values, int],
) -> FoldPerformance | str:
    values, fold = task
    try:
        refit = Refit(with_values(settings, values), partition, fold)
        if known := journal.read(refit):
            return known
        outcome = evaluate_fold(events, options, refit)
    except ValidationError as error:  # Values that are each allowed may clash with one another.
        return error.errors()[0]["msg"]
    except InputError as error:  # Such as a penalty so strong that the model is constant.
        return str(error)
    journal.write(refit, outcome)
    return outcome


def _trial(
    number: int, values: Values, results: list[FoldPerformance | str], metric: Metric
) -> Trial:
    if errors := [result for result in results if isinstance(result, str)]:
        return Trial(number, values, (), errors[0])
    trial = Trial(number, values, [each for each in results if not isinstance(each, str)])
    if math.isnan(trial.loss(metric)):
        cause = (
            "a sample is not normalised"
            if metric == "expected_z"
            else "the score is not calibrated"
        )
        reason = f"{metric} is undefined: a fold lacks a class, or {cause}."
        return Trial(number, values, (), reason)
    return trial
