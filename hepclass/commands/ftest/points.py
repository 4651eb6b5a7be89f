"""`ftest` on a table of x, y and σ, without a config."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepclass.commands.ftest.selection import FitInput, OrderRule, select_order
from hepclass.commands.ftest.summary import FTestSummary
from hepclass.commands.ftest.tables import view
from hepclass.config.plots import PlotSettings
from hepclass.data.formats.base import Reader
from hepclass.data.readers import open_source
from hepclass.data.sources import Source
from hepclass.engine.fingerprints import Key
from hepclass.engine.output import OutputFolder, Staging
from hepclass.engine.workflow import provenance
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse, quote
from hepclass.files import digest, to_json
from hepclass.recipe import columns_read
from hepclass.render.drawing.batch import Job, draw_all
from hepclass.render.figure import Axis
from hepclass.render.saved_tables import save_tables
from hepclass.stats.ftest import DataPoints


class TableColumns(NamedTuple):
    """Columns or expressions. None looks for the usual names."""

    x: str | None = None
    y: str | None = None
    sigma: str | None = None


_USUAL_NAMES = {
    "x": ("x",),
    "y": ("y",),
    "sigma": ("sigma", "σ", "sigma_y", "error", "err", "yerr", "y_err", "y_error", "dy", "ey"),
}


def ftest_table(
    source: Source, columns: TableColumns, rule: OrderRule, output: Path, *, plots: bool = True
) -> FTestSummary:
    reader = open_source(source)
    expressions = [_expression(reader, role, text) for role, text in columns._asdict().items()]
    x, y, sigma = (each.text.strip("`") for each in expressions)
    description = f"{y} ± {sigma} against {x} in {reader.label}"
    fit_input = FitInput(description, _points(reader, expressions), Axis(x), Axis(y))
    summary, figures = select_order(fit_input, rule)
    settings = {"x": x, "y": y, "sigma": sigma, **rule._asdict()}
    inputs = {"table": [source.stamp()]}
    key = Key(digest([settings, inputs, summary.model_dump_json(), plots]), settings, inputs)
    summary = summary.model_copy(update={"provenance": provenance(key)})

    def write(staging: Staging) -> None:
        staging.write_text("ftest/summary.json", to_json(summary.model_dump(mode="json")) + "\n")
        save_tables(staging, "ftest", view(summary))
        if plots:
            jobs = [Job(each, staging.path(f"ftest/plots/{each.name}")) for each in figures]
            draw_all(jobs, PlotSettings(), processes=1, scratch=staging.scratch)

    OutputFolder(output.absolute()).refresh("ftest-table", key.fingerprint, write)
    return summary


def _expression(reader: Reader, role: str, text: str | None) -> Expression:
    if text is None:
        by_lower_case = {name.lower(): name for name in reader.names}
        text = next((by_lower_case[n] for n in _USUAL_NAMES[role] if n in by_lower_case), None)
    if text is None:
        raise InputError(
            f"{reader.label} has no column called {role}. Name one with --{role}: "
            f"{', '.join(map(repr, list(reader.names)[:16]))}."
        )
    return parse(quote(text) if reader.column(text) else text)


def _points(reader: Reader, expressions: list[Expression]) -> DataPoints:
    columns = reader.read(columns_read(expressions))
    x, y, sigma = (each.values(columns, reader.entries) for each in expressions)
    checks = (np.isfinite(x), np.isfinite(y), np.isfinite(sigma) & (sigma > 0))
    for expression, values, valid in zip(expressions, (x, y, sigma), checks, strict=True):
        for row in np.flatnonzero(~valid)[:1]:
            raise InputError(
                f"{reader.label}, data row {row + 1}: {expression.text} is {values[row]:g}. Every "
                "point needs a finite x and y, and an error above 0."
            )
    return DataPoints(x, y, sigma, np.zeros(len(x)))
