"""`hepclass split`."""

from hepclass.commands.options import ConfigArgument, StageOptions


def split(options: StageOptions, config: ConfigArgument) -> None:
    """Read, select and audit the events, and assign them to folds.

    \b
    Example:
      hepclass split analysis.yaml
    """
    with options.analysis(config) as analysis:
        options.show(analysis.audit, analysis.stage("split").view)
