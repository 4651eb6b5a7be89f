"""The tables of one model and signal, for the report and the table files."""

from collections.abc import Iterator

from hepclass.commands.significance.summary import (
    Counting,
    FitResult,
    Hypothesis,
    Power,
)
from hepclass.commands.significance.yield_tables import (
    bin_tables,
    distribution_table,
    region_tables,
    validation_tables,
)
from hepclass.render import cells
from hepclass.render.table import Cell, Measured, Number, Table

MERIT_TITLES = {
    "asimov": "Asimov Z",
    "asimov_stat": "Asimov Z without uncertainties",
    "z_bi": "Z_Bi",
    "q": "Q",
    "ams": "AMS",
    "punzi": "Punzi's figure of merit",
    "s_over_sqrt_b": "S/√B",
    "s_over_sqrt_s_plus_b": "S/√(S+B)",
}
_FITTED_TO = {"expected": "Asimov data", "control": "the control regions", "observed": "the data"}


def details(label: str, result: Hypothesis) -> Iterator[Table]:
    yield _sample_yields(label, result.count)
    yield from region_tables(label, result)
    yield from bin_tables(label, result)
    if result.validation_regions:
        yield from validation_tables(label, result, result.validation_regions)
    for name, distribution in (result.distributions or {}).items():
        remark = result.unmeasured_remark(distribution.fitted_to)
        yield distribution_table(label, name, distribution, remark)
    if result.z_without:
        rows: list[list[Cell]] = [[name, Number(z, ".3f")] for name, z in result.z_without.items()]
        title = (
            f"{label}: asymptotic Z without an uncertainty (with all: {result.asymptotic_z:.3f})"
        )
        yield Table(title, ["Left out", "Z"], rows, name=f"breakdown_{label}", detail=True)
    for kind in _FITTED_TO:
        if (fit := getattr(result, f"{kind}_fit")) and fit.parameters:
            yield _parameters(label, kind, fit)
    if result.variations:
        yield _variations(label, result)
    yield _scan(label, result.count)
    if result.count.power:
        yield _power(label, result.count.power)


def _sample_yields(label: str, counting: Counting) -> Table:
    rows: list[list[Cell]] = [
        [name, each.role, Measured(each.value, each.error), each.events]
        for name, each in counting.yields.items()
    ]
    cuts = ", ".join(f"{cut:.6g}" if cells.known(cut) else "none" for cut in counting.fold_cuts)
    return Table(
        f"{label}: yields per sample after the cut",
        ["Sample", "Role", "Yield", "Simulated events"],
        rows,
        caption=f"Cuts by fold: {cuts}.",
        name=f"yields_{label}",
        detail=True,
    )


def _variations(label: str, result: Hypothesis) -> Table:
    shown, others = result.main_variations()
    bins = [(name, i + 1) for name, r in result.regions.items() for i in range(len(r.edges) - 1)]
    rows: list[list[Cell]] = []
    for name, each in shown.items():
        values = (v for side in (each.up, each.down) for v in (side.raw, side.error, side.fitted))
        rows += [[name, each.of, *place, *own] for place, *own in zip(bins, *values, strict=True)]
    columns = [f"{side}, {what}" for side in ("Up", "Down") for what in ("raw", "error", "fitted")]
    return Table(
        f"{label}: variations before and after smoothing",
        ["Systematic", "Of", "Region", "Bin", *columns],
        rows,
        caption="Varied minus nominal, in events." + others,
        name=f"variations_{label}",
        detail=True,
    )


def _parameters(label: str, kind: str, fit: FitResult) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            "factor" if each.free else "pull",
            Measured(each.value, each.error),
            *(Number(impact, "+z.3f") for impact in (each.impact_up, each.impact_down)),
        ]
        for name, each in fit.parameters.items()
    ]
    caption = ""
    if fit.goodness:
        caption = (
            f"Deviance {fit.goodness.deviance:.2f} for {fit.goodness.degrees_of_freedom} degrees "
            f"of freedom, p = {cells.text(Number(fit.goodness.p, '.2g'))}."
        )
    return Table(
        f"{label}: nuisance parameters fitted to {_FITTED_TO[kind]}",
        ["Name", "Kind", "Value", "Δμ at +1 error", "Δμ at −1 error"],
        rows,
        caption=caption,
        name=f"pulls_{kind}_{label}",
        detail=True,
    )


def _scan(label: str, counting: Counting) -> Table:
    rows: list[list[Cell]] = [
        [
            Number(point.cut, ".6g"),
            point.signal,
            Measured(point.background, point.background_error),
            Number(point.effective_events, ".1f"),
            point.merit,
            point.allowed,
        ]
        for point in counting.scan
    ]
    merit = MERIT_TITLES[counting.figure_of_merit]
    return Table(
        f"{label}: scan of the cut",
        ["Score ≥", "S", "B", "Effective events", merit, "Allowed"],
        rows,
        caption="On all quoted events, so the best value here is biased upwards. Do not quote it.",
        name=f"scan_{label}",
        detail=True,
    )


def _power(label: str, power: Power) -> Table:
    rows: list[list[Cell]] = [
        [z, Number(alpha, ".2g"), *(Number(row[index], ".1%") for row in power.power)]
        for index, (z, alpha) in enumerate(zip(power.thresholds, power.alpha, strict=True))
    ]
    return Table(
        f"{label}: power (1 − β) of the counting experiment, {power.method}",
        ["Z", "α", *(f"μ = {mu:g}" for mu in power.strengths)],
        rows,
        name=f"power_{label}",
        detail=True,
    )
