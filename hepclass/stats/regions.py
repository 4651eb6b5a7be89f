"""From scored events to the regions and bins of a fit."""

from collections.abc import Sequence
from itertools import pairwise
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
from hepclass.stats.filling import find_bins, search_rows
from hepclass.stats.fine_bins import grid_edges, refined_edges

EVERYTHING = np.array([-np.inf, np.inf])
DISCRIMINANT = "discriminant"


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
    validation: bool = False
    refined: bool = False
    """Whether automatic bins also resolve the background-like end."""
    grid: int = 0
    """If set, the automatic edges are among so many equal steps from 0 to 1."""
    needs_score: bool = True
    """Whether an event without a score has no place in it."""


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
    merged: int = 0
    """How many of the user's bins had no background, and were merged."""
    validation: bool = False
    follows_score: bool = True
    """Whether the observable is the score, or a discriminant on top of it."""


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
                    validation=binning.validation,
                    follows_score=binning.observable == "score" or bool(binning.grid),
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
    elif binning.grid:
        edges = grid_edges(rows.value, signal, rows.weight, binning.grid, rows.event, rule)
    else:
        # Bins of a control region share out its background, as it has no signal to speak of.
        shared = ~signal if binning.control else None
        edges = automatic_edges(
            rows.value, signal, rows.weight, event=rows.event, rule=rule, shared=shared
        )
        if binning.refined:
            edges = refined_edges(edges, rows.value, signal, rows.weight, rule)
    index = np.where(signal, -1, bin_index(rows.value, edges))
    background = histogram(index, rows.weight, len(edges) - 1).sums
    return without_empty_bins(edges, background) if background.sum() > 0 else edges[:1]


def first_bins(regions: Sequence[Region]) -> Ints:
    """Where each region starts among all bins, and then the number of bins."""
    return np.cumsum([0, *(len(region.edges) - 1 for region in regions)])


class BinFinder:
    """Finds each event's place among the bins of all regions, or −1."""

    def __init__(self, regions: Sequence[Region]) -> None:
        # The first and the last row are for events of no category, or of one without a region.
        categories = range(-1, max((r.category for r in regions), default=0) + 2)
        numbers = [[at for at, r in enumerate(regions) if r.category == c] for c in categories]
        self._slices = search_rows(
            [np.array([regions[at].scores[0] for at in own[1:]]) for own in numbers]
        )
        self._region_at = np.full(self._slices.shape, len(regions), np.uint32)
        for row, own in zip(self._region_at, numbers, strict=True):
            row[: len(own)] = own
        # The last bin holds its upper edge.
        tops = [
            np.nextafter(r.edges[-1], np.inf) if r.edges[-1] < np.inf else np.nan for r in regions
        ]
        closed = [np.append(r.edges[:-1], top) for r, top in zip(regions, tops, strict=True)]
        self._edges = search_rows([*closed, np.empty(0)])
        self._bin_at = np.full(self._edges.shape, -1, np.int32)
        for row, (first, stop) in zip(self._bin_at, pairwise(first_bins(regions)), strict=False):
            row[1 : 1 + stop - first] = range(first, stop)

    def __call__(self, rows: Rows) -> Ints:
        place = np.empty(len(rows.weight), np.int32)
        category = rows.category.astype("i2", copy=False)
        tables = self._slices, self._region_at.ravel(), self._edges, self._bin_at.ravel()
        find_bins(category, rows.score, rows.value, *tables, place)
        return place


def channels(regions: Sequence[Region]) -> dict[str, slice]:
    """Where the bins of each region that has any are, by its name."""
    places = zip(regions, pairwise(first_bins(regions).tolist()), strict=True)
    return {region.name: slice(first, stop) for region, (first, stop) in places if stop > first}
