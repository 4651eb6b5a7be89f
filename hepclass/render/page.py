"""The report: one HTML page that needs no other file and no network."""

import base64
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2

from hepclass.render import cells
from hepclass.render.table import Item, Table, Verdict

# Plots are shown at this many CSS pixels per inch, so that all have the same font size.
_SHOWN_DPI = 78
_PNG_SIZE = struct.Struct(">16xII")


@dataclass(frozen=True)
class Picture:
    """A drawn figure. `stem` is its path from the page, without the suffix."""

    stem: str
    caption: str
    group: str
    source: str
    width: int
    height: int
    pdf: bool

    @classmethod
    def read(cls, root: Path, stem: str, *, caption: str, group: str, dpi: int) -> "Picture":
        png = (root / f"{stem}.png").read_bytes()
        width, height = (round(pixels * _SHOWN_DPI / dpi) for pixels in _PNG_SIZE.unpack_from(png))
        source = "data:image/png;base64," + base64.b64encode(png).decode()
        return cls(stem, caption, group, source, width, height, (root / f"{stem}.pdf").exists())


@dataclass(frozen=True)
class Section:
    """A stage's tables, then its pictures. `files` are the stems of its tables that were saved."""

    title: str
    items: Sequence[Item]
    pictures: Sequence[Picture] = ()
    files: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    title: str
    unblinded: bool
    result: Section
    warnings: Sequence[str]
    sections: Sequence[Section]
    provenance: Section
    settings: str


def render(page: Page) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(text=cells.text, numeric_columns=cells.numeric_columns)
    environment.tests.update(
        table=lambda item: isinstance(item, Table), verdict=lambda cell: isinstance(cell, Verdict)
    )
    template = files("hepclass.render").joinpath("page.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(page=page)
