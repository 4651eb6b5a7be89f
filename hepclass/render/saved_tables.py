"""Saving a stage's tables for spreadsheets, notes and papers."""

from collections.abc import Iterable

from hepclass.engine.output import Staging
from hepclass.render.formats import to_csv, to_latex, to_markdown
from hepclass.render.names import file_stems
from hepclass.render.table import Item, Table


def save_tables(staging: Staging, stage: str, items: Iterable[Item]) -> None:
    """Write each table that has a name as `STAGE/tables/NAME.csv`, `.md` and `.tex`."""
    tables = [item for item in items if isinstance(item, Table) and item.name]
    for table, stem in zip(tables, file_stems(str(table.name) for table in tables), strict=True):
        for suffix, write in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
            staging.write_text(f"{stage}/tables/{stem}.{suffix}", write(table))
