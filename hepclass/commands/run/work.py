"""`run`: train, and then bring the report and all that it shows up to date."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import outdated_models
from hepclass.commands.report.summary import ReportSummary
from hepclass.commands.report.work import report
from hepclass.commands.stages import reported_stages
from hepclass.commands.train.work import train


def run(analysis: Analysis, *, plots: bool = True) -> ReportSummary:
    if outdated_models(analysis):
        for stage in reported_stages():
            stage.check_settings(analysis)
    train(analysis)
    return report(analysis, plots=plots)
