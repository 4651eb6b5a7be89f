"""The search inside one fold, which sees that fold's training and validation events only."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Ints
from hepclass.config.models import TrainedSettings
from hepclass.config.search import Values, with_values
from hepclass.data.events import Events
from hepclass.engine.executor import Executor, Lazy
from hepclass.learners.fit import FitOptions
from hepclass.learners.search.cross_validate import FitPool
from hepclass.learners.search.partition import hashed_partition
from hepclass.learners.search.trials import run_search

# With more feature values than this, trials take turns with all threads, to bound the memory.
_MOST_VALUES_SIDE_BY_SIDE = 2**22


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
