"""Many similar fits of a model with many parameters, which share one Hessian.

A Hessian for each fit would cost far more than its gradient. L-BFGS adapts the shared one.
"""

from collections import deque

import numpy as np

from hepclass.arrays import Bools, Floats, ratio
from hepclass.stats.likelihood import Dataset, Likelihood

_MOST_STEPS, _MEMORY = 40, 8
# The distance to the minimum, in deviance. It is only estimated, so it is well below the usual one.
_CLOSE = 1e-8


def descend(
    model: Likelihood, data: Dataset, start: Floats, floating: Bools
) -> tuple[Floats, Floats, Floats, Bools]:
    """The parameters, deviance and gradient of the best point found, and whether it is the minimum.

    `floating` is (fits, parameters). A fit may hold one parameter more than all do.
    """
    common = floating.any(axis=0)
    typical = Dataset(*(each.mean(axis=0, keepdims=True) for each in data))
    centre = model.evaluate(start.mean(axis=0, keepdims=True), typical)
    hessian = model.curvature(centre, typical)[0]
    inverse = np.zeros_like(hessian)
    inverse[np.ix_(common, common)] = np.linalg.inv(hessian[np.ix_(common, common)])
    own = common & ~floating
    held, holds = own.argmax(axis=1), own.any(axis=1)
    following = inverse[held] * (holds * ratio(1, inverse[held, held]))[:, None]

    theta, todo = start.copy(), np.arange(len(start))
    deviance, gradient = model.deviance_and_gradient(theta, data)
    done, length = np.zeros(len(start), dtype=bool), np.ones(len(start))
    history = deque[tuple[Floats, Floats, Floats]](maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        direction, shares = gradient[todo] * floating[todo], []
        for moved, turned, scale in reversed(history):
            shares.append(scale[todo] * _dot(moved[todo], direction))
            direction -= shares[-1] * turned[todo]
        direction = direction @ inverse
        direction -= following[todo] * direction[np.arange(len(todo)), held[todo], None]
        for (moved, turned, scale), share in zip(history, reversed(shares), strict=True):
            direction += moved[todo] * (share - scale[todo] * _dot(turned[todo], direction))
        direction *= floating[todo]
        done[todo] = _dot(direction, gradient[todo])[:, 0] < 2 * _CLOSE
        trial = theta[todo] - length[todo, None] * direction
        # A factor at its bound of 0 is left to the slower fit.
        going = ~done[todo] & (trial[:, : model.n_factors] >= 0).all(axis=1) & (length[todo] > 1e-3)
        todo, trial = todo[going], trial[going]
        if not todo.size:
            break
        value, slope = model.deviance_and_gradient(trial, data.take(todo))
        better = value <= deviance[todo]
        rows, (moved, turned) = todo[better], np.zeros((2, *theta.shape))
        moved[rows] = trial[better] - theta[rows]
        turned[rows] = (slope[better] - gradient[rows]) * floating[rows]
        history.append((moved, turned, ratio(1, _dot(moved, turned))))
        theta[rows], deviance[rows], gradient[rows] = trial[better], value[better], slope[better]
        length[todo] = np.where(better, 1.0, length[todo] / 4)
    return theta, deviance, gradient, done


def _dot(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("tp,tp->t", one, other)[:, None])
