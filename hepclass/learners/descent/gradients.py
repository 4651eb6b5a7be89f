"""Back-propagation through dense layers, compiled with numba around BLAS's matrix products.

The same steps in float32 NumPy make `train` take 20% more CPU time with `auto` on a million
events, 18% more with `batch_size: 32`, and 2.5 times as long with `batch_size: 1`. They also hold
the GIL between calls, while folds train side by side in threads.

All parameters lie in one flat array: for each layer its weights (inputs by outputs), then its
biases. Loops index plain slices from zero, which lets the compiler vectorise them.
"""

import math
from typing import NamedTuple, get_args

import numpy as np

from hepclass.arrays import Floats32, Ints
from hepclass.config.smooth_models import Loss
from hepclass.jit import subkernel
from hepclass.predictors.network import Activation, activate

# Events that go through the layers together: their units stay in the processor's cache.
TILE = 256

_LOG_LOSS, _SQUARED, _HINGE = map(get_args(Loss).index, ("log_loss", "squared_error", "hinge"))
_RELU, _TANH, _LOGISTIC, _SILU = map(
    get_args(Activation).index, ("relu", "tanh", "logistic", "silu")
)
_ZERO, _ONE = np.float32(0), np.float32(1)


class Workspace(NamedTuple):
    """A network, its loss, and the arrays that its training works in."""

    widths: Ints
    activation: int
    loss: int
    floor: float
    parameters: Floats32
    gradient: Floats32
    product: Floats32
    """Room for one layer's weights."""
    units: Floats32
    """By layer, the outputs for a tile of events."""
    slopes: Floats32
    """The derivatives of those outputs."""
    errors: Floats32
    """The loss's derivatives by the units' sums."""
    kept: Floats32
    """A pool of dropout factors: 0, or 1 over the share kept. Empty without dropout."""


@subkernel
def as_matrix(flat: Floats32, rows: int, columns: int) -> Floats32:
    return flat[: rows * columns].reshape((rows, columns))


@subkernel
def add_gradient(work: Workspace, x: Floats32, label: Ints, weight: Floats32, draw: int) -> float:
    """Add a tile's weighted gradient to `work.gradient`, and return its weighted loss."""
    events, last = len(x), len(work.widths) - 2
    inputs, start = x, 0
    for layer in range(last + 1):
        rows, width = work.widths[layer], work.widths[layer + 1]
        units = as_matrix(work.units[layer], events, width)
        np.dot(inputs, as_matrix(work.parameters[start:], rows, width), units)
        start += (rows + 1) * width
        _add_to_rows(units, work.parameters[start - width : start])
        if layer < last:
            size = events * width
            _activate(work.units[layer][:size], work.slopes[layer][:size], work.activation)
            if len(work.kept):
                kept = work.kept[(draw + layer) * 7919 % (len(work.kept) - size) :]
                _multiply(work.units[layer][:size], kept)
                _multiply(work.slopes[layer][:size], kept)
        inputs = units

    errors = as_matrix(work.errors[last], events, work.widths[-1])
    if errors.shape[1] == 1:
        loss = _binary_errors(inputs, label, weight, work.loss, work.floor, errors)
    else:
        loss = _softmax_errors(inputs, label, weight, work.floor, errors)

    for layer in range(last, -1, -1):
        rows, width = work.widths[layer], work.widths[layer + 1]
        start -= (rows + 1) * width
        inputs = as_matrix(work.units[layer - 1], events, rows) if layer else x
        np.dot(inputs.T, errors, as_matrix(work.product, rows, width))
        _add(work.gradient[start : start + rows * width], work.product)
        _add_column_sums(work.gradient[start + rows * width :], errors)
        if layer:
            earlier = as_matrix(work.errors[layer - 1], events, rows)
            np.dot(errors, as_matrix(work.parameters[start:], rows, width).T, earlier)
            _multiply(work.errors[layer - 1][: events * rows], work.slopes[layer - 1])
            errors = earlier
    return loss


@subkernel
def _add(target: Floats32, values: Floats32) -> None:
    for i in range(len(target)):
        target[i] += values[i]


@subkernel
def _multiply(target: Floats32, values: Floats32) -> None:
    for i in range(len(target)):
        target[i] *= values[i]


@subkernel
def _add_to_rows(matrix: Floats32, values: Floats32) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] += values[column]


@subkernel
def _add_column_sums(sums: Floats32, matrix: Floats32) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            sums[column] += matrix[row, column]


@subkernel
def _activate(units: Floats32, slopes: Floats32, activation: int) -> None:
    if activation == _SILU:
        for i in range(len(units)):
            slopes[i] = units[i]
        activate(slopes, activation - _SILU + _LOGISTIC)  # A constant would compile it again.
        for i in range(len(units)):
            gate = slopes[i]
            units[i] *= gate
            slopes[i] = gate + units[i] * (_ONE - gate)
        return
    activate(units, activation)
    for i in range(len(units)):
        unit = units[i]
        smooth = (_ONE - unit) * (_ONE + unit if activation == _TANH else unit)
        slopes[i] = (_ONE if unit > _ZERO else _ZERO) if activation == _RELU else smooth


@subkernel
def _binary_errors(
    margins: Floats32, label: Ints, weight: Floats32, loss: int, floor: float, errors: Floats32
) -> float:
    """The losses of `losses.event_losses`, and their derivatives."""
    total = 0.0
    for event in range(len(margins)):
        sign = 2.0 * label[event] - 1
        agreement = sign * margins[event, 0]
        if loss == _LOG_LOSS:
            chance = 1 / (1 + math.exp(-min(max(agreement, -30.0), 30.0)))
            value, slope = -math.log(chance + floor), (chance - 1) * chance / (chance + floor)
        elif loss == _SQUARED:
            value, slope = (1 - agreement) * (1 - agreement) / 2, agreement - 1
        else:
            shortfall = (1.0 if loss == _HINGE else 0.0) - agreement
            value, slope = max(shortfall, 0.0), -1.0 if shortfall >= 0 else 0.0
        total += weight[event] * value
        errors[event, 0] = weight[event] * sign * slope
    return total


@subkernel
def _softmax_errors(
    margins: Floats32, label: Ints, weight: Floats32, floor: float, errors: Floats32
) -> float:
    total = 0.0
    for event in range(len(margins)):
        highest, norm = -np.inf, 0.0
        for output in range(margins.shape[1]):
            highest = max(highest, float(margins[event, output]))
        for output in range(margins.shape[1]):
            errors[event, output] = math.exp(max(margins[event, output] - highest, -30.0))
            norm += errors[event, output]
        chance = errors[event, label[event]] / norm
        total -= weight[event] * math.log(chance + floor)
        errors[event, label[event]] -= norm
        for output in range(margins.shape[1]):
            errors[event, output] *= weight[event] * chance / (chance + floor) / norm
    return total
