"""The picture of a fitted peak, for `fit` and `significance`."""

from collections.abc import Mapping

import numpy as np

from hepclass.arrays import Floats
from hepclass.metrics.histograms import Binned
from hepclass.render.figure import Axis, Color, Layer, Line, Panel, Points, Ratio, Reference
from hepclass.stats.peaks.bins import pulls
from hepclass.stats.tails import poisson_errors


def spectrum_panel(
    x: Axis,
    edges: Floats,
    seen: Binned,
    expected: Floats,
    grid: Floats,
    curves: Mapping[str, Floats],
    *,
    title: str = "",
    colors: Mapping[str, Color] | None = None,
) -> Panel:
    """Points, curves and pulls. A bin whose count is NaN is blind.

    `curves` are events per unit of x at `grid`: the total first, and then its components.
    With `colors`, the curves that it does not name are processes.
    """
    widths, shown = np.diff(edges), ~np.isnan(seen[0])
    step = float(np.median(widths))
    total, variance = (each[shown] for each in seen)
    counted = np.array_equal(total, variance)
    down, up = poisson_errors(total) if counted else (np.sqrt(variance),) * 2
    centres, factor = (edges[:-1] + widths / 2)[shown], step / widths[shown]
    layers: list[Layer] = [
        Line(
            grid,
            step * curve,
            label=label,
            color=(colors or {}).get(label, index),
            process=label if colors and label not in colors else "",
            dash="dashed" if index else "solid",
        )
        for index, (label, curve) in enumerate(curves.items())
    ]
    if not shown.all():
        window = edges[:-1][~shown][0], edges[1:][~shown][-1]
        layers.append(Reference("x", window[0], until=window[1], label="Blind"))
    heights, down, up = (each * factor for each in (total, down, up))
    layers.append(Points(centres, heights, error=down, error_up=up, label="Data", color="data"))
    residuals = Points(centres, pulls(Binned(total, variance), expected[shown]), color="data")
    limits = (0 if total.min(initial=0) >= 0 else None, None)
    y = Axis(f"Events / {step:.3g}", unit_of=x.feature or "", limits=limits)
    return Panel(
        x, y, layers, title=title, ratio=Ratio(Axis("Pull"), [Reference("y", 0), residuals])
    )
