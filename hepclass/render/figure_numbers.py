"""The numbers of a figure as one CSV table, with a row for each point, bin, bar or cell."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from hepclass.render import cells
from hepclass.render.figure import (
    Axis,
    Band,
    Figure,
    HeatMap,
    Layer,
    Panel,
    Ratio,
    Reference,
    Stack,
)
from hepclass.render.formats import csv_text, spreadsheet_text

_NUMBERS = ("x", "y", "values", "low", "high", "error", "error_up", "x_error", "shade")


def figure_csv(figure: Figure) -> str:
    rows: list[dict[str, Any]] = []
    for number, panel in enumerate(figure.panels, 1):
        title = ": ".join(filter(None, (panel.title, panel.process))) or "".join(panel.notes[:1])
        parts: list[Panel | Ratio] = [panel, panel.ratio] if panel.ratio else [panel]
        for part in parts:
            place = {
                "panel": number,
                "title": spreadsheet_text(title),
                "x axis": _title(panel.x),
                "y axis": _title(part.y),
            }
            for layer in part.layers:
                for label, drawn in _series(layer):
                    columns = _located(drawn, panel.x)
                    named = place | {"series": spreadsheet_text(label)}
                    rows += [
                        named | dict(zip(columns, map(_field, values), strict=True))
                        for values in zip_longest(*columns.values())
                    ]
    header = dict.fromkeys(name for row in rows for name in row)
    return csv_text(header, ([row.get(name, "") for name in header] for row in rows))


def _located(columns: dict[str, Any], axis: Axis) -> dict[str, Any]:
    """With the true edges or the names of bins, since the places they are drawn at say nothing."""
    if axis.edges is not None:
        rest = {name: each for name, each in columns.items() if name not in ("x", "from", "to")}
        return _bins(axis.edges) | rest
    names = dict(axis.ticks)
    ends = zip(columns.get("from", ()), columns.get("to", ()), strict=True)
    places = columns["x"] if "x" in columns else [(low + high) / 2 for low, high in ends]
    if len(places) and all(place in names for place in places):
        return {"name": [names[place].strip() for place in places]} | columns
    return columns


def _title(axis: Axis) -> str:
    title = axis.title or axis.feature or ""
    return spreadsheet_text(f"{title} − {axis.offset:.15g}" if axis.offset else title)


def _field(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value if cells.known(value) else ""


def _series(layer: Layer) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(layer, Reference):
        return
    if isinstance(layer, HeatMap):
        for row, values in zip(layer.rows, layer.values, strict=True):
            yield row, {"name": layer.columns, "values": values}
    elif isinstance(layer, Stack):
        for label, values in zip(layer.labels, layer.values, strict=True):
            yield label, _bins(layer.edges) | {"values": values}
        if layer.error is not None:
            total = [*map(sum, zip(*layer.values, strict=True))]
            yield "Total", _bins(layer.edges) | {"values": total, "error": layer.error}
    else:
        given = vars(layer)
        columns = {name: given[name] for name in _NUMBERS if given.get(name) is not None}
        if "names" in given:
            columns = {"name": given["names"]} | columns
        if "edges" in given:
            columns = _bins(given["edges"]) | columns
        if isinstance(layer, Band) and len(layer.x) > len(layer.low):
            columns = _bins(columns.pop("x")) | columns
        yield layer.label or layer.kind, columns


def _bins(edges: Any) -> dict[str, Any]:
    return {"from": edges[:-1], "to": edges[1:]}
