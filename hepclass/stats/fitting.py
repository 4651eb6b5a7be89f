"""Minimising the likelihood: SciPy for one data set, Newton steps for many toys at once."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from hepclass.arrays import Bools, Floats, Ints, blocks, ratio
from hepclass.errors import HepclassError
from hepclass.stats.likelihood import Dataset, Likelihood, LikelihoodPoint
from hepclass.stats.quasi_newton import descend

# The estimated distance to the minimum, in deviance, that a fit aims at and that it accepts.
_AIM, _ACCEPTED = 1e-8, 1e-5
# A toy that is still crawling at the last step may be this far away. No p-value notices that.
_ACCEPTED_AT_LAST = 1e-3
# More than this in one batch mean that the model is at fault, and would take minutes to say so.
_MOST_STRAGGLERS = 500
# With more parameters, fits share a Hessian. Those that need their own go in batches of this size.
_MANY_PARAMETERS, _BATCH_SLOPES = 12, 2_000_000
# In standard deviations of a systematic.
_LONGEST_STEP = 3.0
# From a gain of 8/15, a shape outweighs its constraint at α = 0. This leaves a margin.
_TWO_SIDED_GAIN = 0.2
_FEW_STARTS = 4


class FitError(HepclassError):
    """A fit did not converge, so it gives no number."""


class Fit(NamedTuple):
    """A minimum of the deviance."""

    theta: Floats
    at: LikelihoodPoint

    @property
    def deviance(self) -> float:
        return float(self.at.deviance[0])

    @property
    def mu(self) -> float:
        return float(self.theta[0])


def fit(
    model: Likelihood,
    data: Dataset,
    *,
    fixed: Mapping[int, float] | None = None,
    start: Floats | None = None,
) -> Fit:
    """The best parameters for one data set, with those in `fixed` (by index; μ is 0) held."""
    theta = model.nominal_parameters(1.0) if start is None else start.copy()
    floating = np.ones(len(theta), dtype=bool)
    for index, value in (fixed or {}).items():
        theta[index], floating[index] = value, False
    for attempt in range(8):
        at = model.evaluate(theta[None], data)
        if not np.isfinite(at.deviance + at.gradient).all():
            break
        if not floating.any():
            return Fit(theta, at)
        hessian = model.curvature(at, data)
        _, distance = _newton_step(model, theta[None], at.gradient, hessian, floating[None])
        size = max(at.deviance[0], 1e-6)
        if distance[0] < (_AIM * size if attempt < 3 else _ACCEPTED * max(size, 1)):
            return Fit(theta, at)
        if attempt % 2:  # L-BFGS-B crawls along curved valleys.
            theta = _newton(model, data, theta[None], floating[None])[0].theta[0]
        else:
            theta = _minimise(model, data, theta, hessian[0], floating)
    raise FitError("the likelihood fit did not converge")


def thorough_fit(model: Likelihood, data: Dataset, *, mu: float | None = None) -> Fit:
    """A fit that also starts from both sides of each systematic whose up and down point one way.

    Such a systematic has a minimum on either side, and no slope in between to lead there.
    """
    return minima(model, data, mu=mu)[0]


def minima(model: Likelihood, data: Dataset, *, mu: float | None = None) -> list[Fit]:
    """Where the starts of `thorough_fit` end, the lowest first. A minimum may come up twice."""
    fixed = None if mu is None else {0: mu}
    found = [fit(model, data, fixed=fixed)]
    best, shared = found[0], model.changes.sum(axis=1)
    strength = np.where(model.signal, best.mu, 1.0)
    # How much the change that both sides share lowers the deviance, to first order.
    gains = strength @ shared @ (data.counts / best.at.expected.counts - 1)[0]
    starts = [*product(model.n_factors + np.flatnonzero(gains >= _TWO_SIDED_GAIN), (-1.0, 1.0))]
    if len(starts) > _FEW_STARTS:
        starts = [*compress(starts, _end_elsewhere(model, data, best, starts, float_mu=mu is None))]
    for index, side in starts:
        restart = found[0].theta.copy()
        restart[index] = side
        with suppress(FitError):  # A start that leads nowhere does not undo a converged fit.
            other = fit(model, data, fixed=fixed, start=restart)
            found.insert(0 if other.deviance < found[0].deviance - 1e-6 else 1, other)
    return found


def _end_elsewhere(
    model: Likelihood, data: Dataset, best: Fit, starts: list[tuple[Any, float]], *, float_mu: bool
) -> Bools:
    """Most starts lead back to the same minimum, which is quicker to see for all at once."""
    theta, (index, side) = np.tile(best.theta, (len(starts), 1)), zip(*starts, strict=True)
    theta[range(len(starts)), index] = side
    ends = fit_many(model, data, theta, float_mu=float_mu)
    return np.asarray(~(np.abs(ends.deviance - best.deviance) < 10 * _ACCEPTED))


def _minimise(
    model: Likelihood, data: Dataset, start: Floats, hessian: Floats, floating: Bools
) -> Floats:
    """L-BFGS-B, in coordinates where the α are uncorrelated and the factors keep box bounds."""
    indices = np.flatnonzero(floating)
    k = int((indices < model.n_factors).sum())
    hessian = hessian[np.ix_(indices, indices)]
    following = -np.linalg.solve(hessian[k:, k:], hessian[k:, :k])
    profiled = np.diag(hessian[:k, :k] + hessian[:k, k:] @ following)
    width = np.maximum(profiled, 1e-12 * np.diag(hessian)[:k]) ** -0.5
    basis = np.zeros((len(start), len(indices)))
    basis[indices[:k], :k] = np.diag(width)
    basis[indices[k:], :k] = following * width
    basis[indices[k:], k:] = np.linalg.inv(np.linalg.cholesky(hessian[k:, k:])).T

    def parameters(step: Floats) -> Floats:
        theta = start + basis @ step
        theta[indices[:k]] = np.where(step[:k] > lowest, theta[indices[:k]], 0.0)
        return np.asarray(theta)

    def objective(step: Floats) -> tuple[float, Floats]:
        deviance, gradient = model.deviance_and_gradient(parameters(step)[None], data)
        return deviance[0], gradient[0] @ basis

    lowest = -start[indices[:k]] / width
    result = optimize.minimize(
        objective,
        np.zeros(len(indices)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(np.append(lowest, np.full(len(indices) - k, -np.inf)), np.inf),
        options={"ftol": 1e-13, "gtol": 1e-5, "maxiter": 60, "maxcor": 30},
    )
    return parameters(result.x)


def _newton_step(
    model: Likelihood, theta: Floats, gradient: Floats, hessian: Floats, floating: Bools
) -> tuple[Floats, Floats]:
    """Each data set's step and the decrease that it promises. Factors pushed below 0 stay."""
    moving = floating.copy()
    factors = slice(model.n_factors)
    moving[:, factors] &= (theta[:, factors] > 0) | (gradient[:, factors] < 0)
    hessian = np.where(moving[:, :, None] & moving[:, None, :], hessian, np.eye(theta.shape[1]))
    gradient = np.where(moving, gradient, 0.0)
    step = -np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
    distance = -0.5 * (step * gradient).sum(axis=1)
    longest = np.abs(step[:, model.n_factors :]).max(axis=1, initial=_LONGEST_STEP)
    return step * (_LONGEST_STEP / longest)[:, None], distance


