"""The fields of a text table as numbers or text. A doubtful number is an error, never a guess."""

import re
from bisect import bisect_left
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hepclass.data.arrow import from_arrow, text_array
from hepclass.data.formats.base import Column
from hepclass.data.formats.text_header import looks_numeric

_NOTHING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_TRUTH = ("true", "false")
_INTEGER = re.compile(r"[-+]?\d+")


class NotANumberError(Exception):
    def __init__(self, row: int, value: str, decimal: str) -> None:
        other = "," if decimal == "." else "."
        advice = "Correct it, or leave the field empty for a missing value."
        if other in value and looks_numeric(value):
            advice = f"If {other!r} is the decimal mark, set `decimal: {other!r}`; else remove it."
        super().__init__(f"holds {value[:40]!r}, which is not a number. {advice}")
        self.row = row


def column_type(values: pa.ChunkedArray) -> Column:
    """A column holds numbers if most of its first values do; any other value is then a mistake."""
    if _cast(values, [pa.float64()]) is not None:  # The usual case, and much the quickest.
        whole = from_arrow(pc.match_substring_regex(values, f"^{_INTEGER.pattern}$")).all()
        return Column("integer" if whole else "double", "number")
    words = [word for text in values.to_pylist() if (word := text.strip().lower()) not in _NOTHING]
    if words and all(word in _TRUTH for word in words):
        return Column("bool", "number")
    if all(map(_INTEGER.fullmatch, words)):
        return Column("integer", "number")
    if 2 * sum(map(looks_numeric, words)) >= len(words):
        return Column("double", "number")
    return Column("text", "text")


def converted(values: pa.ChunkedArray, column: Column, decimal: str) -> Any:
    """Whole numbers stay exact, up to 64 bits."""
    if column.kind == "text":
        return from_arrow(pc.utf8_trim_whitespace(values))
    kinds = {"bool": [pa.bool_()], "integer": [pa.int64(), pa.uint64()]}.get(column.type, [])
    kinds.append(pa.float64())
    # A failing cast is slow, so one value shows first whether tidying up is needed.
    seems_tidy = decimal == "." and _cast(values[:1], kinds[:1]) is not None
    if seems_tidy and (numbers := _cast(values, kinds[:1])) is not None:
        return from_arrow(numbers)
    tidy = _tidied(values, decimal)
    if (numbers := _cast(tidy, kinds)) is not None:
        return from_arrow(numbers)
    row = bisect_left(range(len(tidy)), True, key=lambda at: _cast(tidy[: at + 1], kinds) is None)
    raise NotANumberError(row, values[row].as_py().strip(), decimal)


def _tidied(values: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    values = pc.replace_substring(pc.utf8_trim_whitespace(values), "−", "-")
    values = pc.utf8_ltrim(values, "+")
    if decimal == ",":  # A point must then fail: 1.234 may mean a thousand.
        values = pc.replace_substring(pc.replace_substring(values, ".", "?"), ",", ".")
    nothing = pc.is_in(pc.ascii_lower(values), value_set=text_array(_NOTHING))
    return pc.if_else(nothing, pa.nulls(len(values), pa.string()), values)


def _cast(values: pa.ChunkedArray, kinds: list[pa.DataType]) -> pa.ChunkedArray | None:
    for kind in kinds:
        try:
            return values.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
