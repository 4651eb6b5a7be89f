"""What a scan adds to the results of its points."""

from typing import Literal

from hepclass.engine.summary import NullableFloat, Result, Sparse


class ScannedSignal(Sparse):
    """One point. Limits are on μ; times `cross_section` they are in pb."""

    parameters: dict[str, float]
    trained: bool
    simulated: bool = True
    """If not, it is a mass of a `peak` between two samples."""
    cross_section: float | None = None
    selection_efficiency: float | None = None
    """The share of cross-section × luminosity that is selected."""
    cut_efficiency: NullableFloat
    """The share of the signal that passes the cut of the counting, or that of a peak's fit."""
    expected_limits: list[NullableFloat]
    """At −2σ, −1σ, the median, +1σ and +2σ."""
    observed_limit: NullableFloat | None = None
    limit_method: str | None = None


class Exclusion(Result):
    """Where μ = 1 is excluded at 95% CLs."""

    points: list[str]
    ranges: list[tuple[float, float]]
    """Along `ScanResult.axes`, if that is one parameter. The limit's logarithm is interpolated."""


class ScanResult(Sparse):
    axes: list[str]
    """The parameters that span the scan: one, if all points lie on a line."""
    points: dict[str, ScannedSignal]
    limit_on: Literal["mu", "signal_yield"] = "mu"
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

    @property
    def main(self) -> list[str]:
        """The points for a short table: those that have a sample, and the most significant one."""
        return [n for n, each in self.points.items() if each.simulated or n == self.headline]
