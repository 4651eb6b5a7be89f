"""`hepclass demo`."""

from dataclasses import asdict
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from hepclass.commands.options import NoPlotsOption, StageOptions, ThreadOptions
from hepclass.commands.run.options import run


def demo(
    options: ThreadOptions,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where to put the files and the results.")
    ] = Path("hepclass-demo"),
    peak: Annotated[
        bool, typer.Option("--peak", help="A mass peak over sidebands, as for a rare decay.")
    ] = False,
    no_plots: NoPlotsOption = False,
) -> None:
    """Write a small simulated search and its config, and run it.

    \b
    Examples:
      hepclass demo try-it
      hepclass demo try-it --peak
    """
    from hepclass.commands.demo.work import write_demo

    config = write_demo(folder, peak=peak)
    options.progress.note(f"The simulated events are in {folder}, and their config is {config}")
    run(StageOptions(**asdict(options), no_plots=no_plots), config)
    if peak:
        options.progress.note(f"To open the window: hepclass run {quote(str(config))} --unblind")
