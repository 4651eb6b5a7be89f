"""`hepclass cv`."""

from typing import Annotated

import typer

from hepclass.commands.options import ConfigArgument, StageOptions


def cv(
    options: StageOptions,
    config: ConfigArgument,
    folds: Annotated[
        str | None,
        typer.Option(metavar="K|loo", help="The number of folds, or loo to leave one event out."),
    ] = None,
    learning_curve: Annotated[
        bool, typer.Option("--learning-curve", help="Find out whether more simulation would help.")
    ] = False,
    bias_variance: Annotated[
        bool, typer.Option("--bias-variance", help="Split the error by bootstrap retrainings.")
    ] = False,
) -> None:
    """Cross-validate the models, and run the searches over their settings.

    \b
    Examples:
      hepclass cv analysis.yaml --folds 10
      hepclass cv analysis.yaml --model bdt --learning-curve --bias-variance
    """
    settings: dict[str, object] = {
        "cv.folds": folds,
        "cv.learning_curve": "true" if learning_curve else None,
        "cv.bias_variance": "true" if bias_variance else None,
    }
    options.run_stage("cv", config, settings)
