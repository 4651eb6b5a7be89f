"""The `train` stage."""

from collections.abc import Sequence
from functools import partial

from hepclass.config.models import ColumnSettings
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.executor import Lazy, serial_blas
from hepclass.results.train import TrainSummary
from hepclass.stages import keys
from hepclass.stages.analysis import Analysis, provenance
from hepclass.stages.cv.chosen_on import reuse_warnings
from hepclass.stages.simulation import FitPlan, fit_options, plan_fits, simulated_events
from hepclass.stages.train.assembly import assemble, describe
from hepclass.stages.train.fold import Checkpoint, FoldTask
from hepclass.stages.train.owner import owner, require_own
from hepclass.stages.train.upgrade import upgrade
from hepclass.stages.trained import model_summary


def train(analysis: Analysis, *, folds: Sequence[int] = ()) -> TrainSummary:
    """Fit the folds asked for (default: all) that are not current, and finish what is complete."""
    n_models = analysis.split.recipe.rule.n_models
    if any(fold >= n_models for fold in folds):
        raise InputError(f"--fold {max(folds)}: the folds are numbered from 0 to {n_models - 1}.")
    outdated = {name: _checkpoints(analysis, name) for name in keys.outdated_models(analysis)}
    with serial_blas():
        _make(analysis, outdated, folds or range(n_models))
    waiting = {
        name: describe(analysis, name, _checkpoints(analysis, name))
        for name in keys.outdated_models(analysis)
    }
    models = {
        name: waiting.get(name) or model_summary(analysis, name) for name in analysis.model_names
    }
    key, summary = (
        keys.train_key(analysis),
        TrainSummary(models=models, warnings=reuse_warnings(analysis)),
    )
    if waiting:
        return summary.model_copy(update={"provenance": provenance(key)})
    return analysis.stage("train", key, TrainSummary, lambda _: summary)


def restore(analysis: Analysis, name: str) -> None:
    """Make a model current if that takes no training: from its folds, or an earlier release's."""
    require_own(analysis, name)
    with serial_blas():
        upgrade(analysis, name)
        checkpoints = _checkpoints(analysis, name)
        begun = checkpoints or analysis.output.path(keys.model_file(name)).exists()
        if begun and all(checkpoint.is_current() for checkpoint in checkpoints):
            used = keys.model_features(analysis, name), keys.model_spectators(analysis, name)
            _assemble(analysis, name, checkpoints, simulated_events(analysis, *used))


def _checkpoints(analysis: Analysis, name: str) -> list[Checkpoint]:
    if isinstance(analysis.config.models[name], ColumnSettings):
        return []
    key = keys.training_key(analysis, name)
    folds = range(analysis.split.recipe.rule.n_models)
    return [
        Checkpoint(analysis.output, name, fold, key.fingerprint, (*key.marks,)) for fold in folds
    ]


def _make(analysis: Analysis, models: dict[str, list[Checkpoint]], folds: Sequence[int]) -> None:
    used = {feature for name in models for feature in keys.model_features(analysis, name)}
    features = [feature for feature in analysis.split.recipe.features if feature in used]
    spectators = sorted({each for name in models for each in keys.model_spectators(analysis, name)})
    due = [
        checkpoint
        for checkpoints in models.values()
        for checkpoint in checkpoints
        if checkpoint.fold in folds and not checkpoint.is_current()
    ]
    plan = plan_fits(analysis, list(dict.fromkeys(each.model for each in due)), len(features))
    events = simulated_events(analysis, features, spectators, on_disk=plan.on_disk if due else None)
    if due:
        _fit(analysis, due, events, plan)
    if analysis.executor.remote:  # The plan was for the workers' memory.
        events = simulated_events(analysis, features, spectators)
    for name, checkpoints in models.items():
        # Each job looks after it has kept its own folds, so the last one sees them all.
        if all(checkpoint.is_current() for checkpoint in checkpoints):
            _assemble(analysis, name, checkpoints, events)


def _assemble(
    analysis: Analysis, name: str, checkpoints: list[Checkpoint], events: Lazy[Events]
) -> None:
    write = partial(assemble, analysis, name, checkpoints, events)
    key = keys.model_key(analysis, name)
    analysis.refresh(keys.model_unit(name), key, write, owner=owner(analysis, name))


def _fit(analysis: Analysis, due: list[Checkpoint], events: Lazy[Events], plan: FitPlan) -> None:
    tasks = []
    for position, checkpoint in enumerate(due):
        # The last round has fewer fits, which share the threads that would lie idle.
        alongside = min(plan.width, len(due) - position // plan.width * plan.width)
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
            )
        )
    label = f"Training {', '.join(dict.fromkeys(each.model for each in due))}"
    if plan.on_disk:
        label += ", from disk to stay in memory"
    finished = analysis.executor.map(FoldTask.run, tasks, width=plan.width)
    for _ in analysis.progress.track(finished, label, len(tasks)):
        pass
