"""The content of `fit/summary.json`."""

from hepclass.engine.summary import Result, Summary
from hepclass.stats.goodness import Goodness


class FittedValue(Result):
    value: float
    error: float | None
    """Null if it was fixed, is at a bound, or is not determined by the data."""


class SWeightsFile(Result):
    file: str
    columns: list[str]
    """The two that were added: for the signal and for the background."""
    not_valid_for: list[str]
    """The columns that follow the observable."""


class FitSummary(Summary):
    observable: str
    range: tuple[float, float]
    events: int
    sum_weights: float
    signal: str
    background: str
    """The function that fits best."""
    background_functions: list[str]
    """All that competed."""
    signal_yield: float
    signal_yield_error: float
    z: float
    """Local: as if the fitted mean and width had been known before."""
    p: float
    global_z: float
    """For an excess of any mean and width that were tried. It is `z` if both were fixed."""
    global_p: float
    floating: list[str]
    """Which of `mean` and `width` were fitted."""
    parameters: dict[str, FittedValue]
    goodness: Goodness
    sweights: SWeightsFile | None = None
