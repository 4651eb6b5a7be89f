"""Fitting folds, side by side as far as threads and memory allow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.memory_plan import MemoryPlan, fit_options, plan_fits
from hepclass.analysis.models import keys
from hepclass.analysis.models.assembly import describe, finish_model
from hepclass.analysis.models.checkpoint import Checkpoint, checkpoints_of
from hepclass.analysis.models.chosen_on import reuse_warnings
from hepclass.analysis.models.status import model_digests, outdated_models
from hepclass.analysis.models.summary import FoldSummary, ModelSummary
from hepclass.analysis.models.trained import model_summary
from hepclass.analysis.simulated import simulated_events
from hepclass.arrays import Bools, Ints
from hepclass.commands.train.kept_features import kept_features
from hepclass.commands.train.stage import STAGE
from hepclass.commands.train.summary import TrainSummary
from hepclass.config.models import ColumnSettings, ModelSettings
from hepclass.config.points import Point
from hepclass.config.search import Values
from hepclass.data.events import Events
from hepclass.engine.executor import Lazy, serial_blas
from hepclass.engine.output import STATE, Staging
from hepclass.engine.workflow import with_provenance
from hepclass.errors import blaming, prefixed
from hepclass.folds import FoldRule
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.parameters import with_parameters
from hepclass.predictors.model_file import save_scorer

_FEW_EVENTS_IN_BIN = 200


def summary_of(analysis: Analysis) -> TrainSummary:
    waiting = outdated_models(analysis)
    models = {
        name: describe(analysis, name, checkpoints_of(analysis, name))
        if name in waiting
        else model_summary(analysis, name)
        for name in analysis.model_names
    }
    warnings = [*reuse_warnings(analysis), *_bin_warnings(models)]
    return TrainSummary(models=models, kept_features=kept_features(models), warnings=warnings)


def _bin_warnings(models: Mapping[str, ModelSummary]) -> Iterator[str]:
    for name, own in ((name, own) for name, model in models.items() for own in model.bins):
        signal, background = own.signal, own.background
        role, scarce = min(
            ("signal", signal), ("background", background), key=lambda x: x[1].effective_events
        )
        if own.range is None:
            yield (
                f"{name}: {signal.events + background.events:,} events are outside all bins, with "
                f"{signal.share:.2%} of the signal and {background.share:.2%} of the background. "
                "They have no score, and fail every cut."
            )
        elif scarce.effective_events < _FEW_EVENTS_IN_BIN:
            yield (
                f"{name}: the bin {own.label} has only {scarce.effective_events:.0f} effective "
                f"{role} events, too few to learn much. Merge it with a neighbour."
            )


def unfinished_summary(analysis: Analysis) -> TrainSummary:
    """The summary while some models wait for other jobs' folds. It is shown, but not stored."""
    key = analysis.key_for(model_digests(analysis), *STAGE.sections)
    return with_provenance(summary_of(analysis), key)


@serial_blas()
def fit_models(analysis: Analysis, names: Sequence[str], folds: Sequence[int]) -> None:
    models = {name: checkpoints_of(analysis, name) for name in names}
    used = {feature for name in models for feature in keys.model_features(analysis, name)}
    recipe = analysis.split.recipe
    features = [name for name in recipe.features | recipe.spectators if name in used]
    spectators = sorted({each for name in models for each in keys.model_spectators(analysis, name)})
    todo = [
        checkpoint
        for checkpoints in models.values()
        for checkpoint in checkpoints
        if checkpoint.fold in folds and not checkpoint.is_current()
    ]
    plan = plan_fits(analysis, list(dict.fromkeys(each.model for each in todo)), len(features))
    events = simulated_events(
        analysis, features, spectators, on_disk=plan.on_disk if todo else None
    )
    if todo:
        _fit(analysis, todo, events, plan)
    if analysis.executor.remote:  # The plan was for the workers' memory.
        events = simulated_events(analysis, features, spectators)
    for name, checkpoints in models.items():
        # Each job checks after saving its own folds, so the last job finds them all.
        if all(checkpoint.is_current() for checkpoint in checkpoints):
            finish_model(analysis, name, checkpoints, events)


def _fit(
    analysis: Analysis, todo: list[Checkpoint], events: Lazy[Events], plan: MemoryPlan
) -> None:
    tasks = []
    for position, checkpoint in enumerate(todo):
        # The last round has fewer fits, which share the threads that would be idle.
        alongside = min(plan.width, len(todo) - position // plan.width * plan.width)
        threads = analysis.executor.threads_each(alongside)
        tasks.append(
            FoldTask(
                checkpoint=checkpoint,
                settings=analysis.config.models[checkpoint.model],
                events=events,
                features=keys.model_features(analysis, checkpoint.model),
                rule=analysis.split.recipe.rule,
                options=fit_options(analysis, checkpoint.fold, threads),
                on_disk=plan.on_disk,
                points=analysis.config.data.points,
            )
        )
    label = f"Training {', '.join(dict.fromkeys(each.model for each in todo))}"
    if plan.on_disk:
        label += ", from disk to stay within the memory limit"
    finished = analysis.executor.map(FoldTask.run, tasks, width=plan.width)
    for _ in analysis.progress.track(finished, label, len(tasks)):
        pass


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
        output, marks = checkpoint.output, checkpoint.marks
        with blaming("models", checkpoint.model), prefixed(f"fold {checkpoint.fold}"):
            output.refresh(checkpoint.unit, checkpoint.fingerprint, self._write, marks)

    def _write(self, staging: Staging) -> None:
        checkpoint, settings = self.checkpoint, self.settings
        searched: Values = {}
        events = with_parameters(self.events.get().with_features(self.features), self.points)
        parts = self.rule.parts(checkpoint.fold, events.fold, events.validation)
        train, validation = (_rows(part & events.trainable) for part in parts[:2])
        del parts
        options = replace(self.options, scratch=staging.scratch if self.on_disk else None)
        if settings.search and not isinstance(settings, ColumnSettings):
            from hepclass.learners.search.trials import tuned_settings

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
