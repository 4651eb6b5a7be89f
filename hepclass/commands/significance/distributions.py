"""Inputs that are not fitted, in each category: before the fit, and as the fit predicts them."""

import sys
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np

from hepclass.analysis.categories import SCORE
from hepclass.analysis.collector import Collector, Counted
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.commands.significance import summary as results
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.experiments import Experiment, completed
from hepclass.commands.significance.hypotest import Tested
from hepclass.commands.significance.sidebands import Trend
from hepclass.commands.significance.variation_fill import VariationFill, View
from hepclass.commands.significance.yields import region_yields
from hepclass.metrics.histograms import even_edges
from hepclass.stats import predictions
from hepclass.stats.fitting import Fit, FitError, covariance
from hepclass.stats.layout import Layout
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.regions import Region, channels
from hepclass.stats.templates import Templates
from hepclass.stats.variations import mirrored_like


@dataclass(frozen=True, eq=False)
class _Plan(FitPlan):
    @property
    def observables(self) -> list[str]:
        return [name for name in self.settings.distributions if name != SCORE]


def fill_distributions(
    fitted: Collector, trends: Mapping[str, Sequence[Trend]]
) -> dict[str, dict[str, Experiment]]:
    """By model and input. It takes one more pass over the files, which all inputs share."""
    plan, keys = fitted.plan, fitted.plan.settings.distributions
    if not (keys and trends):
        return {}
    collector = _collector(fitted.analysis, plan)
    # An input takes the place of a discriminant, which every signal region is binned in.
    counted = {pair: collector.counted(collector.nominal, *pair) for pair in product(trends, keys)}
    bare = {pair: _nominal(fitted, pair[1], own) for pair, own in counted.items()}
    views = [View(*pair, each.templates.layout) for pair, each in bare.items()]
    fill = VariationFill(collector, views, dict(counted.items()))
    shifts = fill.shifts([each for each in plan.parameters if each.variations])
    found: dict[str, dict[str, Experiment]] = {model: {} for model in trends}
    for at, ((model, key), each) in enumerate(bare.items()):
        found[model][key] = completed(each, fill, at, trends[model], shifts, frozenset())
    return found


def _collector(analysis: Analysis, plan: FitPlan) -> Collector:
    """One that keeps the inputs as spectators, and takes no category for a control region."""
    binnings = [each._replace(control=False) for each in plan.binnings]
    own = replace(_Plan(*(getattr(plan, each.name) for each in fields(plan))), binnings=binnings)
    split, view = analysis.split, copy(analysis)
    features = [name for name in own.observables if name not in split.recipe.spectators]
    recipes = {name: each.also_spectators(features) for name, each in split.recipes.items()}
    vars(view)["split"] = split.model_copy(update={"recipes": recipes})
    collector = Collector(view, own)
    for name in features:
        collector.stored.events.spectators[name][:] += split.recipe.offsets.get(name, 0)
    return collector


def _nominal(fitted: Collector, name: str, counted: Counted) -> Experiment:
    """Each region's first bin is for missing values, and its outer ones take the overflow."""
    plan, analysis = fitted.plan, fitted.analysis
    rows = counted.rows.take(counted.rows.category >= 0)
    bins, recipe, regions = plan.settings.distributions[name], analysis.split.recipe, []
    for at, each in enumerate(plan.binnings):
        values = rows.value[rows.category == at]
        edges = even_edges(values, bins) if isinstance(bins, int) else np.array(bins)
        inner = edges[1:-1]
        if name in recipe.features and name not in recipe.spectators:
            # A value on an edge is in the upper bin, also once it is stored as a float32.
            offset = recipe.offsets.get(name, 0)
            inner = np.minimum(inner, (inner - offset).astype(np.float32).astype(float) + offset)
        filled = np.array([-np.inf, -sys.float_info.max, *inner, np.inf])
        scores, span = (-np.inf, np.inf), (edges[0], edges[-1])
        region = Region(each.name, at, each.control, name, scores, filled, span)
        regions.append(region._replace(validation=each.validation))
    signals = plan.signals()[None]
    layout = Layout(plan.processes(signals), regions, plan.folding, [], np.array([-np.inf]))
    templates = Templates(layout, *layout.tally(rows), constraint=plan.settings.mc_statistics)
    data = layout.count(counted.data) if fitted.sees_data else None
    return Experiment(plan, signals, templates, data, analysis.unblind, rows)


def distributions(
    fit: BinnedFit, tested: Tested, experiments: Mapping[str, Experiment]
) -> dict[str, results.Distribution]:
    """After the fit to as much data as may be seen."""
    kind, (model, data, best) = _fit_to_show(fit, tested)
    spread, found = covariance(model, data, best), {}
    for name, experiment in experiments.items():
        own = mirrored_like(experiment.templates.raw_binned(), fit.smoothed.known)
        before, after = predictions.prefit(own), predictions.extrapolated(own, model, best, spread)
        regions, postfit, missing = {}, {}, {}
        layout, counts = experiment.templates.layout, experiment.data
        for region, whole in zip(layout.regions, channels(layout.regions).values(), strict=True):
            bins, key = slice(whole.start + 1, whole.stop), region.name
            if absent := float(own.background[whole.start]):
                missing[key] = absent
            if own.background[bins].sum() <= 0:
                continue
            asked = experiment.plan.settings.distributions[name]
            even = np.linspace(*region.span, len(region.edges) - 1)
            seen = counts and (region.control or experiment.unblinded)
            regions[key] = results.RegionResult(
                control=region.control,
                observable=name,
                scores=region.scores,
                edges=asked if isinstance(asked, list) else list(map(float, even)),
                span=region.span,
                prefit=region_yields(before, bins, fit.groups, own.signal, fitted=False),
                effective_events=[],
                data=counts.binned[0, bins].tolist() if counts and seen else None,
            )
            postfit[key] = region_yields(after, bins, fit.groups, own.signal, fitted=True)
        found[name] = results.Distribution(
            regions=regions, fitted_to=kind, postfit=postfit, missing=missing
        )
    return found


def _fit_to_show(
    fit: BinnedFit, tested: Tested
) -> tuple[results.FittedTo, tuple[Likelihood, Dataset, Fit]]:
    if not (found := tested.observed if fit.observed else tested.expected):
        raise FitError("the binned fit failed")
    if fit.observed:
        model, counts = fit.observed
        return "the data", (model, model.dataset(counts), found.fits.best)
    if fit.of_controls:
        return "the control regions", fit.of_controls
    return "Asimov data", (fit.model, fit.model.asimov(1.0), found.fits.best)
