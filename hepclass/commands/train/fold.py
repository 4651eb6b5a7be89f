"""Fitting one fold of one model. Each is a separate task, and is saved when it finishes."""

from dataclasses import dataclass, replace

import numpy as np

from hepclass.analysis.models.checkpoint import Checkpoint
from hepclass.analysis.models.summary import FoldSummary
from hepclass.arrays import Bools, Ints
from hepclass.config.models import ColumnSettings, ModelSettings
from hepclass.config.points import Point
from hepclass.config.search import Values
from hepclass.data.events import Events
from hepclass.engine.executor import Lazy
from hepclass.engine.output import STATE, Staging
from hepclass.errors import InputError
from hepclass.folds import FoldRule
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.parameters import with_parameters
from hepclass.predictors.model_file import save_scorer


@dataclass(frozen=True)
class FoldTask:
    checkpoint: Checkpoint
    settings: ModelSettings
    events: Lazy[Events]
    features: list[str]
    rule: FoldRule
    options: FitOptions
    on_disk: bool
    points: list[Point]

    def run(self) -> None:
        """Fit the fold and save it, unless another job has done so."""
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
        events = with_parameters(self.events.get().with_features(self.features), self.points)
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
