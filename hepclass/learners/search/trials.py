"""Running a search: every trial is cross-validated, and the trials are ranked.

Each finished fit is kept in a journal on disk, so that an interrupted search can resume.
"""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from hepclass import __version__
from hepclass.arrays import Ints, blocks
from hepclass.config.models import TrainedSettings
from hepclass.config.search import HIGHER_IS_BETTER, Metric, SearchSettings, Values, with_values
from hepclass.data.events import Events
from hepclass.engine.executor import Executor, Lazy
from hepclass.errors import InputError
from hepclass.files import digest, write_text
from hepclass.learners.fit import FitOptions
from hepclass.learners.search.cross_validate import FitPool, FoldPerformance, Refit, evaluate_fold
from hepclass.learners.search.partition import Partition, hashed_partition
from hepclass.learners.search.samplers import explore

_BLOCK_VALUES = 2**22
_JOURNAL_REVISION = 1  # Raise it when a change to a learner changes what a fit gives.
# With more feature values than this, trials take turns with all threads, to bound the memory.
_MOST_VALUES_SIDE_BY_SIDE = 2**22


class Trial(NamedTuple):
    """Values with their outcome in each fold, or with the reason why they have none."""

    number: int
    values: Values
    outcomes: Sequence[FoldPerformance] = ()
    loss: float = math.nan
    """The mean over folds of the held-out metric, signed so that lower is better."""
    failure: str | None = None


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
    folder = journal / _fingerprint(pool, partition, settings.spectators)
    fit, folds = partial(_one_fit, settings, partition, folder), partition.n_folds
    trials: dict[str, Trial] = {}

    def losses(batch: list[Values]) -> list[float]:
        new = {repr(values): values for values in batch if repr(values) not in trials}
        tasks = [(values, fold) for values in new.values() for fold in range(folds)]
        step = f"{label}, trials {len(trials) + 1}–{len(trials) + len(new)}"
        results = iter(pool.map(fit, tasks, step))
        for key, values in new.items():
            trials[key] = _trial(len(trials), values, list(islice(results, folds)), search.metric)
        return [trials[repr(values)].loss for values in batch]

    explore(search, pool.options.seed, losses)
    ranked = sorted(trials.values(), key=lambda trial: math.inf if trial.failure else trial.loss)
    if failure := ranked[0].failure:
        raise InputError(f"Every trial of the search failed; the first because: {failure}")
    return ranked


def _fingerprint(pool: FitPool, partition: Partition, names: list[str]) -> str:
    """Of all that a fit depends on, apart from its settings and its fold."""
    events, options = pool.events.get(), pool.options
    rows = np.flatnonzero(partition.used)
    content = sha256()
    per_event = (events.sample, events.weight, events.identity, events.trainable)
    spectators = [events.spectators[name] for name in names]
    for array in (*per_event, *spectators, partition.fold, partition.validation):
        content.update(array[rows].tobytes())
    for block in blocks(len(rows), max(1, _BLOCK_VALUES // len(events.feature_names))):
        content.update(events.features[rows[block]].tobytes())
    samples = [(info.role, info.class_name) for info in events.samples]
    how = [options.seed, options.refit, options.balance, options.scratch is None]
    what = [samples, events.feature_names, int(events.trainable.sum()), content.hexdigest()]
    return digest([__version__, _JOURNAL_REVISION, how, what])


def _one_fit(
    settings: TrainedSettings,
    partition: Partition,
    folder: Path,
    events: Events,
    options: FitOptions,
    task: tuple[Values, int],
) -> FoldPerformance | str:
    """A fold's performance, or the error message."""
    values, fold = task
    try:
        refit = Refit(with_values(settings, values), partition, fold)
        entry = folder / digest([refit.settings.model_dump(mode="json"), fold])
        with suppress(FileNotFoundError, ValueError, TypeError):  # A damaged one is fitted again.
            return FoldPerformance(*json.loads(entry.read_bytes()))
        outcome = evaluate_fold(events, options, refit)
    except ValidationError as error:  # Values that are each allowed may clash with one another.
        return error.errors()[0]["msg"]
    except InputError as error:  # Such as a penalty so strong that the model is constant.
        return str(error)
    write_text(entry, json.dumps(outcome))
    return outcome


def _trial(
    number: int, values: Values, results: list[FoldPerformance | str], metric: Metric
) -> Trial:
    if errors := [result for result in results if isinstance(result, str)]:
        return Trial(number, values, failure=errors[0])
    outcomes = [each for each in results if not isinstance(each, str)]
    mean = float(np.mean([outcome.held_out[metric] for outcome in outcomes]))
    if not math.isnan(mean):
        return Trial(number, values, outcomes, -mean if metric in HIGHER_IS_BETTER else mean)
    is_z = metric == "expected_z"
    cause = "a sample is not normalised" if is_z else "the score is not calibrated"
    reason = f"{metric} is undefined: a fold lacks a class, or {cause}."
    return Trial(number, values, failure=reason)


class Tuned(NamedTuple):
    settings: TrainedSettings
    values: Values


def tuned_settings(
    settings: TrainedSettings,
    events: Events,
    train_rows: Ints,
    validation_rows: Ints,
    *,
    options: FitOptions,
    journal: Path,
) -> Tuned:
    """The settings with the values that cross-validate best on these rows, in place of `search`."""
    search = settings.search
    if search is None:
        return Tuned(settings, {})
    used = np.zeros(len(events), dtype=bool)
    used[train_rows] = used[validation_rows] = True
    inner = hashed_partition(events, used, search.folds, purpose="search", seed=options.seed)
    large = used.sum() * len(events.feature_names) > _MOST_VALUES_SIDE_BY_SIDE
    width = 1 if large or options.scratch else None
    pool = FitPool(Lazy(lambda: events), options, Executor(options.threads), width)
    best = run_search(pool, settings, search, inner, journal=journal)[0]
    return Tuned(with_values(settings, best.values), best.values)
