"""`train`: fit the folds that are not current, and summarise the models."""

from collections.abc import Sequence

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import outdated_models
from hepclass.commands.train.stage import STAGE
from hepclass.commands.train.summary import TrainSummary
from hepclass.engine.output import Staging
from hepclass.errors import InputError


def train(analysis: Analysis, *, folds: Sequence[int] = ()) -> TrainSummary:
    """With `folds`, only those are fitted. A model is finished once it has all of them."""
    n_models = analysis.split.recipe.rule.n_models
    if any(fold >= n_models for fold in folds):
        raise InputError(f"--fold {max(folds)}: the folds are numbered from 0 to {n_models - 1}.")
    if outdated := outdated_models(analysis):
        from hepclass.commands.train.fitting import fit_models, unfinished_summary

        fit_models(analysis, outdated, folds or range(n_models))
        if outdated_models(analysis):
            return unfinished_summary(analysis)
    return analysis.result(STAGE)


def compute(analysis: Analysis, staging: Staging) -> TrainSummary:
    from hepclass.commands.train import kept_features
    from hepclass.commands.train.fitting import summary_of
    from hepclass.render.saved_plots import save_outputs

    summary = summary_of(analysis)
    if kept := summary.kept_features:
        save_outputs(staging, "train", kept_features.tables(kept), [kept_features.figure(kept)])
    return summary
