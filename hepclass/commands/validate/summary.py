"""The content of `validate/summary.json`."""

from typing import Literal, TypeAlias

from hepclass.config.validation import CheckName
from hepclass.engine.summary import Number, Result, Summary

Status: TypeAlias = Literal["pass", "warn", "fail", "skipped"]


class Check(Result):
    status: Status
    verdict: str


class Departure(Result):
    """How far something is from ideal once statistical noise is taken out, and the p-value."""

    size: float
    p: float


class FoldComparison(Result):
    """One fold's model on its own training and test events."""

    fold: int
    train_auc: float
    train_auc_error: float
    test_auc: float
    test_auc_error: float
    ks_p_signal: float
    ks_p_background: float


class ReferenceModel(Result):
    """A restrained model on the same features, which tells whether a gap does harm."""

    model: str
    folds: int
    train_auc: float
    test_auc: float
    advantage: float
    """Its test AUC minus the model's, on the same events."""
    advantage_error: float


class Overtraining(Result):
    """AUCs are means over the folds, and each p is min(1, k·min p)."""

    train_auc: float
    test_auc: float
    gap: float
    gap_error: float
    ks_p_signal: float
    ks_p_background: float
    pooled_test_auc: float
    folds: list[FoldComparison]
    reference: ReferenceModel | None = None
    overtrained: bool = False


class Importance(Result):
    auc_drop: float
    auc_drop_error: float
    gain: float | None = None
    """The share of the trees' total gain, averaged over the folds."""


class Sculpting(Result):
    dependence: float
    """Of the background efficiency on the spectator: 0 is flat, 1 fully determined."""
    floor: float
    """What a flat efficiency would show with this many events."""
    p: float


class ControlRegion(Result):
    observed: float
    expected: float
    expected_error: float
    score: Departure | None
    inputs: dict[str, Departure]


class ConfusionMatrix(Result):
    """Rows are true classes, and hold the share assigned to each class."""

    classes: list[str]
    fraction: list[list[Number]]
    error: list[list[Number]]
    threshold: float | None = None
    """The cut that assigns two classes; several go by their largest class score."""


class ModelValidation(Result):
    """What does not apply to a model, or cannot be measured, is null."""

    overtrained: bool | None
    ks_p_signal: float | None
    ks_p_background: float | None
    checks: dict[CheckName, Check]
    overtraining: Overtraining | None
    loss_rise: dict[str, float]
    """Per learner, the validation loss at the kept iteration over its minimum, less 1."""
    fold_spread: Departure | None
    calibration: Departure | None
    closure: Departure | None
    importance: dict[str, Importance]
    sculpting: dict[str, Sculpting]
    control: dict[str, ControlRegion]
    confusion: ConfusionMatrix


class Input(Result):
    separation: float
    auc: float
    """Of the feature used as a score; below 0.5 when the signal has the lower values."""
    missing_signal: float
    missing_background: float


class CorrelatedPair(Result):
    features: tuple[str, str]
    correlation: dict[str, Number]
    """By class."""


class Inputs(Result):
    check: Check
    features: dict[str, Input]
    """The most separating first."""
    most_correlated: list[CorrelatedPair]


class ValidateSummary(Summary):
    passed: bool
    """Whether no check failed."""
    events: int
    max_events: int
    """With more `events` than this, diagnostics used seeded subsamples."""
    models: dict[str, ModelValidation]
    inputs: Inputs
