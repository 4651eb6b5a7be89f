"""Bins that also resolve the background-like end, where the data measure the nuisances."""

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.metrics.histograms import Binned
from hepclass.stats.binning import (
    BinRule,
    bin_index,
    histogram,
    least_signal_events,
    well_populated,
)

# Below these shares of the background, and above these of the signal.
_BACKGROUND_SHARES = (0.5, 0.2, 0.8, 0.05, 0.35, 0.65, 0.01)
_SIGNAL_SHARES = (0.02, 0.007)
# A further edge needs this multiple of `min_effective_events` on both sides.
_WELL_FILLED = 20
# The steps follow the simulation's noise, which the fit then allows for once too often. That
# lowers μ by up to √(Σ variance²/yield³) of its error, so a step above this is no bin by itself.
_MOST_BIAS = 0.001


def grid_edges(
    values: Floats, signal: Bools, weight: Floats, steps: int, event: Ints | None, rule: BinRule
) -> Floats:
    """Equal steps from 0 to 1, merged from the top down where they have too few events.

    Once too little signal is left to fill a bin, only the background counts.

    >>> values, signal = np.tile([0.1, 0.3, 0.6, 0.9], 20), np.arange(80) < 40
    >>> grid_edges(values, signal, np.ones(80), 4, None, BinRule(0.05, 11))
    array([-inf,  0.5,  inf])
    """
    edges = np.concatenate([[-np.inf], np.arange(1, steps) / steps, [np.inf]])
    index = bin_index(values, edges)
    s, b = (
        np.array(histogram(np.where(own, index, -1), weight, steps, event=event))
        for own in (signal, ~signal)
    )
    least = least_signal_events(Binned(*s.cumsum(axis=1)), rule) if s[0].sum() > 0 else np.inf

    def holds(sums: Floats, low: int, high: int, events: float) -> bool:
        total, variance = sums[:, low:high].sum(axis=1)
        return bool(well_populated(total, variance, events))

    kept, noisy = [steps], b[1] ** 2 > _MOST_BIAS * (s[0] + b[0]) ** 3
    for low in range(steps - 1, 0, -1):
        if noisy[low] and kept[-1] == low + 1:
            continue
        enough = holds(s, low, kept[-1], least) or not holds(s, 0, kept[-1], least)
        if enough and holds(b, low, kept[-1], rule.min_effective_events):
            kept.append(low)
    while len(kept) > 1 and not holds(b, 0, kept[-1], rule.min_effective_events):
        kept.pop()
    return edges[sorted({0, *kept})]


def refined_edges(
    edges: Floats, values: Floats, signal: Bools, weight: Floats, rule: BinRule
) -> Floats:
    """These edges, and more at both ends where the simulation is rich."""
    least = _WELL_FILLED * max(rule.min_effective_events, 1)
    if min(signal.sum(), (~signal).sum()) < 2:
        return edges
    s, b = (_Sorted(values[own], weight[own]) for own in (signal, ~signal))
    trials = [(b.edge(share), [b]) for share in _BACKGROUND_SHARES]
    for edge, needed in trials + [(s.edge(1 - share), [s, b]) for share in _SIGNAL_SHARES]:
        at = int(np.searchsorted(edges, edge))
        # Above the lowest bin, noise in the signal would count too.
        roles = [s, b] if at > 1 and edges[at - 1] > s.edge(rule.signal_fraction) else needed
        if np.isfinite(edge) and all(
            each.fills(edges[at - 1], edge, edges[at], least) for each in roles
        ):
            edges = np.insert(edges, at, edge)
    return edges


class _Sorted:
    def __init__(self, values: Floats, weight: Floats) -> None:
        order = np.argsort(values)
        self._values, weight = values[order], weight[order]
        self._sums = np.array([np.append(0, np.cumsum(each)) for each in (weight, weight**2)])

    def edge(self, share: float) -> float:
        below = np.argmax(self._sums[0] >= share * self._sums[0, -1])
        return float(self._values[min(int(below), len(self._values) - 1)])

    def fills(self, low: float, edge: float, high: float, least: float) -> bool:
        """Whether both sides have enough events, and neither is a sliver of the other."""
        sums, variance = np.diff(self._sums[:, np.searchsorted(self._values, [low, edge, high])])
        return bool(well_populated(sums, variance, least).all() and sums.min() > 0.15 * sums.sum())
