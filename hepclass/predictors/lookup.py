"""Search in sorted edges, 16 at a time and without branches, which the CPU would mispredict."""

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Floats32
from hepclass.jit import kernel, subkernel
from hepclass.predictors.simd import FLOAT_LANES, count_at_most, load, splat

_TILE = 256


def search_table(edges: Floats32) -> Floats32:
    """Sorted edges as levels of 16, 256, … values. Each has every 16th value of the next.

    They are padded with at least one NaN, which no value reaches.
    """
    levels = max(1, -(-len(edges).bit_length() // 4))
    padded = np.full(FLOAT_LANES**levels, np.nan, np.float32)
    padded[: len(edges)] = edges
    steps = (FLOAT_LANES**level for level in reversed(range(levels)))
    return np.concatenate([padded[step - 1 :: step] for step in steps])


@subkernel
def count_reached(values: Floats32, table: Floats32, counts: NDArray[np.uint32]) -> None:
    """For each value, how many edges of a `search_table` are ≤ it: none for NaN."""
    for event in range(len(values)):
        counts[event] = count_at_most(load(table, 0), splat(values[event]))
    start = FLOAT_LANES
    while start < len(table):
        for event in range(len(values)):
            before = np.uint64(counts[event]) * np.uint64(FLOAT_LANES)
            edges = load(table, start + np.int64(before))
            counts[event] = before + count_at_most(edges, splat(values[event]))
        start = (start + 1) * FLOAT_LANES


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
