"""Names for the array types that the layers exchange."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Floats32: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
# Raw columns by name: NumPy arrays when flat, awkward arrays when jagged.
Columns: TypeAlias = Mapping[str, Any]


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
