"""`hepclass validate`."""

from typing import Annotated

import typer

from hepclass.commands.options import ConfigArgument, StageOptions

FAILED_CHECK = 3


def validate(
    options: StageOptions,
    config: ConfigArgument,
    strict: Annotated[
        bool, typer.Option("--strict", help=f"Exit with {FAILED_CHECK} if a check fails.")
    ] = False,
) -> None:
    """Check the models for overtraining, miscalibration, sculpting and mismodelling.

    \b
    Examples:
      hepclass validate analysis.yaml
      hepclass validate analysis.yaml --model bdt --strict
    """
    summary = options.run_stage("validate", config)
    if strict and not summary.passed:
        raise typer.Exit(FAILED_CHECK)
