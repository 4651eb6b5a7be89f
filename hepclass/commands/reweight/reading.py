"""Reading the samples of a reweighting, without ever keeping a blind row."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from hepclass.analysis.blinding import BlindRowFinder
from hepclass.analysis.categories import Categories
from hepclass.arrays import Bools, Floats, Floats32, Hashes, Ints, concatenated
from hepclass.commands.reweight.plan import Reweighting
from hepclass.data.definitions import mask_cuts
from hepclass.data.duplicates import deduplicated
from hepclass.data.normalisation import known_scale, yield_scale
from hepclass.data.offsets import CrowdedError, watch_rounding
from hepclass.data.readers import open_source
from hepclass.data.recipes import make_recipes
from hepclass.data.selected import Selected
from hepclass.data.selection import Selector, selected_chunks
from hepclass.data.sources import Source, sample_sources
from hepclass.errors import InputError, blaming
from hepclass.expressions.missing import check_sentinels
from hepclass.folds import FoldRule
from hepclass.recipe import Recipe, columns_read


class Rows(NamedTuple):
    """A sample's selected events. Of collision data, only those that are compared."""

    features: Floats32
    weight: Floats
    identity: Hashes
    fold: Ints
    compared: Bools

    def take(self, rows: Bools) -> "Rows":
        return self if rows.all() else Rows._make(each[rows] for each in self)


@dataclass(frozen=True)
class Inputs:
    recipes: Mapping[str, Recipe]
    """By sample, with the reweighting's variables as the features."""
    sources: Mapping[str, Sequence[Source]]
    rows: Mapping[str, Rows]


def read_inputs(analysis: Reweighting) -> Inputs:
    config, data = analysis.config, analysis.config.data
    sources = {name: sample_sources(data, name) for name in data.samples}
    own = {name: data.samples[name] for name in analysis.ordinary}
    main = make_recipes(
        config.model_copy(update={"data": data.model_copy(update={"samples": own})}),
        {name: sources[name] for name in own},
        analysis.definitions,
    )
    variables, offsets = _variables(analysis, main.common), dict[str, float]()
    while True:  # As in `split`, a variable that needs an offset shows in the first events.
        recipes = {
            name: _recipe(analysis, name, main.common, variables, offsets) for name in sources
        }
        try:
            rows = _read_all(analysis, Inputs(recipes, sources, {}), main.by_sample)
        except CrowdedError as crowded:
            offsets |= crowded.offsets
        else:
            return Inputs(recipes, sources, rows)


def _variables(analysis: Reweighting, main: Recipe) -> dict[str, str]:
    known, variables = main.spectators | main.features, dict[str, str]()
    for given in analysis.config.reweight.variables:
        if isinstance(given, dict):
            variables |= given
            continue
        names = [given] if given in known else [name for name in known if fnmatchcase(name, given)]
        variables |= {name: known[name] for name in names} or {given: given}
    return variables or main.features


def _recipe(
    analysis: Reweighting,
    sample: str,
    main: Recipe,
    variables: dict[str, str],
    offsets: dict[str, float],
) -> Recipe:
    config = analysis.config
    new = {name: text for name, text in variables.items() if main.spectators.get(name) != text}
    recipe = main.model_copy(update={"features": new}).restricted(list(variables), ())
    update = {
        "define": analysis.definitions.of(sample),
        "selection": mask_cuts(config.data, sample) + config.data.samples[sample].selection,
        "rule": FoldRule(n_folds=config.reweight.folds, seed=config.split.seed),
        "identity_columns": [],
        "offsets": offsets,
    }
    with blaming("reweight", "variables"):
        recipe = recipe.model_copy(update=update)
        if not recipe.compile().feature_columns:
            raise InputError("no variable reads a column.")
    return recipe


