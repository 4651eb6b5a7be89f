"""Running stages in one output folder: a current result is read, and any other is computed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from pydantic import ValidationError

from hepclass import __version__
from hepclass.engine.executor import Executor
from hepclass.engine.fingerprints import Key
from hepclass.engine.output import OutputFolder, Staging
from hepclass.engine.progress import Progress
from hepclass.engine.stage import Stage, StageSummary
from hepclass.engine.summary import Provenance, Summary
from hepclass.files import to_json

_LIBRARIES = ("numpy", "scipy", "numba", "pyarrow", "uproot", "awkward", "scikit-learn", "xgboost")


@dataclass(frozen=True, kw_only=True)
class Workflow(ABC):
    """One command's use of an output folder, which other commands may be changing meanwhile."""

    output: OutputFolder
    executor: Executor
    progress: Progress
    stage: Callable[[str], Stage[Any]]
    """Finds a stage by its name."""
    relied_on: dict[str, str] = field(default_factory=dict)
    """The fingerprints of the units that were read. A new result requires them unchanged."""

    @abstractmethod
    def key(self, stage: Stage[Any], *options: object) -> Key:
        """What a stage's result is made from, with any `options` of the command line."""

    def summary(self, name: str) -> Summary:
        """As `result`, by the stage's name."""
        summary: Summary = self.result(self.stage(name))
        return summary

    def result(
        self,
        stage: Stage[StageSummary],
        key: Key | None = None,
        compute: Callable[[Staging], StageSummary] | None = None,
    ) -> StageSummary:
        """A stage's summary, which is computed first unless it is up to date."""
        key, name = key or self.key(stage), stage.name

        def write(staging: Staging) -> None:
            write_summary(staging, name, (compute or partial(stage.compute, self))(staging), key)

        if stored := self.stored(stage, key):
            return stored
        if self.is_current(name, key):  # Another version wrote it, and it cannot be read.
            self.output.amend(name, self.output.record(name), fingerprint=None)
        self.refresh(name, key, write)
        summary = stage.summary.model_validate_json(self._summary_text(name))
        self.output.require_unchanged(name, key.fingerprint)
        return summary

    def stored(self, stage: Stage[StageSummary], key: Key | None = None) -> StageSummary | None:
        """A stage's summary if it is up to date, without computing anything."""
        key = key or self.key(stage)
        if not self.is_current(stage.name, key):
            return None
        summary = self._read(stage.name, stage.summary)
        self.output.require_unchanged(stage.name, key.fingerprint)
        return summary

    def stored_settings(self, stage: str) -> dict[str, Any] | None:
        """The settings of a stage's stored result. None if it is absent or was edited."""
        fingerprint = self.output.fingerprint(stage)
        if fingerprint is None or not self.output.is_current(stage, fingerprint):
            return None
        stored = self._read(stage, Summary)
        return stored.provenance.settings if stored and stored.provenance else None

    def is_current(self, unit: str, key: Key) -> bool:
        """Whether a unit is up to date. If so, it is added to `relied_on`."""
        current = self.output.is_current(unit, key.fingerprint, key.marks)
        if current:
            self.relied_on[unit] = key.fingerprint
        return current

    def refresh(
        self, unit: str, key: Key, write: Callable[[Staging], object], owner: Sequence[str] = ()
    ) -> None:
        """Call `write` to make a unit of the output folder, unless it is up to date."""

        def write_and_check_inputs(staging: Staging) -> None:
            write(staging)
            key.require_same_inputs()
            for other, fingerprint in self.relied_on.items():
                self.output.require_unchanged(other, fingerprint)

        self.relied_on.pop(unit, None)
        self.output.refresh(unit, key.fingerprint, write_and_check_inputs, key.marks, owner)
        self.relied_on[unit] = key.fingerprint

    def _read(self, name: str, kind: type[StageSummary]) -> StageSummary | None:
        try:
            return kind.model_validate_json(self._summary_text(name))
        except ValidationError:
            return None

    def _summary_text(self, name: str) -> bytes:
        return self.output.path(f"{name}/summary.json").read_bytes()


def with_provenance(summary: StageSummary, key: Key) -> StageSummary:
    provenance = Provenance(
        fingerprint=key.fingerprint, versions=_versions(), settings=key.settings, inputs=key.inputs
    )
    return summary.model_copy(update={"provenance": provenance})


def write_summary(staging: Staging, stage: str, summary: Summary, key: Key) -> None:
    content = with_provenance(summary, key).model_dump(mode="json", by_alias=True)
    staging.write_text(f"{stage}/summary.json", to_json(content) + "\n")


@cache
def _versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version
    from platform import python_version

    versions = {"hepclass": __version__, "python": python_version()}
    for library in _LIBRARIES:
        for distribution in (library, f"{library}-cpu"):  # XGBoost comes in both forms.
            with suppress(PackageNotFoundError):
                versions[library] = version(distribution)
                break
    return versions
