"""Every systematic's shifts of every set of templates, with each file read once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collected import Collected
from hepclass.analysis.collector import Collector, Counted, fitted_category, fitted_values
from hepclass.analysis.one_pass import NewCandidatesError, SamplePass, VariedStretch, Weighted
from hepclass.analysis.requests import Request, requests_of, sample_pass, sample_tasks
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Bools, Floats, Ints, add_by_key
from hepclass.commands.significance.factors import CHECKED_ROWS, FactorCheck
from hepclass.commands.significance.refusals import refuse_files_of_another_size
from hepclass.data.stretches import Stretch
from hepclass.errors import InputError
from hepclass.stats.layout import Layout
from hepclass.stats.regions import Binning, Rows
from hepclass.stats.shifts import (
    Changes,
    Effect,
    Shift,
    combination,
    effect_of,
    member_share,
    pairs_of,
    shape_only,
)

Sides = tuple[Shift, Shift]
# On one group: by side or member, and then by the first sample of each process.
_Effects = dict[str, dict[str, Effect]]


class View(NamedTuple):
    """One set of templates: a model, the key of any discriminant on top of it, and the bins."""

    model: str
    layer: str | None
    layout: Layout


class _Filled(NamedTuple):
    """By the number of the view, and of the set of categories or the request."""

    nominal: dict[tuple[int, int], Changes]
    varied: dict[tuple[int, int], Changes]
    first_weights: dict[tuple[str, int], list[Floats]]
    """By sample and request: nominal and varied weights, as two rows."""

    def add(self, other: "_Filled") -> None:
        add_by_key(self.nominal, other.nominal)
        add_by_key(self.varied, other.varied)
        add_by_key(self.first_weights, other.first_weights)


@dataclass(frozen=True, eq=False)
class _Fill:
    """The task that fills one stretch."""

    plan: SamplePass
    uses: Sequence[Sequence[tuple[int, int]]]
    """For each of the plan's variations, the numbers of its requests and of their categories."""
    categories: Sequence[Bools]
    views: Mapping[int, View]
    binnings: Sequence[Binning]
    stretch: Stretch
    known: Collected
    checked: int
    """How many rows' weights to give back."""

    def run(self) -> _Filled:
        stretch = VariedStretch(self.plan, self.stretch, self.known)
        nominal, filled = stretch.nominal, _Filled({}, {}, {})
        sets = {inside for uses in self.uses for _, inside in uses}
        before = {(at, i): self._places(at, nominal, i) for at in self.views for i in sets}
        for key, places in before.items():
            filled.nominal[key] = Changes.nominal(self.views[key[0]].layout, places, nominal.weight)
        for uses, (weight, events, entering) in zip(self.uses, stretch, strict=True):
            if self.checked > 0:
                first = np.array([nominal.weight[: self.checked], weight[: self.checked]])
                filled.first_weights.update({(self.plan.sample, n): [first] for n, _ in uses})
            for at, (_, _, layout) in self.views.items():
                for request, inside in uses:
                    old = before[at, inside]
                    if events is None:
                        changes = Changes.of_weights(layout, old, nominal.weight, weight)
                    else:
                        new = self._places(at, nominal._replace(events=events), inside)
                        changes = Changes.of_moves(layout, (old, new), nominal.weight, weight)
                    if entering:
                        new, weights = self._places(at, entering, inside), entering.weight
                        changes += Changes.of_moves(layout, (0 * new, new), 0 * weights, weights)
                    filled.varied[at, request] = changes
        return filled

    def _places(self, at: int, rows: Weighted, inside: int) -> Ints:
        (model, layer, layout), events = self.views[at], rows.events
        verdicts = events.verdicts[model]
        score, value = fitted_values(self.binnings, verdicts, events.observables, model, layer)
        category = _within(fitted_category(self.binnings, verdicts), self.categories[inside])
        return layout.places(Rows(category, rows.weight, score, value, category, events.fold))


def _within(category: Ints, inside: Bools) -> Ints:
    return category if inside.all() else np.where(np.append(inside, False)[category], category, -1)


