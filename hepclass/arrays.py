"""Names for the array types that the layers exchange, and small functions of arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Floats32: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
# Raw columns by name: NumPy arrays when flat, awkward arrays when jagged.
Columns: TypeAlias = Mapping[str, Any]

Key = TypeVar("Key")
Item = TypeVar("Item")


class Matrix(Protocol):
    """Events by features, in float32 with NaN for missing. It may be on disk: read it in blocks."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


def take_rows(matrix: Matrix, rows: Any) -> Any:
    """`matrix[rows]`. For indices into an array, `take` is up to four times as fast."""
    if isinstance(matrix, np.ndarray) and isinstance(rows, np.ndarray) and rows.dtype != bool:
        return matrix.take(rows, axis=0)
    return matrix[rows]


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices that cover `length` items.

    >>> [(block.start, block.stop) for block in blocks(5, 2)]
    [(0, 2), (2, 4), (4, 5)]
    """
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def ratio(numerator: ArrayLike, denominator: ArrayLike, otherwise: float = 0.0) -> Floats:
    """The quotient where the denominator is positive, and `otherwise` elsewhere.

    >>> ratio([1, 2, 3], [4, 0, -1]).tolist(), ratio(1, [2, 0], otherwise=1).tolist()
    ([0.25, 0.0, 0.0], [0.5, 1.0])
    """
    out = np.full(np.broadcast(numerator, denominator).shape, otherwise, dtype=np.float64)
    np.divide(numerator, denominator, out=out, where=np.greater(denominator, 0))
    return out


def add_by_key(totals: dict[Any, Any], more: Mapping[Any, Any]) -> None:
    """Add each of `more` to the total of its key, which it starts if there is none."""
    for key, sums in more.items():
        totals[key] = totals[key] + sums if key in totals else sums


def sum_by_key(parts: Iterable[Mapping[Key, Item]]) -> dict[Key, Item]:
    totals: dict[Key, Item] = {}
    for part in parts:
        add_by_key(totals, part)
    return totals


def concatenated(parts: Iterable[Item]) -> Item:
    """One named tuple of arrays from several, joined field by field."""
    tuples: list[Any] = list(parts)
    joined: Item = tuples[0]._make(map(np.concatenate, zip(*tuples, strict=True)))
    return joined


def group_by_key(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """The items of each key, in the order of their first appearance."""
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def flat_and_counts(column: Any) -> tuple[NDArray[Any], list[Ints]]:
    """A column's values, and the lengths of its lists at each level, the outermost first."""
    if isinstance(column, np.ndarray):
        return column, []
    import awkward as ak

    counts = []
    while column.ndim > 1:
        counts.append(ak.to_numpy(ak.fill_none(ak.num(column), 0)))
        column = ak.flatten(column)
    return ak.to_numpy(column), counts


def in_lists(values: Any, counts: Sequence[Ints]) -> Any:
    """The inverse of `flat_and_counts`."""
    for lengths in reversed(counts):
        import awkward as ak

        values = ak.unflatten(values, lengths)
    return values
