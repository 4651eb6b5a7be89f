"""A model's scores for the events of an analysis."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.arrays import Floats, Ints, Matrix
from hepclass.config.models import ColumnSettings
from hepclass.data.events import model_inputs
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


def score_rows(
    analysis: Analysis,
    model: Model,
    features: Matrix,
    feature_names: Sequence[str],
    fold: Ints,
    spectators: Mapping[str, Floats],
) -> Floats:
    """A model's scores, from a matrix of all the analysis's features."""
    features = model_inputs(features, feature_names, spectators, list(model.recipe.features))
    spectator = model.spectator_values(spectators)
    return model.score(features, fold, spectator, threads=analysis.executor.threads)