@dataclass(frozen=True, eq=False)
class VariationFill:
    collector: Collector
    views: Sequence[View]
    nominal: Mapping[tuple[str, str | None], Counted]
    """By the model and the layer of a view."""
    _shifts: dict[tuple[str, int], dict[str, Shift]] = field(default_factory=dict)
    """By parameter and view, and then by side."""

    @cached_property
    def factors(self) -> FactorCheck:
        return FactorCheck(self.collector.analysis)

    def shifts(self, parameters: Sequence[NuisanceParameter]) -> dict[str, list[Sides | None]]:
        """For each parameter and view. None where it acts on none of the view's processes."""
        try:
            self._fill(requests_of(self.collector, parameters))
        except NewCandidatesError:
            self._fill(requests_of(self.collector, parameters, with_candidates=True))
        return {
            each.name: [
                _both_sides(self._shifts.get((each.name, at))) for at in range(len(self.views))
            ]
            for each in parameters
        }

    def reweighted(self, at: int, samples: Sequence[str], weight: Floats) -> Sides:
        """For new weights of all the collector's nominal rows."""
        model, layer, layout = self.views[at]
        counted, shift = self.nominal[model, layer], Shift.zero(layout)
        for sample in np.flatnonzero(self.collector.plan.among(samples)):
            own = counted.rows.sample == sample
            rows, new = counted.rows.take(own), weight[counted.kept][own]
            places = layout.places(rows)
            nominal = Changes.nominal(layout, places, rows.weight)
            changes = Changes.of_weights(layout, places, rows.weight, new)
            shift.add(layout, int(sample), effect_of(layout, nominal, changes))
        return shift, shift.mirrored()

    def _fill(self, requests: Sequence[Request]) -> None:
        self._shifts.clear()
        self._in_one_pass([each for each in requests if not each.whole])
        if whole := [each for each in requests if each.whole]:
            for request in self.collector.analysis.progress.track(
                whole, "Reading varied samples", len(whole)
            ):
                try:
                    self._as_a_whole(request)
                except InputError as error:
                    raise InputError(str(error), at=request.key) from error

    def _views_of(self, sample: str) -> dict[int, View]:
        index = list(self.collector.plan.samples).index(sample)
        numbered = enumerate(self.views)
        return {at: view for at, view in numbered if view.layout.processes.of_sample[index] >= 0}

    @cached_property
    def _counting(self) -> Collected:
        """The nominal rows, with those that gave way to another candidate in no category."""
        events = self.collector.nominal
        if self.collector.candidates.event is None:
            return events
        verdicts = dict(events.verdicts)
        for (model, _), counted in self.nominal.items():
            category = np.where(counted.kept, verdicts[model].category, np.int16(-1))
            verdicts[model] = verdicts[model]._replace(category=category)
        return Collected(events.rows, events.observables, verdicts)

    def _in_one_pass(self, requests: Sequence[Request]) -> None:
        collector, plan = self.collector, self.collector.plan
        sets = {each.parameter.categories.tobytes(): each.parameter.categories for each in requests}
        numbers = [list(sets).index(each.parameter.categories.tobytes()) for each in requests]

        def tasks(sample: str) -> Iterator[_Fill]:
            own, users = sample_pass(collector, sample, requests)
            uses = [[(at, numbers[at]) for at in each] for each in users]
            common = (own, uses, list(sets.values()), self._views_of(sample), plan.binnings)
            checked = CHECKED_ROWS
            for stretch, rows in collector.stored.stretches(sample, own.needs, own.optional):
                yield _Fill(*common, stretch, self._counting.take(rows), checked)
                checked -= rows.stop - rows.start

        varied = {sample for each in requests for sample in each.parameter.samples}
        places = {
            sample: (group, members[0])
            for group, processes in enumerate(plan.groups)
            for members in processes
            for sample in members
            if sample in varied
        }
        results = sample_tasks(collector, list(places), tasks, _Fill.run, "Filling variations")
        for _, of_group in groupby(results, key=lambda each: places[each[0]][0]):
            effects: dict[tuple[NuisanceParameter, int], _Effects] = defaultdict(dict)
            for process, parts in groupby(of_group, key=lambda each: places[each[0]][1]):
                total = _Filled({}, {}, {})
                for _, part in parts:
                    total.add(part)
                for (sample, number), first in total.first_weights.items():
                    self.factors.of_weights(requests[number], sample, *np.hstack(first))
                for (at, number), changes in total.varied.items():
                    (parameter, label, _), layout = requests[number], self.views[at].layout
                    effect = effect_of(layout, total.nominal[at, numbers[number]], changes)
                    effects[parameter, at].setdefault(label, {})[process] = effect
            for (parameter, at), own in effects.items():
                self._add(parameter, at, own)

    def _as_a_whole(self, request: Request) -> None:
        collector, (parameter, label, _) = self.collector, request
        plan, events = collector.plan, collector.varied(parameter.variations[label])
        refuse_files_of_another_size(collector, parameter.variations[label], events)
        for sample in parameter.samples:
            index, both = list(plan.samples).index(sample), (collector.nominal.rows, events.rows)
            self.factors.of_rows(request, sample, *(x.take(x.sample == index) for x in both))
        varied = {key: collector.counted(events, *key) for key in self.nominal}

        def effect(members: Sequence[str], view: View) -> Effect:
            (model, layer, layout), rows, keys = view, [], []
            for source, counted in ((collector.nominal, self.nominal), (events, varied)):
                own = counted[model, layer]
                inside = plan.among(members)[own.rows.sample]
                inside &= _within(own.rows.category, parameter.categories) >= 0
                rows.append(own.rows.take(inside))
                keys.append(collector.keys(source, np.flatnonzero(own.kept)[inside]))
            nominal = Changes.nominal(layout, layout.places(rows[0]), rows[0].weight)
            changes = Changes.between(layout, rows[0], rows[1], pairs_of(*keys))
            return effect_of(layout, nominal, changes)

        for group in plan.groups:
            processes = [members for members in group if members[0] in parameter.samples]
            for at, view in self._views_of(processes[0][0]).items() if processes else ():
                self._add(parameter, at, {label: {own[0]: effect(own, view) for own in processes}})

    def _add(self, parameter: NuisanceParameter, at: int, effects: _Effects) -> None:
        """A group is scaled and combined as a whole, however other systematics divide it."""
        layout, samples = self.views[at].layout, list(self.collector.plan.samples)
        indices = [samples.index(name) for name in next(iter(effects.values()))]
        by_side = {label: list(own.values()) for label, own in effects.items()}
        if parameter.settings.shape_only:
            by_side = {label: shape_only(layout, own) for label, own in by_side.items()}
        shifts = self._shifts.setdefault((parameter.name, at), {})
        for side in ("up", "down") if parameter.settings.combine else by_side:
            if side not in shifts:
                shifts[side] = Shift.zero(layout)
        if how := parameter.settings.combine:
            # Each is (processes, members, places).
            shift, noise = np.transpose(
                [[e[:2] for e in own] for own in by_side.values()], (2, 1, 0, 3)
            )
            total = shift.sum(axis=0)
            # More of a subtracted process is a lower yield.
            sign = np.copysign(1, sum(each.nominal.sum() for each in next(iter(by_side.values()))))
            by_side = {
                side: [*map(Effect, (own * shift).sum(axis=1), (own**2 * noise).sum(axis=1))]
                for side, own in zip(("up", "down"), combination(sign * total, how), strict=True)
            }
            if not layout.processes.signal[layout.processes.of_sample[indices[0]]]:
                members = member_share(len(total), how) * layout.tallied(total).binned
                earlier = shifts["up"].members
                shifts["up"] = shifts["up"]._replace(
                    members=members if earlier is None else earlier + members
                )
        for side, own in by_side.items():
            for index, effect in zip(indices, own, strict=True):
                shifts[side].add(layout, index, effect)


def _both_sides(shifts: Mapping[str, Shift] | None) -> Sides | None:
    if not shifts:
        return None
    given = next(iter(shifts.values()))
    return shifts.get("up") or given.mirrored(), shifts.get("down") or given.mirrored()
