"""`hepclass fit`."""

from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.fit.request import FitRequest
from hepclass.commands.options import NoPlotsOption, ThreadOptions, TreeOption, output_option
from hepclass.commands.text_options import TextOptions


def fit(
    options: ThreadOptions,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Paths, globs, URLs, file.root:tree or lists."),
    ],
    request: FitRequest,
    text: TextOptions,
    sweights: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="Write the events with sWeights: .root or .parquet."),
    ] = None,
    tree: TreeOption = None,
    output: Annotated[Path | None, output_option("DIR", "The output folder.")] = None,
    no_plots: NoPlotsOption = False,
) -> None:
    """Fit a peak over a smooth background, and give its yield and significance.

    \b
    Examples:
      hepclass fit dimuons.csv --observable M --range 3.5 3.9
      hepclass fit data.root --observable B_M --range 5100 5600 --mean 5280 --width 18
      hepclass fit data.root --observable M --range 2.8 3.4 --signal crystal_ball --sweights w.root
    """
    from hepclass.commands.fit import work
    from hepclass.commands.fit.tables import view
    from hepclass.data.sources import find_sources
    from hepclass.engine.executor import Executor

    sources = find_sources(files, tree=tree, layout=text.layout())
    output = output or Path("results", Path(sources[0].name).stem)
    executor = Executor(options.threads)
    summary = work.fit(request, sources, executor, output, sweights, plots=not no_plots)
    options.show(summary, view)
    options.progress.note(f"Saved in {output / 'fit'}")
