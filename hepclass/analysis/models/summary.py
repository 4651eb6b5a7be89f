"""What is kept about a trained model beside its file."""

from hepclass.engine.summary import Result
from hepclass.learners.record import FitRecord


class FoldSummary(Result):
    fold: int
    train_events: int
    validation_events: int
    record: FitRecord
    searched: dict[str, object] = {}
    """The values that `search:` chose for this fold."""


class ClassInBin(Result):
    events: int
    effective_events: float
    share: float
    """Of the class's whole yield."""


class BinSummary(Result):
    """The tested events in one bin of `per_bin`, or those outside all bins, which have no range."""

    label: str
    range: tuple[float, float] | None
    signal: ClassInBin
    background: ClassInBin
    auc: float | None
    auc_error: float | None


class ModelSummary(Result):
    type: str
    features: list[str]
    folds: list[FoldSummary]
    waiting_for: list[int] = []
    """Folds that are yet to be trained. The model file appears when there are none."""
    calibrated: bool
    scored_events: int = 0
    bins: list[BinSummary] = []
