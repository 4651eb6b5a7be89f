"""What `split` found."""

from hepclass.analysis.samples import SelectedSamples
from hepclass.data.suspects import FeatureSummary
from hepclass.engine.summary import Result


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
