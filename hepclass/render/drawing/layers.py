"""Drawing each kind of layer on numeric axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from hepclass.arrays import Floats
from hepclass.render.drawing.extent import Trace, array, error_array, steps, trace
from hepclass.render.drawing.style import colors_of
from hepclass.render.figure import Band, Histogram, Layer, Line, Points, Reference, Stack

_HATCHED: dict[str, Any] = {"facecolor": "none", "hatch": "/////", "linewidth": 0}


class Entry(NamedTuple):
    """A line of the legend."""

    handle: Artist | tuple[Artist, ...]
    label: str


def draw_layers(axes: Axes, layers: Sequence[Layer]) -> list[Entry]:
    entries = [
        entry
        for layer, colors in zip(layers, colors_of(layers), strict=True)
        for entry in draw_layer(axes, layer, colors)
    ]
    return [entry for entry in entries if entry.label]


def draw_layer(axes: Axes, layer: Layer, colors: list[str]) -> list[Entry]:
    if isinstance(layer, Reference):
        return _reference(axes, layer, colors[0])
    found = trace(layer)
    match layer, found:
        case Line() as line, Trace() as path:
            return _line(axes, line, path, colors[0])
        case Histogram() as histogram, Trace() as path:
            return _histogram(axes, histogram, path, colors[0])
        case Stack() as stack, Trace() as path:
            return _stack(axes, stack, path, colors)
        case Points() as points, Trace() as path:
            return _points(axes, points, path, colors[0])
        case Band() as band, Trace() as path:
            look = _HATCHED | {"edgecolor": colors[0]} if band.hatched else _tint(colors[0], band)
            return [Entry(axes.fill_between(path.x, path.low, path.high, **look), band.label)]
    raise TypeError(f"{layer.kind} cannot share a panel with layers on numeric axes")


def error_bars(axes: Axes, starts: Sequence[Floats], ends: Sequence[Floats], color: str) -> None:
    """Segments between (x, y) pairs, as one broken line, which is far cheaper than `errorbar`."""
    x, y = (
        np.column_stack([start, end, np.full(len(start), np.nan)]).ravel()
        for start, end in zip(starts, ends, strict=True)
    )
    axes.plot(x, y, color=color, linewidth=1.1, solid_capstyle="butt", zorder=2.2)


def _tint(color: str, layer: Band | Reference) -> dict[str, Any]:
    limit_band = layer.color in ("one_sigma", "two_sigma")
    return {
        "facecolor": to_rgba(color, 1.0 if limit_band else 0.2),
        "linewidth": 0,
        "zorder": 0.9,
    }


def _line(axes: Axes, line: Line, path: Trace, color: str) -> list[Entry]:
    if line.error is not None:
        axes.fill_between(path.x, path.low, path.high, color=color, alpha=0.22, linewidth=0)
    marker = "o" if line.markers or len(path.x) == 1 else ""
    (drawn,) = axes.plot(path.x, path.y, color=color, linestyle=line.dash, marker=marker)
    return [Entry(drawn, line.label)]


def _histogram(axes: Axes, histogram: Histogram, path: Trace, color: str) -> list[Entry]:
    (outline,) = axes.plot(
        path.x, path.y, color=color, linestyle=histogram.dash, solid_joinstyle="miter"
    )
    if histogram.error is not None:
        centres = (path.x[::2] + path.x[1::2]) / 2
        error_bars(axes, (centres, path.low[::2]), (centres, path.high[::2]), color)
    if not histogram.filled:
        return [Entry(outline, histogram.label)]
    outline.set_linewidth(1.1)
    area = axes.fill_between(path.x, 0, path.y, facecolor=to_rgba(color, 0.3), linewidth=0)
    return [Entry(area, histogram.label)]


def _stack(axes: Axes, stack: Stack, total: Trace, colors: list[str]) -> list[Entry]:
    tops = np.cumsum(array(stack.values).reshape(-1, len(stack.edges) - 1), axis=0)
    x, *levels = steps(stack.edges, np.zeros(len(stack.edges) - 1), *tops)
    entries = [
        Entry(axes.fill_between(x, below, above, facecolor=color, linewidth=0), label)
        for below, above, color, label in zip(
            levels, levels[1:], colors, stack.labels, strict=False
        )
    ][::-1]
    axes.plot(x, total.y, color="black", linewidth=0.7, zorder=1.1)
    if stack.error is not None:
        band = axes.fill_between(x, total.low, total.high, edgecolor="#444444", **_HATCHED)
        entries.append(Entry(band, stack.error_label))
    return entries


def _points(axes: Axes, points: Points, path: Trace, color: str) -> list[Entry]:
    face = "white" if points.hollow else color
    (markers,) = axes.plot(path.x, path.y, "o", color=color, markerfacecolor=face, zorder=2.3)
    markers.set_markersize(4.5 if len(path.x) < 60 else 3)
    if points.x_error is not None:
        half = error_array(points.x_error)
        error_bars(axes, (path.x - half, path.y), (path.x + half, path.y), color)
    if points.error is None and points.error_up is None:
        return [Entry(markers, points.label)]
    error_bars(axes, (path.x, path.low), (path.x, path.high), color)
    bar = Line2D([], [], color=color, linestyle="", marker="|", markersize=11)
    return [Entry((bar, markers), points.label)]


def _reference(axes: Axes, reference: Reference, color: str) -> list[Entry]:
    if reference.value is None:
        return []
    drawn: Artist
    if reference.until is None:
        rule = axes.axvline if reference.axis == "x" else axes.axhline
        drawn = rule(reference.value, color=color, linestyle=reference.dash, linewidth=1.1)
        drawn.set_zorder(1.5)
    else:
        stripe = axes.axvspan if reference.axis == "x" else axes.axhspan
        drawn = stripe(reference.value, reference.until, **_tint(color, reference))
    drawn.set_gid(reference.axis)
    return [Entry(drawn, reference.label)]


def shorten_verticals(axes: Axes, top: float) -> None:
    """End the vertical reference lines and stripes at a fraction of the height."""
    for line in axes.lines:
        if line.get_gid() == "x":
            line.set_ydata([0, top])
    for patch in axes.patches:
        if patch.get_gid() == "x":
            patch.set(height=top)
