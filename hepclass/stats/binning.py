"""Bins by a fixed rule that never looks at Z, and the histograms in them."""

import math
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints, blocks
from hepclass.metrics.histograms import Binned, binned_sums
from hepclass.metrics.weights import pick, running_sum_by_event
from hepclass.stats.merit import asimov_z

# Ten equal weights must count as ten effective events, whatever the rounding.
_ROUNDING = 1 - 1e-9
# Bins that close on few signal events follow their noise, and overstate Z. So they need this
# multiple of `min_effective_events`, or this share of a very small signal.
_SIGNAL_MULTIPLE, _SMALL_SIGNAL_SHARE = 3, 1 / 3
_MANY_SIGNAL_EVENTS = 100


class BinRule(NamedTuple):
    """From the top down, a bin closes once it holds enough signal and enough background."""

    signal_fraction: float = 0.05
    min_effective_events: float = 10.0


DEFAULT_RULE = BinRule()


def well_populated(background: Floats, variance: Floats, min_effective_events: float) -> Bools:
    """Whether a yield is positive and rests on enough effective events, (Σw)²/Σw²."""
    return (background > 0) & (background**2 >= _ROUNDING * min_effective_events * variance)


def variance_steps(weight: Floats, event: Ints | None) -> Floats:
    """What each row adds to the variance of a running sum; one event's rows add coherently.

    >>> variance_steps(np.ones(3), np.array([0, 1, 0]))
    array([1., 1., 3.])
    """
    if event is None:
        return weight**2
    return weight * (2 * running_sum_by_event(weight, event) - weight)


def automatic_edges(
    values: Floats,
    signal: Bools,
    weight: Floats,
    *,
    event: Ints | None = None,
    rule: BinRule = DEFAULT_RULE,
    shared: Bools | None = None,
) -> Floats:
    """Increasing edges from −∞ to +∞. Equal values share a bin, and missing ones are lowest.

    The bins share out the signal, or else the rows in `shared`. Each needs enough effective
    signal events too, since its edges would otherwise be fitted to their fluctuations.

    >>> values, signal = np.tile(np.arange(6.0), 2), np.arange(12) < 6
    >>> automatic_edges(values, signal, np.ones(12), rule=BinRule(0.1, 2))
    array([-inf,   2.,   4.,  inf])
    """
    if not len(values):
        return np.array([-np.inf, np.inf])
    values = missing_lowest(values)
    order = np.argsort(values)[::-1]
    values, weight = values[order], weight[order]
    last = np.flatnonzero(np.append(values[1:] != values[:-1], True))
    background = np.where(signal[order], 0.0, weight)
    weight[~(signal if shared is None else shared)[order]] = 0
    event = pick(event, order)
    s, (b, variance) = (_cumulative(terms, event, last) for terms in (weight, background))
    stops = [0]
    if s.sums[-1] > 0:
        least = least_signal_events(s, rule) if shared is None else 0.0
        while stop := _closing(stops[-1], s, Binned(b, variance), rule, least):
            stops.append(_before_next_signal_event(stops[-1], stop, s) if least else stop)
    # What is left at the bottom is a bin too, unless it lacks background.
    while len(stops) > 1 and not well_populated(
        b[-1] - b[stops[-1]], variance[-1] - variance[stops[-1]], rule.min_effective_events
    ):
        stops.pop()
    inner = values[last[np.array(stops[:0:-1], dtype=np.intp) - 1]]
    return np.concatenate([[-np.inf], inner[np.isfinite(inner)], [np.inf]])


def _cumulative(weight: Floats, event: Ints | None, last: Ints) -> Binned:
    """Entry i covers the rows up to `last[i − 1]`: the i highest distinct values."""
    sums = (np.cumsum(terms)[last] for terms in (weight, variance_steps(weight, event)))
    return Binned(*(np.append(0.0, each) for each in sums))


