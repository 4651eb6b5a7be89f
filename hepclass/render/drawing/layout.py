"""Where the frames go on the page, in inches. Nothing is left to matplotlib's layout engines,
which draw a figure once more to measure it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.axes import Frame
from hepclass.render.drawing.named import COLOR_BAR_ROOM, Names, bar_names
from hepclass.render.figure import Bars, Figure, HeatMap, Panel

HEADER = 0.36
_TITLE = 0.36
_ALONE = (5.2, 4.0)
_IN_GRID = (4.1, 3.2)


@dataclass(frozen=True)
class Cell:
    """A panel's frame and the margins around it."""

    width: float
    height: float
    left: float = 1.08
    right: float = 0.25
    bottom: float = 0.68
    top: float = 0.05


@dataclass(frozen=True)
class Page:
    width: float
    height: float
    frames: list[Frame]


def heat_map_of(panel: Panel) -> HeatMap | None:
    return next((layer for layer in panel.layers if isinstance(layer, HeatMap)), None)


def has_bars(panel: Panel) -> bool:
    return any(isinstance(layer, Bars) for layer in panel.layers)


def lay_out(figure: Figure, settings: PlotSettings) -> Page:
    count = len(figure.panels)
    columns = min(count, figure.columns or (2 if count == 4 else 3))
    cells = [_cell(panel, _ALONE if count == 1 else _IN_GRID, settings) for panel in figure.panels]
    across = [_widest(cells[column::columns]) for column in range(columns)]
    down = [_widest(cells[start : start + columns]) for start in range(0, count, columns)]
    lefts = [0.0, *accumulate(cell.left + cell.width + cell.right for cell in across)]
    tops = [*accumulate((cell.top + cell.height + cell.bottom for cell in down), initial=HEADER)]
    frames = []
    for index, cell in enumerate(cells):
        row, column = divmod(index, columns)
        bottom = tops[-1] - tops[row] - down[row].top - cell.height
        frames.append(Frame(lefts[column] + across[column].left, bottom, cell.width, cell.height))
    return Page(lefts[-1], tops[-1], frames)


def _widest(cells: Sequence[Cell]) -> Cell:
    return Cell(*map(max, zip(*(vars(cell).values() for cell in cells), strict=True)))


def _cell(panel: Panel, usual: tuple[float, float], settings: PlotSettings) -> Cell:
    width, height = usual
    y_title = _TITLE if panel.y.title else 0.0
    if heat_map := heat_map_of(panel):
        side = min(max(height, 0.38 * max(len(heat_map.rows), len(heat_map.columns))), 6.5)
        rows = Names(heat_map.rows, panel.y, settings, side)
        columns = Names(heat_map.columns, panel.x, settings, side)
        left = max(rows.width + y_title, columns.depth - 0.3) + 0.2
        bottom = columns.depth + (_TITLE if panel.x.title else 0.05)
        top = 0.3 if panel.title or panel.notes else 0.05
        return Cell(side, side, left, COLOR_BAR_ROOM, bottom, top)
    if has_bars(panel):
        names = bar_names(panel)
        labels = sum(bool(getattr(layer, "label", "")) for layer in panel.layers)
        text = 0.22 * max(min(labels, 5), len(panel.notes) + bool(panel.title))
        pitch = 0.2 + 0.07 * sum(isinstance(layer, Bars) for layer in panel.layers)
        height = min(max(pitch * len(names), 1.8), 10.0) + text + 0.3
        left = Names(names, panel.y, settings, height).width + y_title + 0.25
        return Cell(width, height, max(left, 0.5))
    return Cell(width, height * (1.2 if panel.ratio else 1.0))
