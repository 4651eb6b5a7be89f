"""What a `peak` analysis adds to a model's result."""

from typing import Literal

from hepclass.engine.summary import NullableFloat, Result


class PeakCategory(Result):
    """One category of the score. Efficiencies are shares of the events in the range."""

    cut: NullableFloat
    """Its lowest score: the median of the folds'. Null passes everything."""
    fold_cuts: list[NullableFloat]
    signal_efficiency: float
    background_efficiency: float
    signal: NullableFloat
    """The expected events in the peak; null if the signal's size is unknown."""
    sideband_events: int
    background: float
    """In the window, from the fit of the sidebands."""
    mean: float
    width: float
    function: str
    """The background function that fits best."""
    functions: list[str]
    """All that competed."""


class PeakResult(Result):
    observable: str
    range: tuple[float, float]
    window: tuple[float, float]
    left_out_features: list[str]
    cuts_from: Literal["expected_z", "punzi", "config"]
    signal_shape: str
    tails: dict[str, float]
    signal_efficiency: float
    categories: dict[str, PeakCategory]
    sideband_goodness_p: NullableFloat
    expected_yield_limit: NullableFloat
    """The median 95% CLs limit on the signal events in all categories."""
    observed_yield_limit: NullableFloat | None
