"""One fold's whole path from features to a score."""

from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats, Matrix, blocks
from hepclass.predictors.base import Predictor, require, set_array
from hepclass.predictors.composite import Mixture


def sigmoid(margin: Floats) -> Floats:
    """1 / (1 + exp(−margin)).

    >>> sigmoid(np.array([-1000.0, 0.0, 1000.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-margin)))


@dataclass(frozen=True, eq=False)
class Decorrelation:
    """Map a margin to the log-odds of its quantile in background with the same spectator value.

    `quantiles[i, j]` is the margin below which background at spectator `knots[i]` has the fraction
    sigmoid(levels[j]). An event's row of quantiles is interpolated linearly between the knots,
    held beyond them, and is `missing` when its spectator is NaN. With j the last quantile ≤ margin,
    the result is linear between levels j and j + 1. Beyond the first and the last quantile it
    continues with slope 1, so the tails keep their order.
    """

    knots: Floats
    levels: Floats
    quantiles: Floats
    missing: Floats

    def __post_init__(self) -> None:
        set_array(self, "knots", np.float64, (None,))
        set_array(self, "levels", np.float64, (None,))
        set_array(self, "quantiles", np.float64, (len(self.knots), len(self.levels)))
        set_array(self, "missing", np.float64, self.levels.shape)
        require(self.quantiles.size, "Decorrelation.quantiles is empty")
        require(
            all((np.diff(values) > 0).all() for values in (self.knots, self.levels))
            and all((np.diff(values) >= 0).all() for values in (self.quantiles, self.missing)),
            "the decorrelation table is not sorted",
        )

    def apply(self, margin: Floats, spectator: Floats) -> Floats:
        require(margin.shape == spectator.shape, "each event needs one spectator value")
        out = np.empty(len(margin))
        for rows in blocks(len(margin), 1 << 14):
            out[rows] = self._block(margin[rows], spectator[rows])
        return out

    def _block(self, margin: Floats, spectator: Floats) -> Floats:
        n_knots, last = len(self.knots), len(self.levels) - 1
        table = np.vstack([self.quantiles, self.missing])
        rises = np.diff(table, axis=0, append=table[-1:])
        position = np.interp(spectator, self.knots, np.arange(n_knots))
        position[np.isnan(spectator)] = n_knots
        row = position.astype(np.intp)
        fraction = position - row

        def quantile(level: np.ndarray) -> Floats:
            value: Floats = table[row, level] + fraction * rises[row, level]
            return value

        lower = np.zeros(len(margin), np.intp)
        for bit in reversed(range(last.bit_length())):
            trial = np.minimum(lower + (1 << bit), last)
            lower = np.where(quantile(trial) <= margin, trial, lower)
        upper = np.minimum(lower + 1, last)
        start = quantile(lower)
        run, rise = quantile(upper) - start, self.levels[upper] - self.levels[lower]
        slope = np.divide(rise, run, out=np.ones(len(run)), where=(run > 0) & (margin >= start))
        result: Floats = self.levels[lower] + slope * (margin - start)
        return result


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """score = sigmoid(slope · the predictor's margin + intercept), decorrelated before the sigmoid.

    The predictor has one output: with several classes it is a `Mixture`.
    """

    predictor: Predictor
    slope: float = 1.0
    intercept: float = 0.0
    decorrelation: Decorrelation | None = None

    def __post_init__(self) -> None:
        require(self.predictor.n_outputs == 1, "a scorer needs a predictor with one output")
        require(
            0 < self.slope < np.inf and np.isfinite(self.intercept),
            "the calibration is not finite and increasing",
        )

    @property
    def n_classes(self) -> int:
        """How many class scores there are: none unless the predictor is multiclass."""
        return len(self.predictor.signal) if isinstance(self.predictor, Mixture) else 0

    def margin(self, x: Matrix, *, threads: int = 1) -> Floats:
        """The estimate of log p(x|S) / p(x|B), before any decorrelation."""
        return self.slope * self.predictor.margins(x, threads=threads)[:, 0] + self.intercept

    def score(self, x: Matrix, spectator: Floats | None = None, *, threads: int = 1) -> Floats:
        return self.score_of(self.margin(x, threads=threads), spectator)

    def score_of(self, margin: Floats, spectator: Floats | None) -> Floats:
        if self.decorrelation is None:
            return sigmoid(margin)
        if spectator is None:
            raise ValueError("a decorrelated model needs its spectator")
        return sigmoid(self.decorrelation.apply(margin, spectator))

    def class_scores(self, x: Matrix, *, threads: int = 1) -> Floats:
        """Events by classes: the probability of each class, for equal priors."""
        if not isinstance(self.predictor, Mixture):
            raise ValueError("only a multiclass model has class scores")
        return self.predictor.class_scores(x, threads=threads)
