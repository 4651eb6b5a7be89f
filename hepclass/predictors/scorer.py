"""One fold's whole path from features to a score."""

from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats, Matrix
from hepclass.predictors.base import Predictor, require
from hepclass.predictors.composite import Mixture
from hepclass.predictors.decorrelation import Decorrelation, GridDecorrelation
from hepclass.predictors.parametrised import Parametrised


def sigmoid(margin: Floats) -> Floats:
    """1 / (1 + exp(−margin)).

    >>> sigmoid(np.array([-1000.0, 0.0, 1000.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-margin)))


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """score = sigmoid(slope · the predictor's margin + intercept), decorrelated before the sigmoid.

    The predictor has one output: with several classes it is a `Mixture`.
    """

    predictor: Predictor
    slope: float = 1.0
    intercept: float = 0.0
    decorrelation: Decorrelation | GridDecorrelation | None = None

    def __post_init__(self) -> None:
        require(self.predictor.n_outputs == 1, "a scorer needs a predictor with one output")
        require(
            0 < self.slope < np.inf and np.isfinite(self.intercept),
            "the calibration is not finite and increasing",
        )

    @property
    def n_classes(self) -> int:
        """How many class scores there are: none unless the predictor is multiclass."""
        inner = self.predictor
        inner = inner.predictor if isinstance(inner, Parametrised) else inner
        return len(inner.signal) if isinstance(inner, Mixture) else 0

    @property
    def n_spectators(self) -> int:
        return 0 if self.decorrelation is None else len(self.decorrelation.grid.sizes)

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
