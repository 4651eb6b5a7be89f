"""`hepclass train`."""

from typing import Annotated

import typer

from hepclass.commands.options import ConfigArgument, StageOptions


def train(
    options: StageOptions,
    config: ConfigArgument,
    fold: Annotated[
        list[int] | None,
        typer.Option(min=0, metavar="K", help="Only this fold, from 0: for one batch job."),
    ] = None,
) -> None:
    """Train the models, and score each event with one that never saw it.

    \b
    Examples:
      hepclass train analysis.yaml
      hepclass train analysis.yaml --model bdt --fold 3
    """
    from hepclass.commands.train import work
    from hepclass.commands.train.tables import view

    with options.analysis(config) as analysis:
        options.show(summary := work.train(analysis, folds=fold or ()), view)
        if not any(model.waiting_for for model in summary.models.values()):
            options.draw(analysis, ["train"] if summary.kept_features else [])
