"""Fitting folds, side by side as far as threads and memory allow."""

from collections.abc import Iterator, Mapping, Sequence

from hepclass.analysis.context import Analysis
from hepclass.analysis.memory_plan import MemoryPlan, fit_options, plan_fits
from hepclass.analysis.models import keys
from hepclass.analysis.models.assembly import describe, finish_model
from hepclass.analysis.models.checkpoint import Checkpoint, checkpoints_of
from hepclass.analysis.models.chosen_on import reuse_warnings
from hepclass.analysis.models.status import model_digests, outdated_models
from hepclass.analysis.models.summary import ModelSummary
from hepclass.analysis.models.trained import model_summary
from hepclass.analysis.simulated import simulated_events
from hepclass.commands.train.fold import FoldTask
from hepclass.commands.train.kept_features import kept_features
from hepclass.commands.train.stage import STAGE
from hepclass.commands.train.summary import TrainSummary
from hepclass.data.events import Events
from hepclass.engine.executor import Lazy, serial_blas
from hepclass.engine.workflow import provenance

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
    return summary_of(analysis).model_copy(update={"provenance": provenance(key)})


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
