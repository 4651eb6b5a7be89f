"""Each variation as the simulation gives it, and as it is fitted."""

from collections.abc import Iterator

import numpy as np

from hepclass.arrays import Floats, ratio
from hepclass.commands.significance.summary import Hypothesis, VariationResult
from hepclass.render.figure import Axis, Figure, Histogram, Layer, Panel, Points, Reference

_PANELS_PER_FIGURE = 12


def variation_figures(label: str, result: Hypothesis) -> Iterator[Figure]:
    shown, others = result.main_variations()
    panels = [_panel(name, each, result) for name, each in shown.items()]
    for page, start in enumerate(range(0, len(panels), _PANELS_PER_FIGURE), start=1):
        yield Figure(
            f"variations{'' if page == 1 else page}_{label}",
            panels[start : start + _PANELS_PER_FIGURE],
            caption=f"{label}. Points are the raw variations with their statistical errors, and "
            "lines what is fitted. Dashed lines separate the regions." + others,
            section="Variations",
        )


def _nominal(result: Hypothesis, role: str) -> Floats:
    histograms = (getattr(region.prefit, role) for region in result.regions.values())
    return np.concatenate([np.sum(list(each.values()), axis=0) for each in histograms])


def _panel(name: str, variation: VariationResult, result: Hypothesis) -> Panel:
    nominal = _nominal(result, variation.of)
    percent = ratio(100, nominal, np.nan)
    edges = np.arange(len(nominal) + 1) + 0.5
    borders = np.cumsum([len(region.edges) - 1 for region in result.regions.values()])[:-1]
    layers: list[Layer] = [Reference("y", 0.0, dash="solid")]
    layers += [Reference("x", border + 0.5) for border in borders.tolist()]
    for color, (side, each) in enumerate((("Up", variation.up), ("Down", variation.down))):
        x = edges[:-1] + 0.4 + 0.2 * color
        layers += [
            Points(x, percent * each.raw, error=percent * each.error, color=color),
            Histogram(edges, percent * each.fitted, label=side, color=color),
        ]
    x_axis = Axis("Bin", limits=(edges[0], edges[-1]))
    return Panel(x_axis, Axis(f"Change of the {variation.of} (%)"), layers, notes=[name])
