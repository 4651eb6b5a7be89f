"""The stages, each imported only when its result is out of date, since that takes a while."""

from collections.abc import Sequence

from hepclass.results.roc import RocSummary
from hepclass.results.significance import SignificanceSummary
from hepclass.results.train import TrainSummary
from hepclass.results.validate import ValidateSummary
from hepclass.stages import keys
from hepclass.stages.analysis import Analysis


def train(analysis: Analysis, *, folds: Sequence[int] = ()) -> TrainSummary:
    trained = not keys.outdated_models(analysis)
    stored = analysis.stored("train", keys.train_key(analysis), TrainSummary)
    if trained and stored and not folds:
        return stored
    from hepclass.stages.train.stage import train

    return train(analysis, folds=folds)


def validate(analysis: Analysis) -> ValidateSummary:
    if stored := analysis.stored("validate", keys.validate_key(analysis), ValidateSummary):
        return stored
    from hepclass.stages.validate.stage import validate

    return validate(analysis)


def roc(analysis: Analysis) -> RocSummary:
    if stored := analysis.stored("roc", keys.roc_key(analysis), RocSummary):
        return stored
    from hepclass.stages.roc import roc

    return roc(analysis)


def significance(analysis: Analysis) -> SignificanceSummary:
    key = keys.significance_key(analysis)
    if not analysis.unblind:
        _remove_unblinded_report(analysis)
    if stored := analysis.stored("significance", key, SignificanceSummary):
        return stored
    from hepclass.stages.significance.stage import significance

    return significance(analysis)


def _remove_unblinded_report(analysis: Analysis) -> None:
    """The report holds copies of the results that a blind `significance` replaces."""
    name = "report/summary.json"
    if name in analysis.output.files("report"):
        summary = analysis.output.path(name)
        if not summary.exists() or b'"unblinded": false' not in summary.read_bytes():
            analysis.output.refresh("report", "removed", lambda _: None)
