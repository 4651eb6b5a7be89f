"""`hepclass split`."""

from hepclass.cli.common import ConfigArgument, StageOptions


def split(options: StageOptions, config: ConfigArgument) -> None:
    """Read, select and audit the events, and deal them into folds.

    \b
    Example:
      hepclass split analysis.yaml
    """
    from hepclass.report.views.split import view

    with options.analysis(config) as analysis:
        options.show(analysis.audit, view)
