"""What a scan adds to the results of its points."""

from typing import Literal

from hepclass.engine.summary import NullableFloat, Result, Sparse


class ScannedSignal(Sparse):
    """One point. Limits are on μ; times `cross_section` they are in pb."""

    parameters: dict[str, float]
    trained: bool
    cross_section: float | None = None
    selection_efficiency: float | None = None
    """The share of cross-section × luminosity that is selected."""
    cut_efficiency: NullableFloat
    """The share of the signal in the signal regions that passes the cut of the counting."""
    expected_limits: list[NullableFloat]
    """At −2σ, −1σ, the median, +1σ and +2σ."""
    observed_limit: NullableFloat | None = None


class Exclusion(Result):
    """Where μ = 1 is excluded at 95% CLs."""

    points: list[str]
    ranges: list[tuple[float, float]]
    """Along `ScanResult.axes`, if that is one parameter. The limit's logarithm is interpolated."""


class ScanResult(Sparse):
    axes: list[str]
    """The parameters that span the scan: one, if all points lie on a line."""
    points: dict[str, ScannedSignal]
    headline: str
    """The point of the highest local Z, whose results the model has at its top level."""
    trials_factor: NullableFloat
    """The global p over the local p, for a local Z of 3."""
    expected_global_z: NullableFloat
    """For the highest expected local Z."""
    global_z: NullableFloat | None = None
    global_p: NullableFloat | None = None
    global_method: Literal["toys", "up-crossings"] | None = None
    expected_excluded: Exclusion
    excluded: Exclusion | None = None
    correlation: dict[str, list[float]]
    """Between the local Z of the points that have one, without a signal."""
