"""Plots of the significance. They are made from the summary, so they show nothing that it lacks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hepclass.commands.significance.detail_tables import MERIT_TITLES
from hepclass.commands.significance.nuisance_plots import nuisance_figures
from hepclass.commands.significance.region_plots import (
    distribution_figures,
    region_figure,
    summary_figure,
)
from hepclass.commands.significance.scan.plots import scan_figures
from hepclass.commands.significance.summary import FittedTo, Hypothesis, SignificanceSummary
from hepclass.commands.significance.variation_plots import variation_figures
from hepclass.config.plots import PlotSettings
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
_MOST_LIMITS = 30  # Beyond that, only those of the best model
# Keeps an asymptotic limit from hiding the quoted one.
_ASIDE = 0.15


def figures(summary: SignificanceSummary) -> list[Figure]:
    """Everything for the best result, and the fit alone for some others."""
    in_config = [label for label, _ in summary.hypotheses()]
    summary = summary.best_first()
    if not (everything := [*summary.all_results().items()]):
        return []
    (best, *others), scanned = everything, any(each.scan for each in summary.models.values())
    some = others[:: -(-len(others) // _MOST_FITS) or 1] if scanned else others[:_MOST_FITS]
    on_top = f"{'postfit' if best[1].observed_fit else 'prefit'}_{best[0]}" * (not scanned)
    found = [
        replace(each, headline=each.name == on_top) for each in _all_of(*best, others=len(others))
    ]
    fits = [_fit(*each, after=summary.unblinded) for each in some]
    fits[-1:] = [_with_remark(each, len(some) + 1, len(everything)) for each in fits[-1:]]
    results = [(label, each) for label, each in summary.hypotheses() if not each.failure]
    if scanned:
        heads = {f"{m}, {each.scan.headline}" for m, each in summary.models.items() if each.scan}
        toys = _toys([each for each in results if each[0] in heads])
        return [*scan_figures(summary), *found, *fits, *toys]
    # In the config's order, so that a model has the colour of its ROC curve.
    overlaid = sorted(results[:_MOST_CURVES], key=lambda each: in_config.index(each[0]))
    first = summary.models[next(iter(summary.models))].signals
    limited = results if len(results) <= _MOST_LIMITS else results[: len(first or results)]
    curves = (_scan(overlaid), *_power(overlaid), *_toys(overlaid)) if overlaid else ()
    return [
        *(_with_remark(each, len(limited), len(results), "") for each in _limits(limited)),
        *_by_signal(summary),
        *found,
        *fits,
        *(_with_remark(each, len(overlaid), len(results), "") for each in curves),
    ]


def asked_figures(summary: SignificanceSummary, settings: PlotSettings) -> Iterator[Figure]:
    """What the best result has, for those that `plots.results` names."""
    for label, result in [*summary.best_first().all_results().items()][1:]:
        if settings.asks_for(label):
            yield from _all_of(label, result, suffix=f"_{label}")


def _all_of(
    label: str, result: Hypothesis, *, others: int = 0, suffix: str = ""
) -> Iterator[Figure]:
    nuisances = nuisance_figures(label, result, others=others, suffix=suffix)
    if not result.counting:  # A peak, whose spectra are drawn for every model.
        yield from nuisances
        return
    yield _fit(label, result, after=False)
    if result.fit:
        yield _fit(label, result, after=True)
    if regions := result.validation_regions:
        yield region_figure(f"validation_prefit_{label}", label, regions)
        if (after := result.validation_prediction)[1]:
            figure = region_figure(f"validation_postfit_{label}", label, regions, after)
            yield replace(figure, caption=figure.caption + result.unmeasured_remark(after[0]))
    if len(regions := result.regions | (regions or {})) > 1:
        prefit = {name: region.prefit for name, region in regions.items()}
        yield summary_figure(label, result, prefit, kind="pre-fit")
        if fit := result.observed_fit:
            yield summary_figure(
                label, result, fit.postfit | (fit.validation or {}), kind="post-fit"
            )
    yield from nuisances
    yield from distribution_figures(label, result)
    yield from variation_figures(label, result)


def _fit(label: str, result: Hypothesis, *, after: bool) -> Figure:
    if not (after and (fit := result.fit)):
        return region_figure(f"prefit_{label}", label, result.regions)
    to: FittedTo = "the data" if result.observed_fit else "Asimov data"
    return region_figure(f"postfit_{label}", label, result.regions, (to, fit.postfit))


def _with_remark(
    figure: Figure, shown: int, total: int, more: str = ", and `plots.results` draws others"
) -> Figure:
    remark = f" This is drawn for {shown} of the {total} results. The tables have all{more}."
    return replace(figure, caption=figure.caption + remark * (shown < total))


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
