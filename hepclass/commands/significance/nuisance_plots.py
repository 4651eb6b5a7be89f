"""The ranking, the pulls and the correlations of one fit's nuisance parameters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hepclass.commands.significance.summary import FitResult, Hypothesis, SignificanceSummary
from hepclass.render.figure import (
    Axis,
    Bars,
    Figure,
    HeatMap,
    Layer,
    Line,
    Panel,
    Points,
    Reference,
)
from hepclass.stats.breakdown import MC_STATISTICS

_MOST_PARAMETERS = 20
_HIGHEST_RISE = 16


def nuisance_figures(
    label: str, result: Hypothesis, *, others: int = 0, suffix: str = ""
) -> Iterator[Figure]:
    """`others` counts the results that do not get these plots. `suffix` ends the files' names."""
    if not (fit := result.fit):
        return
    seen = result.observed_fit is not None
    caption = f"{label}, fitted to {'the' if seen else 'Asimov'} data."
    more = f" `plots.results` draws it for the {others} other result{'s' * (others > 1)}."
    for figure in _figures(fit, caption, seen=seen):
        # Only the best result's ranking belongs in the report's overview.
        section, text = "Fit" if suffix else figure.section, figure.caption + more * bool(others)
        yield replace(figure, name=figure.name + suffix, caption=text, section=section)


def figures_of_best(summary: SignificanceSummary) -> Iterator[Figure]:
    results = [*summary.best_first().all_results().items()]
    ranked = sum(bool(each.fit and each.fit.mu_error) for _, each in results[1:])
    for label, result in results[:1]:
        yield from nuisance_figures(label, result, others=ranked)


def _figures(fit: FitResult, caption: str, *, seen: bool) -> Iterator[Figure]:
    if any(each.impact_up is not None for each in fit.parameters.values()):
        yield _ranking(fit, caption, seen=seen)
    if fit.likelihood_scan and len(fit.likelihood_scan) > 2:
        yield _likelihood(fit, caption, seen=seen)
    if fit.correlations and len(names := fit.correlations.names) > 2:
        cells = HeatMap(names, names, fit.correlations.matrix, label="Correlation", limits=(-1, 1))
        if len(names) <= len(fit.parameters):
            caption += f" Of {len(fit.parameters)} parameters, those of most impact are shown."
        panel = Panel(Axis(), Axis(), [cells])
        yield Figure("correlations", [panel], caption=caption, section="Fit", data=seen)


def _likelihood(fit: FitResult, caption: str, *, seen: bool) -> Figure:
    mu, rise = np.array(fit.likelihood_scan).T
    best = mu[rise.argmin()]
    # The signed root is nearly a straight line, so that few fits give the curve.
    root = np.sign(mu - best) * np.sqrt(rise)
    grid = np.linspace(mu[0], mu[-1], 200)
    curve = np.interp(grid, mu, root) ** 2
    near, fitted = curve < _HIGHEST_RISE, rise < _HIGHEST_RISE
    layers: list[Layer] = [
        Line(grid[near], curve[near], color=0),
        Points(mu[fitted], rise[fitted], color=0),
        *(Reference("y", level) for level in (1.0, 4.0)),
    ]
    x = Axis("Signal yield" if fit.in_events else "Signal strength μ")
    panel = Panel(x, Axis("−2Δ ln L", limits=(0, None)), layers)
    caption += " The profile likelihood: points are fits, and dashed lines mark 1σ and 2σ."
    return Figure("likelihood_scan", [panel], caption=caption, section="Fit", data=seen)


def _ranking(fit: FitResult, caption: str, *, seen: bool) -> Figure:
    impacts = {
        name: (each.impact_up or 0.0, each.impact_down or 0.0)
        for name, each in fit.parameters.items()
    }
    caption += f" Bars show how {fit.measured} moves when a parameter is held at ±1 error."
    caption += fit.bound_remark
    if fit.mu_error and (size := fit.mu_error.groups.get(MC_STATISTICS)):
        impacts[f"{MC_STATISTICS}, all bins"] = size, -size
        caption += f" For {MC_STATISTICS} they show ± its part of the error on μ."
    ranked = sorted(impacts, key=lambda name: -np.nan_to_num(np.abs(impacts[name])).max())
    names = ranked[:_MOST_PARAMETERS]
    if smaller := len(ranked) - len(names):
        caption += f" The {smaller} of less impact are in the tables under Significance."
    up, down = zip(*(impacts[name] for name in names), strict=True)
    bars: list[Layer] = [
        Bars(names, up, label="+1 error", color=0),
        Bars(names, down, label="−1 error", color=1),
        Reference("x", 0.0, dash="solid"),
    ]
    own = [fit.parameters.get(name) for name in names]
    pulls: list[Layer] = [Reference("x", -1.0, until=1.0, label="Before the fit")]
    for free, title, color in ((False, "Pull", 8), (True, "Free factor", 2)):
        values = [each.value if each and each.free == free else None for each in own]
        if any(value is not None for value in values):
            errors = [each.error if each and each.free == free else None for each in own]
            pulls.append(Bars(names, values, error=errors, points=True, label=title, color=color))
    panels = [
        Panel(Axis("Impact on the signal yield" if fit.in_events else "Impact Δμ"), Axis(), bars),
        Panel(Axis("Pull (σ), or free factor"), Axis(), pulls),
    ]
    return Figure("pulls_and_impacts", panels, caption=caption, section="Systematics", data=seen)
