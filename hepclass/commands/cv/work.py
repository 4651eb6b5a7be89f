"""The `cv` stage. Its fits are thrown away: only `train` stores a model."""

from collections.abc import Iterator

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.models.chosen_on import reuse_warnings
from hepclass.analysis.simulated import simulated_events
from hepclass.commands.cv.folds import cv_partition
from hepclass.commands.cv.model import CrossValidation, evaluate_column
from hepclass.commands.cv.plots import figures
from hepclass.commands.cv.summary import CvSummary, ModelCv
from hepclass.commands.cv.tables import view
from hepclass.config.models import ColumnSettings
from hepclass.engine.executor import serial_blas
from hepclass.engine.output import Staging
from hepclass.errors import blaming
from hepclass.learners.search.partition import Partition
from hepclass.render.saved_plots import save_outputs


def compute(analysis: Analysis, staging: Staging) -> CvSummary:
    events = simulated_events(analysis).get()
    partition = cv_partition(analysis, events)
    with serial_blas():
        models = {
            name: _cross_validate(analysis, name, partition, staging)
            for name in analysis.model_names
        }
    leave_one_out = analysis.config.cv.folds == "loo"
    summary = CvSummary(
        n_folds=(partition.one_event_each(events) if leave_one_out else partition).n_folds,
        leave_one_out=leave_one_out,
        events=int(partition.used.sum()),
        test_part_excluded=analysis.split.recipe.rule.three_way,
        models=models,
        warnings=[*reuse_warnings(analysis, partition.used), *_warnings(analysis, models)],
    )
    save_outputs(staging, "cv", view(summary), figures(summary))
    return summary


def _cross_validate(
    analysis: Analysis, name: str, partition: Partition, staging: Staging
) -> ModelCv:
    settings = analysis.config.models[name]
    if isinstance(settings, ColumnSettings):
        return evaluate_column(analysis, name, partition)
    with blaming("models", name):
        return CrossValidation(analysis, name, settings, partition, staging).result()


def _warnings(analysis: Analysis, models: dict[str, ModelCv]) -> Iterator[str]:
    for name, model in models.items():
        failed = [trial for trial in model.search.trials if trial.failure] if model.search else []
        if failed:
            yield (
                f"{len(failed)} of the trials for {name!r} failed, such as {failed[0].values}: "
                f"{failed[0].failure}"
            )
        asked = analysis.config.cv
        if keys.model_spectators(analysis, name):
            if asked.learning_curve or asked.bias_variance:
                yield (
                    f"{name!r} has no learning curve or bias and variance: they need a trained "
                    "model with a calibrated score."
                )
        elif asked.learning_curve and not model.learning_curve:
            yield f"{name!r} has no learning curve: it cannot be fitted on a quarter of its events."
