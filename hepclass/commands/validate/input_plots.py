"""The plots of `hepclass validate` that are about features: by class, and against data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats, blocks
from hepclass.commands.significance.region_plots import poisson_errors
from hepclass.commands.validate.summary import Input
from hepclass.metrics.effects import Effect
from hepclass.metrics.histograms import Binned
from hepclass.render.figure import (
    Axis,
    Band,
    Color,
    Figure,
    HeatMap,
    Histogram,
    Panel,
    Points,
    Ratio,
    Reference,
    Stack,
)

_PANELS_PER_PAGE = 9
_CORRELATED_FEATURES = 20
_ROLE_COLORS: dict[str, Color] = {"signal": "signal", "background": "background"}


def pages(
    name: str, panels: Sequence[Panel], *, section: str, caption: str, data: bool = False
) -> list[Figure]:
    """As many figures as the panels need, numbered from the second; none without panels."""
    return [
        Figure(
            f"{name}_{number}" if number > 1 else name,
            panels[block],
            caption=caption,
            section=section,
            columns=2 if len(panels[block]) == 4 else None,
            data=data,
        )
        for number, block in enumerate(blocks(len(panels), _PANELS_PER_PAGE), 1)
    ]


def with_offsets(figure: Figure, offsets: Mapping[str, float]) -> Figure:
    """Each feature's axis then names what was taken off its values."""
    panels = [
        replace(panel, x=replace(panel.x, offset=offsets.get(panel.x.feature or "", 0)))
        for panel in figure.panels
    ]
    return replace(figure, panels=panels)


def centres(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def unit_area(binned: Binned) -> tuple[Floats, Floats]:
    """Each bin's share and its error. Missing values count in the total, and are not drawn."""
    total = binned.sums.sum()
    return binned.sums[:-1] / total, np.sqrt(binned.variance[:-1]) / total


def distribution_panel(
    feature: str, edges: Floats, classes: Mapping[str, Binned], measured: Input
) -> Panel:
    binary = classes.keys() <= _ROLE_COLORS.keys()
    layers = []
    for place, (name, binned) in enumerate(classes.items()):
        values, error = unit_area(binned)
        label, color = (name.capitalize(), _ROLE_COLORS[name]) if binary else (name, place)
        layers.append(
            Histogram(edges, values, error=error, filled=binary, color=color, label=label)
        )
    notes = [f"Separation {measured.separation:.3f}"]
    if measured.missing_signal or measured.missing_background:
        notes.append(
            f"Missing: S {measured.missing_signal:.0%}, B {measured.missing_background:.0%}"
        )
    x = Axis(feature=feature, limits=(edges[0], edges[-1]))
    return Panel(x, Axis("Fraction of events"), layers, notes=notes)


def distributions(panels: Sequence[Panel], features: int) -> list[Figure]:
    which = "The inputs" if len(panels) == features else f"{len(panels)} of {features} inputs"
    caption = f"{which}, the most separating first. The outer bins hold the overflow."
    return pages("inputs", panels, section="Inputs", caption=caption)


def correlations(
    names: Sequence[str], order: Sequence[int], by_class: Mapping[str, Floats]
) -> list[Figure]:
    """`order` lists the features' columns, the most separating first."""
    shown = sorted(order[:_CORRELATED_FEATURES])
    labels, axis = [names[column] for column in shown], Axis(names_are_features=True)
    panels = [
        Panel(
            axis,
            axis,
            [
                HeatMap(
                    labels,
                    labels,
                    100 * matrix[np.ix_(shown, shown)],
                    limits=(-100, 100),
                    format="z.0f",
                    label="Correlation [%]",
                )
            ],
            title=name.capitalize() if name in _ROLE_COLORS else name,
        )
        for name, matrix in by_class.items()
        if len(shown) > 1
    ]
    which = "the inputs" if len(shown) == len(names) else f"the {len(shown)} most separating inputs"
    return pages("correlations", panels, section="Inputs", caption=f"Correlations of {which}.")


def control_panel(
    feature: str | None,
    *,
    title: str,
    edges: Floats,
    data: Binned,
    simulated: Mapping[str, Binned],
    effect: Effect | None,
) -> Panel:
    """Data over the stacked backgrounds, for a feature or else the score."""
    scale = data.sums.sum() / sum(each.sums.sum() for each in simulated.values())
    groups = sorted(simulated, key=lambda group: simulated[group].sums.sum())
    stacked = scale * np.array([simulated[group].sums[:-1] for group in groups])
    spread = scale * np.sqrt(np.sum([each.variance[:-1] for each in simulated.values()], axis=0))
    expected = np.where(stacked.sum(axis=0) > 0, stacked.sum(axis=0), np.nan)
    x, counts = centres(edges), data.sums[:-1]
    # Weighted data, or several candidates per event, fluctuate like this many times a count.
    unit = data.variance.sum() / data.sums.sum()
    down, up = (unit * each for each in poisson_errors(np.maximum(counts, 0) / unit))
    ratio = Ratio(
        Axis("Data / sim.", limits=(0.0, 2.0) if np.median(counts) < 100 else (0.5, 1.5)),
        [
            Band(edges, 1 - spread / expected, 1 + spread / expected, hatched=True),
            Reference("y", 1.0),
            Points(
                x, counts / expected, error=down / expected, error_up=up / expected, color="data"
            ),
        ],
    )
    limits = (edges[0], edges[-1])
    return Panel(
        Axis("Score", limits=limits) if feature is None else Axis(feature=feature, limits=limits),
        Axis("Events", log=feature is None),
        [
            Stack(edges, stacked, groups, error=spread, error_label="Sim. stat."),
            Points(x, counts, error=down, error_up=up, color="data", label="Data"),
        ],
        title=title,
        notes=[f"Simulation × {scale:.3g}", *([f"Shape p = {effect.p:.2g}"] if effect else [])],
        ratio=ratio,
    )
