"""What each result depends on. A result is redone exactly when its key changes."""

import json
import re
import shlex
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from hepclass.config.model_base import matching
from hepclass.config.models import ColumnSettings
from hepclass.config.schema import column_score_name
from hepclass.data.sources import varied_stamps
from hepclass.errors import InputError, nearest
from hepclass.files import digest

if TYPE_CHECKING:
    from hepclass.stages.analysis import Analysis

# Raise a stage's revision when a change to the code changes what it writes. Its stored results
# are then redone. Fitted models have no revision: an upgrade keeps them.
REVISIONS = {
    "split": 2,
    "train": 1,
    "validate": 1,
    "roc": 1,
    "significance": 1,
    "cv": 1,
    "ftest": 1,
    "report": 1,
    "plots": 1,
}

_ROC_OPTIONS = ("background_efficiencies", "signal_efficiencies", "roc_points")
_SPLIT_SECTIONS = ("data", "features", "spectators", "split")


class Key(NamedTuple):
    """A fingerprint, with the settings and inputs that a summary reports beside it."""

    fingerprint: str
    settings: dict[str, Any]
    inputs: dict[str, Any]


def make_key(analysis: "Analysis", depends_on: Any, *sections: str) -> Key:
    """A key for `depends_on`. Its summary reports the split's settings and these `sections`."""
    shown = analysis.config.model_dump(
        mode="json", by_alias=True, include={*_SPLIT_SECTIONS, *sections}
    )
    if "models" in shown:
        shown["models"] = {name: shown["models"][name] for name in analysis.model_names}
    return Key(digest(essence(depends_on)), shown, analysis.inputs)


def stage_key(analysis: "Analysis", stage: str, depends_on: Any, *sections: str) -> Key:
    """As `make_key`, with the revision of the stage and of `split`, which every stage reads."""
    return make_key(analysis, [REVISIONS["split"], REVISIONS[stage], depends_on], *sections)


def essence(value: Any, *, without: tuple[str, ...] = ()) -> Any:
    """Settings as plain data without their defaults, so that a later version's new options,
    or a default that is written out, change no fingerprint."""
    if isinstance(value, BaseModel):
        defaults = {
            name: field.get_default(call_default_factory=True)
            for name, field in type(value).model_fields.items()
            if name != "type"
        }
        return {
            name: essence(item)
            for name, item in sorted(dict(value).items())
            if name not in without and not (name in defaults and item == defaults[name])
        }
    if isinstance(value, dict):
        return {name: essence(item) for name, item in value.items()}
    return [essence(item) for item in value] if isinstance(value, list | tuple) else value


def split_key(analysis: "Analysis") -> Key:
    config = analysis.config
    data = essence(config.data, without=("dir", "balance"))
    variables = [config.features, config.stored_spectators()]
    return stage_key(analysis, "split", [data, variables, config.split, analysis.inputs])


def model_features(analysis: "Analysis", name: str) -> list[str]:
    """The features that a model uses, in the config's order."""
    settings = analysis.config.models[name]
    known = list(analysis.split.recipe.features)
    if isinstance(settings, ColumnSettings):
        return []
    return matching(settings.features or ["*"], known, at=("models", name, "features"))


def model_spectators(analysis: "Analysis", name: str) -> list[str]:
    """The spectator that a model's score needs beside the features, if there is one."""
    settings = analysis.config.models[name]
    if isinstance(settings, ColumnSettings):
        return [column_score_name(name)]
    known = analysis.split.recipe.spectators
    if settings.decorrelate is not None and settings.decorrelate not in known:
        raise InputError(
            f"{settings.decorrelate!r} is not among the spectators."
            f"{nearest(settings.decorrelate, known)}",
            at=("models", name, "decorrelate"),
        )
    return [] if settings.decorrelate is None else [settings.decorrelate]


def training_key(analysis: "Analysis", name: str) -> Key:
    """What a model's folds are fitted from."""
    samples = analysis.config.data.samples
    trained_on = [each for each, s in samples.items() if s.role != "data" and s.train]
    return make_key(analysis, _model_on(analysis, name, trained_on), "seed", "models")


def model_key(analysis: "Analysis", name: str) -> Key:
    """What a model's file and scores are made from: also the samples that it only scores."""
    samples = analysis.config.data.samples
    simulated = [each for each, s in samples.items() if s.role != "data"]
    # The file tells `apply` how to read each sample that has its own aliases or cuts.
    own = {each: [s.define, s.selection] for each, s in samples.items() if s.role == "data"}
    aliased = any(sample.define for sample in samples.values())
    collision = {each: rules for each, rules in own.items() if aliased or any(rules)}
    return make_key(analysis, [_model_on(analysis, name, simulated), collision], "seed", "models")


