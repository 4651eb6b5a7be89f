"""The functions of an event's margin and features that a discriminant is a sum of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.jit import kernel
from hepclass.learners.scaling import distinct_missing_patterns, gaussian_map
from hepclass.predictors.base import Step
from hepclass.predictors.discriminant import Correction, impurity, interpolated
from hepclass.predictors.steps import Gaussianise, Impute, Select

_LEVEL_KNOTS, _SLOPE_KNOTS, _KNOT_SIGMAS = 12, 3, 2.2
_MOST_FEATURES = 100
# Products of two features need this many events for each term, and add at most so many terms.
_EVENTS_PER_PRODUCT, _MOST_PRODUCTS = 300, 530


@dataclass(frozen=True, eq=False)
class Basis:
    """In the order of the terms of `Correction`: gain, level, slopes, cubic and products."""

    steps: tuple[Step, ...]
    prior: float
    level_knots: Floats
    slope_knots: Floats
    reach: int
    """With how many features, from itself on, each one is multiplied."""

    @property
    def width(self) -> int:
        return self.steps[-1].n_outputs

    @cached_property
    def ends(self) -> Ints:
        """Where each kind of term ends."""
        products = np.minimum(self.reach, self.width - np.arange(self.width)).sum()
        slopes = len(self.slope_knots) * self.width
        return np.cumsum([1, len(self.level_knots), slopes, self.width, products])

    def mapped(self, x: Floats32) -> Floats32:
        for step in self.steps:
            x = step.transform(x)
        return x

    def values(self, margin: Floats, mapped: Floats32, factor: Floats, out: Floats32) -> None:
        """Write each event's functions, times its `factor`, to the first columns of `out`."""
        level, slope = (
            interpolated(margin, knots, np.arange(len(knots), dtype=np.float64))
            for knots in (self.level_knots, self.slope_knots)
        )
        envelope = impurity(margin, self.prior)
        out[:, 0] = factor * (1 - envelope)
        sizes = (len(self.level_knots), len(self.slope_knots), self.reach)
        _write_terms(mapped, level, slope, factor * envelope, *sizes, out)

    def correction(self, coefficients: Floats) -> Correction:
        (gain,), level, slopes, cubic, pairs = np.split(coefficients, self.ends[:-1])
        products = np.zeros((self.width, self.reach))
        products[np.add.outer(range(self.width), range(self.reach)) < self.width] = pairs
        # The basis has g² − 1 and g³ − 3g, which hardly overlap with its other terms.
        level, slopes = level - products[:, 0].sum(), slopes.reshape(-1, self.width) - 3 * cubic
        knots = self.level_knots, self.slope_knots
        return Correction(self.prior, gain, knots[0], level, knots[1], slopes, cubic, products)


def make_basis(x: Floats32, margin: Floats, prior: float, events: int) -> Basis | None:
    """From some signal and background events, of so many in all. None if the margin is constant."""
    level_knots, slope_knots = (
        np.unique(np.quantile(margin, ndtr(np.linspace(-_KNOT_SIGMAS, _KNOT_SIGMAS, n))))
        for n in (_LEVEL_KNOTS, _SLOPE_KNOTS)
    )
    if len(slope_knots) < 2:
        return None
    steps: list[Step] = []
    if x.shape[1] > _MOST_FEATURES:
        steps.append(Select(x.shape[1], _most_telling(x, margin)))
        x = steps[0].transform(x)
    knots, values = zip(*map(gaussian_map, x.T), strict=True)
    flagged = np.array(distinct_missing_patterns(x))
    steps += [
        Gaussianise(np.array(knots), np.array(values)),
        Impute(np.zeros(len(knots), "f4"), flagged),
    ]
    width = steps[-1].n_outputs
    affordable = width * (width + 1) / 2 <= min(events / _EVENTS_PER_PRODUCT, _MOST_PRODUCTS)
    return Basis(tuple(steps), prior, level_knots, slope_knots, width if affordable else 1)


def _most_telling(x: Floats32, margin: Floats) -> Ints:
    ranks = x.argsort(axis=0).argsort(axis=0) - len(x) / 2
    following = np.abs((margin.argsort().argsort() - len(x) / 2) @ ranks)
    return np.sort(np.argsort(-following, kind="stable")[:_MOST_FEATURES])


@kernel
def _write_terms(
    g: Floats32,
    level: Floats,
    slope: Floats,
    envelope: Floats,
    levels: int,
    slopes: int,
    reach: int,
    out: Floats32,
) -> None:
    width, three = g.shape[1], np.float32(3)
    for event in range(len(g)):
        own, size, row = g[event], np.float32(envelope[event]), out[event, 1:]
        for knot in range(levels):
            row[knot] = size * max(1 - abs(level[event] - knot), 0.0)
        row = row[levels:]
        for knot in range(slopes):
            hat = np.float32(size * max(1 - abs(slope[event] - knot), 0.0))
            for i in range(width):
                row[i] = hat * own[i]
            row = row[width:]
        for i in range(width):
            row[i] = size * own[i] * (own[i] * own[i] - three)
        row = row[width:]
        for i in range(width):
            others, scaled = own[i : i + reach], size * own[i]
            for k in range(len(others)):
                row[k] = scaled * others[k]
            row[0] -= size
            row = row[len(others) :]
