"""The options of `fit` that say what to fit."""

from dataclasses import dataclass
from typing import Annotated, Literal

import typer

_Shape = Literal["gaussian", "crystal_ball", "double_crystal_ball", "voigtian"]


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """What to fit. It is stored with the result."""

    observable: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column or expression to fit.")
    ]
    limits: Annotated[
        tuple[float, float], typer.Option("--range", metavar="LOW HIGH", help="The range to fit.")
    ]
    signal: Annotated[_Shape, typer.Option(help="The peak's shape.")] = "gaussian"
    background: Annotated[
        str, typer.Option(metavar="NAME", help="auto, exponential, power_law, polynomial2, ...")
    ] = "exponential"
    mean: Annotated[float | None, typer.Option(metavar="M", help="Fix the peak's mean.")] = None
    width: Annotated[float | None, typer.Option(metavar="W", help="Fix its Gaussian σ.")] = None
    selection: Annotated[
        list[str] | None, typer.Option(metavar="CUT", help="A cut to pass. May be repeated.")
    ] = None
    weight: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="The weight of each event.")
    ] = None
