"""Every systematic's shifts of every set of templates, with each file read once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collected import Collected
from hepclass.analysis.collector import Collector, Counted, fitted_category, fitted_values
from hepclass.analysis.one_pass import NewCandidatesError, SamplePass, VariedStretch, Weighted
from hepclass.analysis.requests import Request, Work, requests_of, run_passes, sample_pass
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Bools, Floats, Ints, add_by_key
from hepclass.commands.significance.factors import CHECKED_ROWS, FactorCheck
from hepclass.commands.significance.refusals import refuse_files_of_another_size
from hepclass.errors import InputError
from hepclass.stats.layout import Layout
from hepclass.stats.regions import Binning, Rows
from hepclass.stats.shifts import (
    Changes,
    Effect,
    Shift,
    combined,
    effect_of,
    member_share,
    pairs_of,
    shape_only,
)

Sides = tuple[Shift, Shift]
# On one group: by side or member, and then by the first sample of each process.
_Effects = dict[str, dict[str, Effect]]
# By the numbers of the view, of the set of categories, and of the request or `_NOMINAL`.
_Filled = dict[tuple[int, int, int], Changes]
_NOMINAL = -1
# By sample and request: nominal and varied weights, as two rows.
_FirstWeights = dict[tuple[str, int], list[Floats]]


class View(NamedTuple):
    """One set of templates: a model, the key of any discriminant on top of it, and the bins."""

    model: str
    layer: str | None
    layout: Layout


def _fill_stretch(
    views: Mapping[int, View], binnings: Sequence[Binning], stretch: VariedStretch
) -> tuple[_Filled, _FirstWeights]:
    plan, nominal, filled, first_weights = stretch.plan, stretch.nominal, _Filled(), _FirstWeights()

    def places(view: View, rows: Weighted, inside: int) -> Ints:
        (model, layer, layout), events = view, rows.events
        verdicts = events.verdicts[model]
        score, value = fitted_values(binnings, verdicts, events.observables, model, layer)
        category = _within(fitted_category(binnings, verdicts), plan.category_sets[inside])
        return layout.places(Rows(category, rows.weight, score, value, category, events.fold))

    sets = {inside for uses in plan.uses for _, inside in uses}
    before = {(at, inside): places(views[at], nominal, inside) for at in views for inside in sets}
    for (at, inside), old in before.items():
        filled[at, inside, _NOMINAL] = Changes.nominal(views[at].layout, old, nominal.weight)
    for uses, (weight, events, entering) in zip(plan.uses, stretch, strict=True):
        if (checked := CHECKED_ROWS - stretch.rows_before) > 0:
            first = np.array([nominal.weight[:checked], weight[:checked]])
            first_weights |= {(plan.sample, request): [first] for request, _ in uses}
        for (at, view), (request, inside) in product(views.items(), uses):
            old, layout = before[at, inside], view.layout
            if events is None:
                changes = Changes.of_weights(layout, old, nominal.weight, weight)
            else:
                new = places(view, nominal._replace(events=events), inside)
                changes = Changes.of_moves(layout, (old, new), nominal.weight, weight)
            if entering:
                new, weights = places(view, entering, inside), entering.weight
                changes += Changes.of_moves(layout, (0 * new, new), 0 * weights, weights)
            filled[at, inside, request] = changes
    return filled, first_weights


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
        self._in_one_pass(requests)
        progress = self.collector.analysis.progress
        whole = [each for each in requests if each.whole]
        for request in progress.track(whole, "Reading varied samples", len(whole)) if whole else ():
            try:
                self._as_a_whole(request)
            except InputError as error:
                raise InputError(str(error), at=request.key) from error

    def _views_of(self, sample: str) -> dict[int, View]:
        index = list(self.collector.plan.samples).index(sample)
        numbered = enumerate(self.views)
        return {at: view for at, view in numbered if view.layout.processes.of_sample[index] >= 0}

    def _counting(self) -> Collected:
        """The nominal rows, with those that gave way to another candidate in no category."""
        events = self.collector.nominal
        if self.collector.candidates.event is None:
            return events
        chosen = {m: events.verdicts[m].only(each.kept) for (m, _), each in self.nominal.items()}
        return replace(events, verdicts={**events.verdicts, **chosen})

    def _in_one_pass(self, requests: Sequence[Request]) -> None:
        collector, plan = self.collector, self.collector.plan

        def pass_of(sample: str) -> tuple[SamplePass, Work[tuple[_Filled, _FirstWeights]]]:
            work = partial(_fill_stretch, self._views_of(sample), plan.binnings)
            return sample_pass(collector, sample, requests, collector.models), work

        varied = {name for each in requests if not each.whole for name in each.parameter.samples}
        owners = {
            sample: (group, members[0])
            for group, processes in enumerate(plan.groups)
            for members in processes
            for sample in members
            if sample in varied
        }
        results = run_passes(collector, self._counting(), [*owners], pass_of, "Filling variations")
        for _, of_group in groupby(results, key=lambda each: owners[each[0]][0]):
            effects: dict[tuple[NuisanceParameter, int], _Effects] = defaultdict(dict)
            for process, parts in groupby(of_group, key=lambda each: owners[each[0]][1]):
                total, first_weights = _Filled(), _FirstWeights()
                for _, (filled, weights) in parts:
                    add_by_key(total, filled)
                    add_by_key(first_weights, weights)
                for (sample, number), first in first_weights.items():
                    self.factors.of_weights(requests[number], sample, *np.hstack(first))
                # Sorted, so that a set of `weights` has its members in one order in every group.
                for at, inside, number in sorted(key for key in total if key[2] != _NOMINAL):
                    (parameter, label, _), layout = requests[number], self.views[at].layout
                    effect = effect_of(layout, *(total[at, inside, n] for n in (_NOMINAL, number)))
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
            by_side, total = combined(list(by_side.values()), how)
            if not layout.processes.signal[layout.processes.of_sample[indices[0]]]:
                members = member_share(len(total), how) * layout.tallied(total).binned
                shifts["up"] = shifts["up"].with_members(members)
        for side, own in by_side.items():
            for index, effect in zip(indices, own, strict=True):
                shifts[side].add(layout, index, effect)


def _both_sides(shifts: Mapping[str, Shift] | None) -> Sides | None:
    if not shifts:
        return None
    given = next(iter(shifts.values()))
    return shifts.get("up") or given.mirrored(), shifts.get("down") or given.mirrored()
