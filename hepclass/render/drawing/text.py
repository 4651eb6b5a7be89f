"""Words on plots: users' names stay text, and only the config's axis titles may hold math."""

from functools import lru_cache

import matplotlib as mpl
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties

from hepclass.config.plots import AxisSettings, PlotSettings
from hepclass.errors import InputError
from hepclass.render.cells import one_line
from hepclass.render.figure import Axis

POINTS_PER_INCH = 72
_LONGEST_NAME = 48


def literal(words: str, longest: int = 100) -> str:
    r"""Text that matplotlib draws as it is, shortened in the middle if need be.

    >>> print(literal("Sum$(a) + Sum$(b)"), literal("abcdefghij", 7))
    Sum\$(a) + Sum\$(b) abc…hij
    """
    if len(words) > longest:
        words = f"{words[: (longest - 1) // 2]}…{words[-((longest - 1) // 2) :]}"
    return one_line(words).replace("$", r"\$")


def name_title(name: str, axis: Axis, settings: PlotSettings) -> str:
    """What a bar, row or column is called."""
    given = settings.axes.get(name) if axis.names_are_features else None
    return given.title if given and given.title else literal(name, _LONGEST_NAME)


def axis_title(axis: Axis, settings: PlotSettings) -> str:
    given = settings.axes.get(axis.feature or "", AxisSettings())
    title = given.title or literal(axis.title or axis.feature or "")
    if axis.offset:
        title += f" {'−' if axis.offset > 0 else '+'} {abs(axis.offset):.15g}"
    return (
        f"{title} [{given.unit if is_math_text(given.unit) else literal(given.unit)}]"
        if given.unit
        else title
    )


def check_math(settings: PlotSettings) -> None:
    """Refuse axis titles whose math matplotlib cannot read."""
    for name in settings.axes:
        try:
            width(axis_title(Axis(feature=name), settings), 10)
        except ValueError as error:
            reason = str(error).strip().splitlines()[-1]
            raise InputError(
                f"The axis title of {name!r} is not valid math: {reason}",
                at=("plots", "axes", name),
            ) from None


def width(words: str, size: float) -> float:
    """How many inches the text takes."""
    return _width_in(words, mpl.rcParams["font.family"][0]) * size


def fitted_size(words: str, size: float, room: float) -> float:
    """The font size, at most `size`, at which the text takes no more than `room` inches."""
    return size * min(1.0, room / max(width(words, size), 1e-9))


@lru_cache(maxsize=4096)
def _width_in(words: str, font: str) -> float:
    """Inches per point of font size."""
    size, dpi = 12, 200
    properties = FontProperties(family=[font, "DejaVu Sans"], size=size)
    renderer: RendererBase = RendererAgg(1, 1, dpi)  # type: ignore[no-untyped-call]
    pixels, _, _ = renderer.get_text_width_height_descent(
        words, properties, ismath=is_math_text(words)
    )
    return pixels / dpi / size
