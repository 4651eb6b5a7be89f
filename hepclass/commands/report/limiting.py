"""What limits the best model: its uncertainties, its backgrounds and the size of the simulation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hepclass.commands.cv.tables import training_advice
from hepclass.commands.significance.peak.tables import window_tables
from hepclass.commands.significance.summary import (
    UNGROUPED,
    FitResult,
    Hypothesis,
    MuError,
    SignificanceSummary,
)
from hepclass.commands.significance.yield_tables import best_bin
from hepclass.render import cells
from hepclass.render.table import Cell, Item, Note, Number, Table
from hepclass.stats.breakdown import MC_STATISTICS
from hepclass.stats.smoothed_model import UNKNOWN

_MOST_SOURCES = 10
_DATA = "Statistics of the data"
# The share of the error on μ below which removing a source is not worth the work.
_WORTH = 0.05


def items(significance: SignificanceSummary, results: Mapping[str, Any]) -> list[Item]:
    name, best = next(iter(significance.models.items()))
    fit = best.fit
    label = (
        f"{name}, {best.scan.headline if best.scan else 'all signals'}" if best.signals else name
    )
    found: list[Item] = []
    advice: list[str] = []
    if fit and fit.mu_error and fit.mu_error.total > 0:
        found += _sources(label, fit, fit.mu_error)
        advice += _fit_advice(fit.mu_error, best)
    if fit and best.counting and (table := best_bin(label, best)):
        found.append(table)
    found += [replace(each, detail=False, name="window") for each in window_tables(label, best)]
    validated = results["cv"].models.get(name) if "cv" in results else None
    if curve := validated and validated.learning_curve:
        advice.append(training_advice(name, curve))
    if advice:
        found.append(Note("\n".join(["Would more simulation help?", *advice])))
    return sorted(found, key=lambda item: isinstance(item, Table))


def _gain(part: float, error: MuError) -> float:
    """By what share the error on μ falls without one of its parts."""
    return 1 - float(max(1 - (part / error.total) ** 2, 0) ** 0.5)


def _rounded(error: float) -> Number:
    return Number(error, "#.2g" if error < 9.95 else ".0f")


def _size(error: float) -> str:
    return cells.text(_rounded(error))


def _sources(label: str, fit: FitResult, error: MuError) -> Iterator[Item]:
    measured, groups = fit.measured, error.groups
    if groups.keys() <= {UNGROUPED, MC_STATISTICS, UNKNOWN}:  # There are no others.
        groups = {
            "Systematics" if name == UNGROUPED else name: each for name, each in groups.items()
        }
    parts = sorted({_DATA: error.statistical, **groups}.items(), key=lambda each: -each[1])
    source, size = parts[0]
    share = f"{_size(size)} of {_size(error.total)}"
    text = f"The largest part of the error on {measured}, {share}, is from "
    if source != _DATA:
        text += f"{source}."
    else:
        text += "the statistics of the data."
        text += "".join(f" Next is {name}, with {_size(part)}." for name, part in parts[1:2])
    # The parameters are ranked. Name the first, unless it has a line of its own in the table.
    for name, each in list(fit.parameters.items())[:1]:
        impact = max(abs(each.impact_up or 0), abs(each.impact_down or 0))
        if name not in groups and impact > 0:
            text += (
                f" The parameter of most impact is {name}: it moves {measured} by {_size(impact)}."
            )
    yield Note(text + fit.bound_remark)
    rows: list[list[Cell]] = [
        [name, _rounded(part), None if name == _DATA else Number(_gain(part, error), ".1%")]
        for name, part in parts[:_MOST_SOURCES]
    ]
    caption = "Sources are correlated after the fit, so their squares need not add up."
    if smaller := len(parts[_MOST_SOURCES:]):
        caption += f" The {smaller} smaller ones are under Significance."
    yield Table(
        f"{label}: statistics and systematics",
        ["Source", f"Error on {measured}", "Gain without it"],
        [*rows, ["Total", _rounded(error.total), None]],
        caption,
        name="uncertainties",
    )


def _fit_advice(error: MuError, result: Hypothesis) -> Iterator[str]:
    if MC_STATISTICS not in error.groups:
        return
    gain = _gain(error.groups[MC_STATISTICS], error)
    effect = f"the error on μ would be {gain:.1%} smaller"
    if (z := result.z_without.get(MC_STATISTICS, 0.0)) > result.asymptotic_z > 0:
        gain = max(gain, z / result.asymptotic_z - 1)
        effect += f", and the asymptotic Z {z:.2f} instead of {result.asymptotic_z:.2f}"
    yield (
        f"For the fit, {'yes' if gain >= _WORTH else 'little'}: without MC statistics, {effect}. "
        "That is in the same bins; more events may also allow finer ones."
    )
