"""Templates for every model and signal, with each variation read once for all of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector, Counted
from hepclass.analysis.fit_plan import FitPlan, norm_factors
from hepclass.arrays import Bools, Floats
from hepclass.commands.significance.refusals import refuse_files_of_another_size
from hepclass.commands.significance.sidebands import Trend
from hepclass.config.significance import Systematic, Variation
from hepclass.errors import InputError
from hepclass.stats.likelihood import FreeNorm
from hepclass.stats.regions import Rows
from hepclass.stats.shifts import Pairs, measure_shift, pairs_of
from hepclass.stats.templates import Layout, Shift, Tally, Templates, Varied, make_templates


class Case(NamedTuple):
    """A model, and a signal by its group's name; None is the sum of all signals."""

    model: str
    signal: str | None


@dataclass(frozen=True, eq=False)
class Experiment:
    """One case's simulation, and the collision data that may be seen."""

    plan: FitPlan
    signals: list[str]
    templates: Templates
    data: Tally | None
    """While blind, it is 0 in the signal regions."""
    unblinded: bool

    def with_templates(self, **changes: object) -> "Experiment":
        return replace(self, templates=replace(self.templates, **changes))  # type: ignore[arg-type]

    def with_systematic(self, varied: Varied) -> "Experiment":
        return self.with_templates(systematics=(*self.templates.systematics, varied))


class _Change(NamedTuple):
    """The rows of some samples before and after a variation."""

    nominal: Rows
    varied: Rows
    pairs: Pairs | None


def make_experiments(
    collector: Collector, nominal: Mapping[str, Counted], trends: Mapping[str, Sequence[Trend]]
) -> dict[Case, Experiment]:
    """For the models in `nominal`, each with the trends that its sidebands allow."""
    plan, analysis, experiments = collector.plan, collector.analysis, {}
    for model, counted in nominal.items():
        for signal, samples in plan.signals().items():
            templates = make_templates(
                counted.rows,
                plan.processes(samples),
                plan.folding,
                binnings=plan.binnings,
                rule=plan.rule,
                fixed_cut=plan.fixed_cut(model),
                constraint=plan.settings.mc_statistics,
            )
            experiment = Experiment(
                plan,
                samples,
                replace(templates, smoothing=plan.settings.smoothing == "auto"),
                data=templates.layout.count(counted.data) if collector.sees_data else None,
                unblinded=analysis.unblind and collector.sees_data,
            )
            for trend in trends[model]:
                change = _reweighted(plan, counted, trend.samples, trend.weight)
                shift = _shift(plan, templates.layout, trend.samples, change)
                unscaled = np.ones((2, len(templates.layout.processes.names)))
                varied = Varied(trend.name, unscaled, (shift, shift.mirrored()))
                experiment = experiment.with_systematic(varied)
            experiments[Case(model, signal)] = experiment
    systematics = plan.settings.systematics if nominal else {}
    names = analysis.progress.track(systematics, "Evaluating systematics", len(systematics))
    for name in names if systematics else ():
        added = _with_systematic(collector, nominal, experiments, name, systematics[name])
        experiments = dict(added)
    return experiments


def _with_systematic(
    collector: Collector,
    nominal: Mapping[str, Counted],
    experiments: dict[Case, Experiment],
    name: str,
    systematic: Systematic,
) -> Iterator[tuple[Case, Experiment]]:
    plan, samples = collector.plan, collector.plan.affected[name]

    def shifts(side: str, variation: Variation | None) -> dict[Case, Shift]:
        try:
            return {
                case: _shift(plan, experiment.templates.layout, samples, change)
                for model, change in _changes(collector, nominal, samples, variation)
                for case, experiment in experiments.items()
                if case.model == model
            }
        except InputError as error:
            raise InputError(str(error), at=("significance", "systematics", name, side)) from error

    up, down = shifts("up", systematic.up), shifts("down", systematic.down)
    for case, experiment in experiments.items():
        hit = _processes_of(plan, samples, experiment.templates.layout)
        if not hit.any():
            yield case, experiment
        elif systematic.norm == "free":
            free = (*experiment.templates.free, FreeNorm(name, hit))
            yield case, experiment.with_templates(free=free)
        else:
            factors = np.where(hit, norm_factors(systematic)[:, None], 1.0)
            sides = _both_sides(up.get(case), down.get(case))
            yield case, experiment.with_systematic(Varied(name, factors, sides))


def _changes(
    collector: Collector,
    nominal: Mapping[str, Counted],
    samples: Sequence[str],
    variation: Variation | None,
) -> Iterator[tuple[str, _Change]]:
    plan = collector.plan
    if variation is None:
        return
    if not (variation.columns or variation.files or variation.tree):
        weight = collector.reweighted(samples, variation)
        for model, counted in nominal.items():
            yield model, _reweighted(plan, counted, samples, weight)
        return
    events = collector.varied(samples, variation)
    refuse_files_of_another_size(collector, samples, variation, events)
    for model, before in nominal.items():
        after = collector.counted(events, model)
        old, new = (_counts_in(plan, each.rows, samples) for each in (before, after))
        pairs = pairs_of(before.keys[old], after.keys[new])
        yield model, _Change(before.rows.take(old), after.rows.take(new), pairs)


def _reweighted(plan: FitPlan, counted: Counted, samples: Sequence[str], weight: Floats) -> _Change:
    own = _counts_in(plan, counted.rows, samples)
    rows = counted.rows.take(own)
    return _Change(rows, rows._replace(weight=weight[counted.places[own]]), None)


def _counts_in(plan: FitPlan, rows: Rows, samples: Sequence[str]) -> Bools:
    return np.asarray(np.isin(list(plan.samples), samples)[rows.sample] & (rows.category >= 0))


def _shift(plan: FitPlan, layout: Layout, samples: Sequence[str], change: _Change) -> Shift:
    return measure_shift(layout, *change, _processes_of(plan, samples, layout))


def _processes_of(plan: FitPlan, samples: Sequence[str], layout: Layout) -> Bools:
    own = np.isin(list(plan.samples), samples)
    return np.isin(np.arange(len(layout.processes.names)), layout.processes.of_sample[own])


def _both_sides(up: Shift | None, down: Shift | None) -> tuple[Shift, Shift] | None:
    given = up or down
    return None if given is None else (up or given.mirrored(), down or given.mirrored())
