"""`hepclass export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.options import ThreadOptions


class ExportFormat(StrEnum):
    CPP = "cpp"
    ONNX = "onnx"
    TMVA = "tmva"
    XGBOOST = "xgboost"


def export(
    options: ThreadOptions,
    model: Annotated[Path, typer.Argument(metavar="MODEL.hepclass", help="The model file.")],
    file_format: Annotated[ExportFormat, typer.Option("--format", help="What to write.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A folder, or a .h, .onnx, .xml or .json name for the files to be named after.",
        ),
    ],
    missing_as: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER",
            help="What you will pass for a missing value. Default: the config's sentinels.",
        ),
    ] = None,
    sample: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this sample's aliases.")
    ] = None,
) -> None:
    """Write a model for C++, ONNX, TMVA or XGBoost, with probe events to check it on.

    \b
    Examples:
      hepclass export results/demo/models/auto.hepclass --format cpp -o auto.h
      hepclass export results/demo/models/bdt.hepclass --format tmva --missing-as=-999 -o weights/
    """
    from hepclass.commands.export.tables import view
    from hepclass.commands.export.work import export as write

    summary = write(model, file_format.value, output, missing_as=missing_as, sample=sample)
    options.show(summary, view)
