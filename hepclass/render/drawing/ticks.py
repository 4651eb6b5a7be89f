"""Where the ticks of a numeric axis go, and what they say."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from hepclass.arrays import Floats
from hepclass.render.drawing.extent import Scale, array
from hepclass.render.drawing.text import literal
from hepclass.render.figure import Axis, Numbers

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Label(NamedTuple):
    text: str
    exponent: str = ""


class Ticks(NamedTuple):
    major: Floats
    labels: list[Label]
    minor: Floats
    suffix: str = ""
    """Follows the axis title when the labels leave out a common factor or offset."""


def choose_ticks(axis: Axis, scale: Scale, *, most: int) -> Ticks:
    """At most about `most` labelled ticks at round values.

    >>> [label.text for label in choose_ticks(Axis(), Scale(0, 1, False), most=5).labels]
    ['0.0', '0.2', '0.4', '0.6', '0.8', '1.0']
    >>> ticks = choose_ticks(Axis(), Scale(0, 4e6, False), most=2)
    >>> [label.text for label in ticks.labels], ticks.suffix
    (['0', '2', '4'], ' / 10⁶')
    """
    if axis.ticks:
        positions, names = zip(*axis.ticks, strict=True)
        return Ticks(np.array(positions), [Label(literal(name, 30)) for name in names], np.empty(0))
    if scale.log and scale.high > 5 * scale.low:
        return _log_ticks(scale, most)
    major = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(scale.low, scale.high))
    step = major[1] - major[0]
    parts = 4 if f"{step:.0e}".startswith("2") else 5
    minor = np.linspace(major[0], major[-1], parts * (len(major) - 1) + 1)
    major = _within(major, scale)
    offset = major[0] if abs(major[0]) > 1e4 * step else 0.0
    power = math.floor(math.log10(max(np.abs(major - offset).max(), step) * 1.001))
    power = 0 if -4 < power < 5 else power
    decimals = max(0, power - math.floor(math.log10(step * 1.001)))
    labels = [f"{(tick - offset) / 10.0**power:z.{decimals}f}".replace("-", "−") for tick in major]
    suffix = f" {-offset:+.12g}".replace("-", "− ").replace("+", "+ ") if offset else ""
    if power:
        suffix += f"{', ' if offset else ' '}/ 10{str(power).translate(_SUPERSCRIPTS)}"
    return Ticks(major, list(map(Label, labels)), _within(minor, scale), suffix)


def _log_ticks(scale: Scale, most: int) -> Ticks:
    powers = np.arange(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)) + 1)
    minor = _within(np.outer(10.0**powers, np.arange(1, 10)).ravel(), scale)
    if scale.high < 60 * scale.low and scale.low >= 1e-4 and scale.high < 1e5:
        major = _within(np.outer(10.0**powers, [1, 2, 5]).ravel(), scale)
        return Ticks(major, [Label(f"{tick:g}") for tick in major], minor)
    stride = max(1, math.ceil((len(powers) - 2) / most))
    major = _within(10.0 ** powers[powers % stride == 0], scale)
    labels = [_power_of_ten(round(math.log10(tick))) for tick in major]
    return Ticks(major, labels, minor if stride == 1 else _within(10.0**powers, scale))


def _power_of_ten(power: int) -> Label:
    return Label(str(10**power)) if power in (0, 1) else Label("10", str(power).replace("-", "−"))


def _within(values: Numbers, scale: Scale) -> Floats:
    values = array(values)
    return np.asarray(values[np.abs(scale.fraction(values) - 0.5) <= 0.5 + 1e-9])
