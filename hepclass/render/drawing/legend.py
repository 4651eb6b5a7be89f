"""The legend and the notes of a panel, placed where they cover nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.text import Text

from hepclass.render.drawing.axes import inches
from hepclass.render.drawing.extent import Ink
from hepclass.render.drawing.layers import Entry
from hepclass.render.drawing.style import LEGEND_FONT_SIZE
from hepclass.render.drawing.text import fitted_size, literal, width
from hepclass.render.figure import Panel

_INSET = 0.17  # Inches from the frame, clear of the ticks.
_MOST_ENTRIES = 24
_LAST_ENTRIES = 6  # The uncertainty, signals and data follow the backgrounds, and always show.
_GAP = 0.03


@dataclass(frozen=True)
class Box:
    """A block of text with its size in fractions of the axes."""

    artist: Legend | Text
    width: float
    height: float

    def move(self, left: float, top: float) -> None:
        if isinstance(self.artist, Legend):
            self.artist.set_bbox_to_anchor((left, top))
        else:
            self.artist.set_position((left, top))


@dataclass(frozen=True)
class Footprint:
    """The part of the axes that a box at the top takes."""

    left: float
    right: float
    bottom: float


def make_boxes(axes: Axes, panel: Panel, entries: Sequence[Entry]) -> list[Box]:
    """The notes, then the legend; each only if there is one."""
    room = inches(axes)[0] - 2 * _INSET
    artists: list[Legend | Text] = []
    if lines := [literal(line) for line in (panel.title, *panel.notes) if line]:
        size = min(fitted_size(line, LEGEND_FONT_SIZE, room) for line in lines)
        artists.append(
            axes.text(0, 1, "\n".join(lines), va="top", size=size, transform=axes.transAxes)
        )
    if entries:
        artists.append(_legend(axes, entries, room))
    sizes = [artist.get_window_extent() for artist in artists]
    return [
        Box(artist, size.width / axes.bbox.width, size.height / axes.bbox.height)
        for artist, size in zip(artists, sizes, strict=True)
    ]


def _legend(axes: Axes, entries: Sequence[Entry], room: float) -> Legend:
    if (more := len(entries) - _MOST_ENTRIES + 1) > 1:
        gap = Entry(Patch(visible=False), f"and {more} more")
        entries = [*entries[: -more - _LAST_ENTRIES], gap, *entries[-_LAST_ENTRIES:]]
    handles: list[Any] = [entry.handle for entry in entries]
    labels = [literal(entry.label, 64) for entry in entries]
    column = max(width(label, LEGEND_FONT_SIZE) for label in labels) + 0.5
    columns = min(math.ceil(len(labels) / 5), max(math.ceil(len(labels) / 9), int(room / column)))
    size = LEGEND_FONT_SIZE * min(1.0, room / (columns * column))
    return axes.legend(handles, labels, loc="upper left", ncols=columns, fontsize=size)


def place_at_top(axes: Axes, boxes: Sequence[Box]) -> list[Footprint]:
    """Notes on the left and the legend on the right, under the notes if both do not fit."""
    side, inset = (_INSET / length for length in inches(axes))
    side_by_side = sum(box.width for box in boxes) + 2 * side + _GAP < 1
    top = 1 - inset
    footprints = []
    for box in boxes:
        left = 1 - side - box.width if isinstance(box.artist, Legend) and side_by_side else side
        box.move(left, top)
        footprints.append(Footprint(left - _GAP, left + box.width + _GAP, top - box.height - _GAP))
        top -= 0 if side_by_side else box.height + _GAP / 2
    return footprints


def place_in_free_corner(axes: Axes, boxes: Sequence[Box], ink: Ink) -> bool:
    """Stack the boxes in a corner where nothing is drawn, if there is one."""
    side, inset = (_INSET / length for length in inches(axes))
    across = max(box.width for box in boxes)
    down = sum(box.height + _GAP / 2 for box in boxes)
    for left in (1 - side - across, side):
        for top in (1 - inset, inset + down):
            if not ink.touches(left - _GAP, left + across + _GAP, top - down - _GAP, top + _GAP):
                for index, box in enumerate(boxes):
                    box.move(left, top - index * (boxes[0].height + _GAP / 2))
                return True
    return False


def headroom(footprints: Sequence[Footprint], ink: Ink) -> float:
    """By what factor the y range must grow for the content to stay under the boxes."""
    needed = (ink.top(box.left, box.right) / max(box.bottom, 0.3) for box in footprints)
    return max(1.0, *needed) if footprints else 1.0
