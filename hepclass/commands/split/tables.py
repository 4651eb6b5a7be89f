"""The tables of `hepclass split`. Collision data show only once unblinded."""

import math
from collections.abc import Iterator

from hepclass.analysis.samples import SampleSummary
from hepclass.arrays import group_by_key
from hepclass.commands.split.summary import SplitSummary
from hepclass.render.lists import by_reason, listed
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table

_PARTS = ("Train", "Validation", "Test")
_MOST_ROWS = 40


def view(summary: SplitSummary) -> list[Item]:
    tables = [
        _samples(summary),
        _groups(summary),
        _cut_flow(summary),
        _folds(summary),
        _missing(summary),
        _features(summary),
    ]
    return [*(table for table in tables if table.rows), *_notes(summary)]


def _samples(summary: SplitSummary) -> Table:
    rows = [[name, *_totals(sample)] for name, sample in summary.samples.items()]
    columns = ["Events", "Sum of weights", "Effective", "Negative", "Largest weight"]
    caption = "After selection and normalisation. Effective events are (Σw)²/Σw²."
    return Table("Samples", ["Sample", "Role", *columns], rows, caption, name="samples")


def _totals(sample: SampleSummary) -> list[Cell]:
    counted = sample.role == "data" and sample.sum_weights == sample.events
    return [
        sample.role,
        sample.events,
        sample.events if counted else Measured(sample.sum_weights, sample.sum_weights_error),
        Number(sample.effective_events, ".0f"),
        Number(sample.negative_fraction, ".1%"),
        Number(sample.largest_weight, ".3g"),
    ]


def _groups(summary: SplitSummary) -> Table:
    groups = group_by_key((sample.group, sample) for sample in summary.samples.values())
    rows: list[list[Cell]] = []
    for name, members in groups.items() if list(groups) != list(summary.samples) else ():
        total = sum(sample.sum_weights for sample in members)
        error = math.hypot(*(sample.sum_weights_error for sample in members))
        events = sum(sample.events for sample in members)
        rows.append([name, members[0].role, len(members), events, Measured(total, error)])
    columns = ["Process", "Role", "Samples", "Events", "Sum of weights"]
    return Table("Processes", columns, rows, name="processes")


def _cut_flow(summary: SplitSummary) -> Table:
    rows: list[list[Cell]] = []
    for name, sample in summary.samples.items():
        before = None
        for step in sample.cut_flow if len(sample.cut_flow) > 1 else ():
            kept = Number(step.events / before if before else None, ".1%")
            rows.append([name, step.cut, step.events, kept, step.sum_weights])
            before = step.events
    columns = ["Sample", "Cut", "Events", "Kept", "Sum of weights"]
    return Table("Cut flow", columns, rows, name="cut_flow", detail=len(rows) > 2 * _MOST_ROWS)


def _folds(summary: SplitSummary) -> Table:
    rule = summary.recipe.rule
    folds = _PARTS if rule.three_way else [f"Fold {fold}" for fold in range(rule.n_folds)]
    rows: list[list[Cell]] = [
        [name, *sample.fold_events, sample.trainable_events, sample.repeated_ids]
        for name, sample in summary.samples.items()
    ]
    columns = ["Sample", *folds, "Trainable", "Repeated ids"]
    return Table("Folds", columns, rows, "Rows with the same id share a fold.", name="folds")


def _missing(summary: SplitSummary) -> Table:
    counts = {name: each.missing for name, each in summary.samples.items() if each.missing}
    rows: list[list[Cell]] = [
        [name, *(_share(counts[each][name], summary.samples[each].events) for each in counts)]
        for name, feature in summary.features.items()
        if feature.missing
    ]
    long = len(rows) > _MOST_ROWS or len(counts) > 8
    return Table("Missing values", ["Feature", *counts], rows, name="missing", detail=long)


def _share(count: int, events: int) -> Number:
    rare = 0 < count < events / 1000  # It must not be rounded to nothing.
    return Number(count / events if events else None, ".4%" if rare else ".1%")


def _features(summary: SplitSummary) -> Table:
    inputs = summary.recipe.inputs
    rows: list[list[Cell]] = [
        [name, inputs[name], feature.minimum, feature.maximum, feature.missing]
        for name, feature in summary.features.items()
    ]
    columns = ["Feature", "Expression", "Minimum", "Maximum", "Missing"]
    return Table("Features", columns, rows, "In signal and background.", detail=True)


def _notes(summary: SplitSummary) -> Iterator[Note]:
    if shifted := [summary.recipe.inputs[name] for name in summary.recipe.offsets]:
        yield Note(f"Stored with an offset, so that float32 keeps values apart: {listed(shifted)}.")
    if summary.blind_samples:
        yield Note(f"Blind, and so not shown without --unblind: {listed(summary.blind_samples)}.")
    for reason, names in by_reason(summary.left_out).items():
        yield Note(f"Matched by a glob but left out ({reason}): {listed(names)}.")
