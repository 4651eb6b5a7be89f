"""All that a fit wants to know of an event, computed anew only where a variation changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.categories import Categories
from hepclass.analysis.collected import Verdicts
from hepclass.analysis.models.class_scores import class_scores_of, key_of
from hepclass.arrays import Bools, Columns, Floats, Floats32, Ints, Matrix, blocks, take_rows
from hepclass.data.events import model_inputs
from hepclass.data.selection import require_finite, rows_of
from hepclass.engine.executor import thread_map
from hepclass.predictors.discriminant import Discriminant
from hepclass.predictors.model import Model
from hepclass.recipe import CompiledRecipe, columns_read, stack_features

_BLOCK_EVENTS = 2**15
_LARGEST_MARGIN = 700.0


class TopLayer(NamedTuple):
    """A discriminant, and the name of the model whose score it builds on."""

    base: str
    model: Model

    def values(self, features: Matrix, score: Floats, fold: Ints, threads: int = 1) -> Floats:
        """What `model.score` gives, without running the base model again."""
        out, of_event = np.empty(len(score)), self.model.recipe.rule.model_of(fold)

        def fill(block: slice) -> None:
            x, margin = features[block], margin_of(score[block])
            for index, scorer in enumerate(self.model.folds):
                assert isinstance(scorer.predictor, Discriminant)
                own = np.flatnonzero(of_event[block] == index)
                out[block][own] = scorer.predictor.on_top(margin[own], x.take(own, axis=0))

        thread_map(fill, blocks(len(score), _BLOCK_EVENTS), threads)
        return out


def margin_of(score: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(score / (1 - score)).clip(-_LARGEST_MARGIN, _LARGEST_MARGIN))


@dataclass(frozen=True, eq=False)
class Evaluated:
    """Some rows. `observables` has the spectators, and discriminants and class scores by key."""

    fold: Ints
    features: Floats32
    observables: dict[str, Floats]
    verdicts: dict[str, Verdicts]


@dataclass(frozen=True, eq=False)
class Evaluator:
    """For one sample. Its recipe has only the variables that the models and the fit use."""

    compiled: CompiledRecipe
    categories: Categories
    models: Mapping[str, Model]
    layers: Mapping[str, TopLayer]
    agreement: Agreement

    @property
    def columns(self) -> frozenset[str]:
        return self.compiled.variable_columns | self.categories.columns

    def inputs(self, model: str, events: Evaluated, rows: Ints | slice = slice(None)) -> Matrix:
        """A model's own features."""
        own = list(self.models[model].recipe.features)
        return model_inputs(take_rows(events.features, rows), list(self.compiled.features), {}, own)

    def unscored(self, columns: Columns, rows: Ints | slice, fold: Ints) -> Evaluated:
        compiled, n = self.compiled, len(fold)
        own = rows_of(columns, compiled.variable_columns, rows)
        features = stack_features(compiled.feature_values(own, n), n)
        return Evaluated(fold, features, compiled.spectator_values(own, n), {})

    def scored(self, columns: Columns, rows: Ints, fold: Ints, start: int) -> Evaluated:
        """Rows that only a variation selects. `columns` begin at the entry `start`."""
        events, n = self.unscored(columns, rows, fold), len(rows)
        features = dict(zip(self.compiled.features, events.features.T, strict=True))
        require_finite(features, events.observables, start + rows, self.compiled.recipe)
        keys = (key_of(m, name) for m in self.models for name in self.categories.class_scores)
        blank = Verdicts(np.empty(n), np.empty(n, np.int16))
        observables = events.observables | dict.fromkeys([*self.layers, *keys], blank.score)
        events = replace(
            events, observables=observables, verdicts=dict.fromkeys(self.models, blank)
        )
        stale = dict.fromkeys(self.models, np.ones(n, dtype=bool))
        return self._categorised(self._rescored(events, stale), columns, rows)

    def varied(
        self,
        nominal: Evaluated,
        columns: Columns,
        changed: frozenset[str],
        rows: Ints | slice,
        entry: Ints,
        selected: Bools,
    ) -> Evaluated:
        """The nominal rows with some columns `changed`. Only those still `selected` are valid."""
        compiled, n = self.compiled, len(entry)
        features, spectators = (
            {name: each for name, each in variables.items() if changed & each.columns}
            for variables in (compiled.features, compiled.spectators)
        )
        own = rows_of(columns, columns_read([*features.values(), *spectators.values()]), rows)
        offsets = compiled.recipe.offsets
        new_features = {k: each.feature(own, n, offsets.get(k, 0)) for k, each in features.items()}
        new_spectators = {name: each.values(own, n) for name, each in spectators.items()}
        computed: list[Any] = [*new_features.values(), *new_spectators.values()]
        if any(np.isinf(each).any() for each in computed):
            kept = (
                rows_of(each, each, np.flatnonzero(selected))
                for each in (new_features, new_spectators)
            )
            require_finite(next(kept), next(kept), entry[selected], compiled.recipe)
        matrix, moved = nominal.features.copy() if features else nominal.features, {}
        for place, name in enumerate(compiled.features):
            if name in features:
                moved["feature", name] = _differ(new_features[name], matrix[:, place])
                matrix[:, place] = new_features[name]
        for name, values in new_spectators.items():
            moved["spectator", name] = _differ(values, nominal.observables[name])
        stale = {}
        for name, model in self.models.items():
            used = [("feature", each) for each in model.recipe.features]
            used += [("spectator", each) for each in model.spectators]
            if masks := [moved[each] for each in used if each in moved]:
                stale[name] = np.logical_or.reduce(masks) & selected
        events = replace(nominal, features=matrix, observables=nominal.observables | new_spectators)
        events = self._rescored(events, stale)
        if changed & self.categories.columns or (stale and self.categories.follow_score):
            return self._categorised(events, columns, rows)
        return events

    def _rescored(self, events: Evaluated, stale: Mapping[str, Bools]) -> Evaluated:
        observables, verdicts = dict(events.observables), dict(events.verdicts)
        for name, mask in stale.items():
            model, rows = self.models[name], slice(None) if mask.all() else np.flatnonzero(mask)
            x, fold = self.inputs(name, events, rows), events.fold[rows]
            score = model.score(x, fold, model.spectator_values(events.observables, rows))
            old_score, category = verdicts[name]
            verdicts[name] = Verdicts(_patched(old_score, rows, score), category)
            derived = class_scores_of(model, self.categories.class_scores, x, fold)
            derived |= {
                k: on.values(x, score, fold) for k, on in self.layers.items() if on.base == name
            }
            for key, values in derived.items():
                observables[key] = _patched(observables[key], rows, values)
        return replace(events, observables=observables, verdicts=verdicts)

    def _categorised(self, events: Evaluated, columns: Columns, rows: Ints | slice) -> Evaluated:
        scores = {name: each.score for name, each in events.verdicts.items()}
        own = rows_of(columns, self.categories.columns, rows)
        names = list(self.compiled.features)
        allowed = self.agreement.allowed(self.categories, own, events.features, names, events.fold)
        assigned = self.categories.by_model(own, scores, events.observables, allowed=allowed)
        verdicts = {name: Verdicts(scores[name], each.index) for name, each in assigned.items()}
        return replace(events, verdicts=verdicts)


def _differ(new: Floats | Floats32, old: Floats | Floats32) -> Bools:
    return np.asarray((new != old) & ~(np.isnan(new) & np.isnan(old)))


def _patched(values: Floats, rows: Ints | slice, new: Floats) -> Floats:
    if isinstance(rows, slice):
        return new
    values = values.copy()
    values[rows] = new
    return values
