"""What `train` leaves for the later stages: models, test events and their scores."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.keys import model_file, scores_file, summary_file
from hepclass.analysis.models.status import require_trained
from hepclass.analysis.models.summary import ModelSummary
from hepclass.analysis.scan import PointAnalysis, fixed_at
from hepclass.arrays import Floats
from hepclass.config.points import Point
from hepclass.data.arrow import from_arrow
from hepclass.engine.executor import Lazy
from hepclass.predictors import model_file as stored_models
from hepclass.predictors.model import Model


def _point_of(analysis: Analysis, name: str) -> Point | None:
    """It also makes sure that the model is up to date, as a scan has done for its points."""
    if isinstance(analysis, PointAnalysis):
        return analysis.point
    require_trained(analysis, name)
    return None


def whole_model(analysis: Analysis, name: str) -> Model:
    load = partial(stored_models.load_model, analysis.output.path(model_file(name)))
    if isinstance(analysis, PointAnalysis):
        return analysis.models.setdefault(name, Lazy(load)).get()
    require_trained(analysis, name)
    return load()


def load_model(analysis: Analysis, name: str) -> Model:
    """In a scan it is fixed at the analysis's own point."""
    model = whole_model(analysis, name)
    return fixed_at(model, analysis.point) if isinstance(analysis, PointAnalysis) else model


def model_summary(analysis: Analysis, name: str) -> ModelSummary:
    """What each fold's fit reported."""
    _point_of(analysis, name)
    return ModelSummary.model_validate_json(analysis.output.path(summary_file(name)).read_bytes())


def load_scores(analysis: Analysis, name: str, column: str = "score") -> Floats:
    """The out-of-fold score, or `score_CLASS`, of each of `tested_events`."""
    with pq.ParquetFile(analysis.output.path(scores_file(name, _point_of(analysis, name)))) as file:
        return np.array(from_arrow(file.read([column], use_threads=False)[column]), np.float64)
