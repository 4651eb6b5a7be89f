"""What `significance` depends on."""

from dataclasses import replace

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import scoring_digests
from hepclass.commands.significance.summary import SignificanceSummary
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    events = [scoring_digests(analysis), analysis.split_fingerprint, analysis.varied_state.stamps]
    peak = [analysis.config.peak] if analysis.config.peak else []
    flat = bool(analysis.config.validation.flat)  # It rules out a discriminant.
    return [events, analysis.config.significance, analysis.unblind, flat, *peak]


def current_result(analysis: Analysis) -> SignificanceSummary:
    """A stored result is kept if it differs only by checks that the config does not ask for."""
    config, earlier = analysis.config, analysis.stored_settings("significance")
    unset = {"toys", "inject"} - config.significance.model_fields_set
    asked = {k: v for k, v in earlier["significance"].items() if k in unset} if earlier else {}
    if (settings := config.significance.model_copy(update=asked)) != config.significance:
        then = replace(analysis, config=config.model_copy(update={"significance": settings}))
        if stored := then.stored(STAGE):
            return stored
    return analysis.result(STAGE)


STAGE: Stage[SignificanceSummary] = Stage(
    name="significance",
    revision=9,
    summary=SignificanceSummary,
    depends_on=_depends_on,
    input_files="all",
    sections=("seed", "models", "peak", "significance"),
    title="Significance",
    position=3,
    for_report=current_result,
)
