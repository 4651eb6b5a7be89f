"""Each kind of layer, drawn with matplotlib or mplhep."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, zip_longest
from typing import Any, TypeAlias

import matplotlib
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.tri import Triangulation

from hepclass.arrays import Floats
from hepclass.render.drawing.text import literal
from hepclass.render.figure import (
    Band,
    Bars,
    Color,
    Contour,
    Dots,
    Histogram,
    Layer,
    Line,
    Points,
    Reference,
    Stack,
    Surface,
)
from hepclass.render.palette import PALETTE, ROLES, background_colors

# A line of the legend: what matplotlib drew, and its label.
LegendEntry: TypeAlias = tuple[Any, str]
VERTICAL = "vertical"  # The id of lines and stripes that end below the legend.


def array(values: Any) -> Floats:
    """Numbers as an array, with NaN for None."""
    return np.asarray(values, dtype=np.float64)


def errors(values: Any) -> Floats:
    """The sizes of errors, with zero for those that are not known."""
    return np.abs(np.nan_to_num(array(values), posinf=0.0))


def bar_names(layers: Sequence[Layer]) -> list[str]:
    """The names of all bars, in order of first appearance."""
    return list(
        dict.fromkeys(name for each in layers if isinstance(each, Bars) for name in each.names)
    )


def draw_layers(axes: Axes, layers: Sequence[Layer]) -> list[LegendEntry]:
    """Layers without a colour of their own take the free ones in turn."""
    wanted = [getattr(each, "rgb", None) or _color(getattr(each, "color", None)) for each in layers]
    free = cycle([color for color in PALETTE if color not in wanted] or PALETTE)
    draw: dict[str, Callable[[Axes, Any, str], Any]] = {
        "line": _line,
        "histogram": _histogram,
        "points": _points,
        "dots": _dots,
        "surface": _surface,
        "contour": _contour,
        "band": _band,
        "reference": _reference,
        "bars": partial(_bars, layers),
    }
    entries: list[LegendEntry] = []
    for layer, color in zip(layers, wanted, strict=True):
        if isinstance(layer, Stack):
            entries += _stack(axes, layer) if layer.labels else []
        else:
            entries.append((draw[layer.kind](axes, layer, color or next(free)), layer.label))
    return [(drawn, label) for drawn, label in entries if drawn is not None and label]


def _color(color: Color) -> str | None:
    return PALETTE[color % len(PALETTE)] if isinstance(color, int) else ROLES.get(color or "")


def _line(axes: Axes, line: Line, color: str) -> Any:
    x, y, error = array(line.x), array(line.y), errors(line.error)
    if line.error is not None:
        axes.fill_between(x, y - error, y + error, color=color, alpha=0.22, linewidth=0)
    marker = "o" if line.markers or len(x) == 1 else ""
    return axes.plot(x, y, color=color, linestyle=line.dash, marker=marker)[0]


def _histogram(axes: Axes, histogram: Histogram, color: str) -> Any:
    bins = {"H": array(histogram.values), "bins": array(histogram.edges), "ax": axes}
    error = None if histogram.error is None else errors(histogram.error)
    width = 1.1 if histogram.filled else 1.7
    (drawn,) = mplhep.histplot(
        **bins, yerr=error, edges=False, color=color, linestyle=histogram.dash, lw=width, zorder=2
    )
    if histogram.filled:
        (drawn,) = mplhep.histplot(**bins, histtype="fill", color=color, alpha=0.3, linewidth=0)
    return drawn.stairs


def _stack(axes: Axes, stack: Stack) -> list[LegendEntry]:
    """Colours go by name, so that a process keeps its colour at any place in the stack."""
    backgrounds, red = stack.labels[: len(stack.labels) - stack.signals], ROLES["signal"]
    by_name = background_colors(backgrounds)
    usual = [by_name[name] for name in backgrounds] + [red] * stack.signals
    colors = [own or color for own, color in zip_longest(stack.rgbs, usual)]
    rows, edges = array(stack.values), array(stack.edges)
    total, error = rows.sum(axis=0), errors(stack.error)
    areas = mplhep.histplot(list(rows), edges, stack=True, histtype="fill", color=colors, ax=axes)
    mplhep.histplot(total, edges, edges=False, color="black", linewidth=0.7, ax=axes)
    # mplhep returns the top of the stack first, which is also the order of the legend.
    entries = [(area.stairs, label) for area, label in zip(areas, stack.labels[::-1], strict=True)]
    if stack.error is not None:
        band = Band(edges, total - error, total + error, hatched=True)
        entries.append((_band(axes, band, "#444444"), stack.error_label))
    return entries


def _points(axes: Axes, points: Points, color: str) -> Any:
    y, down = array(points.y), errors(points.error)
    up = down if points.error_up is None else errors(points.error_up)
    has_error = points.error is not None or points.error_up is not None
    return axes.errorbar(
        array(points.x),
        y,
        yerr=np.stack(np.broadcast_arrays(down, up)) if has_error else None,
        xerr=None if points.x_error is None else errors(points.x_error),
        fmt="o",
        color=color,
        markerfacecolor="white" if points.hollow else color,
        markersize=4.5 if len(y) < 60 else 3,
        elinewidth=1.1,
    )


def _dots(axes: Axes, dots: Dots, color: str) -> Any:
    x, y = array(dots.x), array(dots.y)
    if dots.shade is None:
        look: dict[str, Any] = {"markersize": 3, "markeredgewidth": 0, "alpha": 0.45, "zorder": 1}
        return axes.plot(x, y, "o", color=color, rasterized=True, **look)[0]
    colors = matplotlib.colormaps["viridis"].with_extremes(bad="#b0b0b0")
    look = {"vmin": 0, "vmax": 1, "linewidths": 0, "plotnonfinite": True, "rasterized": True}
    cloud = axes.scatter(x, y, 6, array(dots.shade), cmap=colors, **look)
    bar = axes.figure.colorbar(cloud, axes.inset_axes((1.025, 0, 0.03, 1)))
    bar.set_ticks([0.04, 0.96], labels=["Low", "High"], size=11)
    bar.ax.tick_params(which="both", length=0)
    bar.set_label(literal(dots.label), size=12, loc="center", labelpad=-20)
    return None


def _triangles(layer: Surface | Contour, *, log: bool) -> tuple[Triangulation, Floats] | None:
    """Of the points that have a value. They are joined with both axes scaled alike."""
    x, y, values = array(layer.x), array(layer.y), array(layer.values)
    known = np.isfinite(values) & (values > (0 if log else -np.inf))
    x, y, values = x[known], y[known], values[known]
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return None
    scaled = np.array([(each - each[0]) / np.ptp(each) for each in (x, y)])
    if np.linalg.matrix_rank(scaled, tol=1e-6) < 2:
        return None
    mesh = Triangulation(x, y, Triangulation(*scaled).triangles)
    return mesh, np.log10(values) if log else values


def _surface(axes: Axes, surface: Surface, _: str) -> None:
    if not (found := _triangles(surface, log=surface.log)):
        return
    # Light colours, on which the contours stay clear.
    colors = matplotlib.colormaps["YlGnBu"](np.linspace(0.02, 0.62, 32))
    area = axes.tricontourf(*found, 24, cmap=LinearSegmentedColormap.from_list("", colors))
    axes.plot(found[0].x, found[0].y, ".", color=ROLES["neutral"], markersize=3)
    bar = axes.figure.colorbar(area, axes.inset_axes((1.025, 0, 0.03, 1)))
    bar.locator = MaxNLocator(6)
    if surface.log:
        low, high = found[1].min(), found[1].max()
        rounded = {float(f"{10**each:.1g}") for each in np.linspace(low, high, 7)}
        inside = [each for each in np.log10(sorted(rounded)) if low <= each <= high]
        bar.set_ticks(inside or [low, high])
        bar.formatter = FuncFormatter(lambda value, _: f"{10**value:.3g}")
    bar.ax.tick_params(which="minor", length=0)
    bar.set_label(literal(surface.label), size=12)


def _contour(axes: Axes, contour: Contour, color: str) -> Any:
    found = _triangles(contour, log=True)
    if not (found and found[1].min() < 0 < found[1].max()):
        return None
    axes.tricontour(*found, [0], colors=color, linestyles=contour.dash)
    return Line2D([], [], color=color, linestyle=contour.dash)


def _band(axes: Axes, band: Band, color: str) -> Any:
    x, low, high = array(band.x), array(band.low), array(band.high)
    if len(x) > len(low):  # Bin edges
        x, low, high = np.repeat(x, 2)[1:-1], np.repeat(low, 2), np.repeat(high, 2)
    if band.hatched:
        return axes.fill_between(x, low, high, fc="none", ec=color, hatch="/////", linewidth=0)
    tint = to_rgba(color, 1.0 if band.color in ("one_sigma", "two_sigma") else 0.2)
    depth = 0.8 if band.color == "two_sigma" else 0.9
    return axes.fill_between(x, low, high, facecolor=tint, linewidth=0, zorder=depth)


def _reference(axes: Axes, reference: Reference, color: str) -> Any:
    if (value := reference.value) is None:
        return None
    vertical = reference.axis == "x"
    line, stripe = (axes.axvline, axes.axvspan) if vertical else (axes.axhline, axes.axhspan)
    look: dict[str, Any] = {"color": color, "gid": VERTICAL if vertical else None}
    if reference.tag:
        place: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "va": "center"}
        axes.annotate(literal(reference.tag), (1.01, value), size=11, color=color, **place)
    if reference.until is None:
        return line(value, linestyle=reference.dash, linewidth=1.1, zorder=1.5, **look)
    return stripe(value, reference.until, alpha=0.2, linewidth=0, zorder=0.9, **look)


def _bars(layers: Sequence[Layer], axes: Axes, bars: Bars, color: str) -> Any:
    """Each name has a row of height one, which the bars share. Points lie in its middle."""
    peers = [id(each) for each in layers if isinstance(each, Bars)]
    height, names = 0.76 / len(peers), bar_names(layers)
    shift = 0 if bars.points else (peers.index(id(bars)) - (len(peers) - 1) / 2) * height
    x, y = array(bars.values), array([names.index(name) + shift for name in bars.names])
    error = None if bars.error is None else errors(bars.error)
    if bars.points:
        return axes.errorbar(x, y, xerr=error, fmt="o", color=color, elinewidth=1.1)
    return axes.barh(y, x, height, xerr=error, color=color, error_kw={"elinewidth": 1.1})
