"""What `report` depends on. Its key also gets the fingerprints of the results that it shows."""

from hepclass.analysis.context import Analysis
from hepclass.commands.report.summary import ReportSummary
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    plots = analysis.config.plots  # Its tables of yields have these, also without plots.
    return [analysis.config_path.stem, plots.processes, plots.order]


STAGE = Stage(
    name="report",
    revision=4,
    summary=ReportSummary,
    depends_on=_depends_on,
    input_files="all",
    sections=("seed", "models", "validation", "significance", "plots"),
)
