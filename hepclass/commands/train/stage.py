"""What the summary of `train` depends on. Fitted models have no revision: an upgrade keeps them."""

from hepclass.analysis.models.status import trained_models
from hepclass.commands.train.summary import TrainSummary
from hepclass.engine.stage import Stage

STAGE = Stage(
    name="train",
    revision=2,
    summary=TrainSummary,
    depends_on=trained_models,
    sections=("seed", "models"),
    title="Training",
    position=6,
)
