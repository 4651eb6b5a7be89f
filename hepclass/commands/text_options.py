"""The layout of text tables, for the commands that read files without a config."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from hepclass.errors import InputError

if TYPE_CHECKING:
    from hepclass.data.sources import TextLayout


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """Options with the same meaning as the settings of these names under `data`."""

    columns: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Text files without a header: the columns' names."),
    ] = None
    skip_rows: Annotated[
        int, typer.Option(min=0, metavar="N", help="Text files: lines to ignore at the top.")
    ] = 0
    decimal: Annotated[str, typer.Option(metavar="MARK", help="Text files: . or ,")] = "."
    delimiter: Annotated[
        str | None,
        typer.Option(metavar="CHAR", help="Text files: a character, tab or whitespace."),
    ] = None

    def layout(self) -> "TextLayout":
        from hepclass.config.data import delimiter_of
        from hepclass.data.sources import TextLayout

        if self.decimal not in (".", ","):
            raise InputError(f"--decimal {self.decimal}: the decimal mark is '.' or ','.")
        try:
            delimiter = None if self.delimiter is None else delimiter_of(self.delimiter)
        except ValueError as error:
            raise InputError(f"--delimiter {self.delimiter}: {error}.") from error
        names = None if self.columns is None else tuple(map(str.strip, self.columns.split(",")))
        return TextLayout(delimiter, names, self.skip_rows, self.decimal)
