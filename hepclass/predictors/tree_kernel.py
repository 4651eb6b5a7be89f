"""The one kernel that scores all tree ensembles.

Walking a tree event by event stalls on every branch. Here a set of events is a vector of 512 bits,
and the *top* of a tree is computed with bit operators.

1. Each distinct test gives the set of events that go right. Trees share most of their tests.
2. Number a top's exits from left to right. Each split is then the border between two neighbours,
   and lies between the borders `low` and `high` of its ancestors. The events beyond its border
   are `beyond[high] | (beyond[low] & goes_right)`.
3. From one exit to the next, one bit of the Gray code flips. So each bit of the events' labels is
   an exclusive or of those sets. A transposition turns the bits into a byte for each event.

Below the top of a large tree, where few events meet any one split, all events step down together.
"""

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.jit import kernel, subkernel
from hepclass.predictors.lookup import count_reached
from hepclass.predictors.simd import WORD_LANES, load, splat, store
from hepclass.predictors.tree_layout import TOP_SPLITS, Indices, PackedTrees

Words = NDArray[np.uint64]

# Event e of a set is bit e // 64 of byte e % 64, so that the transposition leaves them in order.
_SET_BYTES = 8 * WORD_LANES
_SET_EVENTS = 8 * _SET_BYTES
_GROUP = 8  # Trees whose leaves are added in one pass over the events.
_STEPS_BETWEEN_SWEEPS = 4


