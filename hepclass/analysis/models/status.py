"""Whether the models are trained and up to date."""

import shlex
from collections.abc import Iterable

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.class_scores import category_texts, class_score_names, mentions
from hepclass.analysis.models.keys import model_key, model_unit
from hepclass.analysis.models.owner import claim
from hepclass.errors import InputError
from hepclass.files import digest


def model_digests(analysis: Analysis, names: Iterable[str] | None = None) -> dict[str, str]:
    names = analysis.model_names if names is None else names
    made_from = {name: model_key(analysis, name) for name in names}
    return {name: digest([key.fingerprint, *key.marks]) for name, key in made_from.items()}


def trained_models(analysis: Analysis) -> dict[str, str]:
    """A digest of each chosen model. One that is missing or outdated is an error."""
    for name in analysis.model_names:
        require_trained(analysis, name)
    return model_digests(analysis)


def blinding_models(analysis: Analysis) -> list[str]:
    """All models of the config, if their scores decide which collision rows are blind."""
    config = analysis.config
    categories, samples = config.significance.categories.values(), config.data.samples.values()
    texts, names = category_texts(config), class_score_names(config, analysis.split.recipe)
    matters = (
        any(each.control for each in categories)
        and any(each.role == "data" for each in samples)
        and any(mentions(texts, name) for name in ["score", *names])
    )
    return list(config.models) if matters else []


def scoring_digests(analysis: Analysis) -> list[dict[str, str]]:
    """Of the chosen models, and of those that decide what is blind. All must be trained."""
    chosen, blinding = trained_models(analysis), blinding_models(analysis)
    for name in blinding:
        require_trained(analysis, name, "Its score decides which events are blind. ")
    return [chosen, model_digests(analysis, blinding)]


def outdated_models(analysis: Analysis) -> list[str]:
    """The models that must be trained."""
    return [name for name in analysis.model_names if not _is_trained(analysis, name)]


def _is_trained(analysis: Analysis, name: str) -> bool:
    unit, key = model_unit(name), model_key(analysis, name)
    if not analysis.is_current(unit, key):
        from hepclass.analysis.models.assembly import restore

        restore(analysis, name)
        if not analysis.is_current(unit, key):
            return False
    claim(analysis, name)
    return True


def require_trained(analysis: Analysis, name: str, why: str = "") -> None:
    if _is_trained(analysis, name):
        return
    state = (
        "is outdated: its settings, inputs or files have changed"
        if analysis.output.files(model_unit(name))
        else "has not been trained"
    )
    raise InputError(
        f"the model {name!r} in {analysis.output.root} {state}. {why}Run `hepclass train "
        f"{shlex.quote(str(analysis.config_path))} --model {name}`, with the same -o and --set."
    )
