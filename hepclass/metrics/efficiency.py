"""The efficiency of cuts on a score, in bins of other variables."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, Ints, ratio
from hepclass.metrics.weights import running_sum_by_event

_ROUNDING = 1e-7


class Efficiencies(NamedTuple):
    """By bin and cut. A bin without a positive yield has NaN."""

    efficiency: Floats
    error: Floats
    """√Σ (passing − ε · all)² / Σw over events: binomial for unit weights."""
    lower: Floats
    upper: Floats
    """Wilson's 68% interval, which keeps a width where no event or every event passes."""
    total_yield: Floats
    effective_events: Floats

    @property
    def shown_error(self) -> Floats:
        """`error`, or the interval's width where that would claim a precision of 0."""
        return np.where(self.error > _ROUNDING, self.error, self.upper - self.lower)


def passing_sums(
    score: Floats, weight: Floats, cuts: Floats, index: Ints, bins: int, event: Ints | None = None
) -> Floats:
    """Σp, Σp² and Σp·a over events, by bin and cut. A last cut passes everything.

    p is an event's passing weight in the bin `index`, and a all its weight there. The sums of
    independent samples add up. An event without a score fails every cut.
    """
    order = np.argsort(cuts)
    level = np.searchsorted(cuts[order], score, side="right")
    level[np.isnan(score)] = 0
    terms = [weight, *[weight**2] * 2]
    if event is not None:
        cell = np.unique(event.astype(np.int64) * bins + index, return_inverse=True)[1]
        falling = np.argsort(-level, kind="stable")
        running = np.empty(len(weight))
        running[falling] = running_sum_by_event(weight[falling], cell[falling])
        terms[1:] = weight * (2 * running - weight), weight * np.bincount(cell, weight)[cell]
    level += index * (len(cuts) + 1)
    sums = np.array([np.bincount(level, each, bins * (len(cuts) + 1)) for each in terms], float)
    above = np.cumsum(sums.reshape(3, bins, -1)[..., ::-1], axis=-1)[..., ::-1]
    return above[..., [*(np.argsort(order) + 1), 0]]


def efficiencies(sums: Floats) -> Efficiencies:
    """From `passing_sums`.

    >>> score, cuts = np.array([0.1, 0.2, 0.3, 0.9]), np.array([0.5, 1.0])
    >>> found = efficiencies(passing_sums(score, np.ones(4), cuts, np.zeros(4, int), 1))
    >>> found.efficiency, found.error.round(3), found.upper.round(3)
    (array([[0.25, 0.  ]]), array([[0.217, 0.   ]]), array([[0.5, 0.2]]))
    """
    (passing, squares, cross), (total, all_squares, _) = sums[..., :-1], sums[..., -1:]
    share = ratio(passing, total, np.nan)
    variance = (squares - 2 * share * cross + share**2 * all_squares).clip(min=0)
    error = ratio(np.sqrt(variance), total, np.nan)
    kish = ratio(total.clip(min=0) ** 2, all_squares) + np.zeros(share.shape)
    # The number of unweighted events that would have this error.
    inside = share.clip(0, 1)
    binomial, measured = inside * (1 - inside), error > _ROUNDING
    count = np.where(measured, ratio(binomial, error**2), kish)
    centre = (count * inside + 0.5) / (count + 1)
    half = np.sqrt(count * binomial + 0.25) / (count + 1)
    # Only weights that cancel give so large an error. They can take ε beyond 0 or 1.
    cancelled = measured & (error > 1.5 * binomial)
    lower = np.where(cancelled, share - error, np.minimum(centre - half, share))
    upper = np.where(cancelled, share + error, np.maximum(centre + half, share))
    return Efficiencies(share, error, lower, upper, total + np.zeros(share.shape), kish)
