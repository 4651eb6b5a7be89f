"""Plots of the significance. They are made from the summary, so they show nothing that it lacks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hepclass.commands.significance.detail_tables import MERIT_TITLES
from hepclass.commands.significance.nuisance_plots import nuisance_figures
from hepclass.commands.significance.region_plots import Kind, region_figure, summary_figure
from hepclass.commands.significance.scan.plots import scan_figures
from hepclass.commands.significance.scan_summary import ScanResult
from hepclass.commands.significance.summary import Hypothesis, SignificanceSummary
from hepclass.commands.significance.variation_plots import variation_figures
from hepclass.render.figure import (
    Axis,
    Band,
    Figure,
    Histogram,
    Layer,
    Line,
    Panel,
    Points,
    Reference,
)

Labelled = list[tuple[str, Hypothesis]]
_MOST_CURVES = 8
_MOST_FITS = 12
# Keeps an asymptotic limit from hiding the quoted one.
_ASIDE = 0.15


def figures(summary: SignificanceSummary) -> list[Figure]:
    in_config = [label for label, _ in summary.hypotheses()]
    summary = summary.best_first()
    results = [(label, each) for label, each in summary.hypotheses() if not each.failure]
    if not results:
        return []
    if scans := {name: each.scan for name, each in summary.models.items() if each.scan}:
        return [*scan_figures(summary), *_of_points(results, scans, summary.unblinded)]
    # In the config's order, so that a model has the colour of its ROC curve.
    overlaid = sorted(results[:_MOST_CURVES], key=lambda each: in_config.index(each[0]))
    fitted = results[:_MOST_FITS]
    *fits, last_fit = _fits(fitted)
    return [
        *fits,
        _with_remark(last_fit, fitted, results, "The fits and their variations are drawn"),
        *_limits(results),
        *nuisance_figures(*results[0]),
        *_by_signal(summary),
        *(figure for label, each in fitted for figure in variation_figures(label, each)),
        *(
            _with_remark(figure, overlaid, results, "Drawn")
            for figure in (_scan(overlaid), *_power(overlaid), *_toys(overlaid))
        ),
    ]


def _with_remark(figure: Figure, shown: Labelled, results: Labelled, drawn: str) -> Figure:
    if len(shown) == len(results):
        return figure
    remark = f"{drawn} for {len(shown)} of the {len(results)} results. The tables have all."
    return replace(figure, caption=f"{figure.caption} {remark}")


def _of_points(results: Labelled, scans: dict[str, ScanResult], unblinded: bool) -> list[Figure]:
    """Everything for each model's most significant point, and the fit alone for some others."""
    labels = {f"{model}, {scan.headline}" for model, scan in scans.items()}
    best = [(label, each) for label, each in results if label in labels]
    others = [(label, each) for label, each in results if label not in labels]
    some = others[:: -(-len(others) // _MOST_FITS) or 1]
    wanted = "postfit" if unblinded else "prefit"
    fits = [figure for figure in _fits(some) if figure.name.startswith(wanted)]
    fits[-1:] = [_with_remark(f, best + some, results, "The fit is drawn") for f in fits[-1:]]
    nuisances = [figure for each in best[:1] for figure in nuisance_figures(*each)]
    variations = (figure for each in best for figure in variation_figures(*each))
    figures = [*_fits(best), *fits, *nuisances, *variations, *_toys(best)]
    return [replace(each, headline=False) for each in figures]


def _fits(results: Labelled) -> Iterator[Figure]:
    for place, (label, result) in enumerate(results):
        prefit = {name: region.prefit for name, region in result.regions.items()}
        on_top = place == 0 and not result.observed_fit
        yield region_figure(
            f"prefit_{label}", label, result, prefit, kind="pre-fit", headline=on_top
        )
        if place == 0:
            yield from _summaries(label, result)
        if regions := result.validation_regions:
            before = {name: region.prefit for name, region in regions.items()}
            yield region_figure(f"validation_prefit_{label}", label, result, before, kind="pre-fit")
            if after := result.validation_prediction[1]:
                kind: Kind = (
                    "post-fit" if result.observed_fit or result.control_fit else "Asimov post-fit"
                )
                yield region_figure(f"validation_postfit_{label}", label, result, after, kind=kind)
        if result.observed_fit:
            postfit = result.observed_fit.postfit
            yield region_figure(
                f"postfit_{label}", label, result, postfit, kind="post-fit", headline=place == 0
            )
        elif result.expected_fit and place == 0:
            # Only the band differs from the pre-fit plot, so one model is enough to show it.
            postfit = result.expected_fit.postfit
            yield region_figure(f"postfit_{label}", label, result, postfit, kind="Asimov post-fit")


def _summaries(label: str, result: Hypothesis) -> Iterator[Figure]:
    regions = result.regions | (result.validation_regions or {})
    if len(regions) > 1:
        prefit = {name: region.prefit for name, region in regions.items()}
        yield summary_figure(label, result, prefit, kind="pre-fit")
        if fit := result.observed_fit:
            after = fit.postfit | (fit.validation or {})
            yield summary_figure(label, result, after, kind="post-fit")


def _limits(results: Labelled) -> Iterator[Figure]:
    found = [(label, each.limit) for label, each in results]
    limits = {label: limit for label, limit in found if limit and not limit.failure}
    if not limits:
        return
    bands = np.array([limit.bands for limit in limits.values()]).T
    x, edges = np.arange(len(limits)), np.arange(len(limits) + 1) - 0.5
    layers: list[Layer] = [
        Band(edges, bands[0], bands[4], label="Expected ± 2σ", color="two_sigma"),
        Band(edges, bands[1], bands[3], label="Expected ± 1σ", color="one_sigma"),
        Points(x, bands[2], label="Median expected", color="data", hollow=True),
        Reference("y", 1.0),
    ]
    observed = any(each.observed_limit for _, each in results)
    if observed:
        shown = dict(results)
        seen = [
            each.limit if shown[label].observed_limit else None for label, each in limits.items()
        ]
        layers.append(Points(x, seen, label="Observed", color="data"))
    caption = "Asymptotic upper limits."
    if replaced := {label: each for label, each in limits.items() if each.method != "asymptotic"}:
        medians = [replaced[k].asymptotic_bands[2] if k in replaced else None for k in limits]
        layers.append(Points(x + _ASIDE, medians, label="Asymptotic median", color=0, hollow=True))
        if observed:
            seen = [replaced[k].asymptotic_limit if k in replaced else None for k in limits]
            layers.append(Points(x + _ASIDE, seen, label="Asymptotic observed", color=0))
        methods = " or ".join(sorted({each.method for each in replaced.values()}))
        caption = f"Upper limits ({methods} where an asymptotic limit is drawn beside them)."
    axis = Axis(ticks=list(enumerate(limits)), limits=(edges[0], edges[-1]))
    panel = Panel(axis, Axis("95% CLs limit on μ", limits=(0, None)), layers)
    yield Figure("limits", [panel], caption=caption, section="Fit", data=observed)


def _by_signal(summary: SignificanceSummary) -> Iterator[Figure]:
    scans = {name: each.signals for name, each in summary.models.items() if each.signals}
    if not scans:
        return
    names = list(next(iter(scans.values())))
    x, layers = np.arange(len(names)), list[Layer]()
    for color, (model, results) in enumerate(scans.items()):
        z = [each.expected_z for each in results.values()]
        error = [each.expected_z_error for each in results.values()]
        layers.append(
            Line(x, z, error=error, label=model, color=color, dash="dashed", markers=True)
        )
        if summary.unblinded:
            observed = [each.observed_z for each in results.values()]
            layers.append(Line(x, observed, label=f"{model}, observed", color=color, markers=True))
    panel = Panel(Axis(ticks=list(enumerate(names))), Axis("Local Z", limits=(0, None)), layers)
    caption = "The expected significance of each signal on its own."
    yield Figure("signals", [panel], caption=caption, section="Fit", data=summary.unblinded)


def _scan(results: Labelled) -> Figure:
    layers: list[Layer] = []
    for color, (label, result) in enumerate(results):
        counting = result.count
        total = counting.no_classifier.signal or np.nan
        efficiency = [point.signal / total for point in counting.scan]
        allowed = [point.merit if point.allowed else None for point in counting.scan]
        layers += [
            Line(efficiency, [point.merit for point in counting.scan], color=color, dash="dotted"),
            Line(efficiency, allowed, label=label, color=color),
            Reference("x", counting.signal / total, color=color),
        ]
    merit = Axis(MERIT_TITLES[results[0][1].count.figure_of_merit], limits=(0, None))
    return Figure(
        "cut_scan",
        [Panel(Axis("Signal efficiency of the cut", limits=(0, 1)), merit, layers)],
        caption="Dotted where too few simulated events are left. Vertical lines: the cuts in use.",
        section="Counting",
    )


def _power(results: Labelled) -> Iterator[Figure]:
    by_alpha: list[Layer] = []
    by_strength: list[Layer] = []
    for color, (label, result) in enumerate(results):
        if not (power := result.count.power):
            continue
        table = np.array(power.power)
        at_3, at_5 = (table[:, power.thresholds.index(z)] for z in (3, 5))
        by_alpha.append(
            Line(power.alpha, table[power.strengths.index(1)], label=label, color=color)
        )
        by_strength += [
            Line(power.strengths, at_3, label=label, color=color),
            Line(power.strengths, at_5, color=color, dash="dashed"),
        ]
    if by_alpha:
        chance = Axis("Power 1 − β", limits=(0, None))
        panels = [
            Panel(Axis("Test size α", log=True), chance, by_alpha, notes=["μ = 1"]),
            Panel(Axis("Signal strength μ"), chance, by_strength, notes=["Solid 3σ, dashed 5σ"]),
        ]
        caption = "The chance that the counting experiment rejects the background."
        yield Figure("power", panels, caption=caption, section="Counting")


def _toys(results: Labelled) -> Iterator[Figure]:
    layers: list[Layer] = []
    for color, (label, result) in enumerate(results):
        if toys := result.toys:
            counts = np.array(toys.p_histogram)
            edges, flat = np.linspace(0, 1, len(counts) + 1), counts.mean()
            text = f"{label} ({toys.p_tested}): flatness p = {toys.flatness_p:.2g}"
            error = np.sqrt(counts) / flat
            layers.append(Histogram(edges, counts / flat, error=error, label=text, color=color))
    if layers:
        axes = Axis("p of background-only toys", limits=(0, 1)), Axis("Density", limits=(0, None))
        caption = "A valid p is flat. Ties, such as all deficits, are spread over their range."
        panel = Panel(*axes, [*layers, Reference("y", 1.0)])
        yield Figure("toys", [panel], caption=caption, section="Toys")
