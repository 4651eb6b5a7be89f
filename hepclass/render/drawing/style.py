"""The experiment's style at one common size, and the colours."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import mplhep
from matplotlib import style

from hepclass.config.plots import PlotSettings
from hepclass.render.figure import Layer, Stack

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
_COMMON = Path(__file__).with_name("common.mplstyle")


@contextmanager
def styled(settings: PlotSettings) -> Iterator[None]:
    """The context in which figures are built and saved. It ignores the user's matplotlibrc."""
    experiment = getattr(mplhep.style, _MPLHEP_NAMES.get(settings.style, settings.style))
    fonts = {"font.family": [experiment[f"font.{experiment['font.family']}"][0], "DejaVu Sans"]}
    logging.getLogger("matplotlib.mathtext").setLevel(logging.ERROR)
    with style.context(["default", experiment, _COMMON, fonts]), warnings.catch_warnings():
        # Letters that the fonts lack show as boxes, which the user can see without a warning.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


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
    """Colours go by name, so that a process keeps its colour at any place in the stack."""
    backgrounds = stack.labels[: len(stack.labels) - stack.signals]
    others = [color for color in _PALETTE if color != _ROLES["signal"]]
    by_name = dict(zip(sorted(backgrounds), cycle(others)))
    return [by_name[name] for name in backgrounds] + [_ROLES["signal"]] * stack.signals


def _named(color: int | str) -> str:
    return _PALETTE[color % len(_PALETTE)] if isinstance(color, int) else _ROLES[color]
