"""The tables of `apply`."""

from hepclass.commands.apply.summary import ApplySummary
from hepclass.render.table import Cell, Item, Note, Table

_MOST_INPUTS_LISTED = 20


def view(summary: ApplySummary) -> list[Item]:
    inputs = summary.inputs
    selected = [f"Selected by {name}" for name in inputs[0].selected_by_model] or ["Selected"]
    rows: list[list[Cell]] = [
        [one.input, one.entries, *(one.selected_by_model.values() or [one.selected]), one.output]
        for one in inputs
    ]
    items: list[Item] = [
        Table("Scored", ["Input", "Entries", *selected, "Output"], rows[:_MOST_INPUTS_LISTED]),
        Table("Columns written", ["Column", "Holds"], list(summary.columns.items())),
    ]
    if len(inputs) > _MOST_INPUTS_LISTED:
        entries = sum(each.entries for each in inputs)
        items.insert(1, Note(f"{len(inputs):,} inputs and {entries:,} entries in all: see --json."))
    return items
