"""One command's view of an analysis: its config, its output folder and its resources."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from hepclass import __version__
from hepclass.cluster import make_executor
from hepclass.config.loader import load_config
from hepclass.config.schema import Config
from hepclass.data.input_state import InputState, nominal_files, varied_files
from hepclass.errors import InputError, nearest
from hepclass.executor import Executor
from hepclass.files import to_json
from hepclass.output import STATE, OutputFolder, Staging
from hepclass.progress import Progress
from hepclass.resources import default_memory, default_threads
from hepclass.results.base import Provenance, Summary
from hepclass.results.split import SplitSummary
from hepclass.stages.keys import Key, split_key

StageSummary = TypeVar("StageSummary", bound=Summary)

_DIGESTS = f"{STATE}/split/digests.json"
WHOLE_AUDIT = f"{STATE}/split/unblinded-audit.json"
_LIBRARIES = ("numpy", "scipy", "numba", "pyarrow", "uproot", "awkward", "scikit-learn", "xgboost")


@dataclass(frozen=True)
class Analysis:
    """What every stage is given."""

    config: Config
    config_path: Path
    output: OutputFolder
    executor: Executor
    progress: Progress
    model_names: tuple[str, ...]
    memory: int
    unblind: bool = False
    _relied_on: dict[str, str] = field(default_factory=dict)

    @cached_property
    def input_state(self) -> InputState:
        return InputState(partial(nominal_files, self.config), self.output.root)

    @cached_property
    def varied_state(self) -> InputState:
        """The same, with the files of the variations."""
        return self.input_state.including(partial(varied_files, self.config))

    @property
    def inputs(self) -> dict[str, Any]:
        """Per sample, the relative path, size and time of each file, as the command found them."""
        return self.input_state.stamps

    @cached_property
    def split(self) -> SplitSummary:
        """The summary of `split`, which is redone first if it must be."""
        if not (summary := self.stored("split", split_key(self), SplitSummary)):
            from hepclass.stages.split import split

            summary = split(self)
            for warning in summary.warnings:
                self.progress.warn(warning)
        if not self.unblind:
            summary.refuse_blind_rows()
        return summary

    @property
    def audit(self) -> SplitSummary:
        """The summary of `split` to show. Once unblinded, it has the collision data too."""
        if not (self.split.blind_samples and self.unblind):
            return self.split
        whole = SplitSummary.model_validate_json(self.output.path(WHOLE_AUDIT).read_bytes())
        return whole.model_copy(update={"provenance": self.split.provenance})

    @cached_property
    def digests(self) -> dict[str, Any]:
        """Of the simulated samples in the event store: see `StoreWriter.digests`."""
        _ = self.split
        digests: dict[str, Any] = json.loads(self.output.path(_DIGESTS).read_bytes())
        self.output.require_unchanged("split", self._relied_on["split"])
        return digests

    def stage_split(self, staging: Staging, summary: SplitSummary, digests: dict[str, Any]) -> None:
        """Keep a new split's digests, unless it would take the place of another analysis's."""
        from hepclass.stages.train.owner import require_own

        staging.write_text(_DIGESTS, json.dumps(digests))
        after = replace(self)
        vars(after).update(input_state=self.input_state, split=summary, digests=digests)
        for name in self.model_names:
            require_own(after, name)

    @property
    def store(self) -> Path:
        """The event store, up to date."""
        _ = self.split
        return self.output.path("split/events.parquet")

    def is_current(self, unit: str, key: Key) -> bool:
        """Whether a unit is up to date. If so, later results count as made from it."""
        current = self.output.is_current(unit, key.fingerprint, key.marks)
        if current:
            self._relied_on[unit] = key.fingerprint
        return current

    def stored(self, name: str, key: Key, kind: type[StageSummary]) -> StageSummary | None:
        """A stage's summary if it is up to date, without computing anything."""
        if not self.is_current(name, key):
            return None
        summary = self.read(name, kind)
        self.output.require_unchanged(name, key.fingerprint)
        return summary

    def read(self, name: str, kind: type[StageSummary]) -> StageSummary | None:
        """A stage's summary, unless another version wrote it in a form that no longer fits."""
        try:
            return kind.model_validate_json(self._summary_text(name))
        except ValidationError:
            return None

    def stage(
        self,
        name: str,
        key: Key,
        kind: type[StageSummary],
        compute: Callable[[Staging], StageSummary],
    ) -> StageSummary:
        """The summary of a stage, which `compute` makes and writes unless it is up to date."""

        def write(staging: Staging) -> None:
            summary = compute(staging).model_copy(update={"provenance": provenance(key)})
            text = to_json(summary.model_dump(mode="json", by_alias=True))
            staging.write_text(f"{name}/summary.json", text + "\n")

        if self.is_current(name, key):
            if stored := self.stored(name, key, kind):
                return stored
            self.output.amend(name, self.output.record(name), fingerprint=None)
        self.refresh(name, key, write)
        summary = kind.model_validate_json(self._summary_text(name))
        self.output.require_unchanged(name, key.fingerprint)
        return summary

    def refresh(
        self, unit: str, key: Key, write: Callable[[Staging], object], owner: Sequence[str] = ()
    ) -> None:
        """Have `write` make a unit of the output folder unless it is up to date."""

        def write_from_one_state(staging: Staging) -> None:
            write(staging)
            if isinstance(key.marks, InputState):
                key.marks.require_unchanged()
            for other, fingerprint in self._relied_on.items():
                self.output.require_unchanged(other, fingerprint)

        self._relied_on.pop(unit, None)
        self.output.refresh(unit, key.fingerprint, write_from_one_state, key.marks, owner)
        self._relied_on[unit] = key.fingerprint

    def _summary_text(self, name: str) -> bytes:
        return self.output.path(f"{name}/summary.json").read_bytes()


def provenance(key: Key) -> Provenance:
    from importlib.metadata import PackageNotFoundError, version
    from platform import python_version

    versions = {"hepclass": __version__, "python": python_version()}
    for library in _LIBRARIES:
        for distribution in (library, f"{library}-cpu"):  # XGBoost comes in both forms.
            with suppress(PackageNotFoundError):
                versions[library] = version(distribution)
                break
    return Provenance(
        fingerprint=key.fingerprint, versions=versions, settings=key.settings, inputs=key.inputs
    )


@contextmanager
def open_analysis(
    config_path: Path,
    *,
    output: Path | None = None,
    models: Sequence[str] = (),
    overrides: Sequence[str] = (),
    threads: int | None = None,
    memory: int | None = None,
    scheduler: str | None = None,
    unblind: bool = False,
    progress: Progress | None = None,
) -> Iterator[Analysis]:
    """Load and check a config. Errors that blame one of its keys get that key's file and line."""
    loaded = load_config(config_path, overrides)
    config = loaded.config
    for name in models:
        if name not in config.models:
            raise InputError(f"{config_path} has no model {name!r}.{nearest(name, config.models)}")
    executor = make_executor(threads or default_threads(), scheduler or config.cluster, memory)
    progress = progress or Progress()
    try:
        yield Analysis(
            config=config,
            config_path=config_path,
            output=OutputFolder(output.absolute() if output else loaded.output, progress),
            executor=executor,
            progress=progress,
            model_names=tuple(name for name in config.models if not models or name in models),
            memory=memory or default_memory(),
            unblind=unblind,
        )
    except InputError as error:
        if not error.at:
            raise
        raise loaded.located(error) from error
    finally:
        executor.close()
