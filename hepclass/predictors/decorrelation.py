"""Tables that replace a margin by its quantile among one class's events with equal spectators."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.jit import kernel
from hepclass.predictors.base import require, set_array

_MOST_AXES = 4


@dataclass(frozen=True, eq=False)
class GridDecorrelation:
    """Map a margin to the log-odds of its quantile, at any point of a grid of spectators.

    Axis a has `sizes[a]` knots, and `knots` holds those of all axes in a row. Each axis has one
    more node after its knots, for NaN. `quantiles` has a row for each node, with the last axis
    running fastest: the margins below which the class has the fractions sigmoid(levels).

    An event's row is interpolated linearly between the knots, and held beyond them. With j the last
    quantile ≤ margin, the result is linear between levels j and j + 1. Beyond the first and the
    last quantile it continues with slope 1, so the tails keep their order.
    """

    sizes: Ints
    knots: Floats
    levels: Floats
    quantiles: Floats

    def __post_init__(self) -> None:
        set_array(self, "sizes", np.int64, (None,))
        set_array(self, "levels", np.float64, (None,))
        require(
            0 < len(self.sizes) <= _MOST_AXES
            and ((self.sizes > 0) & (self.sizes < 2**15)).all()
            and len(self.levels),
            "the decorrelation table is empty, or too large",
        )
        set_array(self, "knots", np.float64, (int(self.sizes.sum()),))
        set_array(self, "quantiles", np.float64, (int((self.sizes + 1).prod()), len(self.levels)))
        require(
            all((np.diff(values) > 0).all() for values in (*self.axes, self.levels))
            and (np.diff(self.quantiles) >= 0).all(),
            "the decorrelation table is not sorted",
        )

    @property
    def grid(self) -> "GridDecorrelation":
        return self

    @property
    def axes(self) -> list[Floats]:
        """The knots of each spectator."""
        return np.split(self.knots, np.cumsum(self.sizes)[:-1])

    def apply(self, margin: Floats, spectator: Floats) -> Floats:
        """`spectator` is events by axes. With one axis, it may be flat."""
        require(
            spectator.size == len(margin) * len(self.sizes) and len(spectator) == len(margin),
            "each event needs one value of each spectator",
        )
        columns = spectator.reshape(len(margin), len(self.sizes)).T
        position = np.empty(columns.shape)
        for own, values, knots in zip(position, columns, self.axes, strict=True):
            own[:] = np.interp(values, knots, np.arange(len(knots)))
            own[np.isnan(values)] = len(knots)
        out = np.array(margin, np.float64)
        _to_levels(position, self.sizes, self.levels, self.quantiles, out)
        return out


@dataclass(frozen=True, eq=False)
class Decorrelation:
    """The table for one spectator: `quantiles` at its `knots`, and `missing` for NaN."""

    knots: Floats
    levels: Floats
    quantiles: Floats
    missing: Floats

    def __post_init__(self) -> None:
        set_array(self, "knots", np.float64, (None,))
        set_array(self, "levels", np.float64, (None,))
        set_array(self, "quantiles", np.float64, (len(self.knots), len(self.levels)))
        set_array(self, "missing", np.float64, self.levels.shape)
        _ = self.grid  # It checks the rest.

    @cached_property
    def grid(self) -> GridDecorrelation:
        rows = np.vstack([self.quantiles, self.missing])
        return GridDecorrelation(np.array([len(self.knots)]), self.knots, self.levels, rows)

    def apply(self, margin: Floats, spectator: Floats) -> Floats:
        return self.grid.apply(margin, spectator)


@kernel
def _to_levels(
    position: Floats, sizes: Ints, levels: Floats, quantiles: Floats, margin: Floats
) -> None:
    """Replace each margin by its level. `position` is axes by events, counted in nodes."""
    node, share = np.empty(1 << len(sizes), np.int64), np.empty(1 << len(sizes))
    row, last = np.empty(len(levels)), len(levels) - 1
    for event in range(len(margin)):
        node[0], share[0], corners = 0, 1.0, 1
        for axis in range(len(sizes)):
            below = int(position[axis, event])
            fraction = position[axis, event] - below
            for corner in range(corners):
                node[corner] = node[corner] * (sizes[axis] + 1) + below
                node[corners + corner] = node[corner] + 1
                share[corners + corner] = share[corner] * fraction
                share[corner] *= 1 - fraction
            corners *= 2 if fraction > 0 else 1
        for level in range(len(levels)):
            row[level] = 0
        for corner in range(corners):
            own, weight = quantiles[node[corner]], share[corner]
            for level in range(len(levels)):
                row[level] += weight * own[level]
        value, lower = margin[event], 0
        for level in range(1, len(levels)):
            lower += row[level] <= value
        upper = min(lower + 1, last)
        run = row[upper] - row[lower]
        slope = (levels[upper] - levels[lower]) / run if run > 0 and value >= row[lower] else 1.0
        margin[event] = levels[lower] + slope * (value - row[lower])
