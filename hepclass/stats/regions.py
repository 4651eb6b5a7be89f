"""From scored events to the regions and bins of a fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.metrics.weights import pick
from hepclass.stats.binning import (
    BinRule,
    automatic_edges,
    bin_index,
    histogram,
    without_empty_bins,
)

EVERYTHING = np.array([-np.inf, np.inf])


class Rows(NamedTuple):
    """Scored events. The category is −1 for one that is in none."""

    sample: Ints
    weight: Floats
    score: Floats
    """−∞ where it is missing."""
    value: Floats
    """The observable of the event's category."""
    category: Ints
    fold: Ints
    event: Ints | None = None

    def take(self, rows: Bools) -> "Rows":
        if rows.all():
            return self
        sample, weight, score, value, category, fold, event = self
        kept = score[rows]
        return Rows(
            sample[rows],
            weight[rows],
            kept,
            kept if value is score else value[rows],
            category[rows],
            fold[rows],
            pick(event, rows),
        )


class Binning(NamedTuple):
    """How one category is to be binned."""

    name: str
    control: bool = False
    observable: str = "score"
    edges: Sequence[float] | None = None
    """By default they follow the rule."""
    slices: int | Sequence[float] = 1
    """The most slices of score to make, or the scores between them."""


class Region(NamedTuple):
    """One histogram of the fit: a category, or a slice of it in score."""

    name: str
    category: int
    control: bool
    observable: str
    scores: tuple[float, float]
    edges: Floats
    span: tuple[float, float]
    """The range of the simulated values, for drawing bins that are open-ended."""
    merged: int
    """How many of the user's bins had no background, and were merged."""

    def holds(self, rows: Rows) -> Bools:
        return _in_slice(rows, self.category, self.scores)


def _in_slice(rows: Rows, category: int, scores: tuple[float, float]) -> Bools:
    low, high = scores
    below = (rows.score < high) | (high == np.inf)
    return np.asarray((rows.category == category) & (rows.score >= low) & below)


def make_regions(
    rows: Rows, signal_samples: Bools, binnings: Sequence[Binning], rule: BinRule
) -> list[Region]:
    """The regions of all categories. One without a positive background has no bins."""
    regions = []
    for category, binning in enumerate(binnings):
        inside = rows.take(rows.category == category)
        boundaries = _slice_edges(inside, signal_samples, binning.slices, rule)
        for index in range(len(boundaries) - 1):
            scores = (float(boundaries[index]), float(boundaries[index + 1]))
            part = inside.take(_in_slice(inside, category, scores))
            edges = _edges(part, signal_samples[part.sample], binning, rule)
            finite = part.value[np.isfinite(part.value)]
            regions.append(
                Region(
                    name=binning.name + (f" (score {index + 1})" if len(boundaries) > 2 else ""),
                    category=category,
                    control=binning.control,
                    observable=binning.observable,
                    scores=scores,
                    edges=edges,
                    span=(finite.min(), finite.max()) if finite.size else (0.0, 1.0),
                    merged=0 if binning.edges is None else len(binning.edges) - len(edges),
                )
            )
    return regions


def _slice_edges(
    rows: Rows, signal_samples: Bools, slices: int | Sequence[float], rule: BinRule
) -> Floats:
    if not isinstance(slices, int):
        return np.array([-np.inf, *slices, np.inf])
    if slices == 1:
        return EVERYTHING
    # A slice needs enough background for several bins of the observable.
    wide = BinRule(1 / slices, 5 * rule.min_effective_events)
    signal = signal_samples[rows.sample]
    edges = automatic_edges(rows.score, signal, rows.weight, event=rows.event, rule=wide)
    return np.append(-np.inf, edges[1:][-slices:])


def _edges(rows: Rows, signal: Bools, binning: Binning, rule: BinRule) -> Floats:
    if binning.edges is not None:
        edges = np.array(binning.edges, dtype=np.float64)
    else:
        # Bins of a control region share out its background, as it has no signal to speak of.
        shared = ~signal if binning.control else None
        edges = automatic_edges(
            rows.value, signal, rows.weight, event=rows.event, rule=rule, shared=shared
        )
    index = np.where(signal, -1, bin_index(rows.value, edges))
    background = histogram(index, rows.weight, len(edges) - 1).sums
    return without_empty_bins(edges, background) if background.sum() > 0 else edges[:1]


def first_bins(regions: Sequence[Region]) -> Ints:
    """Where each region starts among all bins, and then the number of bins."""
    return np.cumsum([0, *(len(region.edges) - 1 for region in regions)])


def bin_of(rows: Rows, regions: Sequence[Region]) -> Ints:
    """Each event's place among the bins of all regions, or −1."""
    place = np.full(len(rows.weight), -1, dtype=np.int32)
    for region, first in zip(regions, first_bins(regions), strict=False):
        inside = region.holds(rows)
        index = bin_index(rows.value[inside], region.edges)
        place[inside] = np.where(index < 0, -1, index + first)
    return place
