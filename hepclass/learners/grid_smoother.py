"""Smooth functions on a grid, fitted by penalised least squares (Eilers and Marx's P-splines)."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from hepclass.arrays import Floats, blocks

_PROBES = 8
_STIFFNESSES = 6.0 ** np.arange(-3, 9)
_CAUTION = 1.4
"""Raises the price of a degree of freedom, as in Kim and Gu, J. R. Stat. Soc. B 66 (2004) 337."""
_LEAST_GAIN = 4
"""In χ²: a fit that gains less is taken for noise."""


class GridSmoother:
    """Fits functions that are linear between the knots of each axis, to values given by event.

    A fit is a sum of one function of each axis, which all events help to measure, and one of all
    axes together. Nodes without events, as outside a curved border, continue the trend.
    """

    def __init__(self, axes: Sequence[Floats], points: Floats, weight: Floats) -> None:
        self._axes, self.shape = axes, tuple(map(len, axes))
        self._weight = weight / weight.mean()
        self._magnitude = np.abs(weight) / np.abs(weight).mean()
        alone = [([knots], points[:, [axis]]) for axis, knots in enumerate(axes) if axes[1:]]
        *self._alone, self._joint = (
            _Spline(*each, self._weight, self._magnitude) for each in [*alone, (axes, points)]
        )

    def at_events(self, nodes: Floats) -> Floats:
        return np.asarray(self._joint.design @ nodes)

    def at(self, nodes: Floats, points: Floats) -> Floats:
        """The function at other points."""
        parts = (_design(self._axes, points[rows]) @ nodes for rows in blocks(len(points), 2**16))
        return np.concatenate(list(parts))

    def fit(
        self, values: Floats, *, signed: bool = True, rounds: int = 1, least_freedom: float = 0
    ) -> Floats:
        """The nodes of the values' local mean: a constant, unless they clearly vary.

        With negative weights it is one step towards the signed mean, so repeat it on what is left.
        More `rounds` help to tell the effects of correlated axes apart. With `least_freedom`, it
        fits that many degrees of freedom even if they may be noise.
        """
        weight = self._weight if signed else self._magnitude
        mean = np.mean(weight * values)
        left, parts = values - mean, [np.zeros(size) for size in self.shape]
        for axis, spline in [*enumerate(self._alone)] * rounds:
            if parts[axis].any():
                left += spline.design @ parts[axis]
            parts[axis] = spline.fit(left, weight)
            if parts[axis].any():
                left -= spline.design @ parts[axis]
        return np.asarray(
            mean
            + reduce(np.add.outer, parts).ravel()
            + self._joint.fit(left, weight, least_freedom)
        )


class _Spline:
    """Its penalty on curvature is the one with the lowest expected error (Mallows's C_p)."""

    def __init__(
        self, axes: Sequence[Floats], points: Floats, weight: Floats, magnitude: Floats
    ) -> None:
        shape = tuple(map(len, axes))
        self.design, self._magnitude = _design(axes, points), magnitude
        self._gram = self.design.T @ self.design.multiply(magnitude[:, None]).tocsr()
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(weight), _PROBES))
        self._noise = self.design.T @ (weight[:, None] * signs)
        self._least_gain = _LEAST_GAIN * np.mean(weight**2)
        self._penalty, self._bands = _penalty(shape), 2 * int(np.prod(shape[1:])) + 2
        self._factors: dict[float, tuple[Floats, float]] = {}

    def fit(self, values: Floats, weight: Floats, least_freedom: float = 0) -> Floats:
        moments = self.design.T @ (weight * values)
        squares = np.dot(self._magnitude * values, values)
        best, lowest, worse = np.zeros(len(moments)), np.inf if least_freedom else 0.0, 0
        for stiffness in _STIFFNESSES[::-1]:
            factor, freedom = self._factor(stiffness)
            if freedom < least_freedom and stiffness > _STIFFNESSES[0]:
                continue
            nodes = cho_solve_banded((factor, True), moments, check_finite=False)
            change = nodes @ (self._gram @ nodes - 2 * moments)
            variance = max(squares + change, 0) / max(len(values) - 2 * freedom, len(values) / 4)
            risk = change + variance * (2 * _CAUTION * freedom + self._least_gain)
            if risk < lowest:
                best, lowest = nodes, risk
            elif (worse := worse + (freedom > len(moments) / 20)) > 1:
                break
        return best

    def _factor(self, stiffness: float) -> tuple[Floats, float]:
        """Cholesky's factor, and the degrees of freedom by Hutchinson's estimate of a trace."""
        if stiffness not in self._factors:
            lower = sparse.tril(self._gram + stiffness * self._penalty).tocoo()
            bands = np.zeros((self._bands, lower.shape[0]), order="F")
            bands[lower.row - lower.col, lower.col] = lower.data
            factor = cholesky_banded(bands, lower=True, overwrite_ab=True, check_finite=False)
            spread = cho_solve_banded((factor, True), self._noise, check_finite=False)
            self._factors[stiffness] = factor, float(np.vdot(self._noise, spread)) / _PROBES
        return self._factors[stiffness]


def _design(axes: Sequence[Floats], points: Floats) -> Any:
    """Events by nodes: each node's share in the interpolation."""
    n = len(points)
    node, share = np.zeros((n, 1), np.int32), np.ones((n, 1))
    for knots, values in zip(axes, points.T, strict=True):
        fraction, below = np.modf(np.interp(values, knots, np.arange(len(knots))))
        ends = np.column_stack([below, np.minimum(below + 1, len(knots) - 1)]).astype(np.int32)
        node = (node[:, :, None] * len(knots) + ends[:, None]).reshape(n, -1)
        along_axis = np.column_stack([1 - fraction, fraction])
        share = (share[:, :, None] * along_axis[:, None]).reshape(n, -1)
    starts = np.arange(n + 1) * node.shape[1]
    size = int(np.prod([len(knots) for knots in axes]))
    return sparse.csr_array((share.ravel(), node.ravel(), starts), shape=(n, size))


def _penalty(shape: tuple[int, ...]) -> Any:
    """On the curvature along each axis. A little is on the slope, so that a stiff fit is flat."""
    terms = []
    for axis, size in enumerate(shape):
        slope, curvature = (np.diff(np.eye(size), order, axis=0) for order in (1, 2))
        own = sparse.csr_array(
            curvature.T @ curvature + slope.T @ slope / size**2 + 1e-9 * np.eye(size)
        )
        factors = [own if each == axis else sparse.eye_array(n) for each, n in enumerate(shape)]
        terms.append(reduce(partial(sparse.kron, format="csr"), factors))
    return sum(terms)
