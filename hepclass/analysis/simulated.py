"""The store's signal and background events, and the part of them that results are quoted on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.arrays import Floats
from hepclass.data.events import Events
from hepclass.data.store import load_events
from hepclass.engine.executor import Lazy
from hepclass.engine.output import STATE, OutputFolder
from hepclass.errors import InputError
from hepclass.folds import PART_NAMES

LIBRARY_BYTES = 350 * 10**6


def simulated_count(analysis: Analysis) -> int:
    return sum(each.events for each in analysis.split.samples.values() if each.role != "data")


def simulated_events(
    analysis: Analysis,
    features: Sequence[str] | None = (),
    spectators: Sequence[str] | None = (),
    *,
    on_disk: bool | None = None,
) -> Lazy[Events]:
    """All simulated events; None stands for all features or spectators.

    By default the features stay on disk when they would take over half of the free memory.
    """
    recipe = analysis.split.recipe
    features = list(recipe.features) if features is None else features
    if on_disk is None:
        on_disk = 8 * simulated_count(analysis) * len(features) > analysis.memory - LIBRARY_BYTES
    # The variable of `per_bin` may be a spectator that a model lists among its features.
    stored = [name for name in features if name in recipe.features]
    borrowed = [name for name in features if name not in stored]
    read = partial(
        load_events,
        analysis.store,
        features=stored,
        spectators=[*(recipe.spectators if spectators is None else spectators), *borrowed],
        on_disk=analysis.output.path(STATE) if on_disk else None,
        samples=list(analysis.split.samples),
    )
    return Lazy(partial(_load, read, features, analysis.output, analysis.split_fingerprint))


def _load(
    read: Callable[[], Events], features: Sequence[str], output: OutputFolder, fingerprint: str
) -> Events:
    events = read()
    output.require_unchanged("split", fingerprint)
    return events.with_features(features) if features else events


def tested_events(
    analysis: Analysis, features: Sequence[str] | None = (), spectators: Sequence[str] | None = ()
) -> Events:
    """The simulated events that results are quoted on. None means all features or spectators."""
    return to_test_part(analysis, simulated_events(analysis, features, spectators).get())


def to_test_part(analysis: Analysis, events: Events) -> Events:
    """With folds, all the events. Otherwise the test part, scaled to the full samples."""
    if not analysis.split.recipe.rule.three_way:
        return events
    part = PART_NAMES.index("test")
    chosen = events.take(np.flatnonzero(events.fold == part))
    for role, members in (("signal", chosen.signal), ("background", ~chosen.signal)):
        if not members.any():
            raise InputError(f"too few {role} events for a three-way split.", at=("split",))
    scales = part_scales(analysis, events, part)
    return replace(chosen, weight=chosen.weight * scales[chosen.sample])


def part_scales(analysis: Analysis, events: Events, part: int) -> Floats:
    """For each sample, the factor that gives a part of a three-way split the sample's full yield.

    Where few events or cancelling weights make that ratio wild, it is the inverse of the part's
    fraction instead, which is right on average.
    """
    fractions = analysis.split.recipe.rule.fractions
    n_samples = len(events.samples)
    if fractions is None:
        return np.ones(n_samples)
    whole = np.bincount(events.sample, events.weight, n_samples)
    inside = events.fold == part
    sample, weight = events.sample[inside], events.weight[inside]
    partial, variance = (np.bincount(sample, values, n_samples) for values in (weight, weight**2))
    measured = (partial * whole > 0) & (partial**2 >= variance * (1 - 1e-9))
    scales = np.full(n_samples, 1 / fractions[part])
    np.divide(whole, partial, out=scales, where=measured)
    return scales
