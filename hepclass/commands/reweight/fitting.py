"""The ratio of the target's density to the simulation's, learnt fold by fold."""

from dataclasses import replace
from functools import partial

import numpy as np

from hepclass.arrays import Ints
from hepclass.commands.reweight.plan import Reweighting
from hepclass.config.models import TrainedSettings
from hepclass.config.smooth_models import MlpSettings
from hepclass.data.events import Events
from hepclass.engine.executor import serial_blas, thread_map
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.raking import raked
from hepclass.learners.task import Part
from hepclass.metrics.sampling import subsample
from hepclass.predictors.scorer import FoldScorer

# The network finds the correlations, for which these suffice. Raking then uses all events.
_NETWORK = MlpSettings(hidden_layer_sizes=[32, 32], activation="silu", solver="muon", max_iter=10)
_NETWORK_EVENTS = 300_000


@serial_blas()
def fit_ratios(analysis: Reweighting, events: Events) -> list[FoldScorer]:
    """For each fold, a scorer whose margin is the log of the ratio. The target is the signal."""
    settings, threads = analysis.config.reweight, analysis.executor.threads
    options = FitOptions(
        seed=analysis.config.seed * 1009, threads=max(1, threads // settings.folds)
    )
    analysis.progress.note(f"Training on {len(events):,} events")
    fit = partial(_fit, settings.model, events, options)
    return list(thread_map(fit, range(settings.folds), threads))


def _fit(
    model: TrainedSettings | None, events: Events, options: FitOptions, fold: int
) -> FoldScorer:
    options, others = replace(options, seed=options.seed + fold), events.fold != fold
    groups = [others & events.signal, others & ~events.signal]
    size = len(events) if model else _NETWORK_EVENTS
    some = subsample(groups, events.weight, size=size, rng=np.random.default_rng(options.seed))
    seen = replace(events.take(some.rows), weight=some.weight)
    train, validation = (np.flatnonzero(seen.validation == each) for each in (False, True))
    scorer = fit_fold(model or _NETWORK, seen, train, validation, options=options).scorer
    rows: Ints = np.flatnonzero(others)
    weight = events.weight[rows] / np.abs(events.weight[rows]).max()
    return raked(
        scorer,
        Part(events.features, rows, events.signal[rows].astype(np.int8), weight.astype(np.float32)),
    )
