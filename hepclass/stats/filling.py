"""The loops over events behind templates. Place 0 takes the events that count nowhere."""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.jit import kernel, subkernel

_TILE = 256


def search_rows(rows: Sequence[Floats]) -> Floats:
    """Rows of sorted edges, padded to a power of two with at least one NaN, which is never met."""
    table = np.full((max(len(rows), 1), 1 << max(map(len, rows), default=0).bit_length()), np.nan)
    for row, edges in zip(table, rows, strict=False):
        row[: len(edges)] = edges
    return table


@subkernel
def _advance(table: Floats, values: Floats, position: Ints) -> None:
    """Move each flat position from the start of a row past the edges that are ≤ the value.

    All events take each step of the search together, so no branch can be mispredicted.
    """
    flat, step = table.ravel(), np.uint32(table.shape[1] // 2)
    while step:
        for event in range(len(values)):
            reached = values[event] >= flat[np.uint32(position[event] + step - 1)]
            position[event] += step * reached
        step = np.uint32(step // 2)


@kernel
def find_bins(
    category: Ints,
    score: Floats,
    value: Floats,
    slices: Floats,
    region_at: Ints,
    edges: Floats,
    bin_at: Ints,
    out: Ints,
) -> None:
    """Each event's bin. `slices` and `edges` are `search_rows`, by category + 1 and by region.

    `region_at` and `bin_at` say what each position in those tables stands for.
    """
    position, x = np.empty(_TILE, np.uint32), np.empty(_TILE)
    for start in range(0, len(out), _TILE):
        tile, own = out[start : start + _TILE], category[start : start + _TILE]
        values = value[start : start + _TILE]
        for event in range(len(tile)):
            position[event] = min(own[event] + 1, len(slices) - 1) * slices.shape[1]
            x[event] = -np.inf if np.isnan(values[event]) else values[event]
        _advance(slices, score[start : start + _TILE], position)
        for event in range(len(tile)):
            position[event] = region_at[position[event]] * edges.shape[1]
        _advance(edges, x[: len(tile)], position)
        for event in range(len(tile)):
            tile[event] = bin_at[position[event]]


@kernel
def find_cells(
    category: Ints, score: Floats, fold: Ints, in_region: Ints, cuts: Floats, n_cuts: int, out: Ints
) -> None:
    """Each signal-region event's fold and highest cut that it passes, as one number from 1.

    `in_region` is by category + 1, and `cuts` are `search_rows`.
    """
    position = np.empty(_TILE, np.uint32)
    for start in range(0, len(out), _TILE):
        tile, own = out[start : start + _TILE], category[start : start + _TILE]
        folds, position[:] = fold[start : start + _TILE], 0
        _advance(cuts, score[start : start + _TILE], position)
        for event in range(len(tile)):
            cell = folds[event] * n_cuts + position[event]
            tile[event] = cell * in_region[np.uint32(own[event] + 1)]


@kernel
def add_reweighted(places: Ints, old: Floats, new: Floats, sums: Floats) -> None:
    """To each place's three sums, add what w′, w′² and w·w′ exceed w, w² and w² by."""
    for event in range(len(old)):
        change = new[event] - old[event]
        square, product = change * (new[event] + old[event]), change * old[event]
        for kind in range(len(places)):
            place = np.uint64(places[kind, event])
            if place > 0:
                sums[place, 0] += change
                sums[place, 1] += square
                sums[place, 2] += product


@kernel
def add_moved(
    before: Ints, after: Ints, old: Floats, new: Floats, n_cuts: int, sums: Floats, moves: Floats
) -> None:
    """As `add_reweighted`, for events that may change their places.

    w·w′ counts where an event lies both times. `moves` gets it for those that change their bin.
    """
    first_cell = len(moves)
    for event in range(len(old)):
        w, varied = old[event], new[event]
        for kind in range(len(before)):
            source, target = before[kind, event], after[kind, event]
            if source == target and w == varied:
                continue
            both = source if source == target else 0
            if kind == 0 and source != target:
                moves[source, target] += w * varied
            elif kind == 1 and (source - first_cell) // n_cuts == (target - first_cell) // n_cuts:
                both = min(source, target)
            sums[source, 0] -= w
            sums[source, 1] -= w * w
            sums[source, 2] -= w * w
            sums[target, 0] += varied
            sums[target, 1] += varied * varied
            sums[both, 2] += w * varied
