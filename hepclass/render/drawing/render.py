"""One figure to its files."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import matplotlib.figure
import matplotlib.style
import mplhep
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from hepclass.config.plots import PlotSettings
from hepclass.render.drawing import extent, legend
from hepclass.render.drawing.axes import Frame, add_axes, set_x_axis, set_y_axis
from hepclass.render.drawing.layers import draw_layers, shorten_verticals
from hepclass.render.drawing.layout import HEADER, Page, has_bars, heat_map_of, lay_out
from hepclass.render.drawing.named import draw_bars, draw_heat_map
from hepclass.render.drawing.style import FONT_SIZE, style_sheets
from hepclass.render.drawing.text import axis_title, literal, width
from hepclass.render.figure import Figure, Layer, Panel, Points

_RATIO_SHARE = 0.26
_RATIO_GAP = 0.13


@contextmanager
def styled(settings: PlotSettings) -> Iterator[None]:
    """The context in which figures are built and saved."""
    logging.getLogger("matplotlib.mathtext").setLevel(logging.ERROR)
    with matplotlib.style.context(style_sheets(settings)), warnings.catch_warnings():
        # A name in a script that the fonts lack shows as boxes, which needs no further word.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def save(figure: Figure, settings: PlotSettings, stem: Path) -> None:
    """Write STEM.png, and STEM.pdf if the settings ask for it. Call it within `styled`."""
    canvas = build(figure, settings)
    canvas.savefig(f"{stem}.png", pil_kwargs={"compress_level": 3})
    if settings.pdf:
        canvas.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def build(figure: Figure, settings: PlotSettings) -> matplotlib.figure.Figure:
    page = lay_out(figure, settings)
    canvas = matplotlib.figure.Figure(figsize=(page.width, page.height), dpi=settings.dpi)
    FigureCanvasAgg(canvas)
    # First, since mplhep draws all that there is in order to measure its text.
    _draw_header(canvas, page, settings, data=figure.data)
    for panel, frame in zip(figure.panels, page.frames, strict=True):
        if heat_map := heat_map_of(panel):
            draw_heat_map(add_axes(canvas, frame), panel, heat_map, settings)
        elif has_bars(panel):
            draw_bars(add_axes(canvas, frame), panel, settings)
        else:
            _draw_numeric(canvas, frame, panel, settings)
    return canvas


def _draw_numeric(
    canvas: matplotlib.figure.Figure, frame: Frame, panel: Panel, settings: PlotSettings
) -> None:
    if panel.y.log:
        panel = replace(panel, layers=list(map(_without_empty_points, panel.layers)))
    x = extent.x_scale(panel.x, [*panel.layers, *(panel.ratio.layers if panel.ratio else ())])
    x_title = axis_title(panel.x, settings)
    under = frame.height * _RATIO_SHARE if panel.ratio else 0.0
    axes = add_axes(
        canvas, replace(frame, bottom=frame.bottom + under, height=frame.height - under)
    )
    boxes = legend.make_boxes(axes, panel, draw_layers(axes, panel.layers))
    y = extent.y_scale(panel.y, panel.layers)
    ink = extent.ink(panel.layers, x, y)
    footprints = legend.place_at_top(axes, boxes)
    headroom = legend.headroom(footprints, ink)
    keeps_top = panel.y.limits[1] is not None
    if not (keeps_top and headroom > 1 and legend.place_in_free_corner(axes, boxes, ink)):
        y = y.stretched(0, headroom)
        shorten_verticals(axes, min((box.bottom for box in footprints), default=1.0))
    set_x_axis(axes, panel.x, x, None if panel.ratio else x_title)
    set_y_axis(axes, panel.y, y, axis_title(panel.y, settings))
    if panel.ratio:
        lower = add_axes(canvas, replace(frame, height=under - _RATIO_GAP))
        draw_layers(lower, panel.ratio.layers)
        set_x_axis(lower, panel.x, x, x_title)
        ratio = extent.y_scale(panel.ratio.y, panel.ratio.layers)
        set_y_axis(lower, panel.ratio.y, ratio, axis_title(panel.ratio.y, settings))


def _without_empty_points(layer: Layer) -> Layer:
    """On a logarithmic axis a point at zero is out of sight, and its bar alone would mislead."""
    if not isinstance(layer, Points):
        return layer
    y = extent.array(layer.y)
    return replace(layer, y=np.where(y > 0, y, np.nan))


def _draw_header(
    canvas: matplotlib.figure.Figure, page: Page, settings: PlotSettings, *, data: bool
) -> None:
    """The experiment's label and the luminosity, once, across the top of all panels."""
    left = min(frame.left for frame in page.frames)
    room = max(frame.left + frame.width for frame in page.frames) - left
    strip = add_axes(canvas, Frame(left, page.height - HEADER - 1.02, room, 1.0))
    strip.set_axis_off()
    experiment = "" if settings.style == "plain" else settings.style
    label = settings.label or ""
    if not data and "simulat" not in label.lower():
        label = f"Simulation {label}".strip()
    conditions = _conditions(settings)
    needed = width(experiment, 1.45 * FONT_SIZE) + width(literal(label) + conditions, FONT_SIZE)
    italic = "italic" if experiment == "ATLAS" else "normal"
    mplhep.label.exp_text(
        experiment,
        literal(label),
        lumi=conditions or None,
        ax=strip,
        fontsize=FONT_SIZE * min(1.0, room / (needed + 0.3)),
        fontstyle=(italic, "italic" if experiment in ("CMS", "") else "normal", "normal", "normal"),
        scilocator_adjust=False,
    )


def _conditions(settings: PlotSettings) -> str:
    luminosity = settings.luminosity and f"{settings.luminosity:g} fb⁻¹"
    energy = settings.energy and f"{settings.energy:g} TeV"
    return f"{luminosity} ({energy})" if luminosity and energy else luminosity or energy or ""
