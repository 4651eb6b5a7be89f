"""A process has the same label and the same place in a table as on the plots."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from hepclass.config.plots import PlotSettings, ProcessSettings
from hepclass.render.table import Cell, Item, Process, Table


def split_at_math(label: str) -> list[str]:
    """Text and math in turn. As in matplotlib, an odd number of dollar signs is all text.

    >>> split_at_math("$W$+jets"), split_at_math("5$")
    (['', 'W', '+jets'], ['5$'])
    """
    parts = re.split(r"(?<!\\)\$", label)
    return parts if len(parts) % 2 else [label]


def with_process_labels(item: Item, settings: PlotSettings) -> Item:
    """Only LaTeX can show a label with math. Elsewhere, that process keeps its name."""
    if not isinstance(item, Table):
        return item
    places = {name: at for at, name in enumerate(dict.fromkeys(settings.order))}

    def labelled(name: str) -> Process:
        label = settings.processes.get(name, ProcessSettings()).label or ""
        cell = Process(name if split_at_math(label)[1:] else label or name)
        cell.label = label
        return cell

    rows: list[Sequence[Cell]] = []
    for are_processes, run in groupby(item.rows, lambda row: isinstance(row[0], Process)):
        if are_processes:
            ordered = sorted(run, key=lambda row: places.get(str(row[0]), len(places)))
            rows += [[labelled(str(name)), *rest] for name, *rest in ordered]
        else:
            rows += run
    return replace(item, rows=rows)
