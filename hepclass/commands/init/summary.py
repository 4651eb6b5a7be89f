"""What `init` chose."""

from hepclass.config.data import Role
from hepclass.engine.summary import Result


class SampleChoice(Result):
    role: Role
    files: list[str]
    selection: str | None = None


class InitSummary(Result):
    config: str
    samples: dict[str, SampleChoice]
    weight: str | None
    event_id: list[str]
    missing: dict[str, list[float]]
    """Column: its sentinels."""
    infinities_are_missing: bool
    features: dict[str, str]
    """Name: expression."""
    left_out: dict[str, str]
    """Column: why it is not a feature."""
    warnings: list[str]
