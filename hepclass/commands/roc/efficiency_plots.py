"""Plots of the efficiency against one variable, and maps against two."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.roc.efficiency import BinnedEfficiency, Process
from hepclass.config.validation import ValidationSettings
from hepclass.metrics.efficiency import Efficiencies
from hepclass.render.figure import Axis, Figure, HeatMap, Panel, Points, paged

_PANELS_PER_PAGE = 6
_PROCESSES_UNASKED = 3
_VARIABLES_UNASKED = 2
# Bins with fewer effective events would only fill the plot with their error bars.
_FEWEST_EVENTS = 3
_LOG_BELOW = 0.02


def efficiency_figures(
    results: Sequence[BinnedEfficiency], settings: ValidationSettings, best: str
) -> list[Figure]:
    if not (asked := bool(settings.efficiency.against)):
        own, most = [each for each in results if each.model == best], settings.plotted_variables
        results = own[: _VARIABLES_UNASKED if most is None else most]
    return [figure for each in results for figure in _figures(each, asked=asked)]


def _figures(result: BinnedEfficiency, *, asked: bool) -> Iterator[Figure]:
    """Unless it was asked for: only all signal, and the largest backgrounds."""
    processes = result.processes
    if not asked:
        signal = [each for each in processes if each[0].role == "signal" and each[0].whole]
        others = [each for each in processes if each[0].role == "background"]
        processes = signal + ([each for each in others if not each[0].whole] or others)
        processes = processes[:_PROCESSES_UNASKED]
    if len(result.edges) == 1:
        panels, columns = [_profile(result, *each) for each in processes], None
        caption = "The efficiency of cuts on the score, with 68% intervals."
    else:
        panels, columns = [panel for each in processes for panel in _maps(result, *each)], 2
        caption = f"The efficiency and its error, for the cut: {result.cuts[result.central].label}."
    if not asked:
        caption += " More models, variables and processes are drawn with `validation.efficiency`."
    name = "_".join(["efficiency", result.model, *result.edges])
    figure = Figure(name, panels, caption=caption, section="Efficiency", columns=columns)
    return paged(figure, _PANELS_PER_PAGE)


def _profile(result: BinnedEfficiency, process: Process, found: Efficiencies) -> Panel:
    ((name, edges),) = result.edges.items()
    shown = [at for at, cut in enumerate(result.cuts) if cut.shown]
    values = np.where(found.effective_events >= _FEWEST_EVENTS, found.efficiency, np.nan)
    layers = [
        Points(
            (edges[1:] + edges[:-1]) / 2,
            values[:, at],
            error=(found.efficiency - found.lower)[:, at],
            error_up=(found.upper - found.efficiency)[:, at],
            x_error=np.diff(edges) / 2,
            label=result.cuts[at].label.capitalize(),
        )
        for at in shown
    ]
    passing = np.nansum(found.efficiency * found.total_yield, axis=0)[shown]
    log = 0 < passing.min() < _LOG_BELOW * found.total_yield[:, 0].sum()
    along = Axis(feature=name, limits=(edges[0], edges[-1]))
    up = Axis("Efficiency", log=bool(log), limits=(None if log else 0, None))
    return Panel(along, up, layers, title=result.model, process=process.name)


def _maps(result: BinnedEfficiency, process: Process, found: Efficiencies) -> Iterator[Panel]:
    (x, columns), (y, rows) = ((name, ranges(edges)) for name, edges in result.edges.items())
    for label, numbers in (("Efficiency", found.efficiency), ("Error", found.shown_error)):
        known = np.where(found.effective_events >= _FEWEST_EVENTS, numbers, np.nan)
        values = known[:, result.central].reshape(len(columns), len(rows)).T[::-1]
        top = float(np.nanmax(values, initial=0)) or 1.0
        digits = ".2f" if top > 0.5 else ".3f"
        cells = HeatMap(rows[::-1], columns, values, label=label, limits=(0, top), format=digits)
        yield Panel(
            Axis(feature=x), Axis(feature=y), [cells], title=result.model, process=process.name
        )


def ranges(edges: Floats) -> list[str]:
    """Labels for bins, with as few digits as tell their edges apart.

    >>> ranges(np.array([5279.13, 5280.52, 5281.9]))
    ['5279.1 to 5280.5', '5280.5 to 5281.9']
    """
    if (np.diff(edges) == 1).all() and edges[0] % 1 == 0.5:  # One bin for each integer
        return [f"{edge + 0.5:.0f}" for edge in edges[:-1]]
    decimals = 1 - int(np.floor(np.log10(np.diff(edges).min())))
    return [f"{low:z.12g} to {high:z.12g}" for low, high in pairwise(edges.round(decimals))]