class Fits(NamedTuple):
    """The minima of many data sets. The deviance is NaN where a fit failed."""

    theta: Floats
    deviance: Floats
    gradient: Floats


def fit_many(model: Likelihood, data: Dataset, start: Floats, *, float_mu: bool) -> Fits:
    """All data sets together. The few that this does not settle go to `fit`."""
    floating = np.arange(start.shape[1]) >= (0 if float_mu else 1)
    return fit_each(model, data, start, np.tile(floating, (len(start), 1)))


def fit_each(model: Likelihood, data: Dataset, start: Floats, floating: Bools) -> Fits:
    """As `fit_many`, with `floating` for each fit. One may hold one parameter more than all do."""
    if len(data.counts) == 1:  # It serves all starts.
        data = data.take(np.zeros(len(start), np.intp))
    best = Fits(start.copy(), np.empty(len(start)), np.empty_like(start))
    todo = np.arange(len(start))
    if start.shape[1] > _MANY_PARAMETERS and len(start):
        *found, done = descend(model, data, start, floating)
        best, todo = Fits(*found), np.flatnonzero(~done)
    unsettled = [todo[:0]]
    size = max(_BATCH_SLOPES // (start.shape[1] * data.counts.shape[1]), 1)
    for block in blocks(len(todo), size):
        rows = todo[block]
        better, left = _newton(model, data.take(rows), best.theta[rows], floating[rows])
        for kept, new in zip(best, better, strict=True):
            kept[rows] = new
        unsettled.append(rows[left])
    best.deviance[todo := np.concatenate(unsettled)] = np.nan
    for row in todo[:_MOST_STRAGGLERS]:
        with suppress(FitError):
            fixed = {int(at): start[row, at] for at in np.flatnonzero(~floating[row])}
            slow = fit(model, data.take(np.array([row])), fixed=fixed, start=best.theta[row])
            best.theta[row], best.deviance[row] = slow.theta, slow.deviance
            best.gradient[row] = slow.at.gradient[0]
    return best


def _newton(model: Likelihood, data: Dataset, start: Floats, floating: Bools) -> tuple[Fits, Ints]:
    """The best points found, and the rows among them that are not yet minima.

    With large counts the minimum lies in a narrow, curved valley. A full step leaves the valley and
    the next one returns to it, so a step is only shortened after a few have failed to gain.
    """
    best = Fits(start.copy(), np.full(len(start), np.inf), np.zeros_like(start))
    step, misses = np.zeros_like(start), np.zeros(len(start), dtype=np.intp)
    todo, trial, left = np.arange(len(start)), start.copy(), np.full(len(start), np.inf)
    for _ in range(100):
        trial[:, : model.n_factors] = np.maximum(trial[:, : model.n_factors], 0)
        part = data.take(todo)
        at = model.evaluate(trial, part)
        hessian = model.curvature(at, part)
        onward, distance = _newton_step(model, trial, at.gradient, hessian, floating[todo])
        better = at.deviance < best.deviance[todo]
        overshoot = _overshoot(trial - best.theta[todo], best.gradient[todo], at.gradient)
        onward /= 1 + overshoot * better[:, None]
        found = (trial, at.deviance, at.gradient, onward, distance)
        for kept, new in zip((*best, step, left), found, strict=True):
            kept[todo[better]] = new[better]
        misses[todo] = np.where(better, 0, misses[todo] + 1)
        retreat = misses[todo] >= 3
        step[todo[retreat]] /= 3
        trial = np.where(retreat[:, None], best.theta[todo] + step[todo], trial + onward)
        misses[todo[retreat]] = 0
        unsettled = ~(better & (distance < _ACCEPTED))
        todo, trial = todo[unsettled], trial[unsettled]
        if not todo.size:
            break
    return best, todo[~(left[todo] < _ACCEPTED_AT_LAST)]


def _overshoot(moved: Floats, before: Floats, after: Floats) -> Floats:
    """How far a step passed the minimum along it, from 0 to 1, judging by the two gradients.

    The approximate curvature can be too small, and full steps would then bounce to and fro.
    """
    down, up = ((moved * gradient).sum(axis=1, keepdims=True) for gradient in (-before, after))
    return np.asarray(np.clip(ratio(up, down), 0, 1))


def covariance(model: Likelihood, data: Dataset, best: Fit) -> Floats:
    """Twice the inverse Hessian of the deviance, from differences of the analytic gradient.

    Factors at their bound of 0 are held there. Parameters that the data cannot tell apart get a
    huge variance. Where the minimum has a kink, the Gauss–Newton curvature stands in.
    """
    floating = (best.theta > 0) | (np.arange(len(best.theta)) >= model.n_factors)
    block = np.ix_(floating, floating)
    approximate = model.curvature(best.at, data)[0]
    size = 1e-4 / np.sqrt(np.diag(approximate))
    copies = data.take(np.zeros(len(size), dtype=np.intp))
    gradients = model.deviance_and_gradient(best.theta + np.diag(size), copies)[1]
    differences = (gradients - best.at.gradient) / size[:, None]
    hessian = ((differences + differences.T) / 2)[block]
    if (np.linalg.eigvalsh(hessian * np.outer(size, size)[block]) < 1e-11).any():
        hessian = approximate[block]
    result = np.zeros_like(approximate)
    result[block] = 2 * np.linalg.inv(hessian)
    return np.asarray(result)


def solve_increasing(
    function: Callable[[float], float], guess: float, limit: float, precision: float = 1e-5
) -> float:
    """The x > 0 at which an increasing function crosses 0; ∞ if that is beyond `limit`."""
    function = cache(function)
    low = high = guess
    step = 1.1
    while function(high) < 0:
        if high >= limit:
            return np.inf
        low, high, step = high, min(high * step, limit), step**2
    while function(low) > 0:
        if step > 1e30:
            return 0.0
        low, high, step = low / step, low, step**2
    return low if low == high else float(optimize.brentq(function, low, high, xtol=precision * low))
