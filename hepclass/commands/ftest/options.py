"""`hepclass ftest`."""

from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.ftest.request import OrderRule, Spectrum, TableColumns
from hepclass.commands.options import StageOptions
from hepclass.commands.text_options import TextOptions
from hepclass.errors import InputError


def ftest(
    options: StageOptions,
    file: Annotated[
        str, typer.Argument(metavar="TABLE|CONFIG", help="A table of points, or a YAML config.")
    ],
    rule: OrderRule,
    columns: TableColumns,
    spectrum: Spectrum,
    text: TextOptions,
) -> None:
    """Choose the order of a polynomial by nested F-tests, and plot the fits.

    \b
    Examples:
      hepclass ftest points.csv --alpha 0.05
      hepclass ftest counts.csv --x mass --y n --sigma 'sqrt(n)'
      hepclass ftest analysis.yaml --spectator mll --range 120 200 --model bdt --cut 0.5
    """
    from hepclass.commands.ftest.tables import view

    if Path(file).suffix.lower() in (".yaml", ".yml"):
        from hepclass.commands.ftest.spectrum import ftest_spectrum

        if columns != TableColumns() or text != TextOptions():
            raise InputError(
                "--x, --y, --sigma and the text options are for a table, not a config."
            )
        if options.model and spectrum.cut is None:
            raise InputError("--model only has an effect together with --cut.")
        with options.analysis(Path(file)) as analysis:
            options.show(ftest_spectrum(analysis, spectrum, rule), view)
            options.draw(analysis, ["ftest"])
        return
    from hepclass.commands.ftest.points import ftest_table
    from hepclass.data.sources import find_sources

    of_stages = options.model, options.overrides, options.memory, options.scheduler
    if spectrum != Spectrum() or any(of_stages):
        raise InputError(
            "--spectator, --bins, --range, --cut, --model, --set, --memory and --scheduler are "
            f"for a YAML config, but {file} is a table."
        )
    source, *others = find_sources([file], layout=text.layout())
    if others:
        raise InputError(f"{file} stands for {1 + len(others)} tables, but ftest fits one.")
    output = options.output or Path("results", Path(source.name).stem)
    options.show(ftest_table(source, columns, rule, output, plots=not options.no_plots), view)
    options.progress.note(f"Saved in {output / 'ftest'}")
