"""What `split` found."""

from hepclass.analysis.samples import SelectedSamples
from hepclass.engine.summary import NullableFloat, Result


class FeatureSummary(Result):
    """A feature in the signal and background samples."""

    minimum: NullableFloat
    maximum: NullableFloat
    missing: int
    constant: bool
    gives_label_away: bool
    likely_sentinel: float | None


class SharedEvents(Result):
    """Events with the same id and features in two samples."""

    samples: tuple[str, str]
    events: int


class SplitSummary(SelectedSamples):
    """As stored, it says nothing that depends on a blind row."""

    features: dict[str, FeatureSummary]
    shared_events: list[SharedEvents]
    left_out: dict[str, str]
    """The columns that a glob matched but did not take, and why."""
