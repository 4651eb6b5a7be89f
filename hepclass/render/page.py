"""The report: one HTML page that needs no other file and no network."""

import base64
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from hepclass.render import cells
from hepclass.render.formats import WRITERS
from hepclass.render.saved_tables import table_stems
from hepclass.render.table import Item, Table, Verdict

# Plots are shown at this many CSS pixels per inch, so that all have the same font size.
_SHOWN_DPI = 78
_PNG_SIZE = struct.Struct(">16xII")
_FORMATS = {
    "csv": ("CSV", "text/csv"),
    "md": ("Markdown", "text/markdown"),
    "tex": ("LaTeX", "application/x-tex"),
    "pdf": ("PDF", "application/pdf"),
}
# These keep a large analysis small enough to mail. What does not fit is named by its path.
_MOST_DOWNLOAD_BYTES = 4_000_000
_MOST_BYTES_OF_A_FILE = 1_000_000
_MOST_FOLDED_CELLS = 40_000
_SENTENCE = 60
_MOST_FOLDS = 16
_LONG = 8
_MOST_OPEN_ROWS = 45
_MOST_COLUMNS = 20


@dataclass(frozen=True)
class Picture:
    """A drawn figure. `stem` is its path from the page, without the suffix."""

    stem: str
    caption: str
    group: str
    source: str
    width: int
    height: int
    files: dict[str, bytes]

    @classmethod
    def read(cls, root: Path, stem: str, *, caption: str, group: str, dpi: int) -> "Picture":
        png = (root / f"{stem}.png").read_bytes()
        width, height = (round(pixels * _SHOWN_DPI / dpi) for pixels in _PNG_SIZE.unpack_from(png))
        paths = {suffix: root / f"{stem}.{suffix}" for suffix in ("pdf", "csv")}
        others = {suffix: path.read_bytes() for suffix, path in paths.items() if path.exists()}
        return cls(stem, caption, group, _data_url("image/png", png), width, height, others)


@dataclass(frozen=True)
class KeyNumber:
    """A number in large type, with what it is above it and a remark below."""

    title: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Section:
    """Tables, then pictures. `name` is its anchor; `stage` the folder that has its tables."""

    name: str
    title: str
    items: Sequence[Item]
    pictures: Sequence[Picture] = ()
    stage: str = "report"

    def grouped(self) -> dict[str, list[tuple[Item, str]]]:
        """Each item, and the path of its files without suffix if it has any.

        Many folded tables go under what their titles start with. All else comes first, under "".
        """
        stems = {id(table): stem for table, stem in table_stems(self.stage, self.items)}
        folded = [item for item in self.items if isinstance(item, Table) and item.detail]
        owners = Counter(table.title.partition(": ")[0] for table in folded)
        groups: dict[str, list[tuple[Item, str]]] = {"": []}
        for item in self.items:
            owner = item.title.partition(": ")[0] if isinstance(item, Table) and item.detail else ""
            many = len(folded) > _MOST_FOLDS and owners[owner] > 2
            groups.setdefault(owner * many, []).append((item, stems.get(id(item), "")))
        return groups

    @property
    def has_long_table(self) -> bool:
        return any(isinstance(each, Table) and len(each.rows) > _LONG for each in self.items)


@dataclass(frozen=True)
class Page:
    title: str
    badge: str
    answer: str
    numbers: Sequence[KeyNumber]
    status: Verdict
    overview: Sequence[Section]
    """The first one has the answer, the numbers and the status on top."""
    details: Sequence[Section]
    settings: str


@dataclass
class _Room:
    """What the page may still take. It is used up from the top, where the main results are."""

    size: int = _MOST_DOWNLOAD_BYTES
    cells: int = _MOST_FOLDED_CELLS
    left_out: list[str] = field(default_factory=list)

    def shows(self, table: Table, stem: str) -> bool:
        count = len(table.rows) * len(table.columns)
        if not (table.detail and stem):
            return True
        if count > self.cells:
            self.left_out.append(f"{stem}.csv")
            return False
        self.cells -= count
        return True

    def downloads(self, stem: str, contents: dict[str, bytes]) -> Iterator[tuple[str, str, str]]:
        """Each file's label, path and URL. One without a URL is only in the output folder."""
        for suffix, content in contents.items():
            label, kind = _FORMATS[suffix]
            url = ""
            if len(content) <= min(self.size, _MOST_BYTES_OF_A_FILE):
                self.size -= len(content)
                url = _data_url(kind, content)
            yield label, f"{stem}.{suffix}", url


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _prose(words: str) -> Markup:
    """A sentence with its back-quoted settings set as code.

    >>> str(_prose("Set `a: <b>`."))
    'Set <code>a: &lt;b&gt;</code>.'
    """
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(words))))


def _upright(table: Table) -> Table:
    """A table that is far too wide for a page is turned on its side."""
    if len(table.columns) <= max(_MOST_COLUMNS, len(table.rows)):
        return table
    header, *rows = zip(table.columns, *table.rows, strict=True)
    return replace(table, columns=[*map(cells.text, header)], rows=rows)


def _is_sentence(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) > _SENTENCE and cell.endswith(".")


def render(page: Page) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        text=cells.text,
        numeric_columns=cells.numeric_columns,
        prose=_prose,
        files=lambda table: {suffix: write(table).encode() for suffix, write in WRITERS.items()},
        upright=_upright,
    )
    environment.tests.update(
        table=lambda item: isinstance(item, Table),
        verdict=lambda cell: isinstance(cell, Verdict),
        sentence=_is_sentence,
        huge=lambda table: len(_upright(table).rows) > _MOST_OPEN_ROWS,
        wordy=lambda table: any(_is_sentence(cell) for row in table.rows for cell in row),
    )
    template = files("hepclass.render").joinpath("page.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(page=page, room=_Room())