def least_signal_events(signal: Binned, rule: BinRule) -> float:
    effective = float(signal.sums[-1] ** 2 / signal.variance[-1])
    return min(_SIGNAL_MULTIPLE * rule.min_effective_events, _SMALL_SIGNAL_SHARE * effective)


def _closing(
    start: int, signal: Binned, background: Binned, rule: BinRule, least_signal: float
) -> int | None:
    s = signal.sums
    for block in blocks(len(s) - start, 32768):
        span = slice(start + block.start, start + block.stop)
        closed = s[span] - s[start] >= _ROUNDING * rule.signal_fraction * s[-1]
        for (sums, variance), least in (
            (signal, least_signal),
            (background, rule.min_effective_events),
        ):
            added = (sums[span] - sums[start], variance[span] - variance[start])
            closed &= well_populated(*added, least)
        if closed.any():
            return int(span.start) + int(closed.argmax())
    return None


def _before_next_signal_event(start: int, stop: int, signal: Binned) -> int:
    """Let a bin with few signal events reach down to the next one.

    If it ended on its last signal event, it would hold less signal, on average, than it seems to.
    """
    s, variance = signal
    held = (s[stop] - s[start], variance[stop] - variance[start])
    if s[stop] == s[stop - 1] or well_populated(*held, _MANY_SIGNAL_EVENTS):
        return stop
    return stop + max(int(np.argmax(s[stop:] != s[stop])) - 1, 0)


def missing_lowest(values: Floats) -> Floats:
    """The values with −∞ for missing ones, which then fail every cut."""
    missing = np.isnan(values)
    return np.where(missing, -np.inf, values) if missing.any() else values


def bin_index(values: Floats, edges: Floats) -> Ints:
    """Each value's bin, or −1 outside. A bin holds its lower edge, and the last one both."""
    values = missing_lowest(values)
    index = np.searchsorted(edges[:-1], values, side="right") - 1
    return np.where(values > edges[-1], -1, index)


def histogram(index: Ints, weight: Floats, size: int, *, event: Ints | None = None) -> Binned:
    """Yields in `size` bins; an index of −1 is in none. One event's rows in a bin add coherently.

    >>> histogram(np.array([0, 0, 1, -1]), np.ones(4), 2, event=np.array([7, 7, 7, 8]))
    Binned(sums=array([2., 1.]), variance=array([4., 1.]))
    """
    sums, variance = binned_sums(index.astype(np.int64) + 1, weight, size + 1, event)
    return Binned(sums[1:], variance[1:])


def without_empty_bins(edges: Floats, background: Floats) -> Floats:
    """Edges with every bin of background ≤ 0 merged into the one below; the lowest goes up.

    >>> without_empty_bins(np.arange(5.0), np.array([0.0, 3.0, 2.0, -1.0]))
    array([0., 2., 4.])
    """
    kept, held = [len(background)], 0.0
    for low in reversed(range(len(background))):
        held += background[low]
        if held > 0:
            kept.append(low)
            held = 0.0
    while len(kept) > 1 and background[: kept[-1]].sum() <= 0:
        kept.pop()
    return edges[[0, *kept[::-1]]]


def expected_z(score: Floats, signal: Bools, weight: Floats, *, event: Ints | None = None) -> float:
    """The asymptotic Z of the binned fit with MC statistics only; NaN without a background.

    Bins then share no parameter, so Z² is the sum of their Asimov Z², each with σ² = Σw².
    The weights must be scaled to the full sample.
    """
    edges = automatic_edges(score, signal, weight, event=event)
    index, size = bin_index(score, edges), len(edges) - 1
    s = histogram(np.where(signal, index, -1), weight, size).sums
    b, variance = histogram(np.where(signal, -1, index), weight, size, event=event)
    if not (b > 0).all():
        return math.nan
    return float(np.linalg.norm(asimov_z(np.maximum(s, 0), b, np.sqrt(variance))))
