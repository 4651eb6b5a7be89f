"""Plots as plain data. Stages describe them, and one renderer draws them later.

Every string is drawn as it is, never as math: write Greek letters in Unicode.
None and NaN among the numbers leave a gap.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, PlainValidator, TypeAdapter
from pydantic_core import to_json

from hepclass.arrays import Floats, Floats32, Ints, blocks


def _loaded(values: Any) -> list[float]:
    return [math.nan if value is None else value for value in values]


Numbers: TypeAlias = Annotated[
    Sequence[float | None] | Floats | Floats32 | Ints,
    PlainValidator(_loaded),
]
Rows: TypeAlias = Annotated[
    Sequence[Numbers] | Floats,
    PlainValidator(lambda rows: [_loaded(row) for row in rows]),
]
# A place in the colour-blind-safe palette, a role, or None for the next free colour.
# "one_sigma" and "two_sigma" are the green and yellow of limit plots.
Color: TypeAlias = (
    int | Literal["signal", "background", "data", "neutral", "one_sigma", "two_sigma"] | None
)
Dash: TypeAlias = Literal["solid", "dashed", "dotted", "dashdot"]


@dataclass(frozen=True, kw_only=True)
class _Drawn:
    label: str = ""
    color: Color = None
    # A line or histogram of a process gets its label and colour from `plots.processes`.
    process: str = ""
    rgb: str | None = None


@dataclass(frozen=True)
class Line(_Drawn):
    """A curve, with a shaded band of ± `error` if given."""

    x: Numbers
    y: Numbers
    _: KW_ONLY
    dash: Dash = "solid"
    markers: bool = False
    error: Numbers | None = None
    kind: Literal["line"] = "line"


@dataclass(frozen=True)
class Histogram(_Drawn):
    """A step outline, or a translucent area when `filled`, with error bars if given."""

    edges: Numbers
    values: Numbers
    _: KW_ONLY
    dash: Dash = "solid"
    filled: bool = False
    error: Numbers | None = None
    kind: Literal["histogram"] = "histogram"


@dataclass(frozen=True)
class Stack:
    """Histograms stacked from the bottom up, with a hatched band of ± `error` around their sum."""

    edges: Numbers
    values: Rows
    labels: Sequence[str]
    _: KW_ONLY
    error: Numbers | None = None
    error_label: str = "Uncertainty"
    # How many of the topmost histograms are signal, and so take its colour.
    signals: int = 0
    rgbs: Sequence[str | None] = ()
    kind: Literal["stack"] = "stack"


@dataclass(frozen=True)
class Points(_Drawn):
    """Markers with error bars: ± `error`, or −`error` and +`error_up` when that is given."""

    x: Numbers
    y: Numbers
    _: KW_ONLY
    error: Numbers | None = None
    error_up: Numbers | None = None
    x_error: Numbers | None = None
    hollow: bool = False
    kind: Literal["points"] = "points"


@dataclass(frozen=True)
class Dots(_Drawn):
    """A cloud of events. With `shade`, from 0 to 1 or NaN, `label` names a colour bar."""

    x: Numbers
    y: Numbers
    _: KW_ONLY
    shade: Numbers | None = None
    kind: Literal["dots"] = "dots"


@dataclass(frozen=True)
class Band(_Drawn):
    """The area from `low` to `high`. With one more `x` than values, `x` are bin edges."""

    x: Numbers
    low: Numbers
    high: Numbers
    _: KW_ONLY
    color: Color = "neutral"
    hatched: bool = False
    kind: Literal["band"] = "band"


@dataclass(frozen=True)
class Reference(_Drawn):
    """A line across the panel where `axis` equals `value`; with `until`, a shaded stripe."""

    axis: Literal["x", "y"]
    value: float | None
    _: KW_ONLY
    until: float | None = None
    tag: str = ""  # Stands to the right of a horizontal line.
    color: Color = "neutral"
    dash: Dash = "dashed"
    kind: Literal["reference"] = "reference"


@dataclass(frozen=True)
class Bars(_Drawn):
    """Horizontal bars, the first name on top; only markers when `points` (as for pulls).

    Several in one panel share their names and stand side by side. A name that is a feature
    gets its title from the config when the y axis has `names_are_features`.
    """

    names: Sequence[str]
    values: Numbers
    _: KW_ONLY
    error: Numbers | None = None
    points: bool = False
    kind: Literal["bars"] = "bars"


@dataclass(frozen=True)
class HeatMap:
    """A matrix, the first row on top. Cells carry their value while they are large enough."""

    rows: Sequence[str]
    columns: Sequence[str]
    values: Rows
    _: KW_ONLY
    label: str = ""
    # Limits of equal size and opposite sign get a diverging colour scale.
    limits: tuple[float, float] = (0.0, 1.0)
    format: str = ".2f"
    kind: Literal["heat_map"] = "heat_map"


@dataclass(frozen=True)
class Surface:
    """Values at scattered points, interpolated in colour. `label` names the colour bar."""

    x: Numbers
    y: Numbers
    values: Numbers
    _: KW_ONLY
    label: str = ""
    log: bool = False
    kind: Literal["surface"] = "surface"


@dataclass(frozen=True)
class Contour(_Drawn):
    """The curve on which positive values at scattered points pass 1."""

    x: Numbers
    y: Numbers
    values: Numbers
    _: KW_ONLY
    dash: Dash = "solid"
    kind: Literal["contour"] = "contour"


Layer: TypeAlias = Annotated[
    Line
    | Histogram
    | Stack
    | Points
    | Dots
    | Band
    | Reference
    | Bars
    | HeatMap
    | Surface
    | Contour,
    Field(discriminator="kind"),
]


@dataclass(frozen=True)
class Axis:
    """With `feature`, the title and unit come from `plots.axes`; else `title`, else its name."""

    title: str = ""
    _: KW_ONLY
    feature: str | None = None
    unit_of: str = ""  # A feature whose unit ends the title, as in "Events / 5 GeV".
    offset: float = 0  # What was subtracted from the feature's values.
    log: bool = False
    # None lets an end follow the data. The top rises if the legend needs room.
    limits: tuple[float | None, float | None] = (None, None)
    # Names in place of numbers: (position, text).
    ticks: Sequence[tuple[float, str]] = ()
    names_are_features: bool = False
    # The true edges of bins that are not drawn to scale. The table of numbers has these.
    edges: Numbers | None = None


@dataclass(frozen=True)
class Ratio:
    """The small panel under a panel, sharing its x axis."""

    y: Axis
    layers: Sequence[Layer]


@dataclass(frozen=True)
class Panel:
    """One pair of axes. Layers with a label enter the legend, and `notes` stand beside it."""

    x: Axis
    y: Axis
    layers: Sequence[Layer]
    _: KW_ONLY
    title: str = ""
    # The process that it is about, which follows the title under its label from `plots.processes`.
    process: str = ""
    notes: Sequence[str] = ()
    ratio: Ratio | None = None


@dataclass(frozen=True)
class Figure:
    """One file: a panel, or a grid of them. Every panel takes time to draw, so keep them few."""

    # The file's stem. It may hold users' names: it is made safe and unique later.
    name: str
    panels: Sequence[Panel]
    _: KW_ONLY
    caption: str = ""
    # The report groups a stage's figures under their sections, in order of first appearance.
    section: str = ""
    # Panels per row; by default up to three.
    columns: int | None = None
    # Whether it shows collision data; if not, it is labelled as simulation.
    data: bool = False
    # Whether the report also shows it at the top, beside the result.
    headline: bool = False


def paged(figure: Figure, most: int) -> Iterator[Figure]:
    """With at most so many panels each. Further pages are NAME_2, NAME_3, …"""
    for page, block in enumerate(blocks(len(figure.panels), most), 1):
        yield replace(
            figure, name=figure.name + f"_{page}" * (page > 1), panels=figure.panels[block]
        )


def dump(figures: object) -> bytes:
    """Figures, or anything that holds them, as strict JSON."""
    return to_json(figures, inf_nan_mode="null", fallback=lambda array: array.tolist())


def load_figures(stored: bytes) -> list[Figure]:
    return TypeAdapter(list[Figure]).validate_json(stored)
