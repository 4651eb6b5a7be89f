"""Panels whose rows have names: horizontal bars and heat maps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.axes import PAD, inches, set_x_axis, set_x_title, set_y_title, write
from hepclass.render.drawing.extent import Scale, array, error_array, scale_over
from hepclass.render.drawing.layers import Entry, draw_layer, error_bars, shorten_verticals
from hepclass.render.drawing.legend import make_boxes, place_at_top
from hepclass.render.drawing.style import LEGEND_FONT_SIZE, TICK_FONT_SIZE, colors_of
from hepclass.render.drawing.text import (
    POINTS_PER_INCH,
    axis_title,
    fitted_size,
    literal,
    name_title,
    width,
)
from hepclass.render.figure import Axis, Bars, HeatMap, Panel, Reference

COLOR_BAR_ROOM = 1.05
_MOST_NAMED_ROWS = 60
_SLANT = 0.71  # sin 45°
_SLANTED = {"rotation": 45, "rotation_mode": "anchor", "ha": "right", "va": "center_baseline"}


class Names:
    """The labels along one side of a frame of `length` inches, and the room that they need."""

    def __init__(
        self, names: Sequence[str], axis: Axis, settings: PlotSettings, length: float
    ) -> None:
        stride = -(-len(names) // _MOST_NAMED_ROWS) or 1
        self.positions = np.arange(0, len(names), stride)
        self.labels = [name_title(name, axis, settings) for name in names[::stride]]
        pitch = length / max(len(self.labels), 1)
        self.size = min(TICK_FONT_SIZE - 1, 0.8 * pitch * POINTS_PER_INCH)
        self.width = max((width(label, self.size) for label in self.labels), default=0.0)
        self.slanted = self.width > 0.92 * pitch
        self.depth = _SLANT * self.width + 0.22 if self.slanted else 0.32


def bar_names(panel: Panel) -> list[str]:
    """The names of all bars, in order of first appearance."""
    bars = [layer for layer in panel.layers if isinstance(layer, Bars)]
    return list(dict.fromkeys(name for layer in bars for name in layer.names))


def draw_bars(axes: Axes, panel: Panel, settings: PlotSettings) -> None:
    names = bar_names(panel)
    bars = [layer for layer in panel.layers if isinstance(layer, Bars)]
    solid = sum(not layer.points for layer in bars)
    entries, ends = [], [np.zeros(1)] if solid else []
    for layer, colors in zip(panel.layers, colors_of(panel.layers), strict=True):
        if isinstance(layer, Bars):
            peers = [other for other in bars if other.points == layer.points]
            place = next(index for index, other in enumerate(peers) if other is layer)
            entries.append(_bars(axes, layer, colors[0], names, (place, len(peers))))
            ends += [array(layer.values) + sign * error_array(layer.error) for sign in (-1, 1)]
        else:
            entries += draw_layer(axes, layer, colors)
            ends += [array([layer.value, layer.until])] if isinstance(layer, Reference) else []
    scale = scale_over(panel.x, ends, margin=0.06)
    if (
        solid
        and panel.x.limits[0] is None
        and not scale.log
        and not any((end < 0).any() for end in ends)
    ):
        scale = Scale(0.0, scale.high, log=False)
    set_x_axis(axes, panel.x, scale, axis_title(panel.x, settings))
    boxes = make_boxes(axes, panel, [entry for entry in entries if entry.label])
    share = max(0.3, min((box.bottom for box in place_at_top(axes, boxes)), default=1.0))
    shorten_verticals(axes, share)
    bottom = len(names) - 0.3
    axes.set_ylim(bottom, bottom - (len(names) + 0.4) / share)
    _name_rows(axes, Names(names, panel.y, settings, inches(axes)[1] * share), panel.y, settings)


def _bars(axes: Axes, bars: Bars, color: str, names: list[str], slot: tuple[int, int]) -> Entry:
    place, places = slot
    thickness = 0.76 / places
    y = array([names.index(name) for name in bars.names]) + (place - (places - 1) / 2) * thickness
    values = array(bars.values)
    if bars.error is not None:
        error = error_array(bars.error)
        error_bars(
            axes, (values - error, y), (values + error, y), color if bars.points else "black"
        )
    if bars.points:
        return Entry(axes.plot(values, y, "o", color=color, zorder=2.3)[0], bars.label)
    # One polygon for all bars, joined along zero.
    corners = np.repeat(y, 4) + np.tile([-0.5, -0.5, 0.5, 0.5], len(y)) * thickness
    lengths = np.repeat(np.nan_to_num(values), 4) * np.tile([0, 1, 1, 0], len(y))
    return Entry(axes.fill_betweenx(corners, 0, lengths, facecolor=color, linewidth=0), bars.label)


def draw_heat_map(axes: Axes, panel: Panel, heat_map: HeatMap, settings: PlotSettings) -> None:
    values = array(heat_map.values).reshape(len(heat_map.rows), len(heat_map.columns))
    low, high = heat_map.limits
    shades = ScalarMappable(Normalize(low, high), "RdBu_r" if low == -high else "Blues")
    rows, columns = (np.arange(length + 1) - 0.5 for length in values.shape)
    mesh = axes.pcolormesh(columns, rows, values, vmin=low, vmax=high, cmap=shades.cmap)
    mesh.set_rasterized(values.size > 2500)
    across, up = inches(axes)
    names = Names(heat_map.columns, panel.x, settings, across)
    look = _SLANTED if names.slanted else {"ha": "center", "va": "top"}
    for position, label in zip(names.positions, names.labels, strict=True):
        write(
            axes, (position + 0.5) / values.shape[1] * across, -PAD, label, size=names.size, **look
        )
    axes.set(xlim=(columns[0], columns[-1]), ylim=(rows[-1], rows[0]))
    set_x_title(axes, axis_title(panel.x, settings), distance=names.depth)
    _name_rows(axes, Names(heat_map.rows, panel.y, settings, up), panel.y, settings)
    heading = literal("; ".join(line for line in (panel.title, *panel.notes) if line))
    size = fitted_size(heading, LEGEND_FONT_SIZE + 1, across)
    write(axes, 0, up + 0.09, heading, size=size)
    if max(values.shape) <= 12:
        _write_cells(axes, heat_map, shades)
    _color_bar(axes, heat_map, shades)


def _write_cells(axes: Axes, heat_map: HeatMap, shades: ScalarMappable) -> None:
    values = array(heat_map.values)
    room = 0.85 * inches(axes)[0] / len(heat_map.columns)
    size = fitted_size(format(-abs(heat_map.limits[1]), heat_map.format), TICK_FONT_SIZE, room)
    dark = shades.to_rgba(values)[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        words = format(values[row, column], heat_map.format)
        words = words.replace("-", "−" if words.strip("-0.%") else "")
        color = "white" if dark[row, column] else "black"
        axes.text(column, row, words, ha="center", va="center", size=size, color=color)


def _color_bar(axes: Axes, heat_map: HeatMap, shades: ScalarMappable) -> None:
    across, up = inches(axes)
    levels = np.linspace(*heat_map.limits, 64)[:, None]
    sides, heights = 1 + np.array([0.1, 0.26]) / across, np.linspace(0, 1, len(levels) + 1)
    bar = axes.pcolormesh(sides, heights, levels, cmap=shades.cmap)
    bar.set(transform=axes.transAxes, clip_on=False, edgecolor="face", linewidth=0.3)
    for height, value in zip(np.linspace(0, up, 5), np.linspace(*heat_map.limits, 5), strict=True):
        words = f"{value:.3g}".replace("-", "−")
        write(axes, across + 0.32, height - 0.055, words, size=LEGEND_FONT_SIZE)
    title = literal(heat_map.label)
    look = {"rotation": 90, "rotation_mode": "anchor", "ha": "right"}
    write(axes, across + 0.92, up, title, size=fitted_size(title, TICK_FONT_SIZE, up), **look)


def _name_rows(axes: Axes, names: Names, axis: Axis, settings: PlotSettings) -> None:
    bottom, top = axes.get_ylim()
    heights = (names.positions - bottom) / (top - bottom) * inches(axes)[1]
    for height, label in zip(heights, names.labels, strict=True):
        write(
            axes,
            -PAD,
            height - 0.35 * names.size / POINTS_PER_INCH,
            label,
            size=names.size,
            ha="right",
        )
    set_y_title(axes, axis_title(axis, settings), distance=names.width + 0.16)
