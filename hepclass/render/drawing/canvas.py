"""One figure: a grid of panels in the experiment's style and under its label, as PNG and PDF."""

import logging
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.figure
import mplhep
import numpy as np
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import fontManager

from hepclass.arrays import Floats, Ints
from hepclass.config.plots import PlotSettings
from hepclass.render.drawing.layers import bar_names
from hepclass.render.drawing.panels import draw_panel, frame_size
from hepclass.render.drawing.processes import restyled
from hepclass.render.drawing.text import check_settings, literal
from hepclass.render.figure import Figure
from hepclass.render.figure_numbers import figure_csv

_MPLHEP_NAMES = {"plain": "CMS", "LHCb": "LHCb2"}
_COMMON_STYLE = Path(__file__).with_name("common.mplstyle")
# In inches
_HEADER = 0.27
_PAD = 0.1


def save_all(jobs: Iterable[tuple[Figure, Path]], settings: PlotSettings) -> None:
    """Write each figure as STEM.png and STEM.csv, and as STEM.pdf if the settings ask for it."""
    with styled(settings):
        check_settings(settings)
        for figure, stem in jobs:
            page = build(figure, settings)
            page.savefig(f"{stem}.png", pil_kwargs={"compress_level": 3})
            Path(f"{stem}.csv").write_text(figure_csv(figure), encoding="utf-8")
            if settings.pdf:
                page.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


@contextmanager
def styled(settings: PlotSettings) -> Iterator[None]:
    """The context in which figures are built and saved. It ignores the user's matplotlibrc."""
    own = getattr(mplhep.style, _MPLHEP_NAMES.get(settings.style, settings.style))
    fonts = {"font.family": [own[f"font.{own['font.family']}"][0], "DejaVu Sans"]}
    # Matplotlib's cache can name fonts that are gone, such as those of a removed ROOT. On meeting
    # one, it would list the fonts anew, without mplhep's.
    fontManager.ttflist = [each for each in fontManager.ttflist if Path(each.fname).is_file()]
    logging.getLogger("matplotlib.mathtext").setLevel(logging.ERROR)
    with style.context(["default", own, _COMMON_STYLE, fonts]), warnings.catch_warnings():
        # Letters that the fonts lack show as boxes, which the user can see without a warning.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def build(figure: Figure, settings: PlotSettings) -> matplotlib.figure.Figure:
    count = len(figure.panels)
    columns = min(count, figure.columns or (2 if count == 4 else 3))
    shape = np.array([columns, math.ceil(count / columns)])
    frame = np.max([frame_size(panel, alone=count == 1) for panel in figure.panels], axis=0)
    page = matplotlib.figure.Figure(figsize=tuple(shape * frame), dpi=settings.dpi)
    FigureCanvasAgg(page)
    page.subplots_adjust(0, 0, 1, 1, wspace=0, hspace=0)
    grid = page.add_gridspec(shape[1], columns)
    for index, panel in enumerate(restyled(figure.panels, settings)):
        draw_panel(page, grid[index], panel, settings)
    names = {tuple(bar_names(panel.layers)) for panel in figure.panels}
    if len(names) == 1 and all(names):  # Rows line up, though the legends differ in height.
        top = min(axes.get_ylim()[1] for axes in page.axes)
        for axes in page.axes:
            axes.set_ylim(top=top)
    _add_margins(page, shape, frame)
    _add_header(page, settings, data=figure.data)
    return page


def _add_margins(page: matplotlib.figure.Figure, shape: Ints, frame: Floats) -> None:
    """Enlarge the page until all labels fit. Matplotlib's layout engines would shrink the frames
    instead, under legends that are already placed, and take 70% longer on the demo's plots."""
    overhangs = [
        np.array(axes.get_tightbbox(bbox_extra_artists=[*axes.child_axes, *axes.texts]))
        - np.array(axes.bbox)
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
    """The experiment's name, the label and the luminosity, once above all panels.

    mplhep's label would draw the whole page to measure itself, and does not shrink to fit.
    """
    experiment = "" if settings.style == "plain" else f"{settings.style} "
    label = settings.label or ""
    if not data and "simulat" not in label.lower():
        label = f"Simulation {label}".strip()
    luminosity = settings.luminosity and f"{settings.luminosity:g} fb⁻¹"
    energy = settings.energy and f"{settings.energy:g} TeV"
    conditions = f"{luminosity} ({energy})" if luminosity and energy else luminosity or energy
    edges, slant = page.subplotpars, {True: "italic", False: "normal"}
    y = edges.top + (0.35 if page.axes[0].get_title("left") else 0.08) / page.get_figheight()
    texts = [
        page.text(0, y, experiment, size=18, weight="bold", style=slant[settings.style == "ATLAS"]),
        page.text(0, y, literal(label), style=slant[settings.style in ("CMS", "plain")]),
        page.text(edges.right, y, f" {conditions or ''}", size=12.5, ha="right"),
    ]
    widths = [text.get_window_extent().width / page.bbox.width for text in texts]
    scale = min(1, 0.97 * (edges.right - edges.left) / sum(widths))
    for text in texts:
        text.set_fontsize(scale * text.get_fontproperties().get_size_in_points())
    texts[0].set_x(edges.left)
    texts[1].set_x(edges.left + scale * widths[0])
