"""The result of a whole analysis in one table."""

import math
from dataclasses import replace

from hepclass.commands.report.summary import Headline, ModelHeadline, ReportSummary
from hepclass.commands.significance.scan.tables import conclusion
from hepclass.render import cells
from hepclass.render.lists import listed
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table, Verdict

_MOST_ROWS = 20


def view(summary: ReportSummary) -> list[Item]:
    assumed = [Note("\n".join(summary.assumptions))] if summary.assumptions else []
    return [*results(summary, fold=False), *assumed]


def results(summary: ReportSummary, *, fold: bool = True) -> list[Item]:
    """With `fold`, a long table is there to be opened, under the rows of the best model."""
    limit = f"{'Post-fit expected' if summary.unblinded else 'Expected'} limit on {summary.limited}"
    columns = ["Model", "AUC", "Expected Z", "p", *["Counting Z"] * (not summary.peak), limit]
    if summary.unblinded:
        columns += ["Observed Z", "Observed p", "Observed limit"]
    rows: list[list[Cell]] = []
    not_asymptotic, ends = [], []
    models = {name: summary.models[name] for name in summary.ranking}
    for name, model in models.items():
        signals = model.signals or {}
        shown = model.scan.main if model.scan else signals
        own: dict[str, Headline] = {} if model.scan else {name: model}
        own |= {f"{name}, {signal}": signals[signal] for signal in shown}
        not_asymptotic += [
            _limit_method(label, result)
            for label, result in own.items()
            if result.limit_method not in (None, "asymptotic") and not model.scan
        ]
        auc = model.auc, model.auc_error
        rows += [
            [
                label,
                Measured(*result.point_auc or auc),
                *_significance(result, counted=not summary.peak)[: len(columns) - 2],
                _checks(model),
            ]
            for label, result in own.items()
        ]
        ends.append(len(rows))
    fit = "peak's fit" if summary.peak else "binned fit"
    caption = f"Expected Z and p are those of the {fit}; the limit is the median 95% CLs."
    if len(models) > 1:
        caption = f"The most sensitive model is first. {caption}"
    if any(model.signals and not model.scan for model in models.values()):
        caption += " A row that names no signal is for their sum."
    if summary.unblinded:
        caption += " The expected limit now assumes the backgrounds as fitted to the data."
    if any(not 0 <= model.auc <= 1 for model in models.values()):
        caption += " Negative weights can take an AUC outside 0 to 1."
    if not_asymptotic:
        caption += f" Limits that are not asymptotic: {listed(not_asymptotic, 6)}."
    if any(model.scan for model in summary.models.values()):
        caption += " Z and p are local. The table of limits names the method at each point."
    table = Table("Result", [*columns, "Validation"], rows, caption, name="result")
    scans = [
        Note(f"{name}: {conclusion(model.scan, model.observed_z)}")
        for name, model in list(models.items())[fold:]  # The page starts with the best model's.
        if model.scan
    ]
    if not fold or len(rows) <= _MOST_ROWS or len(rows) == len(models) or len(models) == 1:
        return [table, *scans]
    first = replace(table, rows=rows[: ends[0]], name=None)
    return [first, replace(table, title="All models", detail=True), *scans]


def expected_z(result: Headline) -> Cell:
    error = math.hypot(result.expected_z_error, result.toy_error or 0.0)
    return (
        Verdict("none", "fail", "trust") if result.failure else Measured(result.expected_z, error)
    )


def _significance(result: Headline, *, counted: bool) -> list[Cell]:
    return [
        expected_z(result),
        Number(result.expected_p, ".2g"),
        *[Number(result.counting_z, ".2f")] * counted,
        Number(result.expected_limit, "#.3g"),
        Number(result.observed_z, ".2f"),
        Number(result.observed_p, ".2g"),
        Number(result.observed_limit, "#.3g"),
    ]


def _limit_method(label: str, result: Headline) -> str:
    asymptotic = cells.text(Number(result.asymptotic_expected_limit, "#.3g"))
    if result.asymptotic_observed_limit is not None:
        asymptotic += f", observed {cells.text(Number(result.asymptotic_observed_limit, '#.3g'))}"
    how = "from toys" if result.limit_method == "toys" else result.limit_method
    return f"{label} {how} (asymptotic {asymptotic})"


def _checks(model: ModelHeadline) -> Verdict:
    if model.failed_checks:
        return Verdict(f"fails {_listed(model.failed_checks)}", "fail", "trust")
    if model.doubtful_checks:
        return Verdict(f"see {_listed(model.doubtful_checks)}", "warn", "trust")
    return Verdict("passes", "pass")


def _listed(checks: list[str]) -> str:
    return ", ".join(checks).replace("_", " ")
