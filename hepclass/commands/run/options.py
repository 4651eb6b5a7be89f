"""`hepclass run`."""

from hepclass.commands.options import ConfigArgument, StageOptions, ToysOption


def run(
    options: StageOptions,
    config: ConfigArgument,
    toys: ToysOption = None,
) -> None:
    """Do every stage but cv, skipping what is up to date.

    \b
    Examples:
      hepclass run analysis.yaml
      hepclass run analysis.yaml --set models.bdt.max_depth=4 -o results/shallow
    """
    from hepclass.commands.report.tables import view
    from hepclass.commands.run.work import run

    settings: dict[str, object] = {"significance.toys": toys}
    with options.analysis(config, settings=settings) as analysis:
        summary = run(analysis, plots=not options.no_plots)
    options.show(summary, view)
    summary.raise_for_missing_numbers()
