"""`Double32_t` and `Float16_t`. uproot loses their range in arrays, and misreads some ranges."""

import math
import re
from typing import Any

import uproot

_RANGE = re.compile(r"\[([^\[\],]*),([^\[\],]*)(?:,\s*(\d*)[^\[\]]*)?\]")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
# ROOT looks for these words, in this order, and ignores any other factor.
_TURNS = {"2pi": 2, "2*pi": 2, "twopi": 2, "pi/2": 0.5, "pi/4": 0.25, "pi": 1}


def packed_interpretation(title: str, dims: tuple[int, ...], *, half: bool) -> Any:
    """For numbers whose `title` may have a range `[low, high, bits]`. `half` is for Float16_t.

    >>> packed_interpretation("x[n]/d[-10,10,16]", (), half=False)
    AsDouble32(-10.0, 10.0, 16)
    """
    low, high, bits = _range(title)
    if low < high:
        if bits == 32:  # The range then has one step fewer than uproot divides it into.
            high += (high - low) / (2**32 - 1)
        return uproot.AsDouble32(low, high, bits, dims)
    mantissa = bits if bits < 15 else int(low)
    if mantissa or half:
        return uproot.AsDouble32(0, 0, mantissa or 12, dims)
    return uproot.AsDtype((">f4", dims), ("f8", dims))


def _range(title: str) -> tuple[float, float, int]:
    if not (found := _RANGE.search(title)):
        return 0, 0, 32
    bits = int(found[3] or 32)
    return _limit(found[1]), _limit(found[2]), bits if 2 <= bits <= 32 else 32


def _limit(text: str) -> float:
    text = text.lower().replace(" ", "")
    if "pi" in text:
        factor = next(factor for word, factor in _TURNS.items() if word in text)
        return math.pi * (-factor if "-" in text else factor)
    return float(number[0]) if (number := _NUMBER.match(text)) else 0
