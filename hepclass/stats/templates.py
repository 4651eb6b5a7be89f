"""Histograms of scored events, nominal and varied, from which every likelihood is made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.config.significance import Constraint
from hepclass.stats.binning import BinRule, variance_steps, well_populated
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.regions import Binning, Region, Rows, bin_of, first_bins, make_regions
from hepclass.stats.smoothed_model import Noise, SmoothedModel, smoothed_model
from hepclass.stats.sparse import Counts, Tails, hidden_variance, tails_of

# A bin that has just enough events is not merged for a trifle of hidden variance.
_LEEWAY = 0.8


class Folding(NamedTuple):
    """Which folds choose each cut, and which are then quoted with it."""

    quoted: tuple[int, ...]
    choosing: Bools
    """(cuts, folds)"""
    yield_scale: float
    variance_scale: float
    """These turn the sums over the choosing folds into those expected of the quoted sample."""

    @property
    def is_quoted(self) -> Bools:
        return np.isin(np.arange(self.choosing.shape[1]), self.quoted)


def k_folds(k: int) -> Folding:
    """Each fold's cut is chosen on all the others."""
    return Folding(tuple(range(k)), ~np.eye(k, dtype=bool), k / (k - 1), k / (k - 1))


def three_parts(validation_fraction: float, test_fraction: float) -> Folding:
    """Part 1 chooses the cut for part 2. The weights of each are scaled to the full sample."""
    choosing = np.array([[False, True, False]])
    return Folding((2,), choosing, 1.0, validation_fraction / test_fraction)


class Processes(NamedTuple):
    """The rows of a likelihood. Samples that are treated alike in every way may share one."""

    names: tuple[str, ...]
    signal: Bools
    of_sample: Ints


class Tally(NamedTuple):
    """Sums over events, with the process along the first axis."""

    binned: Floats
    """(processes, bins)"""
    above: Floats
    """(processes, folds, cuts): the signal regions at or above each of `Layout.cuts`."""
    control: Floats
    """(processes, control regions)"""


class Slots(NamedTuple):
    """For each part of a `Tally`, each row's flat index in it, counted from 1. 0 is for none."""

    binned: Ints
    above: Ints
    """Of the highest cut that the row passes."""
    control: Ints


