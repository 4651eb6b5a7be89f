"""What `export` reports."""

from hepclass.engine.summary import Result


class ExportedFile(Result):
    name: str
    path: str
    fold: int | None
    """The fold whose events it scores; None if it scores all."""
    score: str
    """How to get the score from it."""


class ExportSummary(Result):
    model: str
    format: str
    fingerprint: str
    files: list[ExportedFile]
    probes: str
    notes: str
    fold_header: str | None
    features: dict[str, str]
    """The expression of each input, in order, by its name in the export."""
    spectator: dict[str, str]
    define: dict[str, str]
    fold_rule: str
    instructions: list[str]
    warnings: list[str]
