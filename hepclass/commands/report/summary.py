"""The headline numbers of an analysis, as `run` and `report` print them."""

from hepclass.commands.significance.scan_summary import ScanResult
from hepclass.commands.significance.summary import Conclusion, LimitMethod, SignificanceResult
from hepclass.engine.summary import NullableFloat


class Headline(SignificanceResult):
    """The binned fit's significance, with the other numbers that are quoted beside it."""

    counting_z: NullableFloat
    expected_limit: NullableFloat
    """The median 95% CLs upper limit on the signal strength."""
    observed_limit: NullableFloat | None = None
    limit_method: LimitMethod | None = None
    asymptotic_expected_limit: NullableFloat | None = None
    asymptotic_observed_limit: NullableFloat | None = None
    point_auc: tuple[NullableFloat, NullableFloat] | None = None
    """For one of several signals, or a point of a scan: its own AUC and the error."""


class ModelHeadline(Headline):
    auc: float
    auc_error: float
    failed_checks: list[str]
    doubtful_checks: list[str]
    signals: dict[str, Headline] | None = None
    """With `signals: each`, one result per signal; the numbers above are then for their sum.
    In a scan, they are for its most significant point."""
    scan: ScanResult | None = None


class ReportSummary(Conclusion):
    """The result of a whole analysis, with the warnings of all stages."""

    page: str
    """The report, relative to the output folder."""
    models: dict[str, ModelHeadline]
    ranking: list[str]
    """The models, the most sensitive first. Observed results play no part in it."""
    peak: bool = False
    """Whether the signal is fitted as a peak, which has no counting experiment."""

    @property
    def limited(self) -> str:
        return "μ" if self.limit_on == "mu" else "the yield"
