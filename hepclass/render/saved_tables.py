"""Saving a stage's tables for spreadsheets, notes and papers."""

from collections.abc import Iterable

from hepclass.engine.output import Staging
from hepclass.render.formats import WRITERS
from hepclass.render.names import file_stems
from hepclass.render.table import Item, Table


def table_stems(stage: str, items: Iterable[Item]) -> list[tuple[Table, str]]:
    """The tables that have a name, each with its path in the output folder, without suffix."""
    tables = [item for item in items if isinstance(item, Table) and item.name]
    stems = file_stems(str(table.name) for table in tables)
    return [(table, f"{stage}/tables/{stem}") for table, stem in zip(tables, stems, strict=True)]


def save_tables(staging: Staging, stage: str, items: Iterable[Item]) -> None:
    """Write each table that has a name as `STAGE/tables/NAME.csv`, `.md` and `.tex`."""
    for table, stem in table_stems(stage, items):
        for suffix, write in WRITERS.items():
            staging.write_text(f"{stem}.{suffix}", write(table))
