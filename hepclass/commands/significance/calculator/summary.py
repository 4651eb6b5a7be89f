"""What the significance calculator answers. It holds only what the question called for."""

from typing import Any, NamedTuple


class Calculation(NamedTuple):
    """Not a pydantic model, whose import would take a quarter of the calculator's time."""

    signal: float | None = None
    background: float | None = None
    background_error: float | None = None
    observed: float | None = None

    p: float | None = None
    """One-sided. For an observed count it is exact, and includes the background's error."""
    log10_p: float | None = None
    z: float | None = None
    """Null for p = 1."""
    p_poisson: float | None = None
    """The observed count's p before the background's error."""
    z_poisson: float | None = None
    z_asymptotic: float | None = None

    z_asimov: float | None = None
    """Includes the background's error."""
    z_asimov_stat: float | None = None
    z_bi: float | None = None
    median_count: int | None = None
    median_p: float | None = None
    """The exact Poisson p of the median count, before the background's error."""
    median_log10_p: float | None = None
    median_z: float | None = None
    q: float | None = None
    ams: float | None = None
    b_reg: float | None = None
    punzi: float | None = None
    punzi_sigma: float | None = None
    s_over_sqrt_b: float | None = None
    s_over_sqrt_s_plus_b: float | None = None
    misleading: dict[str, str] | None = None
    """The fields that should not be read as a significance here, and why."""

    def answered(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}
