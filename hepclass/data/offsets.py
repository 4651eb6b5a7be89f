"""Offsets for features whose values float32 would merge, such as a cosine crowded against 1."""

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


def watch_rounding(chunks: Iterable[Selected], names: Collection[str]) -> Iterator[Selected]:
    """Pass a sample on, unless its first training events show that a feature needs an offset."""
    heads: list[Mapping[str, Floats]] = []
    chunks = iter(chunks)
    for chunk in chunks if names else ():
        heads += [chunk.first_rows] if chunk.first_rows else []
        yield chunk
        if sum(len(next(iter(head.values()))) for head in heads) >= FIRST_ROWS:
            break
    values = {name: np.concatenate([head[name] for head in heads]) for name in names if heads}
    offsets = {name: choose_offset(each[:FIRST_ROWS]) for name, each in values.items()}
    if any(offsets.values()):
        raise CrowdedError({name: offset for name, offset in offsets.items() if offset})
    yield from chunks


def choose_offset(values: Floats) -> float:
    """The roundest number whose subtraction keeps the values apart in float32; mostly 0.

    >>> noise = np.random.default_rng(0).exponential(size=1000)
    >>> choose_offset(1 - 1e-7 * noise), choose_offset(1234567 + noise), choose_offset(1 - noise)
    (1.0, 1234600.0, 0.0)
    """
    values = values[np.abs(values) < np.finfo(np.float32).max]
    if (values.astype(np.float32) == values).all():
        return 0.0
    values = (values.view(np.uint64) & _WITHOUT_NOISE).view(np.float64)
    tolerated = max(_TOLERATED_TIES * len(values) ** 2 / 2, _FEWEST_PAIRS)
    if (merged := _merged_pairs(values)) <= tolerated:
        return 0.0
    distinct = np.unique(values)
    rounded, copies = np.unique(distinct.astype(np.float32), return_counts=True)
    centre = np.median(distinct[distinct.astype(np.float32) == rounded[copies.argmax()]])
    offsets = [float(f"{centre:.{digits}e}") for digits in range(14)]
    left = [_merged_pairs(values - offset, values) for offset in offsets]
    enough = max(min(left), tolerated / 10)
    offset, still = next(each for each in zip(offsets, left, strict=True) if each[1] <= enough)
    return offset if still < merged / 2 else 0.0


def _merged_pairs(values: Floats, original: Floats | None = None) -> int:
    """How many pairs are equal in float32, though they differ."""

    def equal_pairs(array: np.ndarray) -> int:
        copies = np.unique(array, return_counts=True)[1]
        return int(copies @ (copies - 1)) // 2

    return equal_pairs(values.astype(np.float32)) - equal_pairs(
        values if original is None else original
    )
