"""What `train` leaves for the later stages: models, test events and their scores."""

import numpy as np
import pyarrow.parquet as pq

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.keys import model_file, scores_file, summary_file
from hepclass.analysis.models.status import require_trained
from hepclass.analysis.models.summary import ModelSummary
from hepclass.arrays import Floats
from hepclass.data.arrow import from_arrow
from hepclass.predictors import model_file as stored_models
from hepclass.predictors.model import Model


def load_model(analysis: Analysis, name: str) -> Model:
    require_trained(analysis, name)
    return stored_models.load_model(analysis.output.path(model_file(name)))


def model_summary(analysis: Analysis, name: str) -> ModelSummary:
    """What each fold's fit reported."""
    require_trained(analysis, name)
    return ModelSummary.model_validate_json(analysis.output.path(summary_file(name)).read_bytes())


def load_scores(analysis: Analysis, name: str, column: str = "score") -> Floats:
    """The out-of-fold score, or `score_CLASS`, of each of `tested_events`."""
    require_trained(analysis, name)
    with pq.ParquetFile(analysis.output.path(scores_file(name))) as file:
        return np.array(from_arrow(file.read([column], use_threads=False)[column]), np.float64)
