"""Text on plots. Users' names are drawn literally; only titles from `plots` may hold math."""

import re

from matplotlib.cbook import is_math_text
from matplotlib.colors import is_color_like
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from hepclass.config.plots import AxisSettings, PlotSettings, ProcessSettings
from hepclass.errors import InputError
from hepclass.render.cells import one_line
from hepclass.render.figure import Axis


class MathText(str):
    """A label from `plots.processes`, whose math is meant as math."""


def literal(words: str, longest: int = 100) -> str:
    r"""Text that matplotlib draws as it is. Long text is shortened in the middle.

    >>> print(literal("Sum$(a) + Sum$(b)"), literal("abcdefghij", 7))
    Sum\$(a) + Sum\$(b) abc…hij
    """
    if isinstance(words, MathText):
        return words
    if len(words) > longest:
        words = f"{words[: (longest - 1) // 2]}…{words[-((longest - 1) // 2) :]}"
    return one_line(words).replace("$", r"\$")


def name_title(name: str, axis: Axis, settings: PlotSettings) -> str:
    """The label of a named tick, such as a bar or a row of a matrix."""
    given = settings.axes.get(name) if axis.names_are_features else None
    return given.title if given and given.title else literal(name, 48)


def axis_title(axis: Axis, settings: PlotSettings) -> str:
    given = settings.axes.get(axis.feature or "", AxisSettings())
    title = given.title or literal(axis.title or axis.feature or "")
    if axis.offset:
        title += f" {'−' if axis.offset > 0 else '+'} {abs(axis.offset):.15g}"
    if given.unit:
        title += f" [{_math_or_literal(given.unit)}]"
    if unit := settings.axes.get(axis.unit_of, AxisSettings()).unit:
        title += f" {_math_or_literal(unit)}"
    return title


def process_label(name: str, settings: PlotSettings, before: str = "", after: str = "") -> str:
    label = settings.processes.get(name, ProcessSettings()).label or ""
    if is_math_text(label):
        return MathText(literal(before) + label + literal(after))
    return before + (label or name) + after


def _math_or_literal(words: str) -> str:
    return words if is_math_text(words) else literal(words)


def check_settings(settings: PlotSettings) -> None:
    """Refuse math and colours that matplotlib cannot read."""
    for name in settings.axes:
        _check_math(axis_title(Axis(feature=name), settings), "axes", name, "title")
    for name, own in settings.processes.items():
        _check_math(own.label or "", "processes", name, "label")
        if own.color and not is_color_like(own.color):
            raise InputError(
                f"{own.color!r} is not a colour. Write a name such as gold, or a code in quotes "
                "such as '#3f90da'.",
                at=("plots", "processes", name, "color"),
            )


def _check_math(words: str, section: str, name: str, key: str) -> None:
    try:
        if is_math_text(words):
            MathTextParser("path").parse(words)
    except ValueError as error:
        reason = str(error).strip().splitlines()[-1]
        reason = re.sub(r"^Parse\w+: |\s*\(at char .*", "", reason)
        raise InputError(
            f"The {key} of {name!r} is not valid math: {reason}", at=("plots", section, name, key)
        ) from None


def shrink_to_fit(text: Text, pixels: float) -> None:
    """Make the font smaller if the text is longer than `pixels`."""
    if (length := max(text.get_window_extent().size)) > pixels:
        text.set_fontsize(text.get_fontproperties().get_size_in_points() * pixels / length)
