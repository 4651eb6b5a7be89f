"""What a stage shows, as plain data: the terminal, HTML, CSV, Markdown and LaTeX all read these.

Every string is shown as it is, never as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Level: TypeAlias = Literal["info", "pass", "warn", "fail"]


class Process(str):
    """The name of a process. In the report it gets its `label` from `plots.processes`."""

    label = ""


@dataclass(frozen=True)
class Measured:
    """A value with its error, both rounded to two digits of the error. CSV gives two columns."""

    value: float | None
    error: float | None


@dataclass(frozen=True)
class Number:
    """A value with its own format, such as ".1%" or "+.2f". CSV keeps every digit."""

    value: float | None
    format: str = ".4g"


@dataclass(frozen=True)
class Interval:
    """A value between two bounds, shown as value +up −down. CSV gives three columns."""

    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Verdict:
    """Words coloured by their level. In the report, they lead to the section or plot `link`."""

    text: str
    level: Level
    link: str = ""


# None and NaN show as a dash, floats with four digits, integers in full, booleans as yes or no.
Cell: TypeAlias = str | int | float | Measured | Number | Interval | Verdict | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    # A table with a name is also saved as NAME.csv, NAME.md and NAME.tex by `save_tables`.
    name: str | None = None
    # Too long or too detailed for the terminal: only the report shows it, folded.
    detail: bool = False


@dataclass(frozen=True)
class Note:
    """A sentence or two among the tables."""

    text: str
    level: Level = "info"


Item: TypeAlias = Table | Note