def add_leaves(layout: PackedTrees, value: Floats, x: Floats32, sums: Floats) -> None:
    """Add each tree's leaf to `sums`, which is outputs by events."""
    deep, tests = layout.steps.any(), layout.tests
    # Small blocks keep the sets in the cache; large ones spread the cost of loading a tree.
    n_sets = 1 if layout.nodes.nbytes < 2**23 else min(8, len(x) // _SET_EVENTS + 1)
    size = n_sets * _SET_EVENTS
    goes_right = _sets(n_sets * len(tests.rank)).reshape(n_sets, -1)
    by_rank, beyond = _sets(int(tests.rank.max(initial=0)) + 1), _sets(TOP_SPLITS + 2)
    by_rank[:], beyond[:WORD_LANES], beyond[-WORD_LANES:] = 0, ~np.uint64(0), 0
    labels = _sets(8 * n_sets * _GROUP).reshape(_GROUP, -1)
    column, work = np.zeros(_SET_EVENTS, np.float32), np.empty((3, size), np.uint32)
    for start in range(0, len(x), size):
        block = x[start : start + size]
        _run_tests(block, *tests, column, work[0], by_rank, goes_right)
        shift = 1
        if deep and np.isnan(block.max()):
            # Two copies of each feature: NaN fails `>=` and goes left, infinity goes right.
            block = np.stack([block, np.fmin(block, np.inf)], axis=2).reshape(len(block), -1)
            shift = 0
        arrays = *layout.tops, layout.nodes, layout.steps, layout.feeds, value
        _add_block(block, shift, goes_right, *arrays, beyond, labels, work, sums, start)


def _sets(count: int) -> Words:
    """Room for sets of events, each on one cache line."""
    room = np.empty((count + 1) * WORD_LANES, np.uint64)
    first = -room.ctypes.data % _SET_BYTES // 8
    return room[first : first + count * WORD_LANES]


@kernel
def _run_tests(
    x: Floats32,
    tables: Floats32,
    table_starts: Ints,
    starts: Ints,
    rank: Indices,
    missing_right: Bools,
    column: Floats32,
    ranks: Indices,
    by_rank: Words,
    goes_right: Words,
) -> None:
    """`by_rank` is empty before and after, but for its first set, which is for missing values."""
    bits, nobody = by_rank.view(np.uint8), splat(np.uint64(0))
    for part in range((len(x) + _SET_EVENTS - 1) // _SET_EVENTS):
        events, out = x[part * _SET_EVENTS : (part + 1) * _SET_EVENTS], goes_right[part]
        values = column[: len(events)]
        for feature in range(x.shape[1]):
            if starts[feature] == starts[feature + 1]:
                continue
            for event in range(len(events)):
                values[event] = events[event, feature]
            count_reached(values, tables[table_starts[feature] : table_starts[feature + 1]], ranks)
            for bit in range((len(events) + _SET_BYTES - 1) // _SET_BYTES):
                own, flag = bit * _SET_BYTES, np.uint8(1 << bit)
                for byte in range(min(_SET_BYTES, len(events) - own)):
                    bits[np.uint64(ranks[np.uint64(own + byte)] * _SET_BYTES + byte)] |= flag
            store(by_rank, 0, nobody)
            for bit in range((len(events) + _SET_BYTES - 1) // _SET_BYTES):
                some, flag = values[bit * _SET_BYTES : (bit + 1) * _SET_BYTES], np.uint8(1 << bit)
                for byte in range(len(some)):
                    bits[byte] |= flag if np.isnan(some[byte]) else np.uint8(0)
            missing, right = load(by_rank, 0), nobody
            for back in range(starts[feature + 1] - starts[feature]):
                test = np.uint64(starts[feature + 1] - 1 - back)
                right = right | load(by_rank, rank[test] * WORD_LANES)
                store(by_rank, rank[test] * WORD_LANES, nobody)
                also = missing & splat(np.uint64(-np.int64(missing_right[test])))
                store(out, np.int64(test) * WORD_LANES, right | also)


@kernel
def _add_block(
    x: Floats32,
    shift: int,
    goes_right: Words,
    starts: Ints,
    splits: np.ndarray,
    exit_node: Indices,
    exit_value: Floats,
    nodes: np.ndarray,
    steps: Ints,
    feeds: Bools,
    value: Floats,
    beyond: Words,
    label_words: Words,
    work: Indices,
    sums: Floats,
    first_event: int,
) -> None:
    n, reached, moving, leaves = len(x), work[0], work[1], work[2]
    labels = label_words.view(np.uint8)
    for first in range(0, len(steps), _GROUP):
        last = min(first + _GROUP, len(steps))
        for part in range((n + _SET_EVENTS - 1) // _SET_EVENTS):
            for tree in range(first, last):
                _sort_by_borders(splits, starts[tree], starts[tree + 1], goes_right, part, beyond)
                place = (tree - first) * label_words.shape[1] + part * 8 * WORD_LANES
                _label(beyond, starts[tree + 1] - starts[tree], label_words, place)
        if last - first == _GROUP and len(sums) == 1 and not steps[first:last].any():
            _add_group(exit_value[0, first:last], labels, sums[0][first_event:][:n])
            continue
        for tree in range(first, last):
            own = labels[tree - first]
            if steps[tree]:
                for event in range(n):
                    reached[event] = exit_node[tree, own[event]]
                _descend(x, shift, nodes, steps[tree], reached, moving, leaves)
            for output in range(len(sums)):
                total = sums[output][first_event:][:n]
                if feeds[tree, output] and steps[tree]:
                    _add(value[:, output], leaves, total)
                elif feeds[tree, output]:
                    _add(exit_value[output, tree], own, total)


@subkernel
def _sort_by_borders(
    splits: np.ndarray, first: int, last: int, goes_right: Words, part: int, beyond: Words
) -> None:
    """The events beyond each border of one tree. All are beyond the first, and none the last."""
    origin = part * goes_right.shape[1]
    for k in range(np.uint64(first), np.uint64(last)):
        split = splits[k]
        right = load(goes_right, origin + split["test"] * WORD_LANES)
        low = load(beyond, split["low"] * WORD_LANES)
        high = load(beyond, split["high"] * WORD_LANES)
        store(beyond, split["border"] * WORD_LANES, high | (low & right))


@subkernel
def _label(beyond: Words, n_borders: int, labels: Words, place: int) -> None:
    """For each event of a set, the byte that labels its exit from the top."""
    for bit in range(8):
        flips, border = splat(np.uint64(0)), 1 << bit
        while border <= n_borders:
            flips = flips ^ load(beyond, border * WORD_LANES)
            border += 2 << bit
        store(labels, place + bit * WORD_LANES, flips)
    _exchange(labels, place, 4, 0x0F0F0F0F0F0F0F0F)
    _exchange(labels, place, 2, 0x3333333333333333)
    _exchange(labels, place, 1, 0x5555555555555555)


@subkernel
def _exchange(rows: Words, place: int, distance: int, low_bits: int) -> None:
    """One of the three steps that transpose each 8 × 8 square of bits in eight vectors."""
    by = splat(np.uint64(distance))
    for row in range(8):
        if not row & distance:
            upper, lower = place + row * WORD_LANES, place + (row + distance) * WORD_LANES
            a, b = load(rows, upper), load(rows, lower)
            differ = ((a >> by) ^ b) & splat(np.uint64(low_bits))
            store(rows, upper, a ^ (differ << by))
            store(rows, lower, b ^ differ)


@subkernel
def _add(values: Floats, places: np.ndarray, totals: Floats) -> None:
    for event in range(len(totals)):
        totals[event] += values[places[event]]


@subkernel
def _add_group(values: Floats, labels: NDArray[np.uint8], totals: Floats) -> None:
    """In the order of the trees, so that the sums do not depend on the grouping."""
    for event in range(len(totals)):
        total = totals[event]
        for tree in range(_GROUP):
            total += values[tree, labels[tree, event]]
        totals[event] = total


@subkernel
def _descend(
    x: Floats32,
    shift: int,
    nodes: np.ndarray,
    steps: int,
    reached: Indices,
    moving: Indices,
    leaves: Indices,
) -> None:
    """From the nodes `reached` to the `leaves`, now and then dropping the finished events."""
    n = np.int64(len(x))
    for event in range(n):
        moving[event] = event
    while steps > 0 and n:
        for _ in range(min(steps, _STEPS_BETWEEN_SWEEPS)):
            for i in range(n):
                node = nodes[reached[i]]
                right = x[moving[i], np.uint32(node["column"] >> shift)] >= node["threshold"]
                reached[i] = node["left"] + right
        steps -= _STEPS_BETWEEN_SWEEPS
        kept = np.uint64(0)
        for i in range(n):
            event, at = moving[i], reached[i]
            leaves[event] = at
            if steps > 0:
                moving[kept], reached[kept] = event, at
                kept += np.uint64(nodes[at]["left"] != at)
        n = np.int64(kept)
