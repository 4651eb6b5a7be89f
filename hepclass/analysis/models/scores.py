"""A model's scores for the events of an analysis."""

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.arrays import Floats, Matrix
from hepclass.config.models import ColumnSettings
from hepclass.data.events import Events, model_inputs
from hepclass.data.selected import Selected
from hepclass.errors import InputError
from hepclass.predictors.model import Model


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


def inputs_of(analysis: Analysis, model: Model, events: Events | Selected) -> Matrix:
    """A model's own features. A `Selected` chunk has all those of the analysis."""
    known = events.feature_names if isinstance(events, Events) else analysis.split.recipe.features
    return model_inputs(events.features, [*known], events.spectators, [*model.recipe.features])


def score_rows(analysis: Analysis, model: Model, events: Events | Selected) -> Floats:
    x, spectator = inputs_of(analysis, model, events), model.spectator_values(events.spectators)
    return model.score(x, events.fold, spectator, threads=analysis.executor.threads)
