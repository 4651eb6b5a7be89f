"""`hepclass fit`."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from hepclass.commands.options import NoPlotsOption, TreeOption, output_option
from hepclass.commands.text_options import TextOptions

if TYPE_CHECKING:
    from hepclass.config.peak import ShapeName

SignalOption = StrEnum(
    "SignalOption", ["gaussian", "crystal_ball", "double_crystal_ball", "voigtian"]
)


def fit(
    options: TextOptions,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Paths, globs, URLs, file.root:tree or lists."),
    ],
    observable: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column or expression to fit.")
    ],
    limits: Annotated[
        tuple[float, float], typer.Option("--range", metavar="LOW HIGH", help="The range to fit.")
    ],
    signal: Annotated[SignalOption, typer.Option(help="The peak's shape.")] = SignalOption.gaussian,
    background: Annotated[
        str,
        typer.Option(metavar="NAME", help="auto, exponential, power_law, polynomial2, ..."),
    ] = "exponential",
    mean: Annotated[float | None, typer.Option(metavar="M", help="Fix the peak's mean.")] = None,
    width: Annotated[float | None, typer.Option(metavar="W", help="Fix its Gaussian σ.")] = None,
    selection: Annotated[
        list[str] | None, typer.Option(metavar="CUT", help="A cut to pass. May be repeated.")
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="The weight of each event.")
    ] = None,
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
    from hepclass.commands.fit.request import FitRequest
    from hepclass.commands.fit.tables import view
    from hepclass.data.sources import find_sources
    from hepclass.engine.cluster import make_executor

    request = FitRequest(
        observable=observable,
        limits=limits,
        signal=cast("ShapeName", signal.value),
        background=background,
        mean=mean,
        width=width,
        selection=selection or [],
        weight=weight,
    )
    sources = find_sources(files, tree=tree, layout=options.layout())
    output = output or Path("results", Path(sources[0].name).stem)
    with closing(make_executor(options.threads, None)) as executor:
        summary = work.fit(request, sources, executor, output, sweights, plots=not no_plots)
    options.show(summary, view)
    options.progress().note(f"Saved in {output / 'fit'}")
