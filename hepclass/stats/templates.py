"""Histograms of scored events, nominal and varied, from which every likelihood is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.config.significance import Constraint
from hepclass.stats.binning import BinRule, well_populated
from hepclass.stats.layout import Folding, Layout, Processes, Tally
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.regions import Binning, Region, Rows, channels, first_bins, make_regions
from hepclass.stats.shifts import Shift
from hepclass.stats.smoothed_model import Noise, SmoothedModel, smoothed_model
from hepclass.stats.sparse import Counts, Tails, hidden_variance, tails_of

# A bin that has just enough events is not merged for a trifle of hidden variance.
LEEWAY = 0.8


def make_templates(
    rows: Rows,
    processes: Processes,
    folding: Folding,
    *,
    binnings: Sequence[Binning],
    rule: BinRule,
    fixed_cut: float | None = None,
    n_cuts: int = 200,
    constraint: Constraint = "poisson",
) -> "Templates":
    """The nominal templates: bins by the rule, and each fold's candidate cuts from the others."""
    everyone = rows.take(processes.of_sample[rows.sample] >= 0)
    rows = everyone.take(everyone.category >= 0)
    signal_samples = np.append(processes.signal, False)[processes.of_sample]
    regions = make_regions(rows.take(folding.is_quoted[rows.fold]), signal_samples, binnings, rule)
    control = np.array([binning.control for binning in binnings])
    usable = signal_samples[rows.sample] & ~control[rows.category] & np.isfinite(rows.score)
    score, fold = rows.score[usable], rows.fold[usable]
    candidates = [_candidate_cuts(score[choosing[fold]], n_cuts) for choosing in folding.choosing]
    extra = [] if fixed_cut is None else [fixed_cut]
    cuts = np.unique(np.concatenate([[-np.inf], extra, *candidates]))
    layout = Layout(processes, regions, folding, candidates, cuts)
    signal, n_folds = signal_samples[everyone.sample], folding.n_folds
    tails = tails_of(everyone, signal, layout.in_signal_region(everyone), n_folds)
    templates = Templates(layout, *layout.tally(rows), constraint=constraint, tails=tails)
    if tails is None:
        return templates
    merged = [
        region._replace(edges=_safe_edges(templates, tails, region, int(first), rule))
        if binnings[region.category].edges is None
        else region
        for region, first in zip(regions, first_bins(regions), strict=False)
    ]
    if first_bins(merged)[-1] == first_bins(regions)[-1]:
        return templates
    layout = replace(layout, regions=merged)
    return Templates(layout, *layout.tally(rows), constraint=constraint, tails=tails)


def _safe_edges(
    templates: "Templates", tails: Tails, region: Region, first: int, rule: BinRule
) -> Floats:
    """Merge bins from the top down until they meet the rule with what they could hide, too."""
    background = ~templates.layout.processes.signal
    b, variance = (each.binned[background] for each in (templates.total, templates.variance))

    def populated(low: int, high: int) -> bool:
        bins = slice(first + low, first + high)
        counts = (each[:, bins].sum(axis=1, keepdims=True) for each in templates.tails_in_bins)
        hidden = hidden_variance(tails.components.weight, *counts).sum()
        total = (b[:, bins].sum(), variance[:, bins].sum() + hidden)
        return bool(well_populated(*total, LEEWAY * rule.min_effective_events))

    kept = [len(region.edges) - 1]
    for low in range(kept[0] - 1, 0, -1):
        if populated(low, kept[-1]):
            kept.append(low)
    while len(kept) > 1 and not populated(0, kept[-1]):
        kept.pop()
    return region.edges[sorted({0, *kept})]


