"""`hepclass run`."""

from hepclass.commands.options import ConfigArgument, StageOptions, ToysOption


def run(options: StageOptions, config: ConfigArgument, toys: ToysOption = None) -> None:
    """Run every stage except cv and explain, skipping what is up to date.

    \b
    Examples:
      hepclass run analysis.yaml
      hepclass run analysis.yaml --set models.bdt.max_depth=4 -o results/shallow
    """
    from hepclass.commands.report.tables import view
    from hepclass.commands.run import work

    with options.analysis(config, settings={"significance.toys": toys}) as analysis:
        summary = work.run(analysis, plots=not options.no_plots)
    options.show(summary, view)
    summary.raise_for_missing_numbers()