def _model_on(analysis: "Analysis", name: str, samples: list[str]) -> Any:
    config, recipe = analysis.config, analysis.split.recipe
    features = {each: recipe.features[each] for each in model_features(analysis, name)}
    spectators = [recipe.spectators[each] for each in model_spectators(analysis, name)]
    # Without an event_id, every feature has a say in the folds.
    identity = recipe.event_id or sorted(recipe.features.values())
    common = essence(config.data, without=("dir", "samples", "define"))
    shared = [common, features, spectators, identity, essence(config.split)]
    per_sample = {}
    for sample in samples:
        settings = config.data.samples[sample]
        own = essence(settings, without=("group", "define"))
        aliases = _aliases_used(config.data.define | settings.define, json.dumps([shared, own]))
        per_sample[sample] = [own, aliases, analysis.inputs[sample]]
    return [config.models[name], config.seed, shared, per_sample]


def _aliases_used(define: dict[str, str], text: str) -> dict[str, str]:
    """The aliases that `text` names, directly or through other aliases.

    >>> _aliases_used({"a": "b + 1", "b": "x", "c": "y"}, "a > 2")
    {'a': 'b + 1', 'b': 'x'}
    """
    used: dict[str, str] = {}
    unread = [text]
    while unread:
        words = set(re.findall(r"\w+", unread.pop().replace("\\n", " ").replace("\\t", " ")))
        for alias, expression in define.items():
            # An alias with unusual characters cannot be found as a word, so it always counts.
            plain = alias.isascii() and alias.isidentifier()
            if alias not in used and (alias in words or not plain):
                used[alias] = expression
                unread.append(expression)
    return dict(sorted(used.items()))


def model_unit(name: str) -> str:
    return f"model-{name}"


def _models(analysis: "Analysis") -> dict[str, str]:
    return {name: model_key(analysis, name).fingerprint for name in analysis.model_names}


def trained_models(analysis: "Analysis") -> dict[str, str]:
    """The fingerprint of each chosen model. One that is missing or outdated is an error."""
    for name in analysis.model_names:
        require_trained(analysis, name)
    return _models(analysis)


def outdated_models(analysis: "Analysis") -> list[str]:
    return [name for name in analysis.model_names if not _is_trained(analysis, name)]


def _is_trained(analysis: "Analysis", name: str) -> bool:
    return analysis.is_current(model_unit(name), model_key(analysis, name))


def require_trained(analysis: "Analysis", name: str) -> None:
    if _is_trained(analysis, name):
        return
    state = (
        "is outdated: its settings, inputs or files have changed"
        if analysis.output.files(model_unit(name))
        else "has not been trained"
    )
    raise InputError(
        f"the model {name!r} in {analysis.output.root} {state}. Run `hepclass train "
        f"{shlex.quote(str(analysis.config_path))} --model {name}`, with the same -o and --set."
    )


def train_key(analysis: "Analysis") -> Key:
    return stage_key(analysis, "train", _models(analysis), "seed", "models")


def _groups(analysis: "Analysis") -> dict[str, str | None]:
    return {name: sample.group for name, sample in analysis.config.data.samples.items()}


def roc_key(analysis: "Analysis") -> Key:
    options = [getattr(analysis.config.validation, option) for option in _ROC_OPTIONS]
    depends_on = [trained_models(analysis), _groups(analysis), options]
    return stage_key(analysis, "roc", depends_on, "seed", "models", "validation")


def validate_key(analysis: "Analysis") -> Key:
    config = analysis.config
    categories = config.significance.categories
    controlled = categories if any(each.control for each in categories.values()) else {}
    options = essence(config.validation, without=_ROC_OPTIONS)
    depends_on = [trained_models(analysis), split_key(analysis).fingerprint, options, controlled]
    return stage_key(analysis, "validate", depends_on, "seed", "models", "validation")


def significance_key(analysis: "Analysis") -> Key:
    config = analysis.config
    depends_on = [
        trained_models(analysis),
        split_key(analysis).fingerprint,
        config.significance,
        varied := varied_stamps(config),
        analysis.unblind,
    ]
    key = stage_key(analysis, "significance", depends_on, "seed", "models", "significance")
    return key._replace(inputs=key.inputs | {"(variations)": varied}) if varied else key


def cv_key(analysis: "Analysis") -> Key:
    depends_on = [_models(analysis), analysis.config.cv]
    return stage_key(analysis, "cv", depends_on, "seed", "models", "cv")
