"""The options of `init` that say which files hold which class."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from hepclass.commands.options import TreeOption
from hepclass.commands.text_options import TextOptions
from hepclass.errors import InputError


def _files(what: str) -> Any:
    return typer.Option(metavar="FILE...", help=f"Files of {what}.")


@dataclass(frozen=True, kw_only=True)
class InitRequest:
    """Either `signal` and `background`, or `mixed` files with a `label` column."""

    mixed: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Files with both classes; needs --label."),
    ] = None
    signal: Annotated[list[str] | None, _files("signal")] = None
    background: Annotated[list[str] | None, _files("background")] = None
    data: Annotated[list[str] | None, _files("collision data")] = None
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that holds the class.")
    ] = None
    signal_label: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Its value for signal.")
    ] = None
    tree: TreeOption = None
    weight: Annotated[
        str | None,
        typer.Option(metavar="EXPRESSION", help="The event weight. Default: found by its name."),
    ] = None
    text: TextOptions = field(default_factory=TextOptions)

    def __post_init__(self) -> None:
        by_file = self.signal and self.background and not (self.mixed or self.label)
        by_label = self.mixed and self.label and not (self.signal or self.background)
        if not (by_label or (by_file and not self.signal_label)):
            raise InputError(
                "give either --signal FILE... and --background FILE..., "
                "or FILE... and --label COLUMN."
            )
