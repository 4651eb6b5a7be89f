"""What `ftest` on a config depends on. Its key also gets the options of the command line."""

from hepclass.commands.ftest.summary import FTestSummary
from hepclass.engine.stage import Stage

STAGE = Stage(
    name="ftest",
    revision=1,
    summary=FTestSummary,
    depends_on=lambda analysis: analysis.split_fingerprint,
    input_files="main",
)
