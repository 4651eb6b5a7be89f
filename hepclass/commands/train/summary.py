"""What `train` did."""

from hepclass.analysis.models.summary import ModelSummary
from hepclass.engine.summary import Result, Summary
from hepclass.learners.record import SetSize


class KeptFeatures(Result):
    """What `keep_features` chose."""

    by_fold: list[list[str]]
    agreed: list[str]
    """The features that every fold kept."""
    votes: dict[str, int]
    """How many folds kept each feature."""
    mean_rank: dict[str, float]
    """Rank 1 is the last to be removed."""
    curve: list[SetSize]


class TrainSummary(Summary):
    models: dict[str, ModelSummary]
    kept_features: dict[str, KeptFeatures] = {}
    """By model, or by "model, bin"."""
