"""Making a model current without training it."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.models.assembly import finish_model
from hepclass.analysis.models.checkpoint import checkpoints_of
from hepclass.analysis.models.owner import require_own
from hepclass.analysis.models.upgrade import upgrade
from hepclass.analysis.simulated import simulated_events
from hepclass.engine.executor import serial_blas


def restore(analysis: Analysis, name: str) -> None:
    """Make a model current if that takes no training: from its folds, or an earlier release's."""
    require_own(analysis, name)
    with serial_blas():
        upgrade(analysis, name)
        checkpoints = checkpoints_of(analysis, name)
        begun = checkpoints or analysis.output.path(keys.model_file(name)).exists()
        if begun and all(checkpoint.is_current() for checkpoint in checkpoints):
            used = keys.model_features(analysis, name), keys.model_spectators(analysis, name)
            finish_model(analysis, name, checkpoints, simulated_events(analysis, *used))
