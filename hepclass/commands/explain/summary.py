"""The content of `explain/summary.json`."""

from hepclass.engine.summary import Result, Summary


class MeanShap(Result):
    """The mean |SHAP value|, with equal total weight for signal and background."""

    mean_abs: float
    error: float
    """From the limited number of events and of references."""
    signal: float
    background: float


class FeatureGroup(MeanShap):
    """Correlated features, by the sum of their values in each event."""

    features: list[str]


class ModelExplanation(Result):
    events: int
    file: str
    """The table of each event's values."""
    references: int | None
    """Null if the values are exact."""
    sampling_error: float
    """The RMS error of one value, over the RMS of all values."""
    largest_residual: float
    """How far the base value plus all values is from the margin, at worst."""
    recounted_covers: bool
    decorrelated: bool
    features: dict[str, MeanShap]
    """The most important first."""
    groups: list[FeatureGroup]
    """The same for groups. A feature with no strong correlation is a group of its own."""
    bins: dict[str, dict[str, MeanShap]]
    """For a model per bin."""
    classes: dict[str, dict[str, MeanShap]]
    """For a multiclass model: each class's margin, less the mean over the classes."""


class ExplainSummary(Summary):
    models: dict[str, ModelExplanation]
    skipped: list[str]
    """`column` models, which have no features."""
