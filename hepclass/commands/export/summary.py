"""What `export` reports."""

from hepclass.engine.summary import NullableFloat, Result
from hepclass.export.handover.negative_yields import NegativeYield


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


class ExportedFit(Result):
    """The templates of one model and one signal."""

    model: str
    signal: str | None
    """None for the sum of the signals."""
    files: list[str]
    method: str | None
    """Of the Z that `significance` quotes."""
    asymptotic_z: NullableFloat | None
    """That of `significance`: observed once unblinded, and else expected."""
    exported_z: NullableFloat
    """The same for the written templates, in the other fitters' model."""
    largest_mu: float
    without_data: list[str]
    """The regions whose observation is the nominal background."""
    negative_yields: list[NegativeYield]

    @property
    def label(self) -> str:
        return f"{self.model}, {self.signal}" if self.signal else self.model


class HandOverSummary(Result):
    format: str
    unblinded: bool
    fits: list[ExportedFit]
    renamed: dict[str, dict[str, str]]
    """The new name of each of the `regions`, `processes` and `parameters` that needed one."""
    notes: str
    warnings: list[str] = []
