"""What each result depends on. A result is redone exactly when its key changes."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from hepclass.config.model_base import matching
from hepclass.config.models import ColumnSettings
from hepclass.config.schema import column_score_name
from hepclass.errors import InputError, nearest
from hepclass.files import digest
from hepclass.urls import public_settings

if TYPE_CHECKING:
    from hepclass.stages.analysis import Analysis

# Raise a stage's revision when a change to the code changes what it writes. Its stored results
# are then redone. Fitted models have no revision: an upgrade keeps them.
REVISIONS = {
    "split": 5,
    "train": 2,
    "validate": 2,
    "roc": 1,
    "significance": 2,
    "cv": 2,
    "ftest": 1,
    "report": 2,
    "plots": 1,
}

_ROC_OPTIONS = ("background_efficiencies", "signal_efficiencies", "roc_points")
_SPLIT_SECTIONS = ("data", "features", "spectators", "split")


class Key(NamedTuple):
    """A fingerprint, with the settings and inputs that a summary reports beside it."""

    fingerprint: str
    settings: dict[str, Any]
    inputs: dict[str, Any]
    marks: Iterable[str] = ()
    """What tells apart other content under the same fingerprint: see `hepclass.output`."""


def make_key(analysis: "Analysis", depends_on: Any, *sections: str) -> Key:
    """A key for `depends_on`. Its summary reports the split's settings and these `sections`."""
    shown = analysis.config.model_dump(
        mode="json", by_alias=True, include={*_SPLIT_SECTIONS, *sections}
    )
    if "models" in shown:
        shown["models"] = {name: shown["models"][name] for name in analysis.model_names}
    return Key(
        digest(public_settings(essence(depends_on))), public_settings(shown), analysis.inputs
    )


def stage_key(analysis: "Analysis", stage: str, depends_on: Any, *sections: str) -> Key:
    """As `make_key`, with the revision of the stage and of `split`, which every stage reads."""
    key = make_key(analysis, [REVISIONS["split"], REVISIONS[stage], depends_on], *sections)
    if stage in ("train", "roc", "cv"):  # They see only simulated events, as their models do.
        return key
    state = analysis.varied_state if stage in ("significance", "report") else analysis.input_state
    return key._replace(inputs=state.stamps, marks=state)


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
    # The categories say which rows are blind, and so may not be in a `from_data` sample.
    categories = config.significance.categories if config.data.reuses_collision_data else {}
    controlled = categories if any(each.control for each in categories.values()) else {}
    depends_on = [data, variables, config.split, analysis.inputs, controlled]
    return stage_key(analysis, "split", depends_on)


def model_features(analysis: "Analysis", name: str) -> list[str]:
    """The features that a model uses, in the config's order."""
    settings = analysis.config.models[name]
    known = list(analysis.split.recipe.features)
    if isinstance(settings, ColumnSettings):
        return []
    features = matching(settings.features or ["*"], known, at=("models", name, "features"))
    for feature in features:
        analysis.split.refuse_sweight_variable(feature, "be a feature", at=("features",))
    return features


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
    if settings.decorrelate is None:
        return []
    analysis.split.refuse_sweight_variable(
        settings.decorrelate, "serve to decorrelate", ("models", name, "decorrelate"), "background"
    )
    return [settings.decorrelate]


def training_key(analysis: "Analysis", name: str) -> Key:
    """What a model's folds are fitted from."""
    marks = _content(analysis, name, _trained_samples(analysis))
    return unmarked_training_key(analysis, name)._replace(marks=marks)


def unmarked_training_key(analysis: "Analysis", name: str) -> Key:
    """The same without the digest of the events, so that it needs only the split's recipe."""
    depends_on = _model_on(analysis, name, _trained_samples(analysis), analysis.inputs)
    return make_key(analysis, depends_on, "seed", "models")


def released_training_fingerprint(analysis: "Analysis", name: str) -> str:
    """As release 0.1.0 worked it out: from whole URLs, and from the words in JSON text."""
    state = analysis.input_state
    inputs = {
        sample: [
            stamp._replace(name=file.location) if file.remote else stamp
            for file, stamp in zip(files, state.stamps[sample], strict=True)
        ]
        for sample, files in state.files.items()
    }

    def words(value: Any) -> list[str]:
        text = value if isinstance(value, str) else json.dumps(value)
        return re.findall(r"\w+", text.replace("\\n", " ").replace("\\t", " "))

    return digest(essence(_model_on(analysis, name, _trained_samples(analysis), inputs, words)))


def model_key(analysis: "Analysis", name: str) -> Key:
    """What a model's file and scores are made from: also the samples that it only scores."""
    samples = analysis.config.data.samples
    simulated = [each for each, s in samples.items() if s.role != "data"]
    # The file tells `apply` how to read each sample that has its own aliases or cuts.
    own = {each: [s.define, s.selection] for each, s in samples.items() if s.role == "data"}
    aliased = any(sample.define for sample in samples.values())
    collision = {each: rules for each, rules in own.items() if aliased or any(rules)}
    depends_on = [_model_on(analysis, name, simulated, analysis.inputs), collision]
    key = make_key(analysis, depends_on, "seed", "models")
    return key._replace(marks=_content(analysis, name, simulated))


