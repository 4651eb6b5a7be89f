"""Dense networks. A linear model is a network of one layer."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.jit import kernel
from hepclass.predictors.base import Predictor, require, set_array
from hepclass.predictors.simd import FLOAT_LANES, load, multiply_add, splat, store

Activation: TypeAlias = Literal["relu", "tanh", "logistic", "silu"]
_RELU, _TANH, _LOGISTIC, _SILU = range(4)
_UNITS = 4  # Units summed at once: enough independent sums to keep the multipliers busy.


@dataclass(frozen=True, eq=False)
class Layer:
    """x @ weights + bias."""

    weights: Floats
    bias: Floats

    def __post_init__(self) -> None:
        set_array(self, "bias", np.float64, (None,))
        set_array(self, "weights", np.float64, (None, len(self.bias)))
        require(self.weights.size, "Layer.weights is empty")


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """Hidden layers in float32, each followed by the activation, then a last one in float64.

    BLAS is not used: its rounding depends on the size of the batch and on an event's place in it.
    """

    layers: tuple[Layer, ...]
    activation: Activation = "relu"

    def __post_init__(self) -> None:
        require(self.layers, "a network has no layer")
        require(self.activation in get_args(Activation), f"unknown activation {self.activation!r}")
        require(
            all(len(a.bias) == len(b.weights) for a, b in pairwise(self.layers)),
            "a network's layers do not fit together",
        )
        self._set_widths(len(self.layers[0].weights), len(self.layers[-1].bias))

    @cached_property
    def _hidden(self) -> tuple[Ints, Floats32]:
        """All widths, and for each group of units in turn its bias, then its weights by input."""
        packed = [np.empty(0)]
        for layer in self.layers[:-1]:
            rows = np.vstack([layer.bias, layer.weights])
            rows = np.pad(rows, ((0, 0), (0, -len(layer.bias) % _UNITS)))
            packed.append(rows.reshape(len(rows), -1, _UNITS).swapaxes(0, 1).ravel())
        widths = np.array([len(layer.weights) for layer in self.layers])
        return widths, np.concatenate(packed).astype(np.float32)

    def _block(self, x: Floats32) -> Floats:
        last, out = self.layers[-1], np.empty((len(x), self.n_outputs))
        widths, packed = self._hidden
        units = np.zeros((2, (widths.max() + _UNITS) * FLOAT_LANES), np.float32)
        activation = get_args(Activation).index(self.activation)
        sums = np.empty(FLOAT_LANES)
        _forward(x, widths, packed, activation, last.weights, last.bias, units, sums, out)
        return out


@kernel
def _forward(
    x: Floats32,
    widths: Ints,
    packed: Floats32,
    activation: int,
    weights: Floats,
    bias: Floats,
    units: Floats32,
    sums: Floats,
    out: Floats,
) -> None:
    """One vector of events at a time, laid out as units by lanes, goes through all the layers."""
    for start in range(0, len(x), FLOAT_LANES):
        events, margins = x[start : start + FLOAT_LANES], out[start : start + FLOAT_LANES]
        source, target = units[0], units[1]
        for lane in range(len(events)):
            for feature in range(x.shape[1]):
                source[feature * FLOAT_LANES + lane] = events[lane, feature]
        used = 0
        for layer in range(1, len(widths)):
            used += _dense(source, widths[layer - 1], packed[used:], target, widths[layer])
            activate(target[: widths[layer] * FLOAT_LANES], activation)
            source, target = target, source
        for output in range(len(bias)):
            for lane in range(FLOAT_LANES):
                sums[lane] = bias[output]
            for unit in range(len(weights)):
                weight = weights[unit, output]
                for lane in range(FLOAT_LANES):
                    sums[lane] += weight * source[unit * FLOAT_LANES + lane]
            for lane in range(len(events)):
                margins[lane, output] = sums[lane]


@kernel
def _dense(source: Floats32, inputs: int, packed: Floats32, target: Floats32, outputs: int) -> int:
    """One hidden layer. Returns how many of the packed numbers were its own."""
    rows = 0
    for unit in range(0, outputs, _UNITS):
        group = packed[rows * _UNITS :]
        a, b, c, d = splat(group[0]), splat(group[1]), splat(group[2]), splat(group[3])
        for row in range(inputs):
            values = load(source, row * FLOAT_LANES)
            a = multiply_add(values, splat(group[np.uint64(row * _UNITS + 4)]), a)
            b = multiply_add(values, splat(group[np.uint64(row * _UNITS + 5)]), b)
            c = multiply_add(values, splat(group[np.uint64(row * _UNITS + 6)]), c)
            d = multiply_add(values, splat(group[np.uint64(row * _UNITS + 7)]), d)
        store(target, unit * FLOAT_LANES, a)
        store(target, (unit + 1) * FLOAT_LANES, b)
        store(target, (unit + 2) * FLOAT_LANES, c)
        store(target, (unit + 3) * FLOAT_LANES, d)
        rows += inputs + 1
    return rows * _UNITS


# tanh(x) = x P(x²) / Q(x²) to float32 rounding, as in Eigen. Unlike libm's, it can be vectorised.
_P = (
    np.float32(-2.76076847742355e-16),
    np.float32(2.00018790482477e-13),
    np.float32(-8.60467152213735e-11),
    np.float32(5.12229709037114e-08),
    np.float32(1.48572235717979e-05),
    np.float32(6.37261928875436e-04),
    np.float32(4.89352455891786e-03),
)
_Q = (
    np.float32(1.19825839466702e-06),
    np.float32(1.18534705686654e-04),
    np.float32(2.26843463243900e-03),
    np.float32(4.89352518554385e-03),
)
_ZERO, _HALF, _ONE, _SATURATED = map(np.float32, (0, 0.5, 1, 7.90531110763549805))


@kernel
def activate(values: Floats32, activation: int) -> None:
    """In place, on a flat array. `activation` is a position in `Activation`."""
    if activation == _RELU:
        for i in range(len(values)):
            values[i] = _ZERO if values[i] < _ZERO else values[i]
        return
    stretch = _ONE if activation == _TANH else _HALF  # logistic(x) = (1 + tanh(x / 2)) / 2
    for i in range(len(values)):
        x = stretch * values[i]
        x = -_SATURATED if x < -_SATURATED else x
        x = _SATURATED if x > _SATURATED else x
        s = x * x
        p = (((((_P[0] * s + _P[1]) * s + _P[2]) * s + _P[3]) * s + _P[4]) * s + _P[5]) * s + _P[6]
        tanh = x * p / (((_Q[0] * s + _Q[1]) * s + _Q[2]) * s + _Q[3])
        gated = (_HALF + _HALF * tanh) * (values[i] if activation == _SILU else _ONE)
        values[i] = tanh if activation == _TANH else gated
