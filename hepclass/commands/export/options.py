"""`hepclass export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.options import (
    ParameterOption,
    ThreadOptions,
    output_option,
    parameter_values,
)

ExportFormat = StrEnum("ExportFormat", ["cpp", "onnx", "tmva", "xgboost"])


def export(
    options: ThreadOptions,
    model: Annotated[Path, typer.Argument(metavar="MODEL.hepclass", help="The model file.")],
    file_format: Annotated[ExportFormat, typer.Option("--format", help="What to write.")],
    output: Annotated[
        Path, output_option("OUT", "A folder, or a file name ending in .h, .onnx, .xml or .json.")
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
    parameter: ParameterOption = None,
) -> None:
    """Write a model for C++, ONNX, TMVA or XGBoost, with probe events to check it on.

    \b
    Examples:
      hepclass export results/demo/models/auto.hepclass --format cpp -o auto.h
      hepclass export results/demo/models/bdt.hepclass --format tmva --missing-as=-999 -o weights/
    """
    from hepclass.commands.export import work
    from hepclass.commands.export.tables import view

    summary = work.export(
        model,
        file_format.value,
        output,
        missing_as=missing_as,
        sample=sample,
        parameters=parameter_values(parameter),
    )
    options.show(summary, view)
