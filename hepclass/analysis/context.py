"""One command's view of an analysis: its config, its input files and its selected events."""

import json
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hepclass.analysis.samples import SelectedSamples
from hepclass.config.schema import Config
from hepclass.data.definitions import DefinitionFiles
from hepclass.data.input_state import InputState, nominal_files, varied_files
from hepclass.engine.fingerprints import Key, non_default_settings
from hepclass.engine.output import STATE
from hepclass.engine.stage import Stage, StageSummary
from hepclass.engine.workflow import Workflow
from hepclass.files import digest
from hepclass.urls import public_settings

DIGESTS = f"{STATE}/split/digests.json"
UNBLINDED_AUDIT = f"{STATE}/split/unblinded-audit.json"
_SPLIT_SECTIONS = ("data", "features", "spectators", "split")


@dataclass(frozen=True, kw_only=True)
class Analysis(Workflow):
    """What every stage is given."""

    config: Config
    config_path: Path
    model_names: tuple[str, ...]
    memory: int
    unblind: bool = False

    def key(self, stage: Stage[Any], *options: object) -> Key:
        stages = [stage] if stage.name == "split" else [self.stage("split"), stage]
        revisions = [each.revision for each in stages]
        key = self.key_for([revisions, stage.depends_on(self), options], *stage.sections)
        if stage.input_files == "none":
            return key
        state = self.varied_state if stage.input_files == "all" else self.input_state
        return key._replace(
            inputs=state.stamps, marks=state, require_same_inputs=state.require_unchanged
        )

    def key_for(self, depends_on: Any, *sections: str) -> Key:
        """A key whose provenance shows the settings of `split`, and these `sections`."""
        shown = self.config.model_dump(
            mode="json", by_alias=True, include={*_SPLIT_SECTIONS, *sections}
        )
        if "models" in shown:
            shown["models"] = {name: shown["models"][name] for name in self.model_names}
        fingerprint = digest(public_settings(non_default_settings(depends_on)))
        return Key(fingerprint, public_settings(shown), self.inputs)

    def stored_as_asked(self, stage: Stage[StageSummary]) -> StageSummary | None:
        """A stage's result for the models and options that it was run with, if still current."""
        earlier = self.stored_settings(stage.name)
        if earlier is None or not set(earlier["models"]) <= set(self.model_names):
            return None
        try:
            options = getattr(self.config, stage.name).model_validate(earlier[stage.name])
        except ValidationError:  # The options of another version.
            return None
        config = self.config.model_copy(update={stage.name: options})
        return replace(self, config=config, model_names=tuple(earlier["models"])).stored(stage)

    @cached_property
    def input_state(self) -> InputState:
        return InputState(partial(nominal_files, self.config), self.output.root)

    @cached_property
    def varied_state(self) -> InputState:
        """The same, with the files of the variations."""
        return self.input_state.including(partial(varied_files, self.config))

    @cached_property
    def definitions(self) -> DefinitionFiles:
        _ = self.input_state  # Taken first, so that a file that changes after this is noticed.
        return DefinitionFiles(self.config.data)

    @property
    def inputs(self) -> dict[str, Any]:
        """Per sample, the relative path, size and time of each file, as the command found them."""
        return self.input_state.stamps

    @cached_property
    def split(self) -> SelectedSamples:
        """The summary of `split`, which is redone first if it must be."""
        stage: Stage[SelectedSamples] = self.stage("split")
        if not (summary := self.stored(stage)):
            summary = self.result(stage)
            for warning in summary.warnings:
                self.progress.warn(warning)
        if not self.unblind:
            summary.refuse_blind_rows()
        return summary.filled(self.definitions.contents)

    @property
    def split_fingerprint(self) -> str:
        _ = self.split
        return self.relied_on["split"]

    @property
    def audit(self) -> SelectedSamples:
        """The summary of `split` to show. Once unblinded, it has the collision data too."""
        if not (self.split.blind_samples and self.unblind):
            return self.split
        whole = self.split.model_validate_json(self.output.path(UNBLINDED_AUDIT).read_bytes())
        return whole.model_copy(update={"provenance": self.split.provenance})

    @cached_property
    def digests(self) -> dict[str, Any]:
        """Of the simulated samples in the event store: see `StoreWriter.digests`."""
        fingerprint = self.split_fingerprint
        digests: dict[str, Any] = json.loads(self.output.path(DIGESTS).read_bytes())
        self.output.require_unchanged("split", fingerprint)
        return digests

    @property
    def store(self) -> Path:
        """The event store, up to date."""
        _ = self.split
        return self.output.path("split/events.parquet")
