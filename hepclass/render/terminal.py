"""Tables and notes on stdout: rich on a terminal, plain untruncated lines in a log."""

import sys
from collections.abc import Iterable, Sequence

from hepclass.render import cells
from hepclass.render.table import Cell, Item, Level, Note, Table, Verdict

_STYLES: dict[Level, str] = {"info": "", "pass": "green", "warn": "yellow", "fail": "bold red"}


def show(items: Iterable[Item]) -> None:
    shown = [item for item in items if not (isinstance(item, Table) and item.detail)]
    if sys.stdout.isatty():
        _show_rich(shown)
    elif shown:
        print("\n\n".join(map(plain, shown)), end="\n\n", flush=True)


def plain(item: Item) -> str:
    """Aligned columns, however wide, so that a log can be searched line by line.

    >>> print(plain(Table("Yields", ["Sample", "Events"], [["ZZ", 120], ["top", 7]])))
    Yields
    Sample  Events
    ------  ------
    ZZ         120
    top          7
    """
    if isinstance(item, Note):
        return "\n".join(map(cells.one_line, item.text.splitlines()))
    rows = [[cells.text(cell) for cell in row] for row in (item.columns, *item.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    layout = list(zip(widths, cells.numeric_columns(item), strict=True))
    lines = [
        "  ".join(
            words.rjust(width) if right else words.ljust(width)
            for words, (width, right) in zip(row, layout, strict=True)
        ).rstrip()
        for row in rows
    ]
    framed = [cells.one_line(item.title), *lines, cells.one_line(item.caption)]
    return "\n".join(line for line in framed if line)


def _show_rich(items: Sequence[Item]) -> None:
    import rich.table
    from rich import box
    from rich.console import Console
    from rich.text import Text

    def styled(cell: Cell) -> Text:
        return Text(cells.text(cell), _STYLES[cell.level] if isinstance(cell, Verdict) else "")

    console = Console()
    for item in items:
        if isinstance(item, Note):
            console.print(Text(plain(item), _STYLES[item.level]), end="\n")
            continue
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, right in zip(item.columns, cells.numeric_columns(item), strict=True):
            grid.add_column(styled(column), justify="right" if right else "left", overflow="fold")
        for row in item.rows:
            grid.add_row(*map(styled, row))
        console.print(Text(f"\n{cells.one_line(item.title)}", "bold cyan"), grid)
        if item.caption:
            console.print(Text(cells.one_line(item.caption), "dim"))
        console.print()
