"""What `apply` reports."""

from hepclass.engine.summary import Result, Summary


class AppliedInput(Result):
    input: str
    output: str
    entries: int
    selected: int | None
    """Entries that pass the selection; None if it was not evaluated, or differs by model."""
    selected_by_model: dict[str, int] = {}
    """Each model's count, if they select differently."""


class ApplySummary(Summary):
    models: dict[str, str]
    """The fingerprint of each model, by the name of its score's column."""
    columns: dict[str, str]
    """What each output column holds."""
    inputs: list[AppliedInput]
