"""The results that a report shows, all made from today's settings and inputs."""

from dataclasses import dataclass, replace

from pydantic import ValidationError

from hepclass.config.search import CvSettings
from hepclass.results.base import Provenance, Summary
from hepclass.results.cv import CvSummary
from hepclass.results.roc import RocSummary
from hepclass.results.significance import SignificanceSummary
from hepclass.results.split import SplitSummary
from hepclass.results.train import TrainSummary
from hepclass.results.validate import ValidateSummary
from hepclass.stages import keys, pipeline
from hepclass.stages.analysis import Analysis


@dataclass(frozen=True)
class Results:
    split: SplitSummary
    train: TrainSummary
    validate: ValidateSummary
    roc: RocSummary
    significance: SignificanceSummary
    cv: CvSummary | None

    @property
    def by_stage(self) -> dict[str, Summary]:
        return {stage: summary for stage, summary in vars(self).items() if summary}

    @property
    def provenance(self) -> dict[str, Provenance]:
        return {stage: each.provenance for stage, each in self.by_stage.items() if each.provenance}


def current_results(analysis: Analysis) -> Results:
    """Redo what is out of date, except for training and cross-validation."""
    keys.trained_models(analysis)  # Refuses, where `pipeline.train` would train.
    return Results(
        split=analysis.audit,
        train=pipeline.train(analysis),
        validate=pipeline.validate(analysis),
        roc=pipeline.roc(analysis),
        significance=_significance_with_toys(analysis) or pipeline.significance(analysis),
        cv=_current_cv(analysis),
    )


def _significance_with_toys(analysis: Analysis) -> SignificanceSummary | None:
    """The stored result, if it is current but for toys that the config does not ask for."""
    config, earlier = analysis.config, _provenance(analysis, "significance")
    toys = earlier and earlier.settings["significance"]["toys"]
    if not toys or "toys" in config.significance.model_fields_set:
        return None
    settings = config.significance.model_copy(update={"toys": toys})
    then = replace(analysis, config=config.model_copy(update={"significance": settings}))
    return then.stored("significance", keys.significance_key(then), SignificanceSummary)


def _current_cv(analysis: Analysis) -> CvSummary | None:
    """The stored result, with whichever options it was made, if its models are still today's."""
    earlier = _provenance(analysis, "cv")
    if earlier is None or not set(earlier.settings["models"]) <= set(analysis.model_names):
        return None
    try:
        settings = CvSettings.model_validate(earlier.settings["cv"])
    except ValidationError:  # The options of another version.
        return None
    config = analysis.config.model_copy(update={"cv": settings})
    then = replace(analysis, config=config, model_names=tuple(earlier.settings["models"]))
    return then.stored("cv", keys.cv_key(then), CvSummary)


def _provenance(analysis: Analysis, stage: str) -> Provenance | None:
    """What the stage's stored result was made with, if that is still as it was written."""
    fingerprint = analysis.output.fingerprint(stage)
    if fingerprint is None or not analysis.output.is_current(stage, fingerprint):
        return None
    stored = analysis.read(stage, Summary)
    return stored.provenance if stored else None
