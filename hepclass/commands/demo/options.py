"""`hepclass demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.options import NoPlotsOption, StageOptions, ThreadOptions
from hepclass.commands.run.options import run


def demo(
    options: ThreadOptions,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where to put the files and the results.")
    ] = Path("hepclass-demo"),
    no_plots: NoPlotsOption = False,
) -> None:
    """Write a small simulated search and its config, and run it.

    \b
    Example:
      hepclass demo try-it
    """
    from hepclass.commands.demo.work import write_demo

    config = write_demo(folder)
    options.progress().note(f"The simulated events are in {folder}, and their config is {config}")
    run(StageOptions(**asdict(options), no_plots=no_plots), config)
