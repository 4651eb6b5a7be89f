"""One figure: a grid of panels under the experiment's label, saved as PNG and PDF."""

import math
from pathlib import Path

import matplotlib.figure
import mplhep
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from hepclass.arrays import Floats, Ints
from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.panels import draw_panel, frame_size
from hepclass.render.drawing.text import literal, shrink_to_fit
from hepclass.render.figure import Figure

# In inches
_HEADER = 0.27
_PAD = 0.1


def save(figure: Figure, settings: PlotSettings, stem: Path) -> None:
    """Write STEM.png, and STEM.pdf if the settings ask for it. Call it within `styled`."""
    page = build(figure, settings)
    page.savefig(f"{stem}.png", pil_kwargs={"compress_level": 3})
    if settings.pdf:
        page.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def build(figure: Figure, settings: PlotSettings) -> matplotlib.figure.Figure:
    count = len(figure.panels)
    columns = min(count, figure.columns or (2 if count == 4 else 3))
    shape = np.array([columns, math.ceil(count / columns)])
    frame = np.max([frame_size(panel, alone=count == 1) for panel in figure.panels], axis=0)
    page = matplotlib.figure.Figure(figsize=tuple(shape * frame), dpi=settings.dpi)
    FigureCanvasAgg(page)
    page.subplots_adjust(0, 0, 1, 1, wspace=0, hspace=0)
    grid = page.add_gridspec(shape[1], columns)
    for index, panel in enumerate(figure.panels):
        if panel.ratio:
            parts = grid[index].subgridspec(2, 1, height_ratios=(3.1, 1), hspace=0.1)
            axes, lower = parts.subplots(sharex=True, squeeze=False).flat
            page.align_ylabels([axes, lower])
            draw_panel(axes, lower, panel, settings)
        else:
            draw_panel(page.add_subplot(grid[index]), None, panel, settings)
    _add_margins(page, shape, frame)
    _add_header(page, settings, data=figure.data)
    return page


def _add_margins(page: matplotlib.figure.Figure, shape: Ints, frame: Floats) -> None:
    """Enlarge the page until all labels fit. Matplotlib's layout engines would shrink the frames
    instead, under legends that are already placed, and would measure everything several times."""
    overhangs = [
        np.array(axes.get_tightbbox(bbox_extra_artists=axes.child_axes)) - np.array(axes.bbox)
        for axes in page.axes
    ]
    for axes in page.axes:  # Keep the titles where they are: placing them again is slow.
        for along in (axes.xaxis, axes.yaxis):
            pixels = along.label.get_transform().transform(along.label.get_position())
            along.set_label_coords(*axes.transAxes.inverted().transform(pixels))
    before, after = np.max(np.multiply(overhangs, [[-1], [1]]), axis=0) / page.dpi + _PAD
    gaps = before + after + (_PAD, 0)
    inner = shape * frame + (shape - 1) * gaps
    size = before + inner + after + (0, _HEADER)
    page.set_size_inches(*size)
    page.subplots_adjust(*(before / size), *((before + inner) / size), *(gaps / frame))


def _add_header(page: matplotlib.figure.Figure, settings: PlotSettings, *, data: bool) -> None:
    """The experiment's name, the label and the luminosity, once above all panels."""
    panels, margins = page.axes, page.subplotpars
    top = margins.top + (0.3 if panels[0].get_title("left") else 0.03) / page.get_figheight()
    strip = page.add_axes((margins.left, 0, margins.right - margins.left, top))
    strip.set_axis_off()
    experiment = "" if settings.style == "plain" else settings.style
    label = settings.label or ""
    if not data and "simulat" not in label.lower():
        label = f"Simulation {label}".strip()
    luminosity = settings.luminosity and f"{settings.luminosity:g} fb⁻¹"
    energy = settings.energy and f"{settings.energy:g} TeV"
    conditions = f"{luminosity} ({energy})" if luminosity and energy else luminosity or energy
    line = strip.text(0, 0, f"{experiment * 2} {literal(label)} {conditions or ''}")
    shrink_to_fit(line, strip.bbox.width)
    line.remove()
    name_style = "italic" if experiment == "ATLAS" else "normal"
    label_style = "italic" if experiment in ("CMS", "") else "normal"
    # mplhep draws the whole page to measure its text, which is quick while the panels are hidden.
    for axes in panels:
        axes.set_visible(False)
    mplhep.label.exp_text(
        experiment,
        literal(label),
        lumi=conditions or None,
        ax=strip,
        fontsize=line.get_fontsize(),
        fontstyle=(name_style, label_style, "normal", "normal"),
        scilocator_adjust=False,
    )
    for axes in panels:
        axes.set_visible(True)
