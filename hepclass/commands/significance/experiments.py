"""Templates for every model and signal, with each variation read once for all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector, Counted
from hepclass.analysis.fit_plan import Case, FitPlan
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.commands.significance.discriminant.learning import Learning, learn_layers
from hepclass.commands.significance.discriminant.scope import keeps_the_score
from hepclass.commands.significance.kept_shifts import filled_or_kept
from hepclass.commands.significance.sidebands import Sidebands, Trend
from hepclass.commands.significance.variation_fill import Sides, VariationFill, View
from hepclass.stats.discriminant_scale import STEPS
from hepclass.stats.layout import Tally
from hepclass.stats.likelihood import FreeNorm
from hepclass.stats.regions import DISCRIMINANT, Rows
from hepclass.stats.templates import Templates, Varied, make_templates

# Each variation is filled for every cut that counting may choose, so many get fewer cuts.
_CUTS, _FEWER_CUTS, _MANY_VARIATIONS = 200, 45, 40


@dataclass(frozen=True, eq=False)
class Experiment:
    """One case's simulation, and the collision data that may be seen."""

    plan: FitPlan
    signals: list[str]
    templates: Templates
    data: Tally | None
    """While blind, it is 0 in the signal regions."""
    unblinded: bool
    rows: Rows

    def of_regions(self, *, validation: bool) -> "Experiment":
        bins = self.templates.layout.fitted != validation
        data = self.data and self.data._replace(binned=self.data.binned[:, bins])
        return replace(self, templates=self.templates.of_regions(validation=validation), data=data)


class Experiments(NamedTuple):
    """Of one case. Counting is always on the score."""

    headline: Experiment
    validation: Experiment
    """The validation regions of `headline`, which lacks them."""
    on_score: Experiment
    """The same as `headline`, unless that has a discriminant or finer bins."""
    learning: Learning
    doubts: Sequence[str]
    """Warnings about the systematics, which all cases share."""


def make_experiments(
    sidebands: Sidebands, trends: Mapping[str, Sequence[Trend]]
) -> tuple[dict[str, Counted], dict[Case, Experiments]]:
    """For the models in `trends`, each with those that its sidebands allow."""
    collector, plan = sidebands.collector, sidebands.collector.plan
    fixed = {model: keeps_the_score(sidebands, model) for model in trends}
    learnt = learn_layers(collector, [model for model in trends if not fixed[model]])
    keys = {case: str(tuple(case)) for case, each in learnt.items() if each.layer}
    layers = {keys[case]: each.layer for case, each in learnt.items() if each.layer}
    collector.add_layers(layers)
    cases = [Case(model, signal) for model in trends for signal in plan.signals()]
    pairs = dict.fromkeys((case.model, key) for case in cases for key in (None, keys.get(case)))
    counted = {pair: collector.counted(collector.nominal, *pair) for pair in pairs}
    views, bare, numbers = list[View](), list[Experiment](), dict[Case, list[int]]()
    for case in cases:
        for headline in (False, True)[: 1 + (case in learnt and learnt[case].systematics_matter)]:
            key = keys.get(case) if headline else None
            experiment = _nominal(collector, case, counted[case.model, key], headline, bool(key))
            if headline and not key and _same_bins(experiment, bare[-1]):
                continue
            numbers.setdefault(case, []).append(len(views))
            views.append(View(case.model, key, experiment.templates.layout))
            bare.append(experiment)
    fill = VariationFill(collector, views, counted)
    shifts = filled_or_kept(fill, [each for each in plan.parameters if each.variations and views])
    plan.identities.tables.close()
    experiments, doubts = {}, fill.factors.warnings(plan.parameters)
    for case, own in numbers.items():
        learning = learnt.get(case) or Learning(reason=fixed[case.model])
        trend, optimised = trends[case.model], learning.optimised
        complete = [completed(bare[at], fill, at, trend, shifts, optimised) for at in own]
        fitted = [each.of_regions(validation=False) for each in complete]
        validation = complete[-1].of_regions(validation=True)
        experiments[case] = Experiments(fitted[-1], validation, fitted[0], learning, doubts)
    return {model: counted[model, None] for model in trends}, experiments


def _nominal(
    collector: Collector, case: Case, counted: Counted, refined: bool, layered: bool
) -> Experiment:
    plan, signals = collector.plan, collector.plan.signals()[case.signal]
    changed: dict[str, Any] = (
        {"observable": DISCRIMINANT, "grid": STEPS} if layered else {"refined": refined}
    )
    variations = sum(len(each.variations) for each in plan.parameters)
    templates = make_templates(
        counted.rows,
        plan.processes(signals),
        plan.folding,
        binnings=[each if each.control else each._replace(**changed) for each in plan.binnings],
        rule=plan.rule,
        fixed_cut=plan.fixed_cut(case.model),
        n_cuts=0 if refined else _FEWER_CUTS if variations > _MANY_VARIATIONS else _CUTS,
        constraint=plan.settings.mc_statistics,
    )
    return Experiment(
        plan,
        signals,
        replace(templates, smoothing=plan.settings.smoothing == "auto"),
        data=templates.layout.count(counted.data) if collector.sees_data else None,
        unblinded=collector.analysis.unblind and collector.sees_data,
        rows=counted.rows,
    )


def _same_bins(one: Experiment, other: Experiment) -> bool:
    pairs = zip(one.templates.layout.regions, other.templates.layout.regions, strict=True)
    return all(np.array_equal(a.edges, b.edges) for a, b in pairs)


def completed(
    experiment: Experiment,
    fill: VariationFill,
    at: int,
    trends: Sequence[Trend],
    shifts: Mapping[str, Sequence[Sides | None]],
    optimised: frozenset[str],
) -> Experiment:
    """With the systematics that act on its processes."""
    plan, processes = experiment.plan, experiment.templates.layout.processes
    unscaled, free, systematics = np.ones((2, len(processes.names))), [], []
    fitted = experiment.templates.total.binned[:, experiment.templates.layout.fitted]
    for name, samples, weight in trends:
        hit = processes.holding(plan.among(samples))
        systematics.append(Varied(name, hit, unscaled, fill.reweighted(at, samples, weight)))
    for each in plan.parameters:
        if not (hit := processes.holding(plan.among(each.samples), each.categories)).any():
            continue
        if not each.is_free:
            sides = shifts[each.name][at] if each.variations else None
            cancelled = bool(fill.views[at].layer) and each.name in optimised
            systematics.append(Varied(each.name, hit, _factors(experiment, each), sides, cancelled))
        elif fitted[hit].any():  # Else nothing would hold it, and rounding errors would move it.
            free.append(FreeNorm(each.name, hit))
    templates = replace(experiment.templates, free=tuple(free), systematics=tuple(systematics))
    return replace(experiment, templates=templates)


def _factors(experiment: Experiment, parameter: NuisanceParameter) -> np.ndarray:
    plan, processes = experiment.plan, experiment.templates.layout.processes
    factors = np.ones((2, len(processes.names)))
    for sample, own in parameter.factors.items():
        factors[:, processes.holding(plan.among([sample]), parameter.categories)] = own[:, None]
    return factors
