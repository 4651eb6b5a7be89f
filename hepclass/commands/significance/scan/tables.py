"""A scan as tables, with one row for each point."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hepclass.commands.significance.scan_summary import Exclusion, ScanResult
from hepclass.commands.significance.summary import Hypothesis, SignificanceSummary
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table

_BANDS = ["Limit −2σ", "Limit −1σ", "Median", "Limit +1σ", "Limit +2σ"]


def scan_items(summary: SignificanceSummary) -> Iterator[Item]:
    for model, result in summary.models.items():
        if result.scan and result.signals:
            scan = result.scan
            tables = [
                _significances(model, scan, result.signals, summary.unblinded),
                _limits(model, scan, summary.unblinded, in_pb=False),
            ]
            if all(each.cross_section for each in scan.points.values()):
                tables.append(_limits(model, scan, summary.unblinded, in_pb=True))
            for table in tables:
                if len(rows := [r for r in table.rows if r[0] in scan.main]) < len(table.rows):
                    yield replace(table, rows=rows, name=None)
                    yield replace(table, title=f"{table.title}, all masses", detail=True)
                else:
                    yield table
            yield Note(f"{model}: {conclusion(result.scan, result.observed_z)}")


def conclusion(scan: ScanResult, local_z: float | None) -> str:
    if scan.global_z is not None:
        text = (
            f"The largest excess is at {scan.headline}, with a local Z of {local_z:.2f} and a "
            f"global Z of {scan.global_z:.2f} (p = {scan.global_p:.2g}, from {scan.global_method})."
        )
    else:
        text = f"At a local Z of 3, the global p is {scan.trials_factor:.3g} times the local one."
    if scan.limit_on != "mu":
        return text
    if scan.excluded:
        text += f" Excluded at 95% CL: {_excluded(scan, scan.excluded)}."
    return f"{text} Expected to be excluded: {_excluded(scan, scan.expected_excluded)}."


def _excluded(scan: ScanResult, exclusion: Exclusion) -> str:
    if not exclusion.points:
        return "nothing"
    if not exclusion.ranges:
        return f"{len(exclusion.points)} of {len(scan.points)} points"
    ranges = (f"from {low:.4g} to {high:.4g}" for low, high in exclusion.ranges)
    return f"{scan.axes[0]} {', and '.join(ranges)}"


def _place(scan: ScanResult, name: str) -> list[Cell]:
    return [name, *(Number(each, ".7g") for each in scan.points[name].parameters.values())]


def _place_columns(scan: ScanResult) -> list[str]:
    return ["Signal", *scan.points[scan.headline].parameters]


def _significances(
    model: str, scan: ScanResult, results: Mapping[str, Hypothesis], unblinded: bool
) -> Table:
    selection = all(each.cross_section for each in scan.points.values())
    rows = [
        [
            *_place(scan, name),
            point.trained,
            *[Number(point.selection_efficiency, ".1%")] * selection,
            Number(point.cut_efficiency, ".1%"),
            Measured(results[name].expected_z, results[name].expected_z_error),
            *[Number(results[name].observed_z, ".2f"), Number(results[name].observed_p, ".2g")]
            * unblinded,
        ]
        for name, point in scan.points.items()
    ]
    columns = [*_place_columns(scan), "Trained", *["Selection eff."] * selection, "Cut eff."]
    columns += ["Expected Z", *["Observed Z", "Local p"] * unblinded]
    caption = "Each Z is local. Cut eff. is for the cut of the counting, or of a peak's fit."
    return Table(f"{model}: significance at each point", columns, rows, caption, f"{model}, scan")


def _limits(model: str, scan: ScanResult, unblinded: bool, *, in_pb: bool) -> Table:
    rows = []
    for name, point in scan.points.items():
        scale = (in_pb and point.cross_section) or 1.0
        limits = [*point.expected_limits, *[point.observed_limit] * unblinded, *[1.0] * in_pb]
        cells = (Number(None if each is None else each * scale, "#.3g") for each in limits)
        rows.append([*_place(scan, name), *cells, point.limit_method])
    limited = "μ" if scan.limit_on == "mu" else "the signal yield after the cut"
    return Table(
        f"{model}: 95% CLs limits on {'the cross-section, in pb' if in_pb else limited}",
        [*_place_columns(scan), *_BANDS, *["Observed"] * unblinded, *["Theory"] * in_pb, "Method"],
        rows,
        name=f"{model}, scan_{'cross_section' if in_pb else scan.limit_on}_limits",
    )
