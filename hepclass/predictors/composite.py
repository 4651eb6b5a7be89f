"""Predictors made of other predictors."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, Matrix, blocks
from hepclass.predictors.base import Predictor, Step, require, require_indices, set_array

_BLOCK_VALUES = 2**20  # A polynomial basis can be thousands of features wide.


@dataclass(frozen=True, eq=False)
class Pipeline(Predictor):
    """Preprocessing steps, in order, then a predictor."""

    steps: tuple[Step, ...]
    predictor: Predictor

    def __post_init__(self) -> None:
        parts: list[Step | Predictor] = [*self.steps, self.predictor]
        require(
            all(a.n_outputs == b.n_inputs for a, b in pairwise(parts)),
            "the preprocessing steps do not fit together",
        )
        self._set_widths(parts[0].n_inputs, self.predictor.n_outputs)

    def _block(self, x: Floats32) -> Floats:
        widest = max([x.shape[1], *(step.n_outputs for step in self.steps)])
        out = np.empty((len(x), self.n_outputs))
        for rows in blocks(len(x), max(_BLOCK_VALUES // widest, 64)):
            features = x[rows]
            for step in self.steps:
                features = step._block(features)
            out[rows] = self.predictor._block(features)
        return out


@dataclass(frozen=True, eq=False)
class LogOdds(Predictor):
    """Turn probabilities or vote shares p, clipped to [0, 1], into margins.

    One output becomes log((p + floor) / (1 − p + floor)), and each of several log(p + floor).
    The floor keeps a unanimous vote finite without merging it with its neighbours.
    """

    predictor: Predictor
    floor: float = 1e-3

    def __post_init__(self) -> None:
        require(0 < self.floor < 1, "LogOdds.floor is out of range")
        self._set_widths(self.predictor.n_inputs, self.predictor.n_outputs)

    def _block(self, x: Floats32) -> Floats:
        p = self.predictor._block(x).clip(0, 1)
        against = 1 - p + self.floor if self.n_outputs == 1 else 1.0
        return np.asarray(np.log((p + self.floor) / against))


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """Σ weights[i] · margins of members[i]. The members have the same inputs and outputs."""

    members: tuple[Predictor, ...]
    weights: Floats

    def __post_init__(self) -> None:
        set_array(self, "weights", np.float64, (len(self.members),))
        self._set_widths(*_common_widths(self.members))

    def _block(self, x: Floats32) -> Floats:
        out = np.zeros((len(x), self.n_outputs))
        for weight, member in zip(self.weights, self.members, strict=True):
            out += weight * member._block(x)
        return out


def bin_of(values: Floats32, edges: Floats32) -> Ints:
    """The i with edges[i] ≤ value < edges[i + 1], or −1 outside all bins and for NaN.

    >>> bin_of(np.float32([0, 1, 4, 8, np.nan]), np.float32([1, 4, 8])).tolist()
    [-1, 0, 1, -1, -1]
    """
    index = np.searchsorted(edges, values, side="right") - 1
    return np.where(index < len(edges) - 1, index, -1)


@dataclass(frozen=True, eq=False)
class PerBin(Predictor):
    """slopes[i] · margins of members[i] + intercepts[i], in bin i of the feature `column`.

    A bin holds its lower edge but not its upper one. Outside all bins the margins are NaN.
    """

    column: int
    edges: Floats32
    members: tuple[Predictor, ...]
    slopes: Floats
    intercepts: Floats

    def __post_init__(self) -> None:
        self._set_widths(*_common_widths(self.members))
        set_array(self, "edges", np.float32, (len(self.members) + 1,))
        set_array(self, "slopes", np.float64, (len(self.members),))
        set_array(self, "intercepts", np.float64, (len(self.members), self.n_outputs))
        require_indices("PerBin.column", np.array([self.column]), self.n_inputs)
        require((self.edges[1:] > self.edges[:-1]).all(), "PerBin.edges is not sorted")

    def _block(self, x: Floats32) -> Floats:
        out = np.full((len(x), self.n_outputs), np.nan)
        index = bin_of(x[:, self.column], self.edges)
        for place, member in enumerate(self.members):
            if len(rows := np.flatnonzero(index == place)):
                margins = member._block(x.take(rows, axis=0))
                out[rows] = self.slopes[place] * margins + self.intercepts[place]
        return out


def _common_widths(members: tuple[Predictor, ...]) -> tuple[int, int]:
    shapes = {(member.n_inputs, member.n_outputs) for member in members}
    require(len(shapes) == 1, "the members of a predictor do not fit together")
    return shapes.pop()


@dataclass(frozen=True, eq=False)
class Mixture(Predictor):
    """One margin, log(L_S / L_B), from a predictor with one margin per class.

    Up to a common term, class c has the log likelihood z_c = scale · margin_c + offsets[c], where
    the offset removes its prior in training. L_S = Σ shares[c] · exp(z_c) over the classes marked
    `signal`, and L_B over the others. A share is a class's fraction of its side's yield.
    """

    predictor: Predictor
    offsets: Floats
    shares: Floats
    signal: Bools
    scale: float = 1.0

    def __post_init__(self) -> None:
        classes = (self.predictor.n_outputs,)
        set_array(self, "offsets", np.float64, classes)
        set_array(self, "shares", np.float64, classes)
        set_array(self, "signal", np.bool_, classes)
        require((self.shares > 0).all(), "Mixture.shares is not positive")
        require(0 < self.scale < np.inf, "Mixture.scale is not positive")
        require(self.signal.any() and not self.signal.all(), "a mixture lacks signal or background")
        self._set_widths(self.predictor.n_inputs, 1)

    def class_scores(self, x: Matrix, *, threads: int = 1) -> Floats:
        """Events by classes: the probability of each class, for equal priors."""
        z = self.scale * self.predictor.margins(x, threads=threads) + self.offsets
        scores: Floats = np.exp(z - _log_sum_exp(z)[:, None])
        return scores

    def _block(self, x: Floats32) -> Floats:
        return self.mixed(self.predictor._block(x))

    def mixed(self, margins: Floats) -> Floats:
        """The one margin, from those of the classes."""
        z = self.scale * margins + (self.offsets + np.log(self.shares))
        return (_log_sum_exp(z[:, self.signal]) - _log_sum_exp(z[:, ~self.signal]))[:, None]


def _log_sum_exp(z: Floats) -> Floats:
    # Column by column: NumPy's own reductions order their terms by the array's shape.
    with np.errstate(invalid="ignore"):  # An event outside all bins has NaN.
        total: Floats = reduce(np.logaddexp, z.T)
    return total