def _candidate_cuts(signal_scores: Floats, steps: int) -> Floats:
    """Scores of signal events at even steps of rank, and finer ones towards both ends."""
    n = len(signal_scores)
    if not (n and steps):
        return signal_scores[:0]
    ends = np.geomspace(1, n, steps // 5) - 1
    ranks = np.concatenate([np.linspace(0, n - 1, steps), ends, n - 1 - ends]).round().astype(int)
    return np.unique(np.sort(signal_scores)[ranks])


class Varied(NamedTuple):
    """One systematic: the processes that it acts on, its factors (up, down), and its shifts."""

    name: str
    processes: Bools
    factors: Floats
    shifts: tuple[Shift, Shift] | None = None
    cancelled: bool = False
    """Whether the bins are those of a discriminant that was made to cancel it."""


@dataclass(frozen=True, eq=False)
class Templates:
    """All that the simulation says about one signal hypothesis."""

    layout: Layout
    total: Tally
    variance: Tally
    free: tuple[FreeNorm, ...] = ()
    systematics: tuple[Varied, ...] = ()
    constraint: Constraint = "poisson"
    tails: Tails | None = None
    smoothing: bool = True

    def likelihood(
        self, view: Callable[[Tally], Floats], tails: Counts, shifts: Sequence[Floats | None]
    ) -> Likelihood:
        """The model whose bins `view` picks or sums from a tally.

        `tails` are the expected and seen events of the sparse backgrounds in those bins, and
        `shifts` those of the systematics, up and down.
        """
        nominal = view(self.total)
        unshifted = np.zeros((2, *nominal.shape))
        nuisances = tuple(
            Nuisance(each.name, each.factors, unshifted if own is None else own)
            for each, own in zip(self.systematics, shifts, strict=True)
        )
        names, signal, _ = self.layout.processes
        variance = view(self.variance) + self.hidden(tails)
        return Likelihood(names, signal, nominal, variance, self.free, nuisances, self.constraint)

    def hidden(self, counts: Counts) -> Floats | float:
        """(processes, bins): the variance of the events that sparse backgrounds could hide."""
        if self.tails is None:
            return 0.0
        components, processes = self.tails.components, self.layout.processes
        member = np.arange(len(processes.names))[:, None] == processes.of_sample[components.sample]
        return np.asarray(member @ hidden_variance(components.weight, *counts))

    @cached_property
    def tails_in_bins(self) -> Counts:
        layout, signal = self.layout, self.total.binned[self.layout.processes.signal].sum(axis=0)
        if self.tails is None:
            return Counts(*np.zeros((2, 0, len(signal))))
        return self.tails.in_bins(layout.regions, layout.folding.is_quoted, signal)

    def tails_above(self, folds: Bools) -> Counts:
        """(components, folds, cuts), from the events of these folds alone."""
        if self.tails is None:
            return Counts(*np.zeros((2, 0, *self.total.above.shape[1:])))
        return self.tails.above_cuts(self.layout.cuts, folds)

    def raw_binned(self) -> Likelihood:
        shifts = [
            each.shifts and np.array([side.sums.binned for side in each.shifts])
            for each in self.systematics
        ]
        return self.likelihood(lambda tally: tally.binned, self.tails_in_bins, shifts)

    def binned(self) -> SmoothedModel:
        def noise_of(systematic: Varied, side: Shift) -> Noise:
            return Noise(side.noise.binned, side.migrations, systematic.cancelled, side.members)

        return self.smoothed(self.raw_binned(), noise_of, [*channels(self.layout.regions).values()])

    def smoothed(
        self, raw: Likelihood, noise_of: Callable[[Varied, Shift], Noise], regions: Sequence[slice]
    ) -> SmoothedModel:
        noise = {
            each.name: [noise_of(each, side) for side in each.shifts]
            for each in self.systematics
            if each.shifts and self.smoothing
        }
        return smoothed_model(raw, noise, regions)

    def of_regions(self, *, validation: bool) -> "Templates":
        """Only the validation regions, or only the others."""
        layout = self.layout
        regions = [each for each in layout.regions if each.validation == validation]
        if len(regions) == len(layout.regions):
            return self
        bins = layout.fitted != validation
        total, variance = (
            t._replace(binned=t.binned[:, bins]) for t in (self.total, self.variance)
        )
        systematics = tuple(
            each._replace(shifts=(each.shifts[0].in_bins(bins), each.shifts[1].in_bins(bins)))
            if each.shifts
            else each
            for each in self.systematics
        )
        layout = replace(layout, regions=regions)
        return replace(self, layout=layout, total=total, variance=variance, systematics=systematics)
