"""What `validate` depends on."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import scoring_digests
from hepclass.commands.validate.checks import CHECKS
from hepclass.commands.validate.summary import ValidateSummary
from hepclass.config.validation import ROC_OPTIONS
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    options = non_default_settings(analysis.config.validation, without=ROC_OPTIONS)
    categories = (fit := analysis.config.significance).categories_if_controlled
    controls = categories and [categories, fit.free_norms]
    return [scoring_digests(analysis), analysis.split_fingerprint, options, controls, CHECKS]


STAGE = Stage(
    name="validate",
    revision=4,
    summary=ValidateSummary,
    depends_on=_depends_on,
    input_files="main",
    sections=("seed", "models", "validation"),
    title="Validation",
    position=4,
)
