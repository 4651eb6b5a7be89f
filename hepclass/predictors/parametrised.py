"""One predictor for a family of signals, such as a resonance of any mass."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, Floats32, ratio
from hepclass.predictors.base import Predictor, require, set_array
from hepclass.predictors.composite import Blend, Mixture, Pipeline
from hepclass.predictors.steps import Polynomial, Standardise

# Positions are multiples of this, so that float32 sums of them are exact.
_STEP = 2.0**-20
_LEAST_SHARE = 1e-4
# Beside points that are close together, a spline would magnify their noise by more than this.
_MOST_MAGNIFICATION = 3.0


def positions(points: Floats, values: Floats | Floats32) -> Floats:
    """Values of the parameters, on a scale on which the trained `points` go from 0 to 1."""
    scaled = ratio(values - points.min(axis=0), np.ptp(points, axis=0))
    return np.asarray(np.round(scaled / _STEP) * _STEP)


def interpolation_shares(points: Floats, values: Floats | Floats32, power: int = 1) -> Floats:
    """The weight of each of `points` in an interpolation to `values`.

    Along one parameter it is piecewise linear, or with `power` 3 the natural cubic spline. It is
    exact for linear functions of two parameters too.

    >>> interpolation_shares(np.array([[1.0], [2.0], [6.0]]), np.array([3.0])).round(4) + 0
    array([0.  , 0.75, 0.25])
    """
    known, wanted = positions(points, points), positions(points, values)
    distance = np.linalg.norm(known - wanted, axis=1) ** power
    if distance.min() == 0:
        return np.eye(1, len(known), int(distance.argmin())).ravel()
    linear = np.column_stack([np.ones(len(known)), known])
    between = np.linalg.norm(known[:, None] - known, axis=2) ** power
    system = np.block([[between, linear], [linear.T, np.zeros((linear.shape[1],) * 2)]])
    shares = np.linalg.lstsq(system, np.concatenate([distance, [1], wanted]), rcond=1e-12)[0]
    return np.asarray(shares[: len(known)])


class AtPoint(NamedTuple):
    """A predictor of the features alone, and its calibration."""

    predictor: Predictor
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Parametrised(Predictor):
    """The inputs are the features, and then the parameters.

    At trained point k the margin is slopes[k] · predictor((x − centres[k]) / widths[k], position)
    + intercepts[k]. Between the points, these four are interpolated, and so are the predictor's
    margins at the nearest positions. A peak that moves with the parameter thus stands still for
    the predictor, also where no sample was simulated.
    """

    predictor: Predictor
    points: Floats
    """(points, parameters)"""
    centres: Floats
    widths: Floats
    slopes: Floats
    intercepts: Floats

    def __post_init__(self) -> None:
        set_array(self, "points", np.float64, (None, None))
        count, inputs = len(self.points), self.predictor.n_inputs
        for name in ("centres", "widths"):
            set_array(self, name, np.float64, (count, inputs - self.points.shape[1]))
        for name in ("slopes", "intercepts"):
            set_array(self, name, np.float64, (count,))
        require(self.points.size and self.predictor.n_outputs == 1, "a scan does not fit")
        require((self.widths > 0).all() and (self.slopes > 0).all(), "a scale is not positive")
        self._set_widths(inputs, 1)

    def at(self, values: Floats | Floats32) -> AtPoint:
        """It is made of the usual steps, so that every export can hold it."""
        shares = interpolation_shares(self.points, values.astype(np.float32))
        n, count = self.centres.shape[1], self.points.shape[1]
        with_ones = Polynomial(n, np.array([*range(n), *[-1] * count])[:, None])
        curved = interpolation_shares(self.points, values.astype(np.float32), power=3)
        curved = curved if np.abs(curved).sum() < _MOST_MAGNIFICATION else shares
        centres = curved @ self.centres
        widths = np.append(np.maximum(curved @ self.widths, self.widths.min(axis=0)), [1] * count)
        near = np.argsort(-shares.round(9), kind="stable")[: 2 * count]
        near = near[shares[near] > _LEAST_SHARE]
        mixture = self.predictor if isinstance(self.predictor, Mixture) else None
        inner = mixture.predictor if mixture else self.predictor
        members = tuple(
            Pipeline((with_ones, Standardise(np.append(centres, 1 - position), widths)), inner)
            for position in positions(self.points, self.points[near])
        )
        blend = Blend(members, shares[near] / shares[near].sum()) if members[1:] else members[0]
        fixed = replace(mixture, predictor=blend) if mixture else blend
        slope = max(shares @ self.slopes, self.slopes.min())
        return AtPoint(fixed, float(slope), float(shares @ self.intercepts))

    def _block(self, x: Floats32) -> Floats:
        features, values = np.split(x, [self.centres.shape[1]], axis=1)
        out = np.empty((len(x), 1))
        for each in np.unique(values, axis=0):
            rows = np.flatnonzero((values == each).all(axis=1))
            predictor, slope, intercept = self.at(each)
            out[rows] = slope * predictor._block(features.take(rows, axis=0)) + intercept
        return out
