"""Scoring raw columns with a model file, for `apply`, `export` and the Python interface."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Columns, Floats, Floats32, Ints
from hepclass.data.formats.base import take
from hepclass.errors import InputError, require_known
from hepclass.expressions.expression import Expression, passes_all
from hepclass.expressions.nodes import Node
from hepclass.files import digest
from hepclass.predictors.model import Model
from hepclass.predictors.scorer import sigmoid
from hepclass.recipe import CompiledRecipe, Recipe, stack_features

NO_FOLD = -1


class ModelOutputs(NamedTuple):
    """One model's outputs, by event. An unselected event that cannot be scored has NaN."""

    score: Floats
    log_ratio: Floats  # Empty unless the model is calibrated.
    class_scores: Floats  # Events by classes, if they were asked for.
    fold: Ints
    selected: Bools


@dataclass(frozen=True)
class Scoring:
    """A model with the recipe to use. `rename` varies its columns, but never its folds."""

    model: Model
    recipe: CompiledRecipe
    rename: Mapping[str, str]

    @cached_property
    def varied_columns(self) -> frozenset[str]:
        """The nominal names of the columns that `rename` can act on."""
        return self.recipe.variable_columns | self.recipe.selection_columns

    @cached_property
    def columns(self) -> frozenset[str]:
        """The columns to read."""
        varied = (self.rename.get(name, name) for name in self.varied_columns)
        return self.recipe.fold_columns.union(varied)

    def evaluate(
        self, columns: Columns, n: int, *, start: int = 0, classes: bool = False, threads: int = 1
    ) -> ModelOutputs:
        """Score `n` events, of which the first is entry `start`."""
        model, recipe = self.model, self.recipe
        varied = {name: columns[self.rename.get(name, name)] for name in self.varied_columns}
        selected = passes_all(recipe.selection, varied, n)
        fold = self._folds(columns, selected)
        x = stack_features(recipe.feature_values(varied, n), n)
        usable = self._finite(x, selected, start) & (fold != NO_FOLD)
        rows = slice(None) if usable.all() else usable
        x, folds = x[rows], fold[rows]

        def with_nan(values: Floats) -> Floats:
            out = np.full((n, *values.shape[1:]), np.nan)
            out[rows] = values
            return out

        by_class = np.empty((n, 0))
        if classes and model.classes:
            by_class = with_nan(model.class_scores(x, folds, threads=threads))
        if model.calibrated:
            margin = with_nan(model.margin(x, folds, threads=threads))
            return ModelOutputs(sigmoid(margin), margin, by_class, fold, selected)
        spectator = model.spectator_values(recipe.spectator_values(varied, n), rows)
        score = with_nan(model.score(x, folds, spectator, threads=threads))
        return ModelOutputs(score, np.empty(0), by_class, fold, selected)

    def _folds(self, columns: Columns, selected: Bools) -> Ints:
        """The folds. `split.expression` may be invalid for unselected events, which get NO_FOLD."""
        recipe, n = self.recipe, len(selected)
        if recipe.fold_expression is None:
            return recipe.assign(columns, n).fold
        given = recipe.fold_expression.values(columns, n)
        rows = selected | np.isin(given, np.arange(recipe.recipe.rule.n_folds))
        fold = np.full(n, NO_FOLD, np.int16)
        needed = take({name: columns[name] for name in recipe.fold_columns}, rows)
        fold[rows] = recipe.assign(needed, int(rows.sum())).fold
        return fold

    def _finite(self, x: Floats32, selected: Bools, start: int) -> Bools:
        infinite = np.isinf(x)
        if not infinite.any():
            return np.ones(len(x), bool)
        for event, feature in np.argwhere(infinite & selected[:, None])[:1]:
            raise InputError(
                f"the feature {list(self.recipe.features)[feature]!r} is infinite in entry "
                f"{start + event}, and the model {self.model.name!r} does not take that as missing."
            )
        return np.asarray(~infinite.any(axis=1))


def recipe_for(model: Model, sample: str | None, *, selection: bool = True) -> CompiledRecipe:
    """A sample's recipe, or the common one if it means the same for all samples."""
    known = model.sample_recipes
    if sample is not None:
        require_known(sample, known, f"the model {model.name!r} has no sample {sample!r}.")
    base = model.recipe if sample is None else known[sample]

    def compiled(recipe: Recipe) -> CompiledRecipe:
        used = {name: recipe.spectators[name] for name in model.spectators}
        cuts = base.selection if selection else []
        return recipe.model_copy(update={"selection": cuts, "spectators": used}).compile()

    chosen = compiled(base)
    for name, recipe in known.items() if sample is None else ():
        if (recipe.define, recipe.missing) == (base.define, base.missing):
            continue
        if _definition(compiled(recipe)) != _definition(chosen):
            raise InputError(
                f"the sample {name!r} has its own definition of what the model {model.name!r} "
                f"reads. Say which sample these events are like, with --sample (`sample=` in "
                f"Python): {', '.join(known)}."
            )
    return chosen


def fold_definition(recipe: CompiledRecipe) -> object:
    """Equal for recipes that give every event the same fold."""
    return _comparable(recipe.fold_expressions), recipe.identity_columns, recipe.recipe.rule


def selection_definition(recipe: CompiledRecipe) -> object:
    """Equal for recipes that select the same events."""
    return _comparable(recipe.selection)


def _definition(recipe: CompiledRecipe) -> object:
    inputs = _comparable([*recipe.features.values(), *recipe.spectators.values()])
    return inputs, fold_definition(recipe), selection_definition(recipe)


def _comparable(expressions: Iterable[Expression]) -> object:
    """Expressions in a form that can be compared, with their aliases written out."""

    @cache
    def hashed(node: Node) -> str:
        parts = [hashed(child) for child in node.children]
        text = node.function.checksum if node.function else node.text
        return digest([node.kind.name, text, node.operators, parts])

    return [(hashed(each.tree), each.missing) for each in expressions]


def require_effect(rename: Mapping[str, str], scorings: Iterable[Scoring]) -> None:
    """Refuse a rename that changes nothing: a misspelling would give the nominal score."""
    read = sorted({name for scoring in scorings for name in scoring.varied_columns})
    for old in rename:
        why = "no feature or selection reads that column"
        require_known(old, read, f"renaming {old!r} would change nothing: {why}.")


def require_calibrated(model: Model) -> None:
    if not model.calibrated:
        why = "is decorrelated" if model.spectators else "is a discriminant for a fit"
        why = why if model.folds else "only copies a column"
        raise InputError(f"the model {model.name!r} {why}, so it gives no likelihood ratio.")
