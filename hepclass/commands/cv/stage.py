"""What `cv` depends on."""

from hepclass.analysis.models.status import model_digests
from hepclass.commands.cv.summary import CvSummary
from hepclass.engine.stage import Stage

STAGE: Stage[CvSummary] = Stage(
    name="cv",
    revision=3,
    summary=CvSummary,
    depends_on=lambda analysis: [model_digests(analysis), analysis.config.cv],
    sections=("seed", "models", "cv"),
    title="Cross-validation",
    position=5,
    for_report=lambda analysis: analysis.stored_as_asked(STAGE),  # `run` never cross-validates.
)
