"""Binary search for many events at once, without branches, which the CPU would mispredict."""

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Floats32
from hepclass.jit import kernel

_TILE = 256


def search_table(edges: Floats32) -> Floats32:
    """Sorted edges, padded to a power of two with at least one NaN, which no value reaches."""
    table = np.full(1 << len(edges).bit_length(), np.nan, np.float32)
    table[: len(edges)] = edges
    return table


@kernel
def count_reached(values: Floats32, table: Floats32, counts: NDArray[np.uint32]) -> None:
    """For each value, how many edges of a `search_table` are ≤ it: none for NaN."""
    for event in range(len(values)):
        counts[event] = 0
    step = np.uint32(len(table) // 2)
    while step:
        for event in range(len(values)):
            reached = values[event] >= table[np.uint32(counts[event] + step - 1)]
            counts[event] += step * reached
        step = np.uint32(step // 2)


@kernel
def interpolate_columns(
    x: Floats32,
    tables: Floats32,
    knots: Floats32,
    values: Floats32,
    slopes: Floats32,
    out: Floats32,
) -> None:
    """A piecewise-linear map of each column. `tables` holds each column's knots but the first."""
    column = np.zeros(_TILE, np.float32)
    segment = np.empty(_TILE, np.uint32)
    for start in range(0, len(x), _TILE):
        tile, mapped = x[start : start + _TILE], out[start : start + _TILE]
        for feature in range(x.shape[1]):
            low, high = knots[feature, 0], knots[feature, -1]
            for event in range(len(tile)):
                value = tile[event, feature]
                value = low if value < low else value  # NaN fails both tests, and so survives.
                column[event] = high if value > high else value
            count_reached(column, tables[feature], segment)
            for event in range(len(tile)):
                knot = feature, segment[event]
                mapped[event, feature] = values[knot] + (column[event] - knots[knot]) * slopes[knot]
