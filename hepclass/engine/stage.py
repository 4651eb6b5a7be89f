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
    """Given the workflow, returns the settings and the other results that the stage reads."""
    input_files: Literal["none", "main", "all"] = "none"
    """The input files that it reads itself: none, the main ones, or their alternatives too."""
    sections: tuple[str, ...] = ()
    """The sections of the config that its provenance shows, beside the common ones."""
    title: str = ""
    """Its heading in the report. A stage with a title is part of `run`."""
    position: int = 0
    """The position of its section in the report, from the top."""
    for_report: Callable[[Any], StageSummary | None] | None = None
    """The summary to report, if that is not simply the current result."""

    def compute(self, workflow: Any, staging: Any) -> StageSummary:
        """`work.compute`: it writes the stage's files, and returns its summary."""
        summary: StageSummary = self._module("work").compute(workflow, staging)
        return summary

    def check_settings(self, workflow: Any) -> None:
        """`work.check_settings`, if there is one: it finds mistakes before the slow stages run."""
        getattr(self._module("work"), "check_settings", lambda _: None)(workflow)

    def more_figures(self, workflow: Any) -> list[Any]:
        """`work.more_figures`, if there is one: what the plot settings add to the stored ones."""
        return list(getattr(self._module("work"), "more_figures", lambda _: ())(workflow))

    def view(self, summary: StageSummary) -> list[Any]:
        """`tables.view`: the summary as tables and notes."""
        return list(self._module("tables").view(summary))

    def _module(self, name: str) -> Any:
        return import_module(f"{self.summary.__module__.rpartition('.')[0]}.{name}")
