"""`hepclass ftest`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hepclass.commands.options import StageOptions
from hepclass.commands.text_options import TextOptions
from hepclass.errors import InputError

if TYPE_CHECKING:
    from hepclass.data.sources import Source


@dataclass(frozen=True, kw_only=True)
class FTestOptions(StageOptions, TextOptions):
    """The input is a config or a table."""


def ftest(
    options: FTestOptions,
    file: Annotated[
        str, typer.Argument(metavar="TABLE|CONFIG", help="A table of points, or a YAML config.")
    ],
    alpha: Annotated[float, typer.Option(metavar="P", help="The level of each F-test.")] = 0.05,
    max_order: Annotated[
        int | None,
        typer.Option(min=1, max=20, metavar="N", help="The highest order. Default: up to 6."),
    ] = None,
    x: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: x. Default: x.")] = None,
    y: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: y. Default: y.")] = None,
    sigma: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Table: y's error. Default: sigma.")
    ] = None,
    spectator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Config: fit the background in this.")
    ] = None,
    bins: Annotated[
        int | None,
        typer.Option(min=3, max=10000, metavar="N", help="Config: equal bins. Default: 30."),
    ] = None,
    limits: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Config: default is the central 99%."),
    ] = None,
    cut: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Config: the lowest score of --model.")
    ] = None,
) -> None:
    """Choose the order of a polynomial by nested F-tests, and plot the fits.

    \b
    Examples:
      hepclass ftest points.csv --alpha 0.05
      hepclass ftest counts.csv --x mass --y n --sigma 'sqrt(n)'
      hepclass ftest analysis.yaml --spectator mll --range 120 200 --model bdt --cut 0.5
    """
    from hepclass.commands.ftest.selection import OrderRule
    from hepclass.commands.ftest.tables import view

    rule = OrderRule(alpha, max_order)
    if Path(file).suffix.lower() in (".yaml", ".yml"):
        from hepclass.commands.ftest.spectrum import Spectrum, ftest_spectrum
        from hepclass.data.sources import TextLayout

        if x or y or sigma or options.layout() != TextLayout():
            raise InputError(
                "--x, --y, --sigma and the text options are for a table, not a config."
            )
        if options.model and cut is None:
            raise InputError("--model only has an effect together with --cut.")
        with options.analysis(Path(file)) as analysis:
            spectrum = Spectrum(spectator, bins or Spectrum().bins, limits, cut)
            options.show(ftest_spectrum(analysis, spectrum, rule), view)
            options.draw(analysis, ["ftest"])
        return
    from hepclass.commands.ftest.points import TableColumns, ftest_table

    of_stages = options.model, options.overrides, options.memory, options.scheduler
    if any(given is not None for given in (spectator, bins, limits, cut)) or any(of_stages):
        raise InputError(
            "--spectator, --bins, --range, --cut, --model, --set, --memory and --scheduler are "
            f"for a YAML config, but {file} is a table."
        )
    source = _one_table(file, options)
    output = options.output or Path("results", Path(source.name).stem)
    columns = TableColumns(x, y, sigma)
    options.show(ftest_table(source, columns, rule, output, plots=not options.no_plots), view)
    options.progress().note(f"Saved in {output / 'ftest'}")


def _one_table(file: str, options: TextOptions) -> "Source":
    from hepclass.data.sources import find_sources

    source, *others = find_sources([file], layout=options.layout())
    if others:
        raise InputError(f"{file} stands for {1 + len(others)} tables, but ftest fits one.")
    return source
