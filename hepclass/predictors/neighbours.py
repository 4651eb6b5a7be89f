"""A weighted vote among the nearest stored events.

The search is a matrix product in NumPy, since scoring must work without scikit-learn. With 28
features, `apply` takes 1.4 times as long with SciPy's `cdist`, and twice with its k-d tree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints, blocks
from hepclass.predictors.base import Predictor, require, set_array

_BLOCK_DISTANCES = 2**19
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Neighbours(Predictor):
    """Σ w · votes / Σ w over the `k` nearest points: a probability, to be wrapped in `LogOdds`.

    `votes` is points by outputs (1 for signal and 0 for background, or one column per class), and
    weights are positive. Distance is Euclidean, in float64, and of equally distant points the
    earlier wins: store them shuffled. With `by_distance`, w is divided by the distance, and
    points at distance zero outvote all others.
    """

    points: Floats32
    weights: Floats
    votes: Floats
    k: int
    by_distance: bool = False

    def __post_init__(self) -> None:
        set_array(self, "points", np.float32, (None, None))
        set_array(self, "weights", np.float64, (len(self.points),))
        set_array(self, "votes", np.float64, (len(self.points), None))
        require(self.points.size and self.votes.size, "there are no neighbours")
        require(1 <= self.k <= len(self.points), "Neighbours.k is out of range")
        require((self.weights > 0).all(), "Neighbours.weights is not positive")
        self._set_widths(self.points.shape[1], self.votes.shape[1])

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """The points' centre, their coordinates from there (features by points), and |p|² / 2."""
        centre = np.median(self.points, axis=0).astype(np.float64)
        points = np.ascontiguousarray((self.points - centre).T)
        return centre, points, (points**2).sum(axis=0) / 2

    def _block(self, x: Floats32) -> Floats:
        out = np.full((len(x), self.n_outputs), np.nan)
        finite = np.flatnonzero(np.isfinite(x).all(axis=1))
        size = max(1, _BLOCK_DISTANCES // len(self.points))
        work = np.empty((2, size, len(self.points)))  # Fresh arrays would triple the time.
        for block in blocks(len(finite), size):
            nearest, squares = self._nearest(x[finite[block]].astype(np.float64), work)
            weights = self.weights[nearest]
            if self.by_distance:
                exact = squares[:, :1] == 0
                weights /= np.where(exact, np.where(squares == 0, 1, np.inf), np.sqrt(squares))
            votes = _ordered_sum(weights[:, :, None] * self.votes[nearest])
            out[finite[block]] = votes / _ordered_sum(weights)[:, None]
        return out

    def _nearest(self, x: Floats, work: Floats) -> tuple[Ints, Floats]:
        """Each event's k nearest points, the nearest first, and their squared distances."""
        event, point = self._candidates(x, work)
        squares = _ordered_sum((self.points[point] - x[event]) ** 2)
        order = np.lexsort((squares, event))  # Equally distant points keep their order.
        chosen = order[np.searchsorted(event, np.arange(len(x)))[:, None] + np.arange(self.k)]
        return point[chosen], squares[chosen]

    def _candidates(self, x: Floats, work: Floats) -> tuple[Ints, Ints]:
        """Pairs of an event and a point that, but for rounding, is one of its k nearest."""
        centre, points, half_squares = self._centred
        x = x - centre
        excess, ranked = work[:, : len(x)]
        np.matmul(x, points, out=excess)
        np.subtract(half_squares, excess, out=excess)  # (distance² − |x|²) / 2
        ranked[:] = excess
        ranked.partition(self.k - 1)
        limit = ranked[:, self.k - 1]
        limit += _ROUNDING * (np.abs(limit) + (x**2).sum(axis=1))
        return np.divmod(np.flatnonzero(excess <= limit[:, None]), len(self.points))


def _ordered_sum(terms: Floats) -> Floats:
    """The sum over axis 1. Unlike `sum`, it adds in one order, whatever the array's shape."""
    return np.cumsum(terms, axis=1)[:, -1]
