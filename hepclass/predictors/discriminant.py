"""A layer on top of a model's margin, which makes it robust against systematics."""

from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.jit import kernel, subkernel
from hepclass.predictors.base import Predictor, Step, require, set_array

_TILE, _MOST_SLICES = 64, 256


@dataclass(frozen=True, eq=False)
class Correction:
    """An event's weight f in the estimate of μ, from its margin m and its mapped features g.

    With the purity p = sigmoid(m + prior), and `level` and `slopes` interpolated in m,

        f = gain·p + (1 − p)·[level + Σᵢ gᵢ·(slopesᵢ + cubicᵢ·gᵢ² + Σₖ productsᵢₖ·gᵢ₊ₖ)]
    """

    prior: float
    gain: float
    level_knots: Floats
    level: Floats
    slope_knots: Floats
    slopes: Floats
    """(knots, features)"""
    cubic: Floats
    products: Floats
    """(features, any number). Terms beyond the last feature are left out."""

    def __post_init__(self) -> None:
        for name in ("level_knots", "slope_knots", "cubic"):
            set_array(self, name, np.float64, (None,))
        set_array(self, "level", np.float64, self.level_knots.shape)
        set_array(self, "slopes", np.float64, (len(self.slope_knots), len(self.cubic)))
        set_array(self, "products", np.float64, (len(self.cubic), None))
        require(np.isfinite(self.prior + self.gain), "a correction is not finite")
        require(_increase(self.level_knots) and _increase(self.slope_knots), "knots are not sorted")

    def weights(self, margin: Floats, mapped: Floats32) -> Floats:
        require(mapped.shape == (len(margin), len(self.cubic)), "the features do not fit the layer")
        position = interpolated(
            margin, self.slope_knots, np.arange(len(self.slope_knots), dtype="f8")
        )
        terms = np.empty(len(margin))
        _add_terms(mapped, position, self.slopes, self.cubic, self.products, terms)
        terms += interpolated(margin, self.level_knots, self.level)
        return np.asarray(self.gain + (terms - self.gain) * impurity(margin, self.prior))


def impurity(margin: Floats, prior: float) -> Floats:
    """The share of background among the events of this margin."""
    return np.asarray(1 / (1 + np.exp(np.minimum(margin + prior, 700))))


def _increase(knots: Floats) -> bool:
    return len(knots) > 1 and bool((np.diff(knots) > 0).all())


@dataclass(frozen=True, eq=False)
class Discriminant(Predictor):
    """The correction of slope · the predictor's margin + intercept, on a scale made for bins.

    `steps` map the features. For an event whose margin reaches k of the `slices`, the weight f
    becomes `np.interp(f, weights[k], levels[k])`. That lies between 0 and 1, and the predictor's
    margin is its log-odds.
    """

    predictor: Predictor
    slope: float
    intercept: float
    steps: tuple[Step, ...]
    correction: Correction
    slices: Floats
    weights: Floats
    levels: Floats

    def __post_init__(self) -> None:
        set_array(self, "slices", np.float64, (None,))
        set_array(self, "weights", np.float64, (len(self.slices) + 1, None))
        set_array(self, "levels", np.float64, self.weights.shape)
        inputs = [*(step.n_inputs for step in self.steps), len(self.correction.cubic)]
        outputs = [self.predictor.n_inputs, *(step.n_outputs for step in self.steps)]
        require(inputs == outputs and self.predictor.n_outputs == 1, "a layer does not fit")
        require(all(map(_increase, self.weights)), "Discriminant.weights is not sorted")
        require(((self.levels > 0) & (self.levels < 1)).all(), "a level is out of range")
        require(len(self.slices) < _MOST_SLICES, "a discriminant has too many slices")
        self._set_widths(self.predictor.n_inputs, 1)

    def on_top(self, margin: Floats, x: Floats32) -> Floats:
        """The level, for events whose calibrated margin of the predictor is known already."""
        for step in self.steps:
            x = step._block(x)
        level, weight = np.empty(len(margin)), self.correction.weights(margin, x)
        row = np.zeros(len(margin), np.uint8)
        for edge in self.slices:
            row += margin >= edge
        _interpolate(weight, row, self.weights, self.levels, level)
        return level

    def _block(self, x: Floats32) -> Floats:
        margin = self.slope * self.predictor._block(x)[:, 0] + self.intercept
        level = self.on_top(margin, x)[:, None]
        return np.asarray(np.log(level / (1 - level)))


def interpolated(x: Floats, knots: Floats, values: Floats) -> Floats:
    """As `np.interp`, whose search is several times slower for values in no order."""
    out = np.empty(len(x))
    _interpolate(x, np.zeros(len(x), np.uint8), knots[None], values[None], out)
    return out


@kernel
def _interpolate(x: Floats, row: Ints, knots: Floats, values: Floats, out: Floats) -> None:
    """In each event's own row of the tables. Counting the knots below it needs no branch."""
    for event in range(len(x)):
        own, levels, k = knots[row[event]], values[row[event]], 0
        held = min(max(x[event], own[0]), own[-1])
        for knot in range(1, len(own) - 1):
            k += own[knot] <= held
        slope = (levels[k + 1] - levels[k]) / (own[k + 1] - own[k])
        out[event] = levels[k] + slope * (held - own[k])


@subkernel
def _add_multiple(total: Floats, factor: float, values: Floats) -> None:
    for lane in range(_TILE):
        total[lane] += factor * values[lane]


@kernel
def _add_terms(
    g: Floats32, position: Floats, slopes: Floats, cubic: Floats, products: Floats, out: Floats
) -> None:
    """The sum over i. A tile of events lies along the vector lanes."""
    width = g.shape[1]
    tile, hats = np.zeros((width, _TILE)), np.zeros((len(slopes), _TILE))
    inner, total = np.empty(_TILE), np.empty(_TILE)
    for start in range(0, len(g), _TILE):
        size = min(_TILE, len(g) - start)
        for lane in range(size):
            for i in range(width):
                tile[i, lane] = g[start + lane, i]
            for knot in range(len(slopes)):
                hats[knot, lane] = max(1 - abs(position[start + lane] - knot), 0.0)
        total[:] = 0
        for i in range(width):
            own, factor = tile[i], cubic[i]
            for lane in range(_TILE):
                inner[lane] = factor * own[lane] * own[lane]
            for knot in range(len(slopes)):
                _add_multiple(inner, slopes[knot, i], hats[knot])
            for k in range(min(products.shape[1], width - i)):
                _add_multiple(inner, products[i, k], tile[i + k])
            for lane in range(_TILE):
                total[lane] += own[lane] * inner[lane]
        for lane in range(size):
            out[start + lane] = total[lane]
