"""Where a panel's content lies: the limits of its axes, and the room left for a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.render.figure import (
    Axis,
    Band,
    Histogram,
    Layer,
    Line,
    Numbers,
    Points,
    Reference,
    Rows,
    Stack,
)

_MARGIN = 0.05
_MOST_DECADES = 8


def array(values: Numbers | Rows | None, default: float = 0.0) -> Floats:
    return np.asarray(default if values is None else values, dtype=np.float64)


def error_array(errors: Numbers | None) -> Floats:
    return np.nan_to_num(array(errors))


def steps(edges: Numbers, *heights: Floats) -> list[Floats]:
    """The corners of a histogram's outline: x, then y for each of `heights`."""
    return [np.repeat(array(edges), 2)[1:-1], *(np.repeat(height, 2) for height in heights)]


class Trace(NamedTuple):
    """A layer's central values, with the range that its errors or its area cover."""

    x: Floats
    y: Floats
    low: Floats
    high: Floats


def trace(layer: Layer) -> Trace | None:
    match layer:
        case Line():
            y, error = array(layer.y), error_array(layer.error)
            return Trace(array(layer.x), y, y - error, y + error)
        case Points():
            y, down = array(layer.y), error_array(layer.error)
            up = down if layer.error_up is None else error_array(layer.error_up)
            return Trace(array(layer.x), y, y - down, y + up)
        case Histogram() | Stack():
            y = array(layer.values).reshape(-1, len(layer.edges) - 1).sum(axis=0)
            error = error_array(layer.error)
            return Trace(*steps(layer.edges, y, y - error, y + error))
        case Band():
            low, high = array(layer.low), array(layer.high)
            if len(layer.x) > len(low):
                return Trace(*steps(layer.x, (low + high) / 2, low, high))
            return Trace(array(layer.x), (low + high) / 2, low, high)
    return None


@dataclass(frozen=True)
class Scale:
    """An axis's range, and where values fall on it as fractions of its length."""

    low: float
    high: float
    log: bool

    def fraction(self, values: Floats) -> Floats:
        low, high = self._linear(np.array([self.low, self.high]))
        return np.asarray((self._linear(values) - low) / (high - low))

    def stretched(self, start: float, stop: float) -> "Scale":
        """The scale that runs between these fractions of this one."""
        low, high = self._linear(np.array([self.low, self.high]))
        ends = low + (high - low) * np.array([start, stop])
        first, last = 10.0 ** np.clip(ends, -300, 300) if self.log else ends
        return Scale(float(first), float(last), self.log)

    def _linear(self, values: Floats) -> Floats:
        return np.log10(np.maximum(values, 1e-300)) if self.log else values


def x_scale(axis: Axis, layers: Sequence[Layer]) -> Scale:
    values = [found.x for found in map(trace, layers) if found] + _references(layers, "x")
    for layer in layers:
        if isinstance(layer, Points):
            values += [array(layer.x) + sign * error_array(layer.x_error) for sign in (-1, 1)]
    binned = any(isinstance(layer, Histogram | Stack) for layer in layers)
    marked = any(
        (isinstance(layer, Points) and layer.x_error is None)
        or (isinstance(layer, Line) and layer.markers)
        for layer in layers
    )
    return scale_over(axis, values, margin=_MARGIN if marked and not binned else 0.0)


def y_scale(axis: Axis, layers: Sequence[Layer]) -> Scale:
    traces = [found for found in map(trace, layers) if found]
    central = [found.y for found in traces]
    # On a logarithmic axis an error bar that reaches nearly zero must not set the range.
    lows = [np.maximum(found.low, found.y / 2) if axis.log else found.low for found in traces]
    values = [*central, *lows, *(found.high for found in traces), *_references(layers, "y")]
    binned = any(isinstance(layer, Histogram | Stack) for layer in layers)
    if (
        binned
        and not axis.log
        and axis.limits[0] is None
        and not any((y < 0).any() for y in central)
    ):
        axis = Axis(limits=(0.0, axis.limits[1]))
    if axis.log:  # Leave the backgrounds some height even in their emptiest bin.
        stacks = [layer for layer in layers if isinstance(layer, Stack)]
        values += [
            array(each.values[: len(each.labels) - each.signals]).sum(axis=0) / 3 for each in stacks
        ]
    return scale_over(axis, values, margin=_MARGIN)


def scale_over(axis: Axis, values: Sequence[Floats], *, margin: float) -> Scale:
    """The axis's own limits where it has them, else the range of the values with a margin."""
    given = [end if end is not None and (end > 0 or not axis.log) else None for end in axis.limits]
    seen = np.concatenate([np.ravel(part) for part in (*values, array(given))])
    seen = seen[np.isfinite(seen) & ((seen > 0) | (not axis.log))]
    low, high = (float(seen.min()), float(seen.max())) if len(seen) else (1.0, 1.0)
    if axis.log:
        low = max(low, high / 10**_MOST_DECADES)
    low, high = (
        end if fixed is None else fixed for end, fixed in zip((low, high), given, strict=True)
    )
    if high - low <= 1e-12 * abs(high):
        spread = abs(high) / 2 or 1.0
        return Scale(low - (spread if given[0] is None else 0), high + spread, axis.log)
    start, stop = (margin if fixed is None else 0.0 for fixed in given)
    return Scale(low, high, axis.log).stretched(-start, 1 + stop)


def _references(layers: Sequence[Layer], axis: str) -> list[Floats]:
    return [
        array([layer.value, layer.until])
        for layer in layers
        if isinstance(layer, Reference) and layer.axis == axis
    ]


class Ink(NamedTuple):
    """Vertical strokes that cover what is drawn, in fractions of the axes."""

    x: Floats
    low: Floats
    high: Floats

    def top(self, left: float, right: float) -> float:
        """How high the content reaches between two x."""
        return float(self.high[(self.x >= left) & (self.x <= right)].max(initial=0.0))

    def touches(self, left: float, right: float, bottom: float, top: float) -> bool:
        inside = (self.x >= left) & (self.x <= right)
        return bool((inside & (self.high >= bottom) & (self.low <= top)).any())


def ink(layers: Sequence[Layer], x: Scale, y: Scale) -> Ink:
    strokes = [np.empty((3, 0))]
    for layer in layers:
        if isinstance(layer, Reference) and layer.axis == "y":
            ends = y.fraction(array([layer.value, layer.until]))
            strokes.append(_joined(np.array([[0, 1], [ends[0]] * 2, [np.fmax(*ends)] * 2])))
        elif found := trace(layer):
            stroke = np.array([x.fraction(found.x), y.fraction(found.low), y.fraction(found.high)])
            if isinstance(layer, Stack) or (isinstance(layer, Histogram) and layer.filled):
                stroke[1] = 0
            strokes.append(stroke if isinstance(layer, Points) else _joined(stroke))
    every = np.concatenate(strokes, axis=1)
    every = every[:, np.isfinite(every).all(axis=0)]
    return Ink(every[0], every[1], np.minimum(every[2], 1.0))


def _joined(stroke: Floats) -> Floats:
    """More strokes along the straight lines between the given ones."""
    known = np.arange(stroke.shape[1])
    if len(known) < 2:
        return stroke
    between = np.union1d(known, np.linspace(0, known[-1], min(40 * len(known), 4000)))
    return np.array([np.interp(between, known, row) for row in stroke])
