"""The range, ticks and title of an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axis import XAxis, YAxis
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, TICKRIGHT, TICKUP
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.text import axis_title, name_title, shrink_to_fit
from hepclass.render.figure import Axis

_MOST_NAMES = 60
_MOST_DECADES = 8
_STEPS = (1, 2, 5, 10)


def set_range(along: XAxis | YAxis, axis: Axis, lowest: float | None = None) -> None:
    """Use the limits that `axis` gives. An open end follows the data, or starts at `lowest`."""
    name, (low, high) = along.axis_name, along.get_data_interval()
    log = axis.log and high > 0
    if log:
        along.axes.set(**{f"{name}scale": "log"})
        low = max(lowest or along.get_minpos(), high / 10**_MOST_DECADES)
    start, stop = (None if log and (end or 0) <= 0 else end for end in axis.limits)
    if np.isfinite(high):  # Not for an empty panel
        ends = (low if start is None else start, high if stop is None else stop)
        low, high = np.clip(ends, -np.inf if start is None else start, stop)
        along.set_data_interval(low, high, ignore=True)
    along.axes.autoscale(axis="x" if name == "x" else "y")
    along.axes.set(**{f"{name}lim": (start, stop)})


def label_axis(along: XAxis | YAxis, axis: Axis, settings: PlotSettings) -> None:
    """Set the ticks and the title. The range must be final."""
    horizontal = isinstance(along, XAxis)
    pixels = along.axes.bbox.width if horizontal else along.axes.bbox.height
    inches, title = pixels / settings.dpi, axis_title(axis, settings)
    formatter = along.get_major_formatter()
    if axis.ticks:
        names = [(place, name_title(name, axis, settings)) for place, name in axis.ticks]
        _name_ticks(along, names, pixels, settings.dpi)
    elif isinstance(formatter, ScalarFormatter):
        for per_inch in (1.6, 1.1) if horizontal else (2.3,):
            along.set_major_locator(MaxNLocator(max(4, round(per_inch * inches)), steps=_STEPS))
            labels = formatter.format_ticks(list(along.get_majorticklocs()))
            if len("".join(labels)) < 8 * inches:  # About ten digits fill an inch.
                break
        if formatter.get_offset():
            # In its usual place, a common factor would overlap the title or the experiment's name.
            formatter.set_useMathText(True)
            title += f" ({formatter.get_offset()})"
            along.get_offset_text().set_visible(False)
    _join_minor_ticks(along)
    set_title = along.axes.set_xlabel if horizontal else along.axes.set_ylabel
    shrink_to_fit(set_title(title), max(pixels, 1.1 * settings.dpi))


def _join_minor_ticks(along: XAxis | YAxis) -> None:
    """Draw them as one line of markers. As separate artists, they take a third of the time."""
    low, high = sorted(along.get_view_interval())
    places = [each for each in along.get_minorticklocs() if low <= each <= high]
    if not places or any(along.get_minor_formatter().format_ticks(places)):
        return
    along.set_minor_locator(NullLocator())
    look: dict[str, Any] = {"ls": "", "color": "black", "clip_on": False, "zorder": 2.5}
    look |= {"ms": rcParams["xtick.minor.size"], "mew": rcParams["xtick.minor.width"]}
    for side in (0, 1):
        edge, axes = [side] * len(places), along.axes
        if isinstance(along, YAxis):
            look |= {"marker": (TICKRIGHT, TICKLEFT)[side], "transform": axes.get_yaxis_transform()}
            axes.add_artist(Line2D(edge, places, **look))
            continue
        for each in axes.get_shared_x_axes().get_siblings(axes):
            look |= {"marker": (TICKUP, TICKDOWN)[side], "transform": each.get_xaxis_transform()}
            each.add_artist(Line2D(places, edge, **look))


def _name_ticks(
    along: XAxis | YAxis, ticks: Sequence[tuple[float, str]], pixels: float, dpi: int
) -> None:
    """Many names get a smaller font, and long ones under the frame are slanted."""
    places, names = zip(*ticks[:: -(-len(ticks) // _MOST_NAMES)], strict=True)
    along.set_ticks(places, names)
    along.set_minor_locator(NullLocator())
    start, stop, *scaled = along.get_transform().transform([*along.get_view_interval(), *places])
    pitch = pixels * np.abs(np.diff(scaled) / (stop - start)).min(initial=1.0)
    along.set_tick_params(labelsize=min(12, 0.75 * 72 * pitch / dpi))
    labels = along.get_ticklabels()
    if isinstance(along, XAxis) and any(t.get_window_extent().width > 0.92 * pitch for t in labels):
        for label in labels:
            label.set(rotation=45, rotation_mode="anchor", ha="right", va="center_baseline")
