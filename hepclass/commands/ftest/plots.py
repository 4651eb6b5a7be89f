"""The plots of `ftest`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepclass.render.figure import Axis, Figure, Line, Panel, Points, Ratio, Reference
from hepclass.stats.ftest import DataPoints, PolynomialFit


class FitInput(NamedTuple):
    """The points to fit, and how to present them."""

    description: str
    points: DataPoints
    x: Axis
    y: Axis
    simulated: bool = False
    notes: Sequence[str] = ()


def figures(fit_input: FitInput, fits: Sequence[PolynomialFit], order: int) -> list[Figure]:
    _, points, x, y, simulated, _ = fit_input
    chosen, grid = fits[order], np.linspace(*fits[order].domain, 300)
    curve, error = chosen.predict(grid)
    pulls = (points.y - chosen.predict(points.x, points.half_width)[0]) / points.sigma
    others = [
        Line(grid, fit.predict(grid)[0], label=_label(fit), dash="dashed", color=1 + index)
        for index, fit in enumerate(fits[max(order - 2, 0) : order + 2])
        if fit is not chosen
    ]
    measured = Points(
        points.x,
        points.y,
        error=points.sigma,
        x_error=points.half_width if points.half_width.any() else None,
        label="Background" if simulated else "Points",
        color="data",
    )
    best = Line(grid, curve, error=error, label=f"{_label(chosen)}, chosen", color=0)
    ratio = Ratio(Axis("Pull"), [Reference("y", 0), Points(points.x, pulls, color="data")])
    fitted = Panel(x, y, [best, *others, measured], ratio=ratio)
    orders, quality = [fit.order for fit in fits], [fit.chi2 / fit.ndf for fit in fits]
    by_order = Panel(
        Axis("Order of the polynomial", ticks=[(each, str(each)) for each in orders]),
        Axis("χ² / ndf", log=min(quality) > 0 and max(quality) > 20 * min(quality)),
        [Line(orders, quality, markers=True), Reference("x", order, label="Chosen")],
    )
    data = not simulated
    return [
        Figure("fits", [fitted], caption="The chosen order and those around it.", data=data),
        Figure("orders", [by_order], caption="The quality of each fit.", data=data),
    ]


def _label(fit: PolynomialFit) -> str:
    return f"Order {fit.order}: χ²/ndf = {fit.chi2:.1f}/{fit.ndf}"
