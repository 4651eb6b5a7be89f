"""Saving and loading models, with probe events that show that they still score as they did."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from hepclass.arrays import Floats, Floats32
from hepclass.config.base import Settings
from hepclass.errors import InputError
from hepclass.expressions.file_functions import functions_in
from hepclass.files import digest
from hepclass.predictors.archive import Archive, open_archive, write_archive
from hepclass.predictors.base import require
from hepclass.predictors.model import Model
from hepclass.predictors.scorer import FoldScorer
from hepclass.recipe import Recipe

# Another CPU may round a float32 network differently, by about 1e-6. Damage is far larger.
PROBE_TOLERANCE = 1e-4


class _Header(Settings):
    name: str
    type: str
    fingerprint: str
    spectator: str | tuple[str, ...] | None
    classes: tuple[str, ...]
    recipe: Recipe
    sample_recipes: dict[str, Recipe]
    parameters: tuple[str, ...] = ()


def save_model(
    model: Model, path: Path, probe_features: Floats32, probe_spectator: Floats | None = None
) -> None:
    """Write a model with a few events, whose results in every fold are checked on loading."""
    recipes = {name: own.without_unused_functions() for name, own in model.sample_recipes.items()}
    model = replace(model, recipe=model.recipe.without_unused_functions(), sample_recipes=recipes)
    names = model.spectators if len(model.spectators) > 1 else next(iter(model.spectators), None)
    own = {name: getattr(model, name) for name in _Header.model_fields if name != "spectator"}
    header = _Header(spectator=names, **own)
    features = np.asarray(probe_features, np.float32)
    require(len(features), "a model file needs probe events")
    require(not model.spectators or probe_spectator is not None, "the probes need the spectator")
    spectator = np.zeros(len(features)) if probe_spectator is None else probe_spectator
    parts = {
        "folds": model.folds,
        "probe_features": features,
        "probe_spectator": np.asarray(spectator, np.float64),
        "probe_margins": [fold.margin(features) for fold in model.folds],
        "probe_scores": [fold.score(features, spectator) for fold in model.folds],
    }
    stored = header.model_dump(mode="json")
    stored["sample_recipes"] = {
        name: {key: value for key, value in recipe.items() if value != stored["recipe"][key]}
        for name, recipe in stored["sample_recipes"].items()
    }
    if not model.recipe.offsets:  # Release 0.1.0 can then read the file.
        del stored["recipe"]["offsets"]
    if not model.parameters:
        del stored["parameters"]
    contents = {
        function.checksum: function.content
        for recipe in (model.recipe, *model.sample_recipes.values())
        for function in functions_in(recipe.define).values()
    }
    write_archive(path, {"model": stored, **({"functions": contents} if contents else {})}, parts)


def load_model(path: Path) -> Model:
    """Read a model and check it. A damaged file, or a newer format, is an `InputError`."""
    with open_archive(path) as archive:
        folds = archive.part("folds", tuple[FoldScorer, ...])
        header = dict(_read_header(archive))
        names = header.pop("spectator") or ()
        spectators = (names,) if isinstance(names, str) else names
        model = Model(folds=folds, spectators=spectators, **header)
        if not _probes_agree(model, archive):
            raise InputError(
                f"{path} does not give its probe events the scores that they had when it was "
                "saved. The file was altered, or this installation computes wrongly."
            )
    return model


def load_probes(path: Path) -> tuple[Floats32, Floats]:
    """The features, without any parameters, and the spectator of the probe events."""
    with open_archive(path) as archive:
        features, spectator = _read_probes(archive)
        return features[:, : len(archive.index["model"]["recipe"]["features"])].copy(), spectator


def save_scorer(scorer: FoldScorer, path: Path) -> None:
    """Keep one fold until the others are trained."""
    write_archive(path, {}, {"scorer": scorer})


def load_scorer(path: Path) -> FoldScorer:
    with open_archive(path) as archive:
        scorer: FoldScorer = archive.part("scorer", FoldScorer)
    return scorer


def _read_header(archive: Archive) -> _Header:
    stored = archive.index["model"]
    samples = {name: stored["recipe"] | own for name, own in stored["sample_recipes"].items()}
    try:
        header = _Header.model_validate(stored | {"sample_recipes": samples})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    contents = archive.index.get("functions", {})
    require(all(digest(text) == key for key, text in contents.items()), "a function was altered")
    filled = {name: recipe.filled(contents) for name, recipe in header.sample_recipes.items()}
    update = {"recipe": header.recipe.filled(contents), "sample_recipes": filled}
    return header.model_copy(update=update)


def _read_probes(archive: Archive) -> tuple[Floats32, Floats]:
    return archive.part("probe_features", Floats32), archive.part("probe_spectator", Floats)


def _probes_agree(model: Model, archive: Archive) -> bool:
    features, spectator = _read_probes(archive)
    margins = archive.part("probe_margins", tuple[Floats, ...])
    scores = archive.part("probe_scores", tuple[Floats, ...])
    require(len(features), "it has no probe events")
    for fold, margin, score in zip(model.folds, margins, scores, strict=True):
        # From the stored margin: a steep decorrelation table would magnify harmless rounding.
        rescored = fold.score_of(margin, spectator)
        if not (_close(fold.margin(features), margin) and _close(rescored, score)):
            return False
    return True


def _close(found: Floats, stored: Floats) -> bool:
    return found.shape == stored.shape and np.allclose(
        found, stored, rtol=PROBE_TOLERANCE, atol=PROBE_TOLERANCE, equal_nan=True
    )
