"""The options of `ftest`, in groups: for any input, for a table, and for a config."""

from dataclasses import dataclass
from typing import Annotated

import typer


@dataclass(frozen=True)
class OrderRule:
    alpha: Annotated[float, typer.Option(metavar="P", help="The level of each F-test.")] = 0.05
    max_order: Annotated[
        int | None,
        typer.Option(min=1, max=20, metavar="N", help="The highest order. Default: up to 6."),
    ] = None


@dataclass(frozen=True)
class TableColumns:
    """Columns or expressions. None looks for the usual names."""

    x: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: x. Default: x.")] = None
    y: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: y. Default: y.")] = None
    sigma: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Table: y's error. Default: sigma.")
    ] = None


@dataclass(frozen=True)
class Spectrum:
    """Which histogram to fit. A config with one spectator need not name it."""

    spectator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Config: fit the background in this.")
    ] = None
    bins: Annotated[
        int, typer.Option(min=3, max=10000, metavar="N", help="Config: equal bins.")
    ] = 30
    limits: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Config: default is the central 99%."),
    ] = None
    cut: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Config: the lowest score of --model.")
    ] = None
