"""One pass over a sample's own files, for all the variations that they hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collected import Collected
from hepclass.analysis.evaluator import Evaluated, Evaluator
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Bools, Columns, Floats, Hashes, Ints
from hepclass.config.systematics import Variation
from hepclass.data.duplicates import exact_identity
from hepclass.data.event_weight import EventWeight
from hepclass.data.replacements import Replacements
from hepclass.data.selection import identities, rows_of
from hepclass.data.stretches import Stretch
from hepclass.errors import KeyPath, blaming, prefixed
from hepclass.expressions.missing import check_sentinels
from hepclass.recipe import Recipe


class NewCandidatesError(Exception):
    """A variation selects a second row of an event, so a stretch alone cannot say what counts."""


@dataclass(frozen=True, eq=False)
class SamplePass:
    """What a task needs to vary a stretch of one sample."""

    sample: str
    recipe: Recipe
    weights: Sequence[str]
    scale: float
    part_scales: Floats
    """By fold, a further factor on the product of `weights`."""
    evaluator: Evaluator
    id_columns: Sequence[str]
    """Those that stand in for a missing `event_id`."""
    one_row_an_event: bool
    subset: Subset
    variations: Sequence[tuple[Variation, KeyPath]]
    """Each with its place in the config."""
    uses: Sequence[Sequence[tuple[int, int]]]
    """For each variation, the numbers of the requests that it serves and of their categories."""
    category_sets: Sequence[Bools]
    with_features: bool = False

    @cached_property
    def weight(self) -> EventWeight:
        return EventWeight(self.weights, self.recipe)

    @cached_property
    def parsed(self) -> list[tuple[EventWeight, Replacements]]:
        compiled = self.evaluator.compiled
        return [
            (
                EventWeight([each.weight] if each.weight else [], self.recipe),
                Replacements(each.columns, compiled),
            )
            for each, _ in self.variations
        ]

    @property
    def moves_events(self) -> bool:
        return any(each.columns for each, _ in self.variations)

    @cached_property
    def needs(self) -> list[frozenset[str]]:
        """The nominal columns, and then those of each variation."""
        compiled, nominal = self.evaluator.compiled, frozenset[str]()
        if self.moves_events or self.with_features:
            nominal = self.evaluator.columns
        if self.moves_events:
            nominal |= compiled.selection_columns | compiled.fold_columns | self.weight.columns
            nominal |= {*self.id_columns}
        own = (factor.columns | replacements.columns for factor, replacements in self.parsed)
        return [nominal, *(each - nominal for each in own)]

    @cached_property
    def optional(self) -> frozenset[str]:
        weights = [self.weight, *(factor for factor, _ in self.parsed)]
        own = self.evaluator.compiled.defaulted | self.evaluator.categories.defaulted
        replaced = (replacements.columns for _, replacements in self.parsed)
        return own.union(*(each.defaulted for each in weights)).difference(*replaced)


class Weighted(NamedTuple):
    events: Evaluated
    weight: Floats
    identity: Hashes


class VariedRows(NamedTuple):
    """The rows of a stretch under one variation."""

    weight: Floats
    """Of the nominal rows."""
    events: Evaluated | None = None
    """The nominal rows again, unless only weights vary. Those that are cut are in no category."""
    entering: Weighted | None = None
    """Rows that only the variation selects."""


class VariedStretch:
    """`known` are the stretch's nominal rows, with their weights, scores and categories."""

    def __init__(self, plan: SamplePass, stretch: Stretch, known: Collected, before: int) -> None:
        self.rows_before = before
        """The number of the sample's rows in earlier stretches."""
        if not (inside := plan.subset.holds(known.rows.fold, known.rows.identity)).all():
            known = known.take(np.flatnonzero(inside))
        self.plan, self._stretch, self._entry = plan, stretch, known.rows.entry
        self._index = known.rows.entry - stretch.start
        self._rows = slice(None) if len(self._index) == len(stretch) else self._index
        self._reading = stretch.in_turn(plan.needs)
        self._columns = next(self._reading)
        fold = known.rows.fold
        verdicts = {name: known.verdicts[name] for name in plan.evaluator.models}
        events = Evaluated(fold, np.empty((len(fold), 0), np.float32), known.observables, verdicts)
        if plan.moves_events or plan.with_features:
            own = plan.evaluator.unscored(self._columns, self._rows, fold)
            events = replace(
                own, observables=own.observables | known.observables, verdicts=verdicts
            )
        self.nominal = Weighted(events, known.rows.weight, known.rows.identity)

    def __iter__(self) -> Iterator[VariedRows]:
        plan = self.plan
        for (_, key), parsed, own in zip(plan.variations, plan.parsed, self._reading, strict=True):
            with blaming(*key), prefixed(f"sample {plan.sample!r}: {self._stretch.label}"):
                rows = self._varied({**self._columns, **own}, *parsed)
            yield rows

    def _varied(self, columns: Columns, factor: EventWeight, new: Replacements) -> VariedRows:
        plan, n, start = self.plan, len(self._stretch), self._stretch.start
        weight, changed = self.nominal.weight, frozenset(new.expressions)
        if not changed:
            check_sentinels([], columns, n, factor.factors)
            weight = factor.times(weight, columns, n, self._rows)
            factor.require_finite(weight, columns, self._index, start)
            return VariedRows(weight)
        columns, cuts = new.applied(columns, n), plan.evaluator.compiled.selection
        passed, entering = np.asarray(self._passes_cuts.all(axis=0)), np.empty(0, np.intp)
        if any(changed & cut.columns for cut in cuts):
            check_sentinels(cuts, columns, n, [*plan.weight.factors, *factor.factors])
            masks = (
                cut.mask(columns, n) if changed & cut.columns else nominal
                for cut, nominal in zip(cuts, self._passes_cuts, strict=True)
            )
            before, passed = passed, np.logical_and.reduce(list(masks))
            entering = np.flatnonzero(passed & ~before)
        selected, nominal = passed[self._rows], self.nominal.events
        if changed & plan.weight.columns:
            weight = self._weight(columns, self._index, nominal.fold, selected)
        weight = np.where(selected, factor.times(weight, columns, n, self._rows), 0.0)
        factor.require_finite(weight, columns, self._index, start)
        events = plan.evaluator.varied(nominal, columns, changed, self._rows, self._entry, selected)
        if not selected.all():
            verdicts = {name: each.only(selected) for name, each in events.verdicts.items()}
            events = replace(events, verdicts=verdicts)
        return VariedRows(weight, events, self._entering(columns, entering, factor))

    @cached_property
    def _passes_cuts(self) -> Bools:
        cuts, n = self.plan.evaluator.compiled.selection, len(self._stretch)
        return np.array([cut.mask(self._columns, n) for cut in cuts], bool).reshape(len(cuts), n)

    def _weight(self, columns: Columns, rows: Ints, fold: Ints, selected: Bools) -> Floats:
        plan, stretch = self.plan, self._stretch
        weight = plan.weight.times(
            np.where(selected, stretch.tree_weight, 0.0), columns, len(stretch), rows
        )
        plan.weight.require_finite(weight, columns, rows, stretch.start)
        return np.asarray(weight * plan.scale * plan.part_scales[fold])

    def _entering(self, columns: Columns, rows: Ints, factor: EventWeight) -> Weighted | None:
        if not len(rows):
            return None
        plan, stretch = self.plan, self._stretch
        compiled = plan.evaluator.compiled
        nominal = rows_of(self._columns, compiled.fold_columns.union(plan.id_columns), rows)
        identity, fold, _ = identities(compiled, nominal, len(rows))
        if plan.id_columns:
            identity = exact_identity([nominal[name] for name in plan.id_columns])
        if plan.one_row_an_event:
            self._require_other_events(rows, identity)
        if not (kept := plan.subset.holds(fold, identity)).any():
            return None
        rows, identity, fold = rows[kept], identity[kept], fold[kept]
        weight = self._weight(columns, rows, fold, np.ones(len(rows), dtype=bool))
        weight = factor.times(weight, columns, len(stretch), rows)
        factor.require_finite(weight, columns, rows, stretch.start)
        return Weighted(plan.evaluator.scored(columns, rows, fold, stretch.start), weight, identity)

    def _require_other_events(self, rows: Ints, identity: Hashes) -> None:
        """An event's rows lie side by side."""
        known, place = self.nominal.identity, np.searchsorted(self._index, rows)
        beside = [known.take(place - step, mode="clip") for step in (0, 1) if len(known)]
        if (identity[1:] == identity[:-1]).any() or any(
            (identity == each).any() for each in beside
        ):
            raise NewCandidatesError
