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
    models, split = trained_models(analysis), analysis.split
    # The efficiencies read variables that no model may use.
    asked = config.validation.efficiency.variables
    variables = {
        sample: [
            own["spectators"],
            [own["features"].get(name) for name in asked],
            split.samples[sample].sweights_in,
        ]
        for sample, own in analysis.digests.items()
    }
    return [models, groups, options, variables]


STAGE = Stage(
    name="roc",
    revision=4,
    summary=RocSummary,
    depends_on=_depends_on,
    sections=("seed", "models", "validation"),
    title="Model comparison",
    position=1,
)
