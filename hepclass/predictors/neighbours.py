"""A weighted vote among the nearest stored events."""

from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints, blocks
from hepclass.predictors.base import Predictor, require, set_array

_BLOCK_DISTANCES = 2**19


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

    @property
    def n_inputs(self) -> int:
        return int(self.points.shape[1])

    @property
    def n_outputs(self) -> int:
        return int(self.votes.shape[1])

    def _block(self, x: Floats32) -> Floats:
        out = np.full((len(x), self.n_outputs), np.nan)
        finite, points = np.flatnonzero(np.isfinite(x).all(axis=1)), self.points.astype(np.float64)
        for block in blocks(len(finite), max(1, _BLOCK_DISTANCES // len(points))):
            nearest, squares = _nearest(x[finite[block]], points, self.k)
            weights = self.weights[nearest]
            if self.by_distance:
                exact = squares[:, :1] == 0
                weights /= np.where(exact, np.where(squares == 0, 1, np.inf), np.sqrt(squares))
            # Unlike `sum`, `cumsum` adds its terms in one order, whatever the size of the block.
            total = np.cumsum(weights[:, :, None] * self.votes[nearest], axis=1)[:, -1]
            out[finite[block]] = total / np.cumsum(weights, axis=1)[:, -1:]
        return out


def _nearest(x: Floats32, points: Floats, k: int) -> tuple[Ints, Floats]:
    """Each event's k nearest points, the nearest first, and their squared distances.

    SciPy's k-d tree breaks ties in no fixed order, and is slower above about ten features.
    """
    from scipy.spatial.distance import cdist

    squares = cdist(x, points, "sqeuclidean")
    within = np.flatnonzero(squares <= np.partition(squares, k - 1)[:, k - 1, None])
    event, point = np.divmod(within, len(points))
    order = np.lexsort((squares.flat[within], event))  # Equally distant points keep their order.
    nearest = point[order[np.searchsorted(event, np.arange(len(x)))[:, None] + np.arange(k)]]
    return nearest, np.take_along_axis(squares, nearest, axis=1)
