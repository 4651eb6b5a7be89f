"""What each model is made from, and where it is kept."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hepclass.analysis.context import Analysis
from hepclass.config.model_base import matching
from hepclass.config.models import ColumnSettings
from hepclass.config.points import Point
from hepclass.config.schema import column_score_name
from hepclass.engine.fingerprints import Key, non_default_settings
from hepclass.errors import InputError, require_known
from hepclass.expressions.file_functions import functions_in
from hepclass.files import digest
from hepclass.urls import public_settings


def model_features(analysis: Analysis, name: str) -> list[str]:
    """The features that a model uses, in the config's order, then any variable of `per_bin`."""
    settings = analysis.config.models[name]
    known = list(analysis.split.recipe.features)
    if isinstance(settings, ColumnSettings):
        return []
    features = matching(settings.features or ["*"], known, at=("models", name, "features"))
    for feature in features:
        analysis.split.refuse_sweight_variable(feature, "be a feature", at=("features",))
    if analysis.split.peak:
        features = analysis.split.peak.usable(features, name, settings)
    if (bins := settings.bins) is None or bins.variable in features:
        return features
    at, known = ("models", name, "per_bin"), [*known, *analysis.split.recipe.spectators]
    problem = f"{bins.variable!r} is not among the features or the spectators."
    require_known(bins.variable, known, problem, at)
    analysis.split.refuse_sweight_variable(bins.variable, "define bins", at)
    return [*features, bins.variable]


def model_spectators(analysis: Analysis, name: str) -> list[str]:
    """The spectators that a model's score needs beside the features."""
    settings = analysis.config.models[name]
    if isinstance(settings, ColumnSettings):
        return [column_score_name(name)]
    known, at = analysis.split.recipe.spectators, ("models", name, "decorrelate")
    if (flat := settings.flat) is None:
        return []
    for variable in flat.variables:
        require_known(variable, known, f"{variable!r} is not among the spectators.", at)
        analysis.split.refuse_sweight_variable(variable, "serve to decorrelate", at, flat.role)
    if settings.bins and (variable := settings.bins.variable) not in known:
        problem = f"each bin is decorrelated on its own, so add {variable!r} to `spectators`."
        raise InputError(problem, at=at)
    return settings.spectators


def training_key(analysis: Analysis, name: str) -> Key:
    """What a model's folds are fitted from."""
    marks = _content(analysis, name, _trained_samples(analysis))
    return unmarked_training_key(analysis, name)._replace(marks=marks)


def unmarked_training_key(analysis: Analysis, name: str) -> Key:
    """The same without the digest of the events, so that it needs only the split's recipe."""
    depends_on = _model_on(analysis, name, _trained_samples(analysis), analysis.inputs)
    return analysis.key_for(depends_on, "seed", "models")


def released_training_fingerprint(analysis: Analysis, name: str) -> str:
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

    return digest(
        non_default_settings(_model_on(analysis, name, _trained_samples(analysis), inputs, words))
    )


def model_key(analysis: Analysis, name: str) -> Key:
    """What a model's file and scores are made from: also the samples that it only scores."""
    samples = analysis.config.data.samples
    simulated = [each for each, s in samples.items() if s.role != "data"]
    # The file tells `apply` how to read each sample that has its own aliases or cuts.
    own = {each: [s.define, s.selection] for each, s in samples.items() if s.role == "data"}
    aliased = any(sample.define for sample in samples.values())
    collision = {each: rules for each, rules in own.items() if aliased or any(rules)}
    depends_on = [_model_on(analysis, name, simulated, analysis.inputs), collision]
    key = analysis.key_for([*depends_on, *_functions_stored(analysis, name)], "seed", "models")
    return key._replace(marks=_content(analysis, name, simulated))


def _functions_stored(analysis: Analysis, name: str) -> Iterator[object]:
    """The corrections and the luminosity mask in the model file.

    The folds do not depend on them: they are kept as long as their events are the same.
    """
    used = model_features(analysis, name), model_spectators(analysis, name)
    for sample, recipe in {"": analysis.split.recipe, **analysis.split.recipes}.items():
        if functions_in(recipe.define) and (
            stored := functions_in(recipe.restricted(*used).without_unused_functions().define)
        ):
            yield [sample, recipe.selection, {key: each.checksum for key, each in stored.items()}]


def _trained_samples(analysis: Analysis) -> list[str]:
    samples = analysis.config.data.samples
    return [name for name, sample in samples.items() if sample.role != "data" and sample.train]


def _content(analysis: Analysis, name: str, samples: list[str]) -> tuple[str]:
    """A digest of the values that a model sees, as `split` stored them."""
    features, spectators = model_features(analysis, name), model_spectators(analysis, name)
    content = [
        [
            own["events"],
            *((own["spectators"] | own["features"])[each] for each in features),
            *(own["spectators"][each] for each in spectators),
        ]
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
    analysis: Analysis,
    name: str,
    samples: list[str],
    inputs: dict[str, Any],
    words: Callable[[Any], Iterable[str]] = _words,
) -> Any:
    config, recipe = analysis.config, analysis.split.recipe
    variables = recipe.spectators | recipe.features
    features = {each: variables[each] for each in model_features(analysis, name)}
    spectators = [recipe.spectators[each] for each in model_spectators(analysis, name)]
    # Without an event_id, the folds depend on every feature.
    identity = recipe.event_id or sorted(recipe.features.values())
    not_shared = ("dir", "samples", "define", "corrections", "lumi_mask")
    common = non_default_settings(config.data, without=not_shared)
    shared = [common, features, spectators, identity, non_default_settings(config.split)]
    per_sample = {}
    for sample in samples:
        settings = config.data.samples[sample]
        own = non_default_settings(settings, without=("group", "define", "corrections"))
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


def scores_file(name: str, point: Point | None = None) -> str:
    return f"scores/{name}/{point.label}.parquet" if point else f"scores/{name}.parquet"


def summary_file(name: str) -> str:
    return f"models/{name}.json"
