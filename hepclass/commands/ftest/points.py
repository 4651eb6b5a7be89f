"""`ftest` on a table of x, y and σ, without a config."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from hepclass.commands.ftest.plots import FitInput
from hepclass.commands.ftest.request import OrderRule, TableColumns
from hepclass.commands.ftest.selection import select_order
from hepclass.commands.ftest.summary import FTestSummary
from hepclass.commands.ftest.tables import view
from hepclass.commands.standalone import column_or_expression, save_result
from hepclass.data.formats.base import Reader
from hepclass.data.readers import open_source
from hepclass.data.sources import Source
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression
from hepclass.recipe import columns_read
from hepclass.render.figure import Axis
from hepclass.stats.ftest import DataPoints

_USUAL_NAMES = {
    "x": ("x",),
    "y": ("y",),
    "sigma": ("sigma", "σ", "sigma_y", "error", "err", "yerr", "y_err", "y_error", "dy", "ey"),
}


def ftest_table(
    source: Source, columns: TableColumns, rule: OrderRule, output: Path, *, plots: bool = True
) -> FTestSummary:
    reader = open_source(source)
    expressions = [_expression(reader, role, text) for role, text in asdict(columns).items()]
    x, y, sigma = (each.text.strip("`") for each in expressions)
    description = f"{y} ± {sigma} against {x} in {reader.label}"
    fit_input = FitInput(description, _points(reader, expressions), Axis(x), Axis(y))
    summary, figures = select_order(fit_input, rule)
    settings = {"x": x, "y": y, "sigma": sigma, **asdict(rule)}
    tables, figures = view(summary), figures if plots else []
    return save_result(output, "ftest", summary, tables, figures, settings, [source], "ftest-table")


def _expression(reader: Reader, role: str, text: str | None) -> Expression:
    if text is None:
        by_lower_case = {name.lower(): name for name in reader.names}
        text = next((by_lower_case[n] for n in _USUAL_NAMES[role] if n in by_lower_case), None)
    if text is None:
        raise InputError(
            f"{reader.label} has no column called {role}. Name one with --{role}: "
            f"{', '.join(map(repr, list(reader.names)[:16]))}."
        )
    return column_or_expression(reader, text)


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
