"""The result of a whole analysis in one table, and where it came from."""

import math
from datetime import UTC, datetime

from hepclass.commands.report.summary import Headline, ModelHeadline, ReportSummary
from hepclass.commands.significance.scan.tables import conclusion
from hepclass.engine.summary import Provenance
from hepclass.render import cells
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table, Verdict


def view(summary: ReportSummary) -> list[Item]:
    limited = "μ" if summary.limit_on == "mu" else "the yield"
    columns = ["Model", "AUC", "Expected Z", "p", "Counting Z", f"Limit on {limited}"]
    if summary.unblinded:
        columns += ["Observed Z", "Observed p", "Observed limit"]
    rows: list[list[Cell]] = []
    not_asymptotic = []
    for name, model in summary.models.items():
        signals = model.signals or {}
        shown = model.scan.main if model.scan else signals
        results = {f"{name}, {signal}": signals[signal] for signal in shown}
        results = results or {name: model}
        not_asymptotic += [
            _limit_method(label, result)
            for label, result in results.items()
            if result.limit_method not in (None, "asymptotic") and not model.scan
        ]
        auc = model.auc, model.auc_error
        rows += [
            [
                label,
                Measured(*result.point_auc or auc),
                *_significance(result)[: len(columns) - 2],
                _checks(model),
            ]
            for label, result in results.items()
        ]
    caption = "Expected Z and p are those of the binned fit; the limit is the median 95% CLs."
    if not_asymptotic:
        caption += f" Limits that are not asymptotic: {'; '.join(not_asymptotic)}."
    if any(model.scan for model in summary.models.values()):
        caption += " Z and p are local. The table of limits names the method at each point."
    if any(model.signals and not model.scan for model in summary.models.values()):
        caption += " The AUC is for all signals together."
    table = Table("Result", [*columns, "Validation"], rows, caption, name="result")
    scans = [
        Note(conclusion(name, model.scan, model.observed_z))
        for name, model in summary.models.items()
        if model.scan
    ]
    return [table, *scans, *([Note("\n".join(summary.assumptions))] if summary.assumptions else [])]


def _significance(result: Headline) -> list[Cell]:
    error = math.hypot(result.expected_z_error, result.toy_error or 0.0)
    return [
        Verdict("none", "fail") if result.failure else Measured(result.expected_z, error),
        Number(result.expected_p, ".2g"),
        Number(result.counting_z, ".2f"),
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
        return Verdict(f"fails {_listed(model.failed_checks)}", "fail")
    if model.doubtful_checks:
        return Verdict(f"see {_listed(model.doubtful_checks)}", "warn")
    return Verdict("passes", "pass")


def _listed(checks: list[str]) -> str:
    return ", ".join(checks).replace("_", " ")


def provenance_view(stages: dict[str, Provenance]) -> list[Item]:
    """Tables of software, input files and fingerprints. Stages with equal versions share a row."""
    by_versions: dict[str, list[str]] = {}
    for stage, origin in stages.items():
        versions = ", ".join(f"{name} {version}" for name, version in origin.versions.items())
        by_versions.setdefault(versions, []).append(stage)
    inputs = {name: files for origin in stages.values() for name, files in origin.inputs.items()}
    files: list[list[Cell]] = [
        [sample, path, size, _time(changed)]
        for sample, stamps in inputs.items()
        for path, size, changed in stamps
    ]
    return [
        Table(
            "Software",
            ["Stages", "Versions"],
            [[", ".join(names), versions] for versions, names in by_versions.items()],
        ),
        Table("Input files", ["Sample", "File", "Bytes", "Changed"], files, detail=len(files) > 20),
        Table(
            "Fingerprints",
            ["Stage", "Of its settings and inputs"],
            [[stage, origin.fingerprint] for stage, origin in stages.items()],
            detail=True,
        ),
    ]


def _time(changed: int | str | None) -> Cell:
    if not isinstance(changed, int):
        return changed
    return f"{datetime.fromtimestamp(changed / 1e9, UTC):%Y-%m-%d %H:%M:%S} UTC"
