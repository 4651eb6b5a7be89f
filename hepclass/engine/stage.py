"""The declaration of a command that stores its result."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, Literal, TypeVar

from hepclass.engine.summary import Summary

StageSummary = TypeVar("StageSummary", bound=Summary)


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[StageSummary]):
    """A result that is redone exactly when its revision, or what it depends on, changes.

    Its folder also has `work.py` and `tables.py`. They are imported only when needed, so that a
    command with nothing to redo starts quickly.
    """

    name: str
    revision: int
    """Raise it when a change to the code changes what the stage writes."""
    summary: type[StageSummary]
    depends_on: Callable[[Any], object]
    """From the analysis to the settings and other results that the stage reads."""
    needs: tuple[str, ...] = ("split",)
    """The stages whose revision counts as well."""
    input_files: Literal["none", "nominal", "all"] = "none"
    """The files that it depends on directly, and not through the models. `all` adds varied ones."""
    sections: tuple[str, ...] = ()
    """The sections of the config that its provenance shows, beside those of `split`."""
    title: str = ""
    """Its heading in the report. A stage with a title is part of `run`."""
    position: int = 0
    """Of its section in the report, from the top."""
    for_report: Callable[[Any], StageSummary | None] | None = None
    """The summary to report, if that is not simply the current result."""

    def compute(self, analysis: Any, staging: Any) -> StageSummary:
        """`work.compute`: it writes the stage's files, and returns its summary."""
        summary: StageSummary = self._module("work").compute(analysis, staging)
        return summary

    def check_settings(self, analysis: Any) -> None:
        """`work.check_settings`, if there is one: it finds mistakes before they cost a training."""
        getattr(self._module("work"), "check_settings", lambda _: None)(analysis)

    def view(self, summary: StageSummary) -> list[Any]:
        """`tables.view`: the summary as tables and notes."""
        return list(self._module("tables").view(summary))

    def _module(self, name: str) -> Any:
        return import_module(f"{self.summary.__module__.rpartition('.')[0]}.{name}")
