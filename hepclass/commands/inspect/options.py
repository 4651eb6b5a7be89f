"""`hepclass inspect`."""

from typing import Annotated

import typer

from hepclass.commands.options import ThreadOptions
from hepclass.commands.text_options import TextOptions


def inspect(
    options: ThreadOptions,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files, globs, URLs or file.root:tree.")
    ],
    tree: Annotated[str | None, typer.Option(metavar="NAME", help="Only this tree.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Only the columns that match. May be repeated."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Take ranges from all entries, however large the file.")
    ] = False,
    *,
    text: TextOptions,
) -> None:
    """Show a file's trees, and their columns with types and ranges.

    \b
    Examples:
      hepclass inspect signal.root
      hepclass inspect nano.root:Events --only 'Jet_*'
    """
    from hepclass.commands.inspect import work
    from hepclass.commands.inspect.tables import view
    from hepclass.data.sources import find_sources
    from hepclass.engine.executor import Executor

    sources = find_sources(files, tree=tree, layout=text.layout())
    executor = Executor(options.threads)
    options.show(work.inspect(sources, executor, only=only or ["*"], everything=everything), view)
