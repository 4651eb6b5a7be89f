"""The tables of `hepclass roc`."""

from itertools import pairwise
from math import inf

from hepclass.commands.roc.summary import (
    BinRoc,
    Difference,
    EfficiencyProfile,
    ModelRoc,
    ProcessRoc,
    RocSummary,
    WorkingPoint,
)
from hepclass.render.table import Cell, Item, Measured, Number, Table, Verdict

# By the p-value below which each applies.
_ANSWERS = {0.0027: "yes (above 3σ)", 0.0455: "probably (2σ to 3σ)", inf: "cannot tell (below 2σ)"}


def view(summary: RocSummary) -> list[Item]:
    items: list[Item] = [_areas(summary)]
    if len(summary.models) > 2:
        items.append(_differences(summary))
    models = summary.models.items()
    items += _processes("background", {name: model.backgrounds for name, model in models})
    items += _processes("signal", {name: model.signals for name, model in models})
    items += [table for table in _working_points(summary) if table.rows]
    return [*items, *map(_efficiency, summary.efficiencies)]


def _efficiency(profile: EfficiencyProfile) -> Table:
    rows: list[list[Cell]] = [
        [
            *(Number(edge, ".7g") for edge in edges),
            *(
                Measured(own[at], profile.error[name][at])
                for name, own in profile.efficiency.items()
            ),
        ]
        for at, edges in enumerate(pairwise(profile.edges))
    ]
    return Table(
        f"{profile.model}: efficiency against {profile.variable}",
        ["From", "To", *profile.efficiency],
        rows,
        f"For the cut: {profile.cut}. roc/efficiency/{profile.model}.csv has every working point.",
        name=f"efficiency_{profile.model}_{profile.variable}",
    )


def _areas(summary: RocSummary) -> Table:
    best = summary.ranked[0]
    behind = {each.worse: each for each in summary.differences if each.better == best}
    columns = ["Model", "AUC"] + ([f"Behind {best} by", "Really worse?"] if behind else [])
    rows = []
    for name in summary.ranked:
        row: list[Cell] = [name, Measured(summary.models[name].auc, summary.models[name].auc_error)]
        row += _comparison(behind[name]) if name in behind else [None, None]
        rows.append(row[: len(columns)])
    caption = (
        f"{summary.events:,} test events; effectively {summary.effective_signal:,.0f} of signal "
        f"and {summary.effective_background:,.0f} of background."
    )
    if summary.point:
        caption += f" All results are for {summary.point}, unless they name another point."
    elif len(summary.models[best].signals) > 1:
        caption += " All signals count together, here and in the working points."
    if any(not 0 <= each.auc <= 1 for each in summary.models.values()):
        caption += " Negative weights can take an AUC outside 0 to 1."
    if behind:
        caption += " Differences are paired: fluctuations that models share cancel."
    return Table("Area under the ROC curve", columns, rows, caption, name="auc")


def _comparison(pair: Difference) -> list[Cell]:
    answer = next(words for below, words in _ANSWERS.items() if pair.p < below)
    return [Measured(pair.difference, pair.error), Verdict(answer, "info")]


def _differences(summary: RocSummary) -> Table:
    return Table(
        "Every pair of models",
        ["Ahead", "Behind", "AUC difference", "Real?"],
        [[pair.better, pair.worse, *_comparison(pair)] for pair in summary.differences],
        name="differences",
        detail=True,
    )


def _processes(role: str, by_model: dict[str, dict[str, ProcessRoc]]) -> list[Table]:
    processes = list(next(iter(by_model.values())))
    if len(processes) < 2:
        return []
    rows: list[list[Cell]] = [
        [
            process,
            *(Measured(each[process].auc, each[process].auc_error) for each in by_model.values()),
        ]
        for process in processes
    ]
    title = f"AUC {'against' if role == 'background' else 'for'} each {role}"
    return [Table(title, [role.capitalize(), *by_model], rows, name=f"auc_by_{role}")]


def _working_points(summary: RocSummary) -> list[Table]:
    at_background: list[list[Cell]] = []
    at_signal: list[list[Cell]] = []
    entries: dict[str, ModelRoc | BinRoc] = {}
    for name in summary.ranked:
        model = summary.models[name]
        entries |= {} if model.points else {name: model}
        entries |= {f"{name}, {label}": own for label, own in (model.bins | model.points).items()}
    for name, entry in entries.items():
        for point in entry.at_background_efficiency:
            kept = Measured(point.signal_efficiency, point.signal_efficiency_error)
            remark = _remark(point, point.background_efficiency)
            at_background.append([name, point.target, kept, _threshold(point), remark])
        for point in entry.at_signal_efficiency:
            rejection = Measured(point.rejection, point.rejection_error)
            remark = _remark(point, point.signal_efficiency)
            at_signal.append([name, point.target, rejection, _threshold(point), remark])
    return [
        Table(
            "Signal efficiency at fixed background efficiency",
            ["Model", "Background eff.", "Signal eff.", "Threshold", "Remark"],
            at_background,
            "A cut keeps score ≥ threshold. The errors include the uncertainty on where the cut "
            "lies.",
            name="at_background_efficiency",
            detail=bool(summary.point),
        ),
        Table(
            "Background rejection at fixed signal efficiency",
            ["Model", "Signal eff.", "Rejection", "Threshold", "Remark"],
            at_signal,
            "Rejection is 1 over the background efficiency.",
            name="at_signal_efficiency",
            detail=bool(summary.point),
        ),
    ]


def _threshold(point: WorkingPoint) -> Number:
    # Four digits would round a tight cut to 1.
    near_one = point.threshold is not None and 0.99 < point.threshold < 1
    return Number(point.threshold, ".7g" if near_one else ".4g")


def _remark(point: WorkingPoint, reached: float | None) -> Cell:
    if reached is None:
        return Verdict("out of reach", "warn")
    remarks = [f"reaches {reached:.2g}"] if abs(reached / point.target - 1) > 0.1 else []
    if not point.reliable:
        remarks.append("few events")
    return Verdict(", ".join(remarks), "warn") if remarks else ""
