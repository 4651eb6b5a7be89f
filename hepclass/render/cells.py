"""The cells of a table as text, with numbers rounded."""

import math
from numbers import Integral
from typing import TypeGuard

from hepclass.render.table import Cell, Interval, Measured, Number, Table, Verdict

MISSING = "–"


def text(cell: Cell) -> str:
    """A cell on one line.

    >>> [text(cell) for cell in (12345, 95.2371, 123456.7, None, True, Number(0.125, ".1%"))]
    ['12345', '95.24', '123457', '–', 'yes', '12.5%']
    >>> text(Measured(0.80712, 0.00437)), text(Interval(1.02, 0.7, 1.43))
    ('0.8071 ± 0.0044', '1.02 +0.41 -0.32')
    """
    match cell:
        case str():
            return one_line(cell)
        case Verdict():
            return one_line(cell.text)
        case bool():
            return "yes" if cell else "no"
        case Measured():
            return " ± ".join(rounded(cell.value, [cell.error]))
        case Interval():
            return "{} +{} -{}".format(*interval_parts(cell))
        case Number():
            return format(cell.value, cell.format).rstrip(".") if known(cell.value) else MISSING
    return _plain(cell)


def one_line(words: str) -> str:
    """Text without line breaks, or control characters that a terminal would obey.

    >>> one_line("a\\x1b[31m\\nb")
    'a [31m b'
    """
    return "".join(character if character.isprintable() else " " for character in words)


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and not math.isnan(value)


def rounded(value: float | None, errors: list[float | None]) -> list[str]:
    """A value and those of its errors that are known, to two digits of the smallest error.

    >>> rounded(2.92e-7, [1.1e-8]), rounded(95.237, [0.0996]), rounded(3.0, [None])
    (['2.92e-07', '0.11e-07'], ['95.24', '0.10'], ['3'])
    >>> rounded(1.0, [7812.0])
    ['1', '7800']
    """
    if not known(value):
        return [MISSING]
    given = [error for error in errors if known(error)]
    sizes = [abs(error) for error in given if 0 < abs(error) < math.inf]
    if not sizes or math.isinf(value):
        return [_plain(number) for number in (value, *given)]
    decimals = 1 - _exponent(min(sizes))
    leading = _exponent(max(abs(value), *sizes))
    if 0 < abs(value) < 10.0**-decimals / 2 and decimals < 0 and leading < 7:
        # Rounded like its huge error, a factor of 1 would read as 0.
        return [
            f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}",
            *(f"{round(each, decimals):.0f}" for each in given),
        ]
    decimals = min(decimals, 9 - leading)  # A floating-point residue shows as zero.
    if -4 <= leading < 7:
        return [f"{round(number, decimals):z.{max(decimals, 0)}f}" for number in (value, *given)]
    digits = max(decimals + leading, 0)
    return [f"{number / 10.0**leading:z.{digits}f}e{leading:+03d}" for number in (value, *given)]


def interval_parts(cell: Interval) -> tuple[str, str, str]:
    """The value, and its distances to the upper and the lower bound."""
    up = cell.high - cell.value if known(cell.high) else math.inf
    down = cell.value - cell.low if known(cell.low) else math.inf
    if not known(cell.value):
        return MISSING, MISSING, MISSING
    value, above, below = rounded(cell.value, [up, down])
    return value, above if known(cell.high) else "?", below if known(cell.low) else "?"


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold numbers, and so are aligned to the right."""
    return [
        any(not isinstance(row[column], str | Verdict | bool | None) for row in table.rows)
        for column in range(len(table.columns))
    ]


def _exponent(size: float) -> int:
    """The power of ten of `size`, once that is rounded to two digits."""
    return int(f"{size:.1e}".partition("e")[2])


def _plain(value: float | None) -> str:
    if not known(value):
        return MISSING
    if isinstance(value, Integral):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:z.4g}"
