"""Weighted histograms whose errors allow for several rows per event, and edges for them."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.metrics.ranking import Ranking

# A plot's range leaves out this much of each tail, so that one outlier does not squeeze the rest.
_TAIL = 0.005


class Binned(NamedTuple):
    """The sum of weights in each bin, and its variance."""

    sums: Floats
    variance: Floats


def binned_sums(index: Ints, terms: Floats, bins: int, event: Ints | None = None) -> Binned:
    """Sum the terms by bin. Rows of one event in one bin fluctuate as one.

    >>> binned_sums(np.array([0, 0, 1]), np.ones(3), 2, np.array([0, 0, 0]))
    Binned(sums=array([2., 1.]), variance=array([4., 1.]))
    """
    if event is not None:
        cells, cell_of_row = np.unique(event.astype(np.int64) * bins + index, return_inverse=True)
        index, terms = cells % bins, np.bincount(cell_of_row, terms).astype(float)
    sums, variance = (np.bincount(index, each, bins).astype(float) for each in (terms, terms**2))
    return Binned(sums, variance)


def bin_index(values: Floats | Floats32, edges: Floats) -> Ints:
    """Each value's bin. The outer bins take the overflow; missing values get one bin more."""
    index = np.searchsorted(edges[1:-1], values, side="right")
    index[np.isnan(values)] = len(edges) - 1
    return index


def histogram(
    values: Floats | Floats32, weight: Floats, edges: Floats, event: Ints | None = None
) -> Binned:
    """The bins between `edges`, overflow included, followed by one bin for missing values.

    >>> histogram(np.array([-5.0, 1.5, np.nan]), np.ones(3), np.array([0.0, 1.0, 2.0])).sums
    array([1., 1., 1.])
    """
    return binned_sums(bin_index(values, edges), weight, len(edges), event)


def even_edges(values: Floats | Floats32, bins: int) -> Floats:
    """Equal bins over the bulk of the values; for integers, whole numbers of them per bin.

    >>> even_edges(np.array([0.0, 1.0, 1.0, 2.0]), 30)
    array([-0.5,  0.5,  1.5,  2.5])
    """
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    if len(ordered) == 0:
        return np.array([0.0, 1.0])
    skipped = int(_TAIL * len(ordered))
    low, high = ordered[skipped], ordered[-1 - skipped]
    # A short tail is shown in full, to avoid a peak in the overflow bin.
    near = (high - low) / 5 or np.inf
    low = ordered[0] if low - ordered[0] <= near else low
    high = ordered[-1] if ordered[-1] - high <= near else high
    if low == high:
        return np.asarray(low + np.array([-0.5, 0.5]) * max(1.0, 1e-6 * abs(low)))
    if max(-low, high) < 2**24 and np.all(ordered == np.round(ordered)):
        width = np.ceil((high - low + 1) / bins)
        return np.asarray(low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1))
    return np.linspace(low, high, bins + 1)


def quantile_edges(ranking: Ranking, bins: int) -> Floats:
    """Edges of about `bins` bins of equal, positive weight. A very common value gets its own."""
    values = ranking.values
    cuts = ranking.cut_for(np.arange(bins, 0, -1) / bins)
    after = np.searchsorted(values, cuts, side="right")
    common = (ranking.efficiency(cuts) - ranking.tail[after] >= 1 / bins) & (after < len(values))
    candidates = np.unique(np.concatenate([values[:1], cuts[1:], values[after[common]]]))
    above = ranking.efficiency(candidates)
    # With negative weights, the share above an edge does not always fall as the edge rises.
    falling = (above[1:] < np.minimum.accumulate(above)[:-1]) & (above[1:] > 0)
    return np.concatenate([values[:1], candidates[1:][falling], values[-1:]])
