"""The content of `roc/summary.json`."""

from hepclass.engine.summary import NullableFloat, Result, Summary


class WorkingPoint(Result):
    """The cut `score >= threshold` that comes closest to a `target` efficiency of one class.

    The error is that of the other class's efficiency. Without passing events, a value is null.
    """

    target: float
    threshold: float | None = None
    signal_efficiency: float | None = None
    signal_efficiency_error: float | None = None
    background_efficiency: float | None = None
    background_efficiency_error: float | None = None
    rejection: float | None = None
    """1 over the background efficiency."""
    rejection_error: float | None = None
    effective_background: float
    """The effective number of simulated background events that pass."""
    reliable: bool
    """Whether enough events pass for a Gaussian error to be valid."""


class ProcessRoc(Result):
    """The AUC with one class restricted to a single sample or group."""

    auc: float
    auc_error: float


class BinRoc(Result):
    """The working points within one bin of a `per_bin` model."""

    at_background_efficiency: list[WorkingPoint]
    at_signal_efficiency: list[WorkingPoint]


class PointRoc(BinRoc):
    """The working points at one point of a scan."""

    parameters: dict[str, float]


class ModelRoc(Result):
    auc: float
    auc_error: float
    at_background_efficiency: list[WorkingPoint]
    at_signal_efficiency: list[WorkingPoint]
    backgrounds: dict[str, ProcessRoc]
    """All signal against each background."""
    signals: dict[str, ProcessRoc]
    """Each signal against all background."""
    bins: dict[str, BinRoc] = {}
    points: dict[str, PointRoc] = {}


class Difference(Result):
    """The AUC of `better` minus that of `worse`, on the same events."""

    better: str
    worse: str
    difference: float
    error: float
    p: float
    """The two-sided chance of so large a difference between equally good models."""


class EfficiencyProfile(Result):
    """One cut against a variable that the config names. `roc/efficiency/` has all the cuts."""

    model: str
    variable: str
    cut: str
    edges: list[float]
    efficiency: dict[str, list[NullableFloat]]
    """By process and bin."""
    error: dict[str, list[NullableFloat]]


class RocSummary(Summary):
    events: int
    effective_signal: float
    effective_background: float
    models: dict[str, ModelRoc]
    differences: list[Difference]
    efficiencies: list[EfficiencyProfile] = []
    point: str | None = None
    """In a scan, the point that all numbers but `signals` and `points` are for."""

    @property
    def ranked(self) -> list[str]:
        """The models, best first."""
        return sorted(self.models, key=lambda name: -self.models[name].auc)
