"""`hepclass explain`."""

from typing import Annotated

import typer

from hepclass.commands.options import ConfigArgument, StageOptions


def explain(
    options: StageOptions,
    config: ConfigArgument,
    events: Annotated[
        int | None, typer.Option(min=100, metavar="N", help="About how many events to explain.")
    ] = None,
) -> None:
    """Show why the models decide as they do: SHAP values on test events.

    \b
    Examples:
      hepclass explain analysis.yaml
      hepclass explain analysis.yaml --model bdt --events 50000
    """
    options.run_stage("explain", config, {"explain.events": events})
