"""`hepclass report`."""

from hepclass.commands.options import ConfigArgument, StageOptions


def report(options: StageOptions, config: ConfigArgument) -> None:
    """Write report.html, one offline page with every result and plot.

    \b
    Examples:
      hepclass report analysis.yaml
      hepclass report analysis.yaml --set plots.style=CMS --set plots.label=Preliminary
    """
    from hepclass.commands.report import work
    from hepclass.commands.report.tables import view

    with options.analysis(config) as analysis:
        summary = work.report(analysis, plots=not options.no_plots)
    options.show(summary, view)
    summary.raise_for_missing_numbers()
