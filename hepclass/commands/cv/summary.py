"""The content of `cv/summary.json`."""

from hepclass.config.search import Metric, Values
from hepclass.engine.summary import NullableFloat, Result, Summary


class Metrics(Result):
    """Log-loss and error give both classes equal weight, and are null for an uncalibrated score."""

    auc: NullableFloat
    log_loss: NullableFloat
    error: NullableFloat
    expected_z: NullableFloat


class Averages(Result):
    """The mean and the standard deviation over folds of each held-out metric."""

    auc_mean: NullableFloat
    auc_std: NullableFloat
    log_loss_mean: NullableFloat
    log_loss_std: NullableFloat
    error_mean: NullableFloat
    error_std: NullableFloat
    expected_z_mean: NullableFloat
    expected_z_std: NullableFloat

    def of(self, metric: Metric) -> tuple[float, float]:
        return getattr(self, f"{metric}_mean"), getattr(self, f"{metric}_std")


class FoldResult(Metrics):
    events: int
    chosen: Values = {}
    """What the search chose without seeing this fold."""


class CurvePoint(Averages):
    """The metrics of one choice of settings or sample size, on held-out and training events."""

    training: Metrics


class TrialResult(Result):
    number: int
    """Its place in the order of trying, from 0."""
    values: Values
    result: CurvePoint | None = None
    failure: str | None = None
    coefficients: dict[str, NullableFloat] = {}
    """Of a linear model with one searched setting: the mean over folds, on scaled inputs."""


class SearchResult(Result):
    method: str
    metric: Metric
    events: int
    best: Values
    best_file: str
    """The YAML file with the best settings, relative to the output folder."""
    trials: list[TrialResult]
    """The best first."""


class SizePoint(CurvePoint):
    events: float
    """The mean number of training and validation events."""


class LearningCurve(Result):
    points: list[SizePoint]
    floor: NullableFloat
    scale: NullableFloat
    exponent: NullableFloat
    """The fitted error is floor + scale·N^−exponent."""
    auc_gain: NullableFloat
    """What twice the training events are expected to add to the AUC."""
    auc_gain_error: NullableFloat
    error_drop: NullableFloat
    more_simulation_helps: bool | None
    """Null when the gain looks worthwhile, but is within twice its error."""
    events: int
    effective_events: NullableFloat
    train_fraction: NullableFloat
    """The share of all events for training and validation that minimises the error's bound."""
    error_bound: NullableFloat


class BiasVariance(Result):
    bootstraps: int
    test_events: int
    squared_error: NullableFloat
    bias_and_noise: NullableFloat
    variance: NullableFloat


class ModelCv(Averages):
    """For leave-one-out, the metrics of the pooled scores and their bootstrap errors."""

    folds: list[FoldResult] = []
    search: SearchResult | None = None
    learning_curve: LearningCurve | None = None
    bias_variance: BiasVariance | None = None


class CvSummary(Summary):
    n_folds: int
    leave_one_out: bool
    events: int
    test_part_excluded: bool
    models: dict[str, ModelCv]
