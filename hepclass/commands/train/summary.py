"""What `train` did."""

from hepclass.analysis.models.summary import ModelSummary
from hepclass.engine.summary import Summary


class TrainSummary(Summary):
    models: dict[str, ModelSummary]
