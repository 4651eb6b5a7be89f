"""The update rules, and the compiled loop over mini-batches."""

import math
from typing import NamedTuple, get_args

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.config.smooth_models import Solver
from hepclass.jit import kernel, subkernel
from hepclass.learners.descent.gradients import TILE, Workspace, add_gradient, as_matrix

_NESTEROV, _ADAGRAD, _RMSPROP, _ADAM, _MUON = map(
    get_args(Solver).index, ("nesterov", "adagrad", "rmsprop", "adam", "muon")
)
SQUARES_MEMORY = 0.99
# Step t counts in the average in proportion to t to this power, less one.
_AVERAGE_RECENCY = 5
# The tiny gradient keeps the running means of idle units clear of slow subnormal numbers.
_ZERO, _ONE, _EPSILON, _TINY = map(np.float32, (0, 1, 1e-8, 1e-16))
# An odd quintic that takes any singular value in (0, 1] close to 1 when iterated (Jordan's Muon).
_LINEAR, _CUBIC, _QUINTIC = map(np.float32, (3.4445, -4.775, 2.0315))


class Optimiser(NamedTuple):
    """An update rule and its state. Penalties and decay do not apply to the biases."""

    solver: int
    momentum: float
    l1: float
    l2: float
    weight_decay: float
    velocity: Floats32
    squares: Floats32
    average: Floats32
    """The parameters' running mean, which favours late steps. Empty if it is not wanted."""
    spare: Floats32
    """Four rows, each with room for one layer's weights."""


@kernel
def descend(
    work: Workspace,
    optimiser: Optimiser,
    x: Floats32,
    label: Ints,
    weight: Floats32,
    batch: int,
    rates: Floats,
    done: int,
) -> float:
    """Take a step for each of `rates`, after `done` earlier ones; return the summed loss.

    The gradient of events beyond the last step is kept for the next call.
    """
    loss = 0.0
    for step in range((len(x) + batch - 1) // batch):
        end = min(len(x), (step + 1) * batch)
        for start in range(step * batch, end, TILE):
            stop = min(end, start + TILE)
            draw = (done + step) * 104729 + start
            loss += add_gradient(work, x[start:stop], label[start:stop], weight[start:stop], draw)
        if step < len(rates):
            _step(work, optimiser, rates[step], done + step + 1)
    return loss


@subkernel
def _step(work: Workspace, optimiser: Optimiser, rate: float, count: int) -> None:
    # A literal 0 would compile the update rules a second time.
    start, last = int(np.int64(0)), len(work.widths) - 2
    for layer in range(last + 1):
        rows, width = work.widths[layer], work.widths[layer + 1]
        middle, stop = start + rows * width, start + (rows + 1) * width
        if optimiser.solver == _MUON and layer < last:
            _muon(work, optimiser, start, rows, width, rate)
        else:
            _update(work, optimiser, start, middle, rate, count, 1.0)
        _update(work, optimiser, middle, stop, rate, count, 0.0)
        start = stop
    pull = np.float32(_AVERAGE_RECENCY / (count + _AVERAGE_RECENCY - 1))
    for i in range(len(optimiser.average)):
        optimiser.average[i] += pull * (work.parameters[i] - optimiser.average[i])


@subkernel
def _update(
    work: Workspace,
    optimiser: Optimiser,
    start: int,
    stop: int,
    rate: float,
    count: int,
    penalised: float,
) -> None:
    """Every rule steps by gain × direction. L1 is applied by soft thresholding, to give zeros."""
    values, gradient = work.parameters[start:stop], work.gradient[start:stop]
    velocity, squares = optimiser.velocity[start:stop], optimiser.squares[start:stop]
    solver, l2 = optimiser.solver, np.float32(penalised * optimiser.l2)
    adam = solver in (_ADAM, _MUON)
    adaptive = adam or solver in (_ADAGRAD, _RMSPROP)
    momentum = optimiser.momentum
    memory = np.float32(1.0 if solver == _ADAGRAD else SQUARES_MEMORY)
    # Running sums become unbiased means.
    to_mean = (1 - momentum) / (1 - momentum ** float(count)) if adam else 1.0
    to_mean_square = np.float32(
        1.0 if solver == _ADAGRAD else (1 - SQUARES_MEMORY) / (1 - SQUARES_MEMORY ** float(count))
    )
    past = np.float32(momentum if solver == _NESTEROV else to_mean)
    present = _ONE if solver == _NESTEROV else _ZERO
    l1 = np.float32(penalised * optimiser.l1 / (1.0 if adam else 1 - momentum))
    decay = np.float32(1 - penalised * rate * optimiser.weight_decay)
    beta, step = np.float32(momentum), np.float32(rate)
    for i in range(len(values)):
        slope = gradient[i] + l2 * values[i] + _TINY
        gradient[i] = _ZERO
        velocity[i] = beta * velocity[i] + slope
        squares[i] = memory * squares[i] + slope * slope
        gain = step / (np.sqrt(to_mean_square * squares[i]) + _EPSILON) if adaptive else step
        value = decay * values[i] - gain * (past * velocity[i] + present * slope)
        values[i] = value - min(max(value, -gain * l1), gain * l1)


@subkernel
def _muon(
    work: Workspace, optimiser: Optimiser, start: int, rows: int, width: int, rate: float
) -> None:
    """Step along the momentum with its singular values all set to about 1."""
    stop = start + rows * width
    values, gradient = work.parameters[start:stop], work.gradient[start:stop]
    velocity, direction = optimiser.velocity[start:stop], optimiser.spare[0]
    beta, l1, l2 = np.float32(optimiser.momentum), optimiser.l1, np.float32(optimiser.l2)
    norm = 1e-30
    for i in range(len(values)):
        penalty = l2 * values[i] + np.float32(l1 if values[i] > 0 else -l1)
        velocity[i] = beta * velocity[i] + gradient[i] + penalty + _TINY
        gradient[i] = _ZERO
        norm += float(velocity[i]) * velocity[i]
    scale = np.float32(1 / math.sqrt(norm))
    for i in range(len(values)):
        direction[i] = scale * velocity[i]
    _orthogonalise(optimiser.spare, rows, width)
    # This size makes the steps as long as Adam's, so that one rate serves both.
    step = np.float32(0.2 * rate * math.sqrt(max(rows, width)))
    decay = np.float32(1 - rate * optimiser.weight_decay)
    for i in range(len(values)):
        values[i] = decay * values[i] - step * direction[i]


@subkernel
def _orthogonalise(spare: Floats32, rows: int, width: int) -> None:
    """Four Newton–Schulz iterations on the matrix in spare[0], which ends where it began."""
    side = min(rows, width)
    matrix, other = as_matrix(spare[0], rows, width), as_matrix(spare[1], rows, width)
    gram, factor = as_matrix(spare[2], side, side), as_matrix(spare[3], side, side)
    for _ in range(4):
        if rows <= width:
            np.dot(matrix, matrix.T, gram)
        else:
            np.dot(matrix.T, matrix, gram)
        np.dot(gram, gram, factor)
        for i in range(side):
            for j in range(side):
                factor[i, j] = _QUINTIC * factor[i, j] + _CUBIC * gram[i, j]
            factor[i, i] += _LINEAR
        if rows <= width:
            np.dot(factor, matrix, other)
        else:
            np.dot(matrix, factor, other)
        matrix, other = other, matrix
