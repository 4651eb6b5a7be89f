"""The regions of the binned fit, before or after it: stacked processes, data and their ratio."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hepclass.analysis.categories import REST
from hepclass.arrays import Floats
from hepclass.commands.significance import summary as results
from hepclass.render.figure import (
    Axis,
    Band,
    Figure,
    Histogram,
    Layer,
    Panel,
    Points,
    Ratio,
    Reference,
    Stack,
)
from hepclass.render.lists import listed
from hepclass.stats.regions import DISCRIMINANT
from hepclass.stats.tails import poisson_errors

Kind = Literal["pre-fit", "post-fit", "Asimov post-fit", "post-fit (control regions)"]
KINDS: dict[results.FittedTo, Kind] = {
    "the data": "post-fit",
    "Asimov data": "Asimov post-fit",
    "the control regions": "post-fit (control regions)",
}
_MOST_TICKS = 5
_UNFITTED = (
    " Variations are not smoothed here, and the fit's factors for MC statistics do not apply, so "
    "totals can differ from those in the tables of yields."
)


def region_figure(
    name: str,
    label: str,
    regions: Mapping[str, results.RegionResult],
    after: tuple[results.FittedTo, Mapping[str, results.RegionYields]] | None = None,
) -> Figure:
    """One panel per region. A fit to Asimov data is not compared with collision data."""
    kind: Kind = KINDS[after[0]] if after else "pre-fit"
    if kind == "Asimov post-fit":
        regions = {key: each.model_copy(update={"data": None}) for key, each in regions.items()}
    # One order for all regions, so that a process keeps its place: the smallest at the bottom.
    backgrounds = min(regions.values(), key=lambda each: each.control).prefit.background
    order = sorted(backgrounds, key=lambda process: sum(backgrounds[process]))
    panels = [
        _panel(
            region,
            after[1][key] if after else region.prefit,
            order,
            title=label if [key] == [*regions] == [REST] else f"{label}: {key}",
            kind=kind,
        )
        for key, region in regions.items()
    ]
    caption = f"{label}, {kind}."
    if any(len(panel.x.ticks) > 1 for panel in panels):
        caption += " Bins in the classifier's output are drawn equally wide."
    drawn = list(zip(panels, regions.values(), strict=True))
    if any(panel.x.feature and not np.isfinite(region.edges).all() for panel, region in drawn):
        caption += " The outer bins include all events beyond them."
    if any(panel.y.unit_of and panel.x.edges is not None for panel in panels):
        caption += " Their height is the mean over that whole range."
    if any(panel.y.log and 0 in (region.data or ()) for panel, region in drawn):
        caption += " A triangle marks a bin without data events."
    seen = any(region.data is not None for region in regions.values())
    return Figure(name, panels, caption=caption, section="Fit", data=seen)


def distribution_figures(label: str, result: results.Hypothesis) -> Iterator[Figure]:
    for name, each in (result.distributions or {}).items():
        caption = " These bins are not fitted. The outer ones include all events beyond them."
        if each.missing:
            absent = listed([f"{count:.3g} in {key}" for key, count in each.missing.items()])
            caption += f" Background events without a value are left out: {absent}."
        for stem, after in (("prefit", None), ("postfit", (each.fitted_to, each.postfit))):
            if each.regions:
                figure = region_figure(f"{stem}_{name}_{label}", label, each.regions, after)
                own = (_UNFITTED + result.unmeasured_remark(each.fitted_to)) * bool(after)
                yield replace(figure, caption=figure.caption + caption + own, section="Inputs")


def summary_figure(
    label: str,
    result: results.Hypothesis,
    histograms: Mapping[str, results.RegionYields],
    *,
    kind: Kind,
) -> Figure:
    """One bin for each region."""
    known = result.regions | (result.validation_regions or {})

    def totals(role: str) -> dict[str, list[float]]:
        by_region = [getattr(each, role) for each in histograms.values()]
        return {name: [sum(each[name]) for each in by_region] for name in by_region[0]}

    errors = [each.total_error or math.nan for each in histograms.values()]
    yields = results.RegionYields(
        signal=totals("signal"), background=totals("background"), error=errors
    )
    data = [sum(known[name].data or [math.nan]) for name in histograms]
    seen = not np.isnan(data).all()
    whole = known[next(iter(histograms))].model_copy(
        update={"edges": [*range(len(data) + 1)], "data": data if seen else None, "prefit": yields}
    )
    order = sorted(yields.background, key=lambda process: sum(yields.background[process]))
    panel = _panel(whole, yields, order, title=label, kind=kind)
    names = Axis(ticks=[(at + 0.5, name) for at, name in enumerate(histograms)])
    return Figure(
        f"regions_{kind.replace('-', '')}_{label}",
        [replace(panel, x=names, y=replace(panel.y, title="Events"))],
        caption=f"{label}: all regions, {kind}.",
        section="Fit",
        data=seen,
    )


def _axis(region: results.RegionResult) -> tuple[Floats, Axis]:
    edges = np.array(region.edges)
    feature = None if region.observable in ("score", DISCRIMINANT) else region.observable
    title = region.observable.capitalize() if feature is None else ""
    if np.isfinite(edges).all():
        return edges, Axis(title, feature=feature)
    if len(edges) == 2:
        return np.array([0.0, 1.0]), Axis("All events", ticks=[(0.5, " ")])
    edges[0], edges[-1] = region.span
    true = edges.tolist()
    if feature and edges[0] < edges[1] <= edges[-2] < edges[-1]:
        # A far tail would squeeze all other bins.
        if reach := (edges[-2] - edges[1]) / 2:
            edges = edges.clip(edges[1] - reach, edges[-2] + reach)
        return edges, Axis(feature=feature, edges=true)
    if abs(edges[0]) < 1e-2 * abs(edges[-1]) and edges[1] > 10 * abs(edges[0]):
        edges[0] = 0  # Rather than 1.13e-15.
    shown = range(0, len(edges) - 1, -(-(len(edges) - 1) // _MOST_TICKS))
    digits = next(
        n
        for n in range(3, 18)
        if len({f"{edges[i]:.{n}g}" for i in shown}) == len(set(edges[shown]))
    )
    ticks = [(float(index), f"{edges[index]:.{digits}g}") for index in shown]
    return np.arange(len(edges), dtype=np.float64), Axis(
        title and f"{title} (bin edges)", feature=feature, ticks=ticks, edges=true
    )


def _per_width(edges: Floats, x: Axis) -> tuple[Floats, Axis]:
    """Factors on the bins, and their y axis. Plain counts would show narrow bins as a dip."""
    widths = np.diff(edges if x.edges is None else np.array(x.edges))
    if not x.feature or x.ticks or np.allclose(widths, widths[0], 1e-3, 0):
        return np.ones(len(widths)), Axis("Events / bin")
    unit = float(f"{widths.min():.1g}")
    return unit / widths, Axis(f"Events / {unit:g}", unit_of=x.feature)


def _panel(
    region: results.RegionResult,
    fitted: results.RegionYields,
    order: list[str],
    *,
    title: str,
    kind: Kind,
) -> Panel:
    """A signal that was fitted is part of the prediction, and any other is an outline."""
    edges, x_axis = _axis(region)
    scale, y_axis = _per_width(edges, x_axis)
    with_signal = kind in ("post-fit", "Asimov post-fit")
    rows, labels = [fitted.background[process] for process in order], [*order]
    signal = np.sum(list((fitted if with_signal else region.prefit).signal.values()), axis=0)
    name = "Signal" if len(fitted.signal) > 1 else next(iter(fitted.signal))
    background, error = np.sum(rows, axis=0), np.array(fitted.error)
    total = background + with_signal * signal
    total[total <= 0] = np.nan  # An input may have empty bins.
    if with_signal:
        rows, labels = [*rows, signal.tolist()], [*labels, f"{name} (fitted)"]
    layers: list[Layer] = [
        Stack(edges, np.array(rows) * scale, labels, error=error * scale, signals=int(with_signal))
    ]
    ratio: list[Layer] = [Band(edges, 1 - error / total, 1 + error / total), Reference("y", 1.0)]
    if not with_signal:
        layers.append(Histogram(edges, signal * scale, label=name, color="signal", process=name))
    if region.data is not None:
        centres, counts = (edges[1:] + edges[:-1]) / 2, np.array(region.data)
        down, up = poisson_errors(counts)
        for own, by, label in ((layers, scale, "Data"), (ratio, 1 / total, "")):
            errors: dict[str, Any] = {"error": down * by, "error_up": up * by}
            own.append(Points(centres, counts * by, **errors, label=label, color="data"))
    elif not with_signal:
        ratio.append(Histogram(edges, 1 + signal / total, color="signal"))
    over = "Data / pred." if region.data is not None else "Ratio" if with_signal else "(S + B) / B"
    seen = total if region.data is None else np.array(region.data)
    spread = np.maximum(np.abs(seen - total) + np.sqrt(seen) * (region.data is not None), error)
    narrow = not (np.maximum(spread, signal * (not with_signal)) >= 0.45 * total).any()
    # A few sparse bins in a tail must not squeeze the others.
    wild = region.data is not None and np.nanmax(spread / total, initial=0) > 3
    limits = (0.5, 1.5) if narrow else (0, 3) if wild and (seen < 3 * total).all() else (None, None)
    least = (background * scale)[background > 0].min(initial=np.inf)
    log = bool((background * scale).max() > 10 * least)
    y_axis = replace(y_axis, log=log, limits=(least / 5 if log else 0, None))
    return Panel(
        x_axis, y_axis, layers, notes=[title, kind], ratio=Ratio(Axis(over, limits=limits), ratio)
    )
