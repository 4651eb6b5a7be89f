"""Finding the delimiter and the column names in the first lines of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hepclass.data.formats.text_lines import without_comments
from hepclass.data.sources import TextLayout
from hepclass.errors import InputError

# A space stands for any run of spaces and tabs.
_DELIMITERS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[-+−]?(\d[\d.,' _  ]*|[.,]\d+)([eEdD][-+]?\d+)?\s*%?|[-+]?(inf|nan)", re.I)
_NO_NAME = re.compile(r"by|the|of|from|with|for|and|are|[-\d.]+|\[.*\]|\(.*\)|\w+:|[kMGT]eV")


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    """One per field; "" for a field without a name."""
    lines: int
    """How many lines come before the first row of values."""


def looks_numeric(text: str) -> bool:
    """Whether a value is meant as a number, however it is spelt."""
    return _NUMBER.fullmatch(text) is not None


def split_fields(line: str, delimiter: str) -> list[str]:
    text = line.strip().replace("\t", " ") if delimiter == " " else line
    fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def find_header(lines: Sequence[str], layout: TextLayout, label: str) -> Header:
    """The layout of a table. Titles, comments and blank lines above its header are passed over."""
    numbered = [(n, line) for n, line in enumerate(lines, 1) if n > layout.skip_rows]
    comments = {
        n for n, line in numbered if without_comments(line, layout.delimiter or ",") != line
    }
    body = [line for number, line in numbered if line.strip() and number not in comments]
    if not any(line.strip(",;|\t\n ") for line in body):
        raise InputError(f"{label} is empty: it has neither a header nor rows.")
    delimiter = layout.delimiter or _delimiter(body, layout)
    width, _ = _usual_width(body, delimiter)
    rows = [
        (n, split_fields(re.sub(r"^.*?#[ \t#]*", "", line) if n in comments else line, delimiter))
        for n, line in numbered
    ]
    in_use = max(len(_filled(fields)) for number, fields in rows if number not in comments)
    if layout.columns is not None:
        first = next(row for row in rows if row[0] not in comments and any(row[1]))
        return Header(delimiter, *_given_names(layout.columns, first, width, label))
    commented: list[Header] = []
    for number, fields in rows:
        filled = _filled(fields)
        if number in comments:  # numpy.savetxt writes the header as a comment.
            if len(fields) == width and not _holds_values(filled, in_use):
                commented.append(Header(delimiter, fields, number))
        elif _holds_values(filled, in_use):
            return _commented_header(commented, number, label)
        elif len(fields) == width and (2 * len(filled) > in_use or filled == fields[1:] != []):
            return Header(delimiter, _unique(fields, label), number)
        elif len(filled) > max(2, in_use / 2) and delimiter != " ":
            raise InputError(
                f"{label}, line {number}: the header has {len(fields)} names, but the rows have "
                f"{width} values. If this line is a title, set `skip_rows: {number}`."
            )
    raise InputError(f"{label} has no header row that names its {width} columns.")


def _filled(fields: Sequence[str]) -> list[str]:
    return [field for field in fields if field]


def _given_names(
    names: Sequence[str], first_row: tuple[int, list[str]], width: int, label: str
) -> tuple[list[str], int]:
    """The names from `columns`, and how many lines come before the values."""
    number, fields = first_row
    if len(names) != width:
        raise InputError(f"{label} has {width} columns, but `columns` names {len(names)}.")
    is_header = fields == list(names)
    if not (is_header or any(map(looks_numeric, fields))):
        raise InputError(
            f"{label}, line {number}: this looks like a header or a title, but `columns` is for "
            f"tables without one. To replace it, set `skip_rows: {number}`."
        )
    return _unique(names, label), number - 1 + is_header


def _holds_values(filled: Sequence[str], in_use: int) -> bool:
    return sum(map(looks_numeric, filled)) * 2 >= max(in_use, 1)


def _commented_header(comments: Sequence[Header], first_row: int, label: str) -> Header:
    """Of the comments with a word for each column, the one that is not a sentence or units."""
    if not comments:
        raise InputError(
            f"{label}, line {first_row}: these are values, but no header row above them names "
            "every column. Name them with `columns: [...]` (and `skip_rows`, if needed)."
        )
    *others, header = [c for c in comments if not any(map(_NO_NAME.fullmatch, c.names))] or comments
    if other := next((each for each in others if each.names != header.names), None):
        raise InputError(
            f"{label}: the comments in lines {other.lines} and {header.lines} could both be the "
            "header. Remove the other one, or name the columns with `columns: [...]`."
        )
    return header._replace(names=_unique(header.names, label))


def _usual_width(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """The most common number of fields, and how many lines have it. Ties go to later lines."""
    widths = Counter(len(split_fields(line, delimiter)) for line in reversed(lines))
    return widths.most_common(1)[0]


def _delimiter(lines: Sequence[str], layout: TextLayout) -> str:
    """The first that cuts most lines into the same number of fields."""
    for delimiter in _DELIMITERS:
        width, count = _usual_width(lines, delimiter)
        if width > 1 and 2 * count >= len(lines) and delimiter != layout.decimal:
            return delimiter
    return ";" if layout.decimal == "," else ","


def _unique(names: Sequence[str], label: str) -> list[str]:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{label} has {count} columns called {name!r}.")
    return list(names)
