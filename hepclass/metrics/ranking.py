"""Weighted events sorted by a value: the base of ROC curves, KS tests and quantiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hepclass.arrays import Bools, Floats, Floats32, Ints, blocks
from hepclass.errors import InputError
from hepclass.metrics.weights import effective_count, pick, running_sum_by_event


@dataclass(frozen=True)
class Ranking:
    """Events in ascending order of a value. A cut passes the values at or above it."""

    values: Floats
    """Missing values are −inf: they fail every finite cut."""
    share: Floats
    """Each row's signed weight over `total`."""
    tail: Floats
    """`tail[i]` is the share of rows i and up; it has one more entry, 0."""
    total: float
    rows: Ints
    """Where each row was before sorting."""
    event: Ints | None

    def efficiency(self, cuts: ArrayLike) -> Floats:
        """The share of the weight at or above each cut."""
        return np.asarray(self.tail[np.searchsorted(self.values, cuts)])

    def efficiency_error(self, cuts: ArrayLike) -> Floats:
        """The standard error of `efficiency`."""
        return np.asarray(self.tail_errors[np.searchsorted(self.values, cuts)], dtype=np.float64)

    def share_above(self, values: Floats) -> Floats:
        """The share of the weight above each value, ties counting half."""
        first = np.searchsorted(self.values, values)
        share = self.tail[first]
        # Most scores have no ties, and need no second search.
        tied = np.flatnonzero(self.values.take(first, mode="clip") == values)
        share[tied] += self.tail[np.searchsorted(self.values, values[tied], side="right")]
        share[tied] /= 2
        return share

    def cut_for(self, efficiencies: ArrayLike) -> Floats:
        """The tightest cuts that keep at least these shares of the weight."""
        # With negative weights the tail is not monotonic: take the first crossing from the top.
        # A cut cannot fall between equal values.
        reached = self.tail[-2::-1].copy()
        reached[:-1][self.values[:0:-1] == self.values[-2::-1]] = -np.inf
        np.maximum.accumulate(reached, out=reached)
        # Allow for rounding, so that an efficiency of 0.1 keeps 10 of 100 events and not 11.
        steps = np.searchsorted(reached, np.asarray(efficiencies) * (1 - 1e-10))
        return np.asarray(self.values[::-1].take(steps, mode="clip"))

    def effective_count(self, cut: float = -np.inf) -> float:
        """The effective number of events at or above a cut."""
        first = np.searchsorted(self.values, cut)
        return effective_count(self.share[first:], pick(self.event, slice(first, None)))

    @cached_property
    def tail_errors(self) -> Floats32:
        """The standard error of each `tail`: √Σ (passing − ε·all)² over events, in shares.

        With unit weights and one row per event this is the binomial √(ε(1 − ε)/n).
        """
        share, passed = self.share[::-1], self.tail[-2::-1]
        if self.event is None:
            squares = cross = np.cumsum(share**2)
        else:
            event = self.event[::-1]
            squares = np.cumsum(share * (2 * running_sum_by_event(share, event) - share))
            cross = np.cumsum(share * np.bincount(event, share)[event])
        errors = np.zeros(len(self.tail), dtype=np.float32)
        for part in blocks(len(share) - 1, 1 << 16):
            variance = (passed[part] * cross[-1] - 2 * cross[part]) * passed[part] + squares[part]
            errors[-2::-1][part] = np.sqrt(np.maximum(variance, 0))
        return errors


def rank(
    values: Floats | Floats32,
    weight: Floats,
    *,
    where: Bools | None = None,
    event: Ints | None = None,
) -> Ranking:
    """Sort the rows in `where`, whose weights must have a positive sum.

    >>> rank(np.array([3.0, 1.0, 2.0]), np.array([2.0, 1.0, 1.0])).efficiency([2.0, 2.5])
    array([0.75, 0.5 ])
    """
    rows = np.arange(len(values)) if where is None else np.flatnonzero(where)
    rows = rows.astype(np.min_scalar_type(-len(values) - 1))
    chosen = values[rows].astype(np.float64, copy=False)
    chosen[np.isnan(chosen)] = -np.inf
    order = np.argsort(chosen)
    rows, chosen = rows[order], chosen[order]
    del order
    share = weight[rows].astype(np.float64, copy=False)
    tail = np.zeros(len(rows) + 1)
    np.cumsum(share[::-1], out=tail[-2::-1])
    total = float(tail[0])
    if not total > 0:
        raise InputError(
            f"The {len(rows)} events of one class have a sum of weights of {total:g}. "
            "Efficiencies need a positive sum."
        )
    share /= total
    tail /= total
    return Ranking(chosen, share, tail, total, rows, pick(event, rows))
