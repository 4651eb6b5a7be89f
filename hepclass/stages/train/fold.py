"""One fold of one model: the unit of work that is shared out, and that survives a kill."""

from dataclasses import dataclass, replace

import numpy as np

from hepclass.arrays import Bools, Ints
from hepclass.config.models import ColumnSettings, ModelSettings
from hepclass.config.search import Values
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.executor import Lazy
from hepclass.folds import FoldRule
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.output import STATE, OutputFolder, Staging
from hepclass.predictors.model_file import load_scorer, save_scorer
from hepclass.predictors.scorer import FoldScorer
from hepclass.results.train import FoldSummary
from hepclass.stages.keys import fold_unit


@dataclass(frozen=True)
class Checkpoint:
    """Where a fitted fold is kept."""

    output: OutputFolder
    model: str
    fold: int
    fingerprint: str
    marks: tuple[str, ...]

    @property
    def unit(self) -> str:
        return fold_unit(self.model, self.fold)

    def file(self, suffix: str) -> str:
        return f"{STATE}/folds/{self.unit}.{suffix}"

    def is_current(self) -> bool:
        return self.output.is_current(self.unit, self.fingerprint, self.marks)

    def summary(self) -> FoldSummary:
        return FoldSummary.model_validate_json(self.output.path(self.file("json")).read_bytes())

    def scorer(self) -> FoldScorer:
        scorer = load_scorer(self.output.path(self.file("scorer")))
        self.output.require_unchanged(self.unit, self.fingerprint)
        return scorer


@dataclass(frozen=True)
class FoldTask:
    checkpoint: Checkpoint
    settings: ModelSettings
    events: Lazy[Events]
    features: list[str]
    rule: FoldRule
    options: FitOptions
    on_disk: bool

    def run(self) -> None:
        """Fit the fold and keep it, unless another job has done so."""
        checkpoint = self.checkpoint
        try:
            checkpoint.output.refresh(
                checkpoint.unit, checkpoint.fingerprint, self._write, checkpoint.marks
            )
        except InputError as error:
            message = f"fold {checkpoint.fold}: {error}"
            raise InputError(message, at=error.at or ("models", checkpoint.model)) from error

    def _write(self, staging: Staging) -> None:
        checkpoint, settings = self.checkpoint, self.settings
        searched: Values = {}
        events = self.events.get().with_features(self.features)
        parts = self.rule.parts(checkpoint.fold, events.fold, events.validation)
        train, validation = (_rows(part & events.trainable) for part in parts[:2])
        del parts
        options = replace(self.options, scratch=staging.scratch if self.on_disk else None)
        if settings.search and not isinstance(settings, ColumnSettings):
            from hepclass.learners.search.tuning import tuned_settings

            journal = checkpoint.output.path(f"{STATE}/trials")
            settings, searched = tuned_settings(
                settings, events, train, validation, options=options, journal=journal
            )
        fit = fit_fold(settings, events, train, validation, options=options)
        save_scorer(fit.scorer, staging.path(checkpoint.file("scorer")))
        summary = FoldSummary(
            fold=checkpoint.fold,
            train_events=len(train),
            validation_events=len(validation),
            record=fit.record,
            searched=dict(searched),
        )
        staging.write_text(checkpoint.file("json"), summary.model_dump_json())


def _rows(mask: Bools) -> Ints:
    return np.flatnonzero(mask).astype(np.int32 if len(mask) < 2**31 else np.int64)
