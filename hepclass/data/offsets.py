"""Offsets for features whose values float32 would merge, such as a cosine crowded against 1."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from hepclass.arrays import Floats
from hepclass.data.selected import FIRST_ROWS, Selected

# A tie between two events costs half of its share of the AUC.
_TOLERATED_TIES = 1e-4
_FEWEST_PAIRS = 10
# The last bits of a double are the noise of its arithmetic, and better merged.
_WITHOUT_NOISE = np.uint64(2**64 - 2**8)


class CrowdedError(Exception):
    """The events must be read again, with these offsets."""

    def __init__(self, offsets: dict[str, float]) -> None:
        self.offsets = offsets


def watch_rounding(
    chunks: Iterable[Selected],
    names: Collection[str],
    offsets: Mapping[str, float],
    middles: dict[str, float],
) -> Iterator[Selected]:
    """Pass a sample on, unless its first training events show that a feature needs an offset.

    If one offset is not enough, `middles` gets a value that lies between two of the crowds.
    """
    heads: list[Mapping[str, Floats]] = []
    chunks = iter(chunks)
    for chunk in chunks if names else ():
        heads += [chunk.first_rows] if chunk.first_rows else []
        yield chunk
        if sum(len(next(iter(head.values()))) for head in heads) >= FIRST_ROWS:
            break
    needed = {}
    for name in names if heads else ():
        values = np.concatenate([head[name] for head in heads])[:FIRST_ROWS]
        if name not in offsets and (offset := choose_offset(values)):
            needed[name] = offset
        elif (one := _crowd(values, offsets.get(name, 0))) is not None:
            other = _crowd(values, one)
            other = offsets.get(name, 0) if other is None else other
            digits = 1 - math.floor(math.log10(abs(one - other) or 1))
            middles.setdefault(name, round((one + other) / 2, digits) + 0.0)
    if needed:
        raise CrowdedError(needed)
    yield from chunks


def choose_offset(values: Floats) -> float:
    """The roundest number whose subtraction keeps the values apart in float32; mostly 0.

    >>> noise = np.random.default_rng(0).exponential(size=1000)
    >>> choose_offset(1 - 1e-7 * noise), choose_offset(1234567 + noise), choose_offset(1 - noise)
    (1.0, 1234600.0, 0.0)
    """
    if (centre := _crowd(values, 0)) is None:
        return 0.0
    values = _without_noise(values)
    offsets = [float(f"{centre:.{digits}e}") for digits in range(14)]
    left = [_merged_pairs(values - offset, values) for offset in offsets]
    enough = max(min(left), _tolerated(values) / 10)
    offset, still = next(each for each in zip(offsets, left, strict=True) if each[1] <= enough)
    return offset if still < _merged_pairs(values) / 2 else 0.0


def _crowd(values: Floats, offset: float) -> float | None:
    """Where float32 merges the most values in spite of `offset`. None if it merges few."""
    with np.errstate(over="ignore"):
        if not offset and np.array_equal(values.astype(np.float32), values, equal_nan=True):
            return None
    values = _without_noise(values)
    if _merged_pairs(values - offset, values) <= _tolerated(values):
        return None
    distinct = np.unique(values)
    shifted = (distinct - offset).astype(np.float32)
    rounded, copies = np.unique(shifted, return_counts=True)
    return float(np.median(distinct[shifted == rounded[copies.argmax()]]))


def _without_noise(values: Floats) -> Floats:
    values = values[np.abs(values) < np.finfo(np.float32).max]
    return (values.view(np.uint64) & _WITHOUT_NOISE).view(np.float64)


def _tolerated(values: Floats) -> float:
    return max(_TOLERATED_TIES * len(values) ** 2 / 2, _FEWEST_PAIRS)


def _merged_pairs(values: Floats, original: Floats | None = None) -> int:
    """How many pairs are equal in float32, though they differ."""

    def equal_pairs(array: np.ndarray) -> int:
        copies = np.unique(array, return_counts=True)[1]
        return int(copies @ (copies - 1)) // 2

    return equal_pairs(values.astype(np.float32)) - equal_pairs(
        values if original is None else original
    )
