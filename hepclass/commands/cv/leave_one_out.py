"""Leave-one-out cross-validation, for samples too small to spare a fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.commands.cv.summary import ModelCv
from hepclass.data.events import Events
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.search.cross_validate import (
    FitPool,
    Refit,
    averages,
    performance,
    scaled_to_all,
    scores,
)
from hepclass.learners.search.partition import redrawn

_RESAMPLINGS = 200


def left_out_scores(pool: FitPool, refits: Sequence[Refit], label: str) -> Floats:
    """Each event's score from a fit on all the others; NaN for the events that are not used.

    An event takes the settings of its fold in `refits`, which were chosen without it.
    """
    events, coarse = pool.events.get(), refits[0].partition
    fine = coarse.one_event_each(events)
    members = [np.flatnonzero(fine.fold == event) for event in range(fine.n_folds)]
    tasks = [
        Refit(refits[coarse.fold[rows[0]]].settings, fine, event)
        for event, rows in enumerate(members)
    ]
    score = np.full(len(events), np.nan)
    score[np.concatenate(members)] = np.concatenate(pool.map(_score_left_out, tasks, label))
    return score


def _score_left_out(events: Events, options: FitOptions, refit: Refit) -> Floats:
    rows = refit.partition.rows(events, refit.fold)
    fit = fit_fold(refit.settings, events, rows.train, rows.validation, options=options)
    return scores(fit.scorer, refit.settings, events.take(rows.test), options.threads)


def pooled_performance(
    events: Events, score: Floats, used: Bools, seed: int, *, calibrated: bool
) -> ModelCv:
    """The metrics of all scores together, as one event has no AUC, and their bootstrap spread."""
    events, score = scaled_to_all(events, np.flatnonzero(used)), score[used]
    random = np.random.default_rng(seed)
    replicas = []
    for _ in range(_RESAMPLINGS):
        rows = redrawn(events, np.arange(len(events)), random)
        # Copies count as events of their own, or the replica would seem to have less simulation.
        drawn = replace(events.take(rows), identity=np.arange(len(rows), dtype=np.uint64))
        replicas.append(performance(drawn, score[rows], calibrated=calibrated))
    spread = averages(each for each in replicas if not np.isnan(each["auc"]))
    pooled = performance(events, score, calibrated=calibrated)
    return ModelCv.model_validate(spread | {f"{name}_mean": pooled[name] for name in pooled})
