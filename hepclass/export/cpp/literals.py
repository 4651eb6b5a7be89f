"""Numbers and text as C++ source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PER_LINE = 8
_TYPES = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}


def number(value: Any) -> str:
    """The shortest text that gives the same bits.

    >>> number(np.float32(0.1)), number(0.1), number(np.float32("-inf"))
    ('0.1f', '0.1', '-HUGE_VALF')
    """
    text = str(value) + ("f" if isinstance(value, np.float32) else "")
    text = text.replace("nanf", "NAN")
    return text.replace("inff", "HUGE_VALF").replace("inf", "HUGE_VAL")


def array(name: str, values: NDArray[Any]) -> str:
    """A constant array, flattened. An empty one gets a zero, since C++ has no empty arrays."""
    kind = _TYPES.get(values.dtype, "int")
    flat = values.ravel() if kind != "int" else values.ravel().astype(np.int64)
    items = [number(value) for value in flat] or ["0"]
    lines = [", ".join(items[at : at + _PER_LINE]) for at in range(0, len(items), _PER_LINE)]
    body = lines[0] if len(lines) == 1 else "\n    " + ",\n    ".join(lines)
    return f"static const {kind} {name}[] = {{{body}}};"


def string(text: str) -> str:
    r"""A string literal in UTF-8.

    >>> print(string('p"T é'))
    "p\042T \303\251"
    """
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'
