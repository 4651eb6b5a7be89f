"""`hepclass export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from hepclass.commands.options import (
    ParameterOption,
    StageOptions,
    ThreadOptions,
    output_option,
    parameter_values,
)
from hepclass.errors import InputError

ExportFormat = Literal["cpp", "onnx", "tmva", "xgboost", "combine", "histograms"]


def export(
    options: ThreadOptions,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL.hepclass|CONFIG",
            help="The model file. For combine and histograms, the analysis's YAML file.",
        ),
    ],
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
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With CONFIG: only this model. May be repeated."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY.PATH=VALUE", help="With CONFIG: change a setting."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With CONFIG: the output folder of `hepclass run`."),
    ] = None,
    unblind: Annotated[
        bool, typer.Option("--unblind", help="With CONFIG: write the data of the signal regions.")
    ] = False,
) -> None:
    """Write a model for C++, ONNX, TMVA or XGBoost, or the fit's templates for another fitter.

    \b
    Examples:
      hepclass export results/demo/models/auto.hepclass --format cpp -o auto.h
      hepclass export results/demo/models/bdt.hepclass --format tmva --missing-as=-999 -o weights/
      hepclass export analysis.yaml --format combine -o cards/
    """
    if file_format in ("combine", "histograms"):
        if source.suffix == ".hepclass":
            raise InputError(f"--format {file_format} needs the analysis's YAML file, not a model.")
        if missing_as is not None or sample or parameter:
            raise InputError("--missing-as, --sample and --parameter are for a model file.")
        stage = StageOptions(
            **asdict(options), output=results, model=model, overrides=overrides, unblind=unblind
        )
        _hand_over(stage, source, file_format, output)
        return
    if source.suffix in (".yaml", ".yml") or model or overrides or results or unblind:
        raise InputError(
            f"--format {file_format} needs a model file, such as models/NAME.hepclass in the "
            "output folder. CONFIG, --model, --set, --results and --unblind are for the formats "
            "combine and histograms."
        )
    from hepclass.commands.export import work
    from hepclass.commands.export.tables import view

    summary = work.export(
        source,
        file_format,
        output,
        missing_as=missing_as,
        sample=sample,
        parameters=parameter_values(parameter),
    )
    options.show(summary, view)


def _hand_over(options: StageOptions, config: Path, format_name: str, folder: Path) -> None:
    from hepclass.commands.export.handover import hand_over
    from hepclass.commands.export.handover_notes import view

    with options.analysis(config) as analysis:
        try:
            summary, missing = hand_over(analysis, format_name, folder)
        finally:
            options.draw(analysis, [])  # Removes the plots of a result that was replaced.
    options.show(summary, view)
    if missing:
        raise missing