def _trained_samples(analysis: "Analysis") -> list[str]:
    samples = analysis.config.data.samples
    return [name for name, sample in samples.items() if sample.role != "data" and sample.train]


def _content(analysis: "Analysis", name: str, samples: list[str]) -> tuple[str]:
    """A digest of the values that a model sees, as `split` stored them."""
    used = {
        "features": model_features(analysis, name),
        "spectators": model_spectators(analysis, name),
    }
    content = [
        [own["events"], *(own[kind][each] for kind, names in used.items() for each in names)]
        for own in (analysis.digests[sample] for sample in samples)
    ]
    return (digest(content),)


def _words(value: Any) -> Iterator[str]:
    """The words in all the text of JSON-like data."""
    if isinstance(value, str):
        yield from re.findall(r"\w+", public_settings(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _words(item)


def _model_on(
    analysis: "Analysis",
    name: str,
    samples: list[str],
    inputs: dict[str, Any],
    words: Callable[[Any], Iterable[str]] = _words,
) -> Any:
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
        aliases = _aliases_used(config.data.define | settings.define, [shared, own], words)
        per_sample[sample] = [own, aliases, inputs[sample]]
    return [config.models[name], config.seed, shared, per_sample]


def _aliases_used(
    define: dict[str, str], settings: Any, words: Callable[[Any], Iterable[str]]
) -> dict[str, str]:
    """The aliases that `settings` name, directly or through other aliases.

    >>> _aliases_used({"a": "b + 1", "b": "x", "c": "y"}, ["2 <\\N{NO-BREAK SPACE}a"], _words)
    {'a': 'b + 1', 'b': 'x'}
    """
    used: dict[str, str] = {}
    unread = [settings]
    while unread:
        found = set(words(unread.pop()))
        for alias, expression in define.items():
            # An alias with unusual characters cannot be found as a word, so it always counts.
            plain = alias.isascii() and alias.isidentifier()
            if alias not in used and (alias in found or not plain):
                used[alias] = expression
                unread.append(expression)
    return dict(sorted(used.items()))


def model_file(name: str) -> str:
    return f"models/{name}.hepclass"


def model_unit(name: str) -> str:
    return f"model-{name}"


def fold_unit(name: str, fold: int) -> str:
    return f"fold-{fold}-{name}"


def _models(analysis: "Analysis", names: Iterable[str] | None = None) -> dict[str, str]:
    names = analysis.model_names if names is None else names
    made_from = {name: model_key(analysis, name) for name in names}
    return {name: digest([key.fingerprint, *key.marks]) for name, key in made_from.items()}


def trained_models(analysis: "Analysis") -> dict[str, str]:
    """A digest of each chosen model. One that is missing or outdated is an error."""
    for name in analysis.model_names:
        require_trained(analysis, name)
    return _models(analysis)


def blinding_models(analysis: "Analysis") -> list[str]:
    """All models of the config, if their scores decide which collision rows are blind."""
    config = analysis.config
    categories, samples = config.significance.categories.values(), config.data.samples.values()
    texts = [text for each in categories for text in each.selection]
    texts += [text for each in samples for text in (config.data.define | each.define).values()]
    matters = (
        any(each.control for each in categories)
        and any(each.role == "data" for each in samples)
        and any(re.search(r"(?<![\w.])score\b", text) for text in texts)
    )
    return list(config.models) if matters else []


def _blinding_digests(analysis: "Analysis") -> dict[str, str]:
    names = blinding_models(analysis)
    for name in names:
        require_trained(analysis, name, "Its score decides which events are blind. ")
    return _models(analysis, names)


def outdated_models(analysis: "Analysis") -> list[str]:
    """The models that must be trained."""
    return [name for name in analysis.model_names if not _is_trained(analysis, name)]


def _is_trained(analysis: "Analysis", name: str) -> bool:
    from hepclass.stages.train.owner import claim

    unit, key = model_unit(name), model_key(analysis, name)
    if not analysis.is_current(unit, key):
        from hepclass.stages.train.stage import restore

        restore(analysis, name)
        if not analysis.is_current(unit, key):
            return False
    claim(analysis, name)
    return True


def require_trained(analysis: "Analysis", name: str, why: str = "") -> None:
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
    depends_on.append(_blinding_digests(analysis))
    return stage_key(analysis, "validate", depends_on, "seed", "models", "validation")


def significance_key(analysis: "Analysis") -> Key:
    config = analysis.config
    depends_on = [
        trained_models(analysis),
        split_key(analysis).fingerprint,
        config.significance,
        analysis.varied_state.stamps,
        analysis.unblind,
        _blinding_digests(analysis),
    ]
    return stage_key(analysis, "significance", depends_on, "seed", "models", "significance")


def cv_key(analysis: "Analysis") -> Key:
    depends_on = [_models(analysis), analysis.config.cv]
    return stage_key(analysis, "cv", depends_on, "seed", "models", "cv")
