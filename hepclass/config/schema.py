"""The whole config file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hepclass.config.base import ExpressionText, OneOrMore, Settings, invalid_setting
from hepclass.config.cluster import ClusterSettings
from hepclass.config.data import DataSettings
from hepclass.config.explain import ExplainSettings
from hepclass.config.fakes import with_fakes
from hepclass.config.models import AutoSettings, ColumnSettings, Models
from hepclass.config.peak import (
    PeakSettings,
    check_beside_peak,
    check_scanned_peak,
    with_sideband_samples,
)
from hepclass.config.plots import PlotSettings
from hepclass.config.reweight import ReweightSettings
from hepclass.config.search import CvSettings
from hepclass.config.significance import SignificanceSettings
from hepclass.config.split import SplitSettings
from hepclass.config.validation import ValidationSettings
from hepclass.errors import nearest

_TMVA_NAME = re.compile(r"""([^`'"]*?[^`'"\s])\s*:=(.*)""", re.DOTALL)


def _as_in_tmva(value: Any) -> Any:
    """`name := expression` is `name: expression`."""
    found = _TMVA_NAME.fullmatch(value.strip()) if isinstance(value, str) else None
    return {found[1]: found[2].strip()} if found else value


Variable = Annotated[ExpressionText | dict[str, ExpressionText], BeforeValidator(_as_in_tmva)]


def _default_models() -> Models:
    return {"auto": AutoSettings()}


class Config(Settings):
    """One analysis, from ntuples to a significance."""

    extends: OneOrMore[str] = []
    """Configs whose settings this one inherits."""
    output: Path | None = None
    """The output folder. Default: `results/<config name>`."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    """Seeds training and toys. Folds depend on `split.seed` instead."""
    data: Annotated[DataSettings, AfterValidator(with_fakes)]
    """The input files, their selection and their weights."""
    features: Annotated[OneOrMore[Variable], Field(min_length=1)]
    """The models' inputs: columns, globs, `Jet_pt[:4]`, or `name: expression`."""
    spectators: OneOrMore[Variable] = []
    """Variables that are stored and checked, but not trained on."""
    split: SplitSettings = Field(default_factory=SplitSettings)
    """How events are divided between training and testing."""
    models: Models = Field(default_factory=_default_models)
    """The classifiers, by name. Default: one of type `auto`."""
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    """Options of `roc` and `validate`."""
    cv: CvSettings = Field(default_factory=CvSettings)
    """Options of `cv`."""
    explain: ExplainSettings = Field(default_factory=ExplainSettings)
    """Options of `explain`."""
    peak: PeakSettings | None = None
    """A search for a mass peak over the data's sidebands."""
    reweight: ReweightSettings = Field(default_factory=ReweightSettings)
    """Options of `reweight`."""
    significance: SignificanceSettings = Field(default_factory=SignificanceSettings)
    """Cuts, bins, categories and systematics."""
    plots: PlotSettings = Field(default_factory=PlotSettings)
    """The style and labels of plots."""
    cluster: ClusterSettings | None = None
    """Dask workers to start through a batch system."""

    def stored_spectators(self) -> list[Variable]:
        """The spectators, the observable of `peak`, and the score of each `column` model."""
        scores = {
            column_score_name(name): model.score
            for name, model in self.models.items()
            if isinstance(model, ColumnSettings)
        }
        stored = [*self.spectators, scores] if scores else list(self.spectators)
        named = [name for each in stored if isinstance(each, dict) for name in each]
        if self.peak and self.peak.observable not in named:
            stored.append(self.peak.observable)
        return stored

    @model_validator(mode="before")
    @classmethod
    def _add_sidebands(cls, given: Any) -> Any:
        return with_sideband_samples(given)

    @model_validator(mode="after")
    def _check_peak(self) -> Self:
        if self.peak:
            check_beside_peak(self.data, self.split, self.significance)
        return self

    @model_validator(mode="after")
    def _check_scan(self) -> Self:
        if not self.data.points:
            return self
        if self.peak:
            check_scanned_peak(self.peak, self.data)
        if "signals" in self.significance.model_fields_set and self.significance.signals == "sum":
            message = "signals with `parameters` are tested one point at a time: remove `signals`."
            raise invalid_setting(message, "significance", "signals")
        for name, model in self.models.items():
            for key in ("decorrelate", "per_bin"):
                if getattr(model, key):
                    message = (
                        f"a parametrised model cannot have `{key}`. Remove it, or remove the "
                        "samples' `parameters` and write `signals: each` under `significance`."
                    )
                    raise invalid_setting(message, "models", name, key)
        return self

    @model_validator(mode="after")
    def _check_plotted_processes(self) -> Self:
        known = [sample.group or name for name, sample in self.data.samples.items()]
        for key, names in (("processes", list(self.plots.processes)), ("order", self.plots.order)):
            for name in names:
                if name not in known:
                    message = f"there is no process {name!r}.{nearest(name, known)}"
                    raise invalid_setting(message, "plots", key)
        for pattern in self.plots.results:
            if not any(map(PlotSettings(results=[pattern]).asks_for, labels := self._labels())):
                message = f"there is no result {pattern!r}.{nearest(pattern, labels)}"
                raise invalid_setting(message, "plots", "results")
        return self

    def _labels(self) -> list[str]:
        """Of the results of `significance`."""
        if points := self.data.points:
            return [f"{model}, {point.name}" for model in self.models for point in points]
        each = self.data.samples.items() if self.significance.signals == "each" else ()
        signals = [f", {own.group or name}" for name, own in each if own.role == "signal"]
        return [model + signal for model in self.models for signal in ("", *signals)]

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        seen: dict[str, str] = {}
        for name, model in self.models.items():
            if (other := seen.setdefault(name.lower(), name)) != name:
                message = (
                    f"{name!r} and {other!r} differ only in case, so their files could collide."
                )
                raise invalid_setting(message, "models", name)
            try:
                if model.search:
                    model.search.check(model)
            except ValueError as error:
                raise invalid_setting(str(error), "models", name, "search") from error
        return self


COLUMN_SCORE_PREFIX = "score:"


def column_score_name(model: str) -> str:
    """The spectator that holds a `column` model's score."""
    return COLUMN_SCORE_PREFIX + model


def json_schema() -> dict[str, Any]:
    """The schema for editors. It requires no section, since `extends` may provide it."""
    schema = Config.model_json_schema()
    for section in (schema, schema["$defs"]["DataSettings"], schema["$defs"]["SampleSettings"]):
        del section["required"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
