"""What `report` depends on. Its key also gets the fingerprints of the results that it shows."""

from hepclass.commands.report.summary import ReportSummary
from hepclass.engine.stage import Stage

STAGE = Stage(
    name="report",
    revision=4,
    summary=ReportSummary,
    depends_on=lambda analysis: [analysis.config_path.stem, analysis.config.plots],
    input_files="all",
    sections=("seed", "models", "validation", "significance", "plots"),
)
