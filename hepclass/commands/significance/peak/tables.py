"""The tables of a peak analysis."""

import math

from hepclass.commands.significance.peak_summary import PeakResult
from hepclass.commands.significance.summary import (
    Hypothesis,
    ModelSignificance,
    SignificanceSummary,
)
from hepclass.render import cells
from hepclass.render.table import Cell, Interval, Item, Measured, Note, Number, Process, Table

_Results = list[tuple[str, ModelSignificance, PeakResult]]
BAND_TITLES = ["Limit −2σ", "Limit −1σ", "Median limit", "Limit +1σ", "Limit +2σ"]
_CUTS = {
    "expected_z": "The cuts were chosen for the expected Z, each on other folds than its own.",
    "punzi": "The cut was chosen by Punzi's figure, on other folds than it is applied to.",
    "config": "The cut is the config's.",
}


def view(summary: SignificanceSummary) -> list[Item]:
    results = [(name, each, each.peak) for name, each in summary.models.items() if each.peak]
    return [
        _significance(results, summary.unblinded),
        Note("\n".join(summary.all_assumptions())),
        _limits(results, summary),
        _categories(results),
        *(table for name, result, _ in results for table in window_tables(name, result)),
        _shapes(results),
        _nuisances(results),
    ]


def _significance(results: _Results, unblinded: bool) -> Table:
    rows = []
    for name, result, peak in results:
        error = math.hypot(result.expected_z_error, result.toy_error or 0.0)
        row: list[Cell] = [name, Measured(result.expected_z, error), result.method]
        row += [Number(peak.signal_efficiency, ".1%"), Number(peak.sideband_goodness_p, ".2g")]
        if fit := result.observed_fit:
            row += [Number(result.observed_z, ".2f"), Number(result.observed_p, ".2g")]
            row += [Measured(fit.signal_yield, fit.signal_yield_error)]
            row += [Number(fit.goodness.p if fit.goodness else None, ".2g")]
        rows.append(row)
    peak = results[0][2]
    columns = ["Model", "Expected Z", "Method", "Signal efficiency", "Sidebands' fit p"]
    return Table(
        f"Significance of the peak in {peak.observable}",
        columns + ["Observed Z", "Observed p", "Signal yield", "Fit p"] * unblinded,
        rows,
        caption=f"The range is {peak.range[0]:g} to {peak.range[1]:g}. The window, "
        f"{peak.window[0]:g} to {peak.window[1]:g}, is {'open' if unblinded else 'blind'}.",
        name="significance",
    )


def _limits(results: _Results, summary: SignificanceSummary) -> Table:
    rows: list[list[Cell]] = []
    for name, result, peak in results:
        fit, limit = result.fit, result.limit
        assert fit and limit and result.expected_limit
        events = peak.expected_yield_limit / result.expected_limit.limit
        mu = Interval(fit.mu, *fit.mu_interval) if fit.mu is not None and fit.mu_interval else None
        values = [*limit.bands, *[limit.limit] * summary.unblinded]
        if summary.limit_on == "mu":
            rows.append([name, "μ", mu, limit.method, *values])
        found = Measured(fit.signal_yield, fit.signal_yield_error)
        rows.append([name, "Signal yield", found, limit.method, *(events * v for v in values)])
    columns = ["Model", "On", "Best fit" if summary.unblinded else "Expected", "Method"]
    columns += [*BAND_TITLES, *["Observed limit"] * summary.unblinded]
    caption = "The bands are expected without a signal. A yield is after the cut."
    return Table("95% CLs limits", columns, rows, caption, name="limits")


def _categories(results: _Results) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            Number(each.cut, ".4g") if cells.known(each.cut) else "none",
            Number(each.signal_efficiency, ".1%"),
            Number(each.background_efficiency, ".2%"),
            each.signal,
            each.background,
            each.sideband_events,
            each.function,
        ]
        for name, _, peak in results
        for each in peak.categories.values()
    ]
    columns = ["Model", "Score ≥", "Signal eff.", "Background eff.", "S", "B in window"]
    caption = " ".join(dict.fromkeys(_CUTS[peak.cuts_from] for _, _, peak in results))
    return Table(
        "Categories", [*columns, "Sidebands", "Function"], rows, caption, name="categories"
    )


def window_tables(label: str, result: Hypothesis) -> list[Table]:
    if not (result.fit and (window := result.fit.window)):
        return []
    rows: list[list[Cell]] = [
        [Process(process), *(Measured(*each[process]) for each in window.values())]
        for process in next(iter(window.values()))
    ]
    columns = ["Process", *(f"Category {number}" for number in range(1, len(window) + 1))]
    caption = f"After the fit to {'the' if result.observed_fit else 'Asimov'} data."
    title = f"{label}: events in the window"
    return [Table(title, columns, rows, caption, name=f"yields_postfit_{label}", detail=True)]


def _shapes(results: _Results) -> Table:
    rows: list[list[Cell]] = [
        [
            *(name, index, peak.signal_shape, Number(each.mean, ".6g"), each.width),
            ", ".join(f"{key} = {value:.3g}" for key, value in peak.tails.items()),
            ", ".join(each.functions),
        ]
        for name, _, peak in results
        for index, each in enumerate(peak.categories.values(), 1)
    ]
    columns = ["Model", "Category", "Signal", "Mean", "Width", "Tails", "Competing backgrounds"]
    return Table("Shapes", columns, rows, name="shapes", detail=True)


def _nuisances(results: _Results) -> Table:
    rows: list[list[Cell]] = [
        [name, key, Measured(each.value, each.error), each.free, each.impact_up, each.impact_down]
        for name, result, _ in results
        if result.fit
        for key, each in result.fit.parameters.items()
    ]
    caption = "In standard deviations. A free one is a factor on its sample."
    columns = ["Model", "Parameter", "Value", "Free", "Impact at +1 error", "Impact at −1 error"]
    return Table("Nuisance parameters", columns, rows, caption, name="parameters", detail=True)
