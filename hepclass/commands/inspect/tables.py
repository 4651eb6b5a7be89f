"""The tables of `hepclass inspect`."""

from hepclass.commands.inspect.summary import InspectedColumn, InspectedTable, InspectSummary
from hepclass.render.table import Cell, Item, Note, Number, Table


def view(summary: InspectSummary) -> list[Item]:
    items: list[Item] = [_table(table) for table in summary.tables if table.columns]
    items += [Note(f"{_title(table)}.") for table in summary.tables if not table.columns]
    for file, objects in summary.other_objects.items():
        items.append(Table(f"Other objects in {file}", ["Name", "Class"], list(objects.items())))
    return items or [Note("The file is empty.")]


def _title(table: InspectedTable) -> str:
    name = f"{table.file}:{table.tree}" if table.tree else table.file
    weight = f", tree weight {table.weight:g}" * (table.weight != 1)
    return f"{name} ({table.format}, {table.entries:,} entries{weight})"


def _table(table: InspectedTable) -> Table:
    rows: list[list[Cell]] = [
        [name, column.type, _limit(column.minimum), _limit(column.maximum), _remarks(column)]
        for name, column in table.columns.items()
    ]
    caption = ""
    if table.entries_read < table.entries:
        caption = f"Ranges are those of the first {table.entries_read:,} entries; --all reads all."
    return Table(_title(table), ["Column", "Type", "Minimum", "Maximum", "Notes"], rows, caption)


def _limit(value: int | float | None) -> Cell:
    return Number(value, ".6g") if isinstance(value, float) else value


def _remarks(column: InspectedColumn) -> str:
    if column.fault:
        return f"cannot be read: it {column.fault}"
    remarks = [f"{value[:30]!r} ×{count}" for value, count in (column.values or {}).items()]
    if column.more_values:
        remarks.append("…")
    if column.longest_list is not None:
        remarks.append(f"up to {column.longest_list} per event")
    counts = {"missing": column.missing, "infinite": column.infinite}
    remarks += [f"{count:,} {what}" for what, count in counts.items() if count]
    return "cannot be read" if column.kind == "other" else ", ".join(remarks)
