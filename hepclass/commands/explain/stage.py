"""What `explain` depends on."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import trained_models
from hepclass.commands.explain.summary import ExplainSummary
from hepclass.config.models import ColumnSettings
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    options = non_default_settings(analysis.config.explain, without=("in_run",))
    return [trained_models(analysis), options]


def _for_report(analysis: Analysis) -> ExplainSummary | None:
    models = (analysis.config.models[name] for name in analysis.model_names)
    if analysis.config.explain.in_run and not all(isinstance(m, ColumnSettings) for m in models):
        return analysis.result(STAGE)
    return analysis.stored_as_asked(STAGE)


STAGE: Stage[ExplainSummary] = Stage(
    name="explain",
    revision=1,
    summary=ExplainSummary,
    depends_on=_depends_on,
    sections=("seed", "models", "explain"),
    title="Explanation",
    position=5,
    for_report=_for_report,
)
