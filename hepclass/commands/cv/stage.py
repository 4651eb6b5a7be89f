"""What `cv` depends on."""

from dataclasses import replace

from pydantic import ValidationError

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import model_digests
from hepclass.commands.cv.summary import CvSummary
from hepclass.config.search import CvSettings
from hepclass.engine.stage import Stage


def _for_report(analysis: Analysis) -> CvSummary | None:
    """`run` never cross-validates. It reports a stored result if its models have not changed."""
    earlier = analysis.stored_settings("cv")
    if earlier is None or not set(earlier["models"]) <= set(analysis.model_names):
        return None
    try:
        settings = CvSettings.model_validate(earlier["cv"])
    except ValidationError:  # The options of another version.
        return None
    config = analysis.config.model_copy(update={"cv": settings})
    return replace(analysis, config=config, model_names=tuple(earlier["models"])).stored(STAGE)


STAGE: Stage[CvSummary] = Stage(
    name="cv",
    revision=2,
    summary=CvSummary,
    depends_on=lambda analysis: [model_digests(analysis), analysis.config.cv],
    sections=("seed", "models", "cv"),
    title="Cross-validation",
    position=5,
    for_report=_for_report,
)
