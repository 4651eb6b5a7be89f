"""The experiment's style at one common size, and the colours."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import mplhep

from hepclass.config.plots import PlotSettings
from hepclass.render.figure import Layer, Stack

FONT_SIZE = 14.0
TICK_FONT_SIZE = 12.5
LEGEND_FONT_SIZE = 11.0

# Petroff's ten colours (arXiv:2107.02270), distinct under the common forms of colour blindness.
_PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#94a4a2"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
_ROLES = {
    "background": _PALETTE[0],
    "signal": _PALETTE[2],
    "data": "black",
    "neutral": "#717581",
    "one_sigma": "#607641",
    "two_sigma": "#f5bb54",
}
_MPLHEP_NAMES = {"plain": "CMS", "LHCb": "LHCb2"}

# Each experiment's style assumes its own figure size, so all sizes are set here.
_SIZES = {
    "font.size": FONT_SIZE,
    "axes.linewidth": 1.1,
    "axes.titley": 1.0,  # Spares matplotlib a search for overlaps.
    "lines.linewidth": 1.7,
    "lines.markersize": 5,
    "lines.markeredgewidth": 1.2,
    "patch.linewidth": 1.0,
    "hatch.linewidth": 0.7,
    "legend.fontsize": LEGEND_FONT_SIZE,
    "legend.borderpad": 0.0,
    "legend.borderaxespad": 0.0,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.25,
    "legend.columnspacing": 1.0,
    "text.hinting": "no_hinting",  # Hinting joins the dot of a small i to its stem.
    "savefig.bbox": "standard",
}


def style_sheets(settings: PlotSettings) -> list[Any]:
    """What to give `matplotlib.style.context`; the user's own matplotlibrc plays no part."""
    experiment = getattr(mplhep.style, _MPLHEP_NAMES.get(settings.style, settings.style))
    font = experiment[f"font.{experiment['font.family']}"][0]
    return ["default", experiment, _SIZES, {"font.family": [font, "DejaVu Sans"]}]


def colors_of(layers: Sequence[Layer]) -> list[list[str]]:
    """Each layer's colours: one for each histogram of a stack, else one."""
    wanted = [getattr(layer, "color", None) for layer in layers]
    taken = {_named(color) for color in wanted if color is not None}
    turns = cycle([color for color in _PALETTE if color not in taken] or _PALETTE)
    return [
        _stacked(layer)
        if isinstance(layer, Stack)
        else [next(turns) if own is None else _named(own)]
        for layer, own in zip(layers, wanted, strict=True)
    ]


def _stacked(stack: Stack) -> list[str]:
    """Colours go by name, so that a process keeps its own wherever it lies in the pile."""
    backgrounds = stack.labels[: len(stack.labels) - stack.signals]
    others = [color for color in _PALETTE if color != _ROLES["signal"]]
    by_name = dict(zip(sorted(backgrounds), cycle(others)))
    return [by_name[name] for name in backgrounds] + [_ROLES["signal"]] * stack.signals


def _named(color: int | str) -> str:
    return _PALETTE[color % len(_PALETTE)] if isinstance(color, int) else _ROLES[color]
