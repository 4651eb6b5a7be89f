"""What `roc` depends on."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import trained_models
from hepclass.commands.roc.summary import RocSummary
from hepclass.config.validation import ROC_OPTIONS
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    config = analysis.config
    groups = {name: sample.group for name, sample in config.data.samples.items()}
    options = [getattr(config.validation, option) for option in ROC_OPTIONS]
    return [trained_models(analysis), groups, options]


STAGE = Stage(
    name="roc",
    revision=1,
    summary=RocSummary,
    depends_on=_depends_on,
    sections=("seed", "models", "validation"),
    title="Model comparison",
    position=1,
)