@dataclass(frozen=True, eq=False)
class Layout:
    """The bins and the candidate cuts. The nominal simulation fixes them for all else."""

    processes: Processes
    regions: Sequence[Region]
    folding: Folding
    candidates: Sequence[Floats]
    """For each quoted fold, the cuts that it may get."""
    cuts: Floats
    """All candidates, after −∞ for no cut."""

    @property
    def controls(self) -> list[Region]:
        return [region for region in self.regions if region.control and len(region.edges) > 1]

    def in_signal_region(self, rows: Rows) -> Bools:
        return np.isin(rows.category, [each.category for each in self.regions if not each.control])

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        n, bins = len(self.processes.names), int(first_bins(self.regions)[-1])
        cells = (self.folding.choosing.shape[1], len(self.cuts))
        return [(n, bins), (n, *cells), (n, len(self.controls))]

    def slots(self, rows: Rows) -> Slots:
        process, quoted = self.processes.of_sample[rows.sample], self.folding.is_quoted[rows.fold]
        control = np.full(len(process), -1, dtype=np.int32)
        for index, region in enumerate(self.controls):
            control[region.holds(rows)] = index
        cell = np.searchsorted(self.cuts, rows.score, side="right") - 1
        places = (
            np.where(quoted, bin_of(rows, self.regions), -1),
            np.where(
                self.in_signal_region(rows), cell + len(self.cuts) * rows.fold.astype(int), -1
            ),
            np.where(quoted, control, -1),
        )
        return Slots._make(
            np.where((place < 0) | (process < 0), 0, 1 + process * math.prod(shape[1:]) + place)
            for place, shape in zip(places, self._shapes, strict=True)
        )

    def sums(self, slots: Slots, *terms: Floats) -> Tally:
        """Of one term for each row, or of another one for each part of the tally."""
        binned, cells, control = (
            np.bincount(slot, each, 1 + math.prod(shape))[1:].reshape(shape).astype(np.float64)
            for slot, each, shape in zip(slots, cycle(terms), self._shapes, strict=False)
        )
        return Tally(binned, cells[..., ::-1].cumsum(axis=2)[..., ::-1], control)

    def tally(self, rows: Rows) -> tuple[Tally, Tally]:
        """The sums of weights, and their variances. One event's rows add coherently."""
        slots, weight = self.slots(rows), rows.weight
        if rows.event is None:
            return self.sums(slots, weight), self.sums(slots, weight**2)
        # A cut takes the cells from the top down, so an event's rows are summed in that order.
        order, steps = np.argsort(-slots.above, kind="stable"), []
        for group in (slots.binned, (slots.above - 1) // len(self.cuts) + 1, slots.control):
            together = np.unique(
                rows.event * (group.max(initial=0) + 1) + group, return_inverse=True
            )[1]
            steps.append(np.empty_like(weight))
            steps[-1][order] = variance_steps(weight[order], together[order])
        return self.sums(slots, weight), self.sums(slots, *steps)

    def count(self, rows: Rows) -> Tally:
        """Collision events, as a tally of a single process."""
        stand_in = np.full_like(rows.sample, self.processes.of_sample.argmax())
        sums = self.sums(self.slots(rows._replace(sample=stand_in)), rows.weight)
        return Tally(*(np.maximum(part.sum(axis=0, keepdims=True), 0) for part in sums))


def make_templates(
    rows: Rows,
    processes: Processes,
    folding: Folding,
    *,
    binnings: Sequence[Binning],
    rule: BinRule,
    fixed_cut: float | None = None,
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
    candidates = [_candidate_cuts(score[choosing[fold]]) for choosing in folding.choosing]
    extra = [] if fixed_cut is None else [fixed_cut]
    cuts = np.unique(np.concatenate([[-np.inf], extra, *candidates]))
    layout = Layout(processes, regions, folding, candidates, cuts)
    signal, n_folds = signal_samples[everyone.sample], folding.choosing.shape[1]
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
        return bool(well_populated(*total, _LEEWAY * rule.min_effective_events))

    kept = [len(region.edges) - 1]
    for low in range(kept[0] - 1, 0, -1):
        if populated(low, kept[-1]):
            kept.append(low)
    while len(kept) > 1 and not populated(0, kept[-1]):
        kept.pop()
    return region.edges[sorted({0, *kept})]


def _candidate_cuts(signal_scores: Floats) -> Floats:
    """Scores of signal events at even steps of rank, and finer ones towards both ends."""
    n = len(signal_scores)
    if not n:
        return signal_scores
    ends = np.geomspace(1, n, 40) - 1
    ranks = np.concatenate([np.linspace(0, n - 1, 200), ends, n - 1 - ends]).round().astype(int)
    return np.unique(np.sort(signal_scores)[ranks])


class Shift(NamedTuple):
    """One side of a systematic: varied minus nominal, and its statistical error."""

    sums: Tally
    noise: Tally
    """Variances."""
    covariance: Floats
    """(background and signal, bins, bins): of their totals in the bins of the fit."""

    def mirrored(self) -> "Shift":
        return self._replace(sums=Tally(*(-part for part in self.sums)))


class Varied(NamedTuple):
    """One systematic: factors (up, down) on each process, and its change of the tally."""

    name: str
    factors: Floats
    shifts: tuple[Shift, Shift] | None = None


View = Callable[[Tally], Floats]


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

    def likelihood(self, view: View, tails: Counts | None = None) -> Likelihood:
        """The model, with raw variations, whose bins `view` picks or sums from a tally.

        `tails` are the expected and seen events of the sparse backgrounds in those bins.
        """
        nominal = view(self.total)
        unshifted = np.zeros((2, *nominal.shape))
        nuisances = tuple(
            Nuisance(name, factors, np.array([view(s.sums) for s in sides]) if sides else unshifted)
            for name, factors, sides in self.systematics
        )
        names, signal, _ = self.layout.processes
        variance = view(self.variance) + self.hidden(tails)
        return Likelihood(names, signal, nominal, variance, self.free, nuisances, self.constraint)

    def hidden(self, counts: Counts | None) -> Floats | float:
        """(processes, bins): the variance of the events that sparse backgrounds could hide."""
        if self.tails is None or counts is None:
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
        return self.likelihood(lambda tally: tally.binned, self.tails_in_bins)

    def binned(self) -> SmoothedModel:
        first = first_bins(self.layout.regions).tolist()
        regions = [slice(*ends) for ends in pairwise(first) if ends[1] > ends[0]]
        return self.smoothed(
            self.raw_binned(), lambda side: Noise(side.noise.binned, side.covariance), regions
        )

    def smoothed(
        self, raw: Likelihood, noise_of: Callable[[Shift], Noise], regions: Sequence[slice]
    ) -> SmoothedModel:
        noise = {
            name: [noise_of(side) for side in sides]
            for name, _, sides in self.systematics
            if sides and self.smoothing
        }
        return smoothed_model(raw, noise, regions)
