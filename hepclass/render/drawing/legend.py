"""The legend and the notes of a panel, placed where they hide no data.

mplhep's `yscale_legend` draws the page again and again: that about doubles the time for the demo's
plots, and some legends still cover data.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from hepclass.render.drawing.layers import VERTICAL, LegendEntry
from hepclass.render.drawing.text import literal, shrink_to_fit
from hepclass.render.figure import Bars, Panel

_MOST_ENTRIES = 24
_LAST_ENTRIES = 6  # The uncertainty, signals and data follow the backgrounds, and always show.


def add_legend(axes: Axes, panel: Panel, entries: Sequence[LegendEntry]) -> None:
    """Put the notes at the top left and the legend at the top right, and extend the y range
    until the data are below them. If the range has a fixed top, first look for a free corner."""
    gap = 0.08 * axes.figure.dpi
    inside = axes.bbox.padded(-2 * gap)  # Clear of the ticks
    notes = "\n".join(literal(line) for line in (panel.title, *panel.notes) if line)
    outlines = _outlines(axes)
    if panel.y.limits[1] is not None and entries:
        legend = _legend(axes, entries, inside, title=notes)
        for corner in ("upper right", "lower right", "upper left", "lower left"):
            legend.set_loc(corner)
            box = legend.get_window_extent().padded(gap)
            if box.width < axes.bbox.width and not any(
                path.intersects_bbox(box, filled) for path, filled in outlines
            ):
                return
    boxes = []
    if notes:
        x, y = axes.transAxes.inverted().transform((inside.x0, inside.y1))
        text = axes.text(x, y, notes, va="top", size=11, transform=axes.transAxes)
        shrink_to_fit(text, inside.width)
        boxes.append(text.get_window_extent().padded(gap))
    if entries:
        legend = _legend(axes, entries, inside)
        if boxes and legend.get_window_extent().overlaps(boxes[0]):
            below = Bbox.from_extents(inside.x0, inside.y0, inside.x1, boxes[0].y0 + gap / 2)
            legend.set_bbox_to_anchor(below.transformed(axes.transAxes.inverted()))
            legend.set_loc("upper left")
        boxes.append(legend.get_window_extent().padded(gap))
    if any(isinstance(layer, Bars) for layer in panel.layers):
        outlines = [(Path(axes.bbox.corners()[1::2]), False)]  # Stay above the first row.
    _make_room(axes, boxes, [path for path, _ in outlines])


def _legend(axes: Axes, entries: Sequence[LegendEntry], inside: Bbox, title: str = "") -> Legend:
    """A long legend gets more columns, then a smaller font, and at last leaves out entries."""
    if (more := len(entries) - _MOST_ENTRIES + 1) > 1:
        rest = (Patch(visible=False), f"and {more} more")
        entries = [*entries[: -more - _LAST_ENTRIES], rest, *entries[-_LAST_ENTRIES:]]
    handles, labels = [each for each, _ in entries], [literal(each, 64) for _, each in entries]
    make = partial(axes.legend, handles, labels, title=title, alignment="left")
    legend = make()
    # How many times a single column fits across the frame, and into its upper part
    across, down = np.array(inside.size) * (0.9, 0.55) / legend.get_window_extent().size
    columns = min(math.ceil(len(labels) / 5), max(math.ceil(len(labels) / 9), int(across)))
    scale = min(1.0, across / columns, down * columns)
    if columns > 1 or scale < 1:
        legend = make(ncols=columns, fontsize=11 * scale)
    legend.set_bbox_to_anchor(inside.transformed(axes.transAxes.inverted()))
    return legend


def _outlines(axes: Axes) -> list[tuple[Path, bool]]:
    """What is drawn, in pixels, and whether it is an area."""
    drawn: list[Any] = [*axes.lines, *axes.patches, *axes.collections]
    outlines = []
    for each in drawn:
        paths = each.get_paths() if isinstance(each, Collection) else [each.get_path()]
        if paths and each.get_gid() != VERTICAL:
            pixels = each.get_transform().transform(np.vstack([path.vertices for path in paths]))
            outlines.append((Path(pixels), not isinstance(each, Line2D)))
    return outlines


def _make_room(axes: Axes, boxes: Sequence[Bbox], outlines: Sequence[Path]) -> None:
    """Extend the y range until the outlines are below the boxes. End vertical lines there too."""
    frame = axes.bbox
    points = [path.interpolated(20).vertices for path in outlines if len(path)]
    x, y = np.vstack([np.empty((0, 2)), *points]).T
    heights = np.minimum((y - frame.y0) / frame.height, 1.0)
    stretch, top = 1.0, 1.0
    for box in boxes:
        # With some distance, or a marker would look like part of the legend.
        left = box.x0 - 0.03 * frame.width
        bottom = max((box.y0 - frame.y0) / frame.height - 0.02, 0.1)
        reach = np.nanmax(heights[(x >= left) & (x <= box.x1)], initial=0.0)
        stretch, top = max(stretch, reach / bottom), min(top, bottom)
    axes.set_ylim(top=(axes.transAxes - axes.transData).transform((0, stretch))[1])
    for each in (*axes.lines, *axes.patches):
        if each.get_gid() == VERTICAL:
            each.set(**{"ydata": [0, top]} if isinstance(each, Line2D) else {"height": top})
