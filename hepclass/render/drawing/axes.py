"""Frames with their ticks, labels and titles.

Matplotlib's own axis makes five artists for each tick and parses each power of ten as math,
which is half the cost of a HEP-style plot. So it is hidden: ticks are the markers of one line,
and labels are plain text at known places.
"""

from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, TICKRIGHT, TICKUP
from matplotlib.text import Text

from hepclass.render.drawing.extent import Scale
from hepclass.render.drawing.style import FONT_SIZE, TICK_FONT_SIZE
from hepclass.render.drawing.text import fitted_size, width
from hepclass.render.drawing.ticks import Label, Ticks, choose_ticks
from hepclass.render.figure import Axis

PAD = 0.07
_EXPONENT_SIZE = 0.72 * TICK_FONT_SIZE
_DIGIT_HEIGHT = 0.125


@dataclass(frozen=True)
class Frame:
    """A rectangle on the page, in inches."""

    left: float
    bottom: float
    width: float
    height: float


def add_axes(canvas: matplotlib.figure.Figure, frame: Frame) -> Axes:
    across, up = canvas.get_size_inches()
    box = (frame.left / across, frame.bottom / up, frame.width / across, frame.height / up)
    axes = canvas.add_axes(box, autoscale_on=False)
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
    return axes


def inches(axes: Axes) -> tuple[float, float]:
    """The width and the height of the frame."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def write(axes: Axes, x: float, y: float, words: str, **look: Any) -> None:
    """Text at so many inches from the frame's lower left corner."""
    if words:
        across, up = inches(axes)
        text = Text(x / across, y / up, words, transform=axes.transAxes, clip_on=False, **look)
        axes.add_artist(text)


def set_x_axis(axes: Axes, axis: Axis, scale: Scale, title: str | None) -> None:
    """Without a title the ticks have no labels either, as above a ratio panel."""
    room, _ = inches(axes)
    ticks = choose_ticks(axis, scale, most=round(1.6 * room))
    if not axis.ticks and sum(map(_width, ticks.labels)) > 0.7 * room:
        ticks = choose_ticks(axis, scale, most=round(room))
    if scale.log:
        axes.set_xscale("log")
    axes.set_xlim(scale.low, scale.high)
    _mark(axes, ticks, scale, markers=(TICKUP, TICKDOWN))
    if title is None:
        return
    needed = len(ticks.labels) * max(map(_width, ticks.labels), default=0.0)
    shrink = 0.95 * room / needed if axis.ticks and needed > 0.95 * room else 1.0
    for place, label in zip(scale.fraction(ticks.major) * room, ticks.labels, strict=True):
        _write_label(axes, place - shrink * _width(label) / 2, -0.23, label, shrink)
    set_x_title(axes, title + ticks.suffix, distance=0.32)


def set_y_axis(axes: Axes, axis: Axis, scale: Scale, title: str) -> None:
    _, room = inches(axes)
    ticks = choose_ticks(axis, scale, most=max(4, round(2.3 * room)))
    if scale.log:
        axes.set_yscale("log")
    axes.set_ylim(scale.low, scale.high)
    _mark(axes, ticks, scale, markers=(TICKRIGHT, TICKLEFT))
    for place, label in zip(scale.fraction(ticks.major) * room, ticks.labels, strict=True):
        _write_label(axes, -PAD - _width(label), max(place - _DIGIT_HEIGHT / 2, -0.03), label)
    set_y_title(axes, title + ticks.suffix, distance=max([0.35, *map(_width, ticks.labels)]) + 0.14)


def set_x_title(axes: Axes, title: str, *, distance: float) -> None:
    """Put the title `distance` inches under the frame."""
    across, _ = inches(axes)
    size = fitted_size(title, FONT_SIZE, across + 0.5)
    write(axes, across, -distance - 0.19, title, size=size, ha="right")


def set_y_title(axes: Axes, title: str, *, distance: float) -> None:
    _, up = inches(axes)
    size = fitted_size(title, FONT_SIZE, up + 0.15)
    turned = {"rotation": 90, "rotation_mode": "anchor"}
    write(axes, -distance - 0.06, up, title, size=size, ha="right", **turned)


def _width(label: Label) -> float:
    return width(label.text, TICK_FONT_SIZE) + width(label.exponent, _EXPONENT_SIZE)


def _write_label(axes: Axes, left: float, baseline: float, label: Label, shrink: float = 1) -> None:
    write(axes, left, baseline, label.text, size=TICK_FONT_SIZE * shrink)
    after = left + width(label.text, TICK_FONT_SIZE) + 0.01
    write(axes, after, baseline + 0.065, label.exponent, size=_EXPONENT_SIZE)


def _mark(axes: Axes, ticks: Ticks, scale: Scale, *, markers: tuple[int, int]) -> None:
    """Ticks that point inwards from two opposite edges."""
    for values, length, weight in ((ticks.major, 8, 1.0), (ticks.minor, 4, 0.7)):
        for edge, marker in enumerate(markers):
            along, fixed = scale.fraction(values), np.full(len(values), edge)
            x, y = (along, fixed) if marker in (TICKUP, TICKDOWN) else (fixed, along)
            look: dict[str, Any] = {"marker": marker, "ms": length, "mew": weight, "color": "black"}
            axes.add_artist(
                Line2D(
                    x, y, linestyle="", transform=axes.transAxes, clip_on=False, zorder=2.5, **look
                )
            )