def _read_all(analysis: Reweighting, inputs: Inputs, main: Mapping[str, Recipe]) -> dict[str, Rows]:
    samples, rows = analysis.config.data.samples, {}
    finder = BlindRowFinder(analysis.config.model_copy(update={"peak": None}), main)
    compared = analysis.compared
    for name in dict.fromkeys([*compared, *analysis.applied]):
        region = _Region(analysis, name, inputs.recipes[name], main) if name in compared else None
        rows[name] = _read(analysis, name, inputs, finder, region)
    if analysis.may_hold_blind_rows and not analysis.unblind:
        for name in (n for n, own in samples.items() if own.role == "data" and n not in rows):
            # Data that lack a variable, as one of the generator, can still share their files.
            first = open_source(inputs.sources[name][0])
            complete = all(map(first.column, inputs.recipes[name].compile().feature_columns))
            watched = inputs if complete else replace(inputs, recipes=main)
            deque(_chunks(analysis, name, watched, finder, None), maxlen=0)
        for name in finder.holders():
            raise InputError(
                f"{name!r} holds rows that are blind: a `role: data` sample selects them outside "
                "the control categories, or in the window of `peak`. Cut them in its `selection`. "
                "If you may look at them, add --unblind.",
                at=("reweight",),
            )
    return rows


class _Region:
    """Where the simulation is compared with the target."""

    def __init__(
        self, analysis: Reweighting, sample: str, recipe: Recipe, main: Mapping[str, Recipe]
    ) -> None:
        with blaming("reweight", "selection"):
            self._cuts = list(map(recipe.compile().parse, analysis.config.reweight.selection))
        self.columns, self.defaulted = columns_read(self._cuts), frozenset[str]()
        self._categories = None
        if analysis.categories and sample in main:
            with blaming("significance", "categories"):
                self._categories = Categories.of(analysis.config, main[sample])
            self._wanted = np.flatnonzero(np.isin(self._categories.names, analysis.categories))
            self.columns |= self._categories.columns
            self.defaulted = self._categories.defaulted

    def holds(self, chunk: Selected) -> Bools:
        columns, n = chunk.columns, len(chunk)
        check_sentinels(self._cuts, columns, n)
        passes = [np.ones(n, bool), *(cut.mask(columns, n) for cut in self._cuts)]
        if categories := self._categories:
            # No model has a say: it may be trained with these weights.
            passes.append(categories.inside_at_any_score(self._wanted, columns, n))
        return np.asarray(np.logical_and.reduce(passes))


def _chunks(
    analysis: Reweighting, name: str, inputs: Inputs, finder: BlindRowFinder, region: _Region | None
) -> Iterable[Selected]:
    data, sources = analysis.config.data, inputs.sources[name]
    collision = data.samples[name].role == "data"
    selector = finder.extended(name, Selector(inputs.recipes[name]))
    selector = Selector(
        selector.recipe,
        weights=data.weight_factors(name),
        train_selection=None if collision else [],
        extra=sorted({*selector.extra, *(region.columns if region else ())}),
        defaulted=selector.defaulted.union(region.defaulted if region else ()),
    )
    # Duplicates are dropped later, so that a blind row cannot displace a visible one.
    whole = data.with_sample(name, deduplicate=False)
    chunks = selected_chunks(whole, name, sources, selector, analysis.executor)
    return analysis.progress.track(finder.watch(name, sources, chunks), f"Reading {name}")


def _read(
    analysis: Reweighting, name: str, inputs: Inputs, finder: BlindRowFinder, region: _Region | None
) -> Rows:
    data, recipe = analysis.config.data, inputs.recipes[name]
    chunks = _chunks(analysis, name, inputs, finder, region)
    if region and data.samples[name].role == "data":
        chunks = (chunk.take(np.flatnonzero(region.holds(chunk))) for chunk in chunks)
    chunks = deduplicated(chunks) if data.samples[name].deduplicate else chunks
    parts = [
        Rows(
            chunk.features,
            chunk.weight,
            chunk.identity,
            chunk.fold,
            region.holds(chunk) if region else np.zeros(len(chunk), bool),
        )
        for chunk in watch_rounding(chunks, recipe.features, recipe.offsets, {})
    ]
    if not parts:
        raise InputError(f"the files of {name!r} have no events.", at=("reweight",))
    rows = concatenated(parts)
    scale = known_scale(data, name, inputs.sources[name], analysis.executor)
    scale = scale or yield_scale(data, name, len(rows.weight), rows.weight.sum())
    return rows._replace(weight=rows.weight * scale)
