"""The three kinds of panel: numbers on both axes, named bars, and a heat map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from hepclass.arrays import Floats
from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.axes import label_axis, set_range
from hepclass.render.drawing.layers import LegendEntry, array, bar_names, draw_layers, errors
from hepclass.render.drawing.legend import add_legend
from hepclass.render.drawing.text import literal, shrink_to_fit
from hepclass.render.figure import (
    Axis,
    Band,
    HeatMap,
    Histogram,
    Layer,
    Line,
    Panel,
    Points,
    Reference,
    Stack,
)


def frame_size(panel: Panel, *, alone: bool) -> tuple[float, float]:
    """The width and the height of a panel's frame, in inches."""
    width, height = (5.2, 4.0) if alone else (4.1, 3.2)
    if heat_map := _heat_map_of(panel):
        side = min(max(height, 0.38 * max(len(heat_map.rows), len(heat_map.columns))), 6.5)
        return side, side
    if names := bar_names(panel.layers):
        rows = len(names) * (0.2 + 0.07 * len(panel.layers))
        text_lines = max(min(len(panel.layers), 5), len(panel.notes) + 1)
        return width, min(max(rows, 1.8), 10.0) + 0.22 * text_lines + 0.3
    return width, max(height * (1.2 if panel.ratio else 1.0), min(0.33 * len(panel.y.ticks), 10.0))


def draw_panel(page: Figure, cell: SubplotSpec, panel: Panel, settings: PlotSettings) -> None:
    if panel.ratio:
        parts = cell.subgridspec(2, 1, height_ratios=(3.1, 1), hspace=0.1)
        axes, lowest = parts.subplots(sharex=True, squeeze=False).flat
        page.align_ylabels([axes, lowest])
        lowest.set_ymargin(0.12)
        _draw_with_y_range(lowest, panel.ratio.y, panel.ratio.layers)
        label_axis(lowest.yaxis, panel.ratio.y, settings)
    else:
        axes = lowest = page.add_subplot(cell)
    x, y = panel.x, panel.y
    if heat_map := _heat_map_of(panel):
        x, y = _named(x, heat_map.columns), _named(y, heat_map.rows)
        _draw_heat_map(axes, panel, heat_map)
    else:
        if names := bar_names(panel.layers):
            y, entries = _named(y, names), draw_layers(axes, panel.layers)
            axes.set(xmargin=0.06, ylim=(len(names) - 0.3, -0.7))
            axes.tick_params(axis="y", length=0)
        else:
            entries = _draw_with_y_range(axes, y, panel.layers)
            axes.set_xmargin(0.05 if _needs_margin(panel.layers) else 0.0)
        set_range(axes.xaxis, x)
        add_legend(axes, panel, entries)
    label_axis(lowest.xaxis, x, settings)
    label_axis(axes.yaxis, y, settings)


def _heat_map_of(panel: Panel) -> HeatMap | None:
    return next((layer for layer in panel.layers if isinstance(layer, HeatMap)), None)


def _named(axis: Axis, names: Sequence[str]) -> Axis:
    return replace(axis, ticks=list(enumerate(names)))


def _binned(layers: Sequence[Layer]) -> bool:
    return any(isinstance(layer, Histogram | Stack) for layer in layers)


def _needs_margin(layers: Sequence[Layer]) -> bool:
    """Whether a marker could lie on the left or the right edge."""
    return not _binned(layers) and any(
        each.x_error is None if isinstance(each, Points) else getattr(each, "markers", False)
        for each in layers
    )


def _draw_with_y_range(axes: Axes, axis: Axis, layers: Sequence[Layer]) -> list[LegendEntry]:
    """Histograms start at zero, unless the axis is logarithmic or a value is negative."""
    for layer in layers if axis.log else ():
        if isinstance(layer, Points) and layer.color == "data":
            _mark_empty_bins(axes, layer)
    layers = [_visible_on_log(each) if axis.log else each for each in layers]
    entries = draw_layers(axes, layers)
    lows = np.concatenate([[], *(np.ravel(_lowest_values(layer)) for layer in layers)])
    if _binned(layers) and not axis.log and axis.limits[0] is None and not (lows < 0).any():
        axis = replace(axis, limits=(0.0, axis.limits[1]))
    set_range(axes.yaxis, axis, lowest=min(lows[lows > 0], default=None))
    return entries


def _mark_empty_bins(axes: Axes, points: Points) -> None:
    """On a logarithmic axis, zero events are a triangle that points off the lower edge."""
    if len(x := array(points.x)[array(points.y) == 0]):
        along = axes.get_xaxis_transform()
        axes.plot(x, np.full(len(x), 0.025), "kv", transform=along, markersize=5, zorder=5)


def _visible_on_log(layer: Layer) -> Layer:
    """A logarithmic axis cannot show a point at zero, and its error bar alone would mislead."""
    if isinstance(layer, Points):
        return replace(layer, y=np.where(array(layer.y) > 0, array(layer.y), np.nan))
    return layer


def _lowest_values(layer: Layer) -> Floats:
    """What must be in view. An error bar that nearly reaches zero must not set a log range."""
    match layer:
        case Line() | Points() | Histogram():
            y = array(layer.values if isinstance(layer, Histogram) else layer.y)
            return np.maximum(y - errors(layer.error), y / 2)
        case Stack():  # The backgrounds keep some height, even in their emptiest bin.
            return array(array(layer.values[: len(layer.labels) - layer.signals]).sum(axis=0) / 3)
        case Band():
            return np.maximum(array(layer.low), array(layer.high) / 4)
    return array(layer.value if isinstance(layer, Reference) and layer.axis == "y" else None)


def _draw_heat_map(axes: Axes, panel: Panel, heat_map: HeatMap) -> None:
    values = array(heat_map.values).reshape(len(heat_map.rows), len(heat_map.columns))
    low, high = heat_map.limits
    rows, columns = (np.arange(length + 1) - 0.5 for length in values.shape)
    colors = "RdBu_r" if low == -high else "Blues"
    mesh = axes.pcolormesh(columns, rows, values, vmin=low, vmax=high, cmap=colors)
    mesh.set_rasterized(values.size > 2500)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    bar = axes.figure.colorbar(mesh, axes.inset_axes((1.025, 0, 0.04, 1)))
    bar.ax.tick_params(length=3, direction="out", labelsize=11)
    bar.minorticks_off()
    bar.set_label(literal(heat_map.label), size=12)
    heading = "; ".join(literal(line) for line in (panel.title, *panel.notes) if line)
    shrink_to_fit(axes.set_title(heading, loc="left"), axes.bbox.width)
    if max(values.shape) > 12:
        return
    dark = mesh.to_rgba(values)[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        words = format(values[row, column], heat_map.format)
        words = words.replace("-", "−" if words.strip("-0.%") else "")  # Never "−0".
        color = "white" if dark[row, column] else "black"
        text = axes.text(column, row, words, ha="center", va="center", size=11.5, color=color)
        shrink_to_fit(text, 0.9 * axes.bbox.width / len(heat_map.columns))
