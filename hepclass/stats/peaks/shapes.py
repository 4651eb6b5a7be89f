"""Shapes of a peak, as functions of u = (x − mean) / width."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.config.peak import ShapeName

Span = tuple[float, float]
# Simpson's rule in asinh(u), which is fine in the core and reaches far into the tails.
_NODES = 1201
_SIMPSON = np.r_[1, np.tile([4, 2], _NODES // 2)[:-1], 1] / 3


def gaussian(u: Floats) -> Floats:
    return np.exp(-0.5 * u * u)


def crystal_ball(u: Floats, alpha: float, n: float) -> Floats:
    """A Gaussian that turns into a power law below u = −α, with a continuous slope.

    >>> crystal_ball(np.array([-3.0, 0.0, 3.0]), 1.0, 2.0).round(4)
    array([0.1516, 1.    , 0.0111])
    """
    return np.exp(_log_side(-u, alpha, n))


def double_crystal_ball(
    u: Floats, alpha_low: float, n_low: float, alpha_high: float, n_high: float
) -> Floats:
    low, high = _log_side(-np.minimum(u, 0), alpha_low, n_low), np.maximum(u, 0)
    return np.exp(low + _log_side(high, alpha_high, n_high))


def _log_side(u: Floats, alpha: float, n: float) -> Floats:
    beyond = np.maximum(u - alpha, 0)
    return np.asarray(-0.5 * np.minimum(u, alpha) ** 2 - n * np.log1p(alpha / n * beyond))


def voigtian(u: Floats, gamma: float) -> Floats:
    """A unit Gaussian folded with a Breit-Wigner of full width `gamma`."""
    return np.asarray(special.voigt_profile(u, 1.0, gamma / 2))


class TailParameter(NamedTuple):
    start: float
    low: float
    high: float


_ALPHA, _POWER = TailParameter(1.8, 0.2, 6.0), TailParameter(5.0, 1.0, 100.0)
TAILS: dict[ShapeName, dict[str, TailParameter]] = {
    "gaussian": {},
    "crystal_ball": {"alpha": _ALPHA, "n": _POWER},
    "double_crystal_ball": {
        "alpha_low": _ALPHA,
        "n_low": _POWER,
        "alpha_high": _ALPHA,
        "n_high": _POWER,
    },
    "voigtian": {"gamma": TailParameter(0.5, 0.0, 50.0)},
}
_FUNCTIONS: dict[ShapeName, Callable[..., Floats]] = {
    "gaussian": gaussian,
    "crystal_ball": crystal_ball,
    "double_crystal_ball": double_crystal_ball,
    "voigtian": voigtian,
}


@dataclass(frozen=True)
class PeakShape:
    """A peak that is normalised to 1 within `limits`."""

    name: ShapeName
    limits: Span
    mean: float
    width: float
    tails: Mapping[str, float] = field(default_factory=dict)

    def density(self, x: Floats) -> Floats:
        v, terms = self._nodes(self.limits)
        area = self.width * (v[1] - v[0]) * (terms @ _SIMPSON)
        return np.asarray(self._height((x - self.mean) / self.width) / area)

    def cumulative(self, x: Floats) -> Floats:
        """The share of the peak below x, counted from the lower limit. It goes on beyond both."""
        v, total = self._running_total
        # The nodes are evenly spaced, which spares the search that `np.interp` would make.
        place = (np.arcsinh((x - self.mean) / self.width) - v[0]) / (v[1] - v[0])
        place = np.fmin(np.fmax(place, 0), len(v) - 1.001)
        below = total[index := place.astype(np.intp)]
        return np.asarray(below + (place - index) * (total[index + 1] - below))

    @cached_property
    def resolution(self) -> float:
        """The σ of a Gaussian with the same height."""
        return float(1 / (np.sqrt(2 * np.pi) * self.density(np.array([self.mean]))[0]))

    @cached_property
    def _running_total(self) -> tuple[Floats, Floats]:
        low, high = self.limits
        v, terms = self._nodes((2 * low - high, 2 * high - low), 8 * _NODES)
        total = np.cumsum(terms) - terms / 2
        first, last = np.interp(
            np.arcsinh((np.array(self.limits) - self.mean) / self.width), v, total
        )
        return v, (total - first) / (last - first)

    def _nodes(self, limits: Span, count: int = _NODES) -> tuple[Floats, Floats]:
        low, high = np.arcsinh((np.array(limits) - self.mean) / self.width)
        v = np.linspace(low, high, count)
        return v, self._height(np.sinh(v)) * np.cosh(v)

    def _height(self, u: Floats) -> Floats:
        return _FUNCTIONS[self.name](u, **self.tails)
