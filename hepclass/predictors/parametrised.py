"""One predictor for a family of signals, such as a resonance of any mass."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.predictors.base import Predictor, require, require_indices, set_array
from hepclass.predictors.composite import Blend, Mixture, Pipeline
from hepclass.predictors.steps import Polynomial, Standardise

# Positions are multiples of this, so that float32 sums of them are exact.
_STEP = 2.0**-20
_LEAST_SHARE = 1e-4
# Beside points that are close together, a spline would magnify their noise by more than this.
_MOST_MAGNIFICATION = 3.0
# For the fields that the first files lack. Empty, they change nothing.
_NONE: Callable[[], Any] = partial(np.empty, 0)
_ADDED = {"added": True}


def positions(points: Floats, values: Floats | Floats32, logarithmic: Bools) -> Floats:
    """Values of the parameters, on a scale on which the trained `points` go from 0 to 1."""
    points, values = _logs(points, logarithmic), _logs(values, logarithmic)
    scaled = ratio(values - points.min(axis=0), np.ptp(points, axis=0))
    return np.asarray(np.round(scaled / _STEP) * _STEP)


def _logs(values: Floats | Floats32, where: Bools) -> Floats:
    values = values.astype(np.float64)
    return np.asarray(np.log(values, out=values, where=where))


def spline_system(known: Floats, power: int) -> Floats:
    """The equations of the curve Σ aₖ|x − knownₖ|^power + b + c·x through given values."""
    linear = np.column_stack([np.ones(len(known)), known])
    between = np.linalg.norm(known[:, None] - known, axis=2) ** power
    return np.block([[between, linear], [linear.T, np.zeros((linear.shape[1],) * 2)]])


def interpolation_shares(known: Floats, wanted: Floats, power: int = 1) -> Floats:
    """The weight of each of the `known` positions in an interpolation to the `wanted` one.

    Along one parameter it is piecewise linear, or with `power` 3 the natural cubic spline. It is
    exact for linear functions of two parameters too.

    >>> interpolation_shares(np.array([[0.0], [0.2], [1.0]]), np.array([0.4])).round(4) + 0
    array([0.  , 0.75, 0.25])
    """
    distance = np.linalg.norm(known - wanted, axis=1) ** power
    if distance.min() == 0:
        return np.eye(1, len(known), int(distance.argmin())).ravel()
    terms = np.concatenate([distance, [1], wanted])
    shares = np.linalg.lstsq(spline_system(known, power), terms, rcond=1e-12)[0][: len(known)]
    if power > 1 and np.abs(shares).sum() >= _MOST_MAGNIFICATION:
        return interpolation_shares(known, wanted)
    return np.asarray(shares)


@dataclass(frozen=True, eq=False)
class Parametrised(Predictor):
    """The inputs are the features, and then the parameters.

    At trained point k the margin is slopes[k] · predictor((x − centres[k]) / widths[k], x[copies],
    position) + intercepts[k]. Between the points, these four are interpolated, and so are the
    predictor's margins at the nearest positions. A peak that moves with the parameter thus stands
    still in the first inputs, also where no sample was simulated, and one that stays in the copies.
    """

    predictor: Predictor
    points: Floats
    """(points, parameters)"""
    centres: Floats
    widths: Floats
    slopes: Floats
    intercepts: Floats
    copies: Ints = field(default_factory=_NONE, metadata=_ADDED)
    logarithmic: Bools = field(default_factory=_NONE, metadata=_ADDED)
    """By parameter, whether positions follow its logarithm."""
    curves: Bools = field(default_factory=_NONE, metadata=_ADDED)
    """For each centre and then each width: whether its spline is in the logarithm of each
    parameter, and of the value itself."""

    def __post_init__(self) -> None:
        set_array(self, "points", np.float64, (None, None))
        set_array(self, "copies", np.int32, (None,))
        count, parameters = self.points.shape
        n = self.predictor.n_inputs - parameters - len(self.copies)
        for name in ("centres", "widths"):
            set_array(self, name, np.float64, (count, n))
        for name in ("slopes", "intercepts"):
            set_array(self, name, np.float64, (count,))
        for name, shape in (("logarithmic", (parameters,)), ("curves", (2 * n, parameters + 1))):
            if not getattr(self, name).size:
                object.__setattr__(self, name, np.zeros(shape))
            set_array(self, name, np.bool_, shape)
        require_indices("Parametrised.copies", self.copies, n)
        require(self.points.size and self.predictor.n_outputs == 1, "a scan does not fit")
        require((self.widths > 0).all() and (self.slopes > 0).all(), "a scale is not positive")
        self._set_widths(n + parameters, 1)

    def _shares(self, values: Floats | Floats32, logarithmic: Bools, power: int = 1) -> Floats:
        both = (self.points, values.astype(np.float32))
        known, wanted = (positions(self.points, each, logarithmic) for each in both)
        return interpolation_shares(known, wanted, power)

    def _alignment(self, values: Floats | Floats32) -> tuple[Floats, Floats]:
        scales, scale = np.unique(self.curves[:, :-1], axis=0, return_inverse=True)
        shares = np.array([self._shares(values, each, power=3) for each in scales])[scale.ravel()]
        table = _logs(np.hstack([self.centres, self.widths]), self.curves[:, -1])
        found = np.sum(shares * table.T, axis=1)
        centres, widths = np.split(np.exp(found, out=found, where=self.curves[:, -1]), 2)
        return centres, np.maximum(widths, self.widths.min(axis=0))

    def at(self, values: Floats | Floats32) -> tuple[Predictor, float, float]:
        """A predictor of the features alone, which every export can hold, and its calibration."""
        shares, (centres, widths) = self._shares(values, self.logarithmic), self._alignment(values)
        n, count = self.centres.shape[1], self.points.shape[1]
        with_ones = Polynomial(n, np.r_[:n, self.copies, [-1] * count][:, None])
        centres = np.append(centres, 0 * self.copies)
        scale = np.append(widths, [1] * (len(self.copies) + count)).astype(np.float32)
        near = np.argsort(-shares.round(9), kind="stable")[: 2 * count]
        near = near[shares[near] > _LEAST_SHARE]
        mixture = self.predictor if isinstance(self.predictor, Mixture) else None
        inner = mixture.predictor if mixture else self.predictor
        members = tuple(
            Pipeline((with_ones, Standardise(np.append(centres, 1 - position), scale)), inner)
            for position in positions(self.points, self.points[near], self.logarithmic)
        )
        blend = Blend(members, shares[near] / shares[near].sum()) if members[1:] else members[0]
        fixed = replace(mixture, predictor=blend) if mixture else blend
        slope = max(shares @ self.slopes, self.slopes.min())
        return fixed, float(slope), float(shares @ self.intercepts)

    def _block(self, x: Floats32) -> Floats:
        features, values = np.split(x, [self.centres.shape[1]], axis=1)
        out = np.empty((len(x), 1))
        for each in np.unique(values, axis=0):
            rows = np.flatnonzero((values == each).all(axis=1))
            predictor, slope, intercept = self.at(each)
            out[rows] = slope * predictor._block(features.take(rows, axis=0)) + intercept
        return out
