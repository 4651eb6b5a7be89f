"""When the fit stays on the score and its usual bins, so that no choice of the user's is undone."""

from hepclass.analysis.categories import SCORE
from hepclass.commands.significance.sidebands import Sidebands
from hepclass.config.models import BlendSettings, ColumnSettings
from hepclass.config.tree_models import XGBoostSettings
from hepclass.stats.binning import DEFAULT_RULE


def _has_constraints(settings: object) -> bool:
    if isinstance(settings, BlendSettings):
        return any(map(_has_constraints, settings.members.values()))
    return isinstance(settings, XGBoostSettings) and (
        any(settings.monotone_constraints.values()) or bool(settings.interaction_constraints)
    )


def keeps_the_score(sidebands: Sidebands, model: str) -> str:
    """The reason, if it does."""
    config, plan = sidebands.collector.analysis.config, sidebands.collector.plan
    regions, settings = [each for each in plan.binnings if not each.control], config.models[model]
    reasons = {
        "the config says `discriminant: score`": plan.settings.discriminant == "score",
        "no systematics are declared": not plan.parameters,
        "the config sets an `observable`": any(each.observable != SCORE for each in regions),
        "the config sets the `bins`": any(each.edges is not None for each in regions),
        "the config asks for wider bins": plan.rule.signal_fraction > DEFAULT_RULE.signal_fraction,
        "the config sets the `cut`": plan.fixed_cut(model) is not None,
        "the model is decorrelated": not isinstance(settings, ColumnSettings) and settings.flat,
        "the model has constraints": _has_constraints(settings),
        "`validation.flat` asks for a flat efficiency": config.validation.flat,
    }
    if reason := next((text for text, holds in reasons.items() if holds), ""):
        return reason
    from_sidebands = any(each.sidebands for each in sidebands.separations) or any(
        each.sweights_in for each in sidebands.collector.analysis.split.samples.values()
    )
    return "the background comes from sidebands" if from_sidebands else ""
