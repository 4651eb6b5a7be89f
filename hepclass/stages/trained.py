"""What `train` leaves for the later stages: models, test events and their scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq

from hepclass.arrays import Floats
from hepclass.config.models import ColumnSettings
from hepclass.data.arrow import from_arrow
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.predictors import model_file as stored_models
from hepclass.predictors.model import Model
from hepclass.results.train import ModelSummary
from hepclass.stages.analysis import Analysis
from hepclass.stages.keys import model_file, require_trained
from hepclass.stages.simulation import simulated_events


def scores_file(name: str) -> str:
    return f"scores/{name}.parquet"


def summary_file(name: str) -> str:
    return f"models/{name}.json"


def load_model(analysis: Analysis, name: str) -> Model:
    require_trained(analysis, name)
    return stored_models.load_model(analysis.output.path(model_file(name)))


def model_summary(analysis: Analysis, name: str) -> ModelSummary:
    """What each fold's fit reported."""
    require_trained(analysis, name)
    return ModelSummary.model_validate_json(analysis.output.path(summary_file(name)).read_bytes())


def load_scores(analysis: Analysis, name: str) -> Floats:
    """The out-of-fold score of each of `tested_events`."""
    require_trained(analysis, name)
    with pq.ParquetFile(analysis.output.path(scores_file(name))) as file:
        return np.array(from_arrow(file.read(["score"], use_threads=False)["score"]), np.float64)


def require_finite(analysis: Analysis, name: str, score: Floats) -> None:
    """Refuse scores with gaps, since leaving those events out would change the yields."""
    if not (unscored := np.count_nonzero(~np.isfinite(score))):
        return
    message = f"{unscored:,} of {len(score):,} events get no finite score."
    if isinstance(settings := analysis.config.models[name], ColumnSettings):
        message += (
            f" Give missing scores a value below all others, as in 'Alt$({settings.score}, -10)',"
            " or remove those events with `data.selection`."
        )
    raise InputError(message, at=("models", name))


def tested_events(
    analysis: Analysis, features: Sequence[str] | None = (), spectators: Sequence[str] | None = ()
) -> Events:
    """The simulated events that results are quoted on. None means all features or spectators."""
    return to_test_part(analysis, simulated_events(analysis, features, spectators).get())


def to_test_part(analysis: Analysis, events: Events) -> Events:
    """With folds, all the events. Otherwise the test part, scaled to the full samples."""
    return part_of(analysis, events, 2) if analysis.split.recipe.rule.three_way else events


def part_of(analysis: Analysis, events: Events, part: int) -> Events:
    """One part of a three-way split (its index in `PART_NAMES`), scaled to the full samples."""
    chosen = events.take(np.flatnonzero(events.fold == part))
    for role, members in (("signal", chosen.signal), ("background", ~chosen.signal)):
        if not members.any():
            raise InputError(f"too few {role} events for a three-way split.", at=("split",))
    return replace(
        chosen, weight=chosen.weight * part_scales(analysis, events, part)[chosen.sample]
    )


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
