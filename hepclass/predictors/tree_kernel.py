"""The one kernel that scores all tree ensembles.

Walking a tree event by event stalls on every branch. Here each feature first becomes a byte: its
rank among the model's own thresholds. Then each split at the *top* of a tree is tested against a
whole vector of events. Every event carries a one-byte label for the node it has reached: a left
child keeps its parent's label, and the right child of the k-th split gets k + 1. Below the top of a
large tree, where few events meet any one split, all events step down together, without branches.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.jit import kernel
from hepclass.predictors.lookup import count_reached, search_table
from hepclass.predictors.simd import BYTE_LANES, load, relabel, splat, store

Bytes = NDArray[np.int8]
Indices = NDArray[np.uint32]

_TOP_SPLITS = 255  # All that a byte can label: eight full levels.
_PAGE = 255  # Thresholds that one byte tells apart. A feature with more has several pages.
_STEPS_BETWEEN_SWEEPS = 4
# A leaf has a NaN threshold and is its own left child, so an event that has arrived stays.
_NODE = np.dtype([("column", np.uint32), ("threshold", np.float32), ("left", np.uint32)])


class _Coding(NamedTuple):
    """Features to rows of bytes: one for each page and direction of NaN that some split needs."""

    tables: Floats32
    table_starts: Ints  # By feature.
    row_starts: Ints  # By feature.
    first_rank: Ints  # By row.
    missing_code: Ints  # By row.


class _Tops(NamedTuple):
    """The top splits of all trees. Tree t's exits, by label, begin at starts[t] + t."""

    starts: Ints
    offset: Indices  # Of the split's row within a vector's codes.
    cut: Bytes
    label: Bytes
    exit_node: Indices
    exit_value: Floats  # Outputs by exits.


@dataclass(frozen=True, eq=False)
class TreeArrays:
    """The nodes of all trees, end to end, with tree t in nodes starts[t] to starts[t + 1].

    Each tree is in breadth-first order, so its k-th split has the children 2k + 1 and 2k + 2:
    no links are stored, and none can form a cycle.
    """

    width: int
    starts: Ints
    feature: Ints
    threshold: Floats32
    missing_left: Bools
    value: Floats

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1


class PackedTrees(NamedTuple):
    """An ensemble in the kernel's layout."""

    coding: _Coding
    tops: _Tops
    nodes: np.ndarray
    steps: Ints  # By tree: the longest way from an exit of the top to a leaf.
    feeds: Bools  # Trees by outputs: a boosted multiclass tree adds to one class only.


def pack_trees(trees: TreeArrays) -> PackedTrees:
    splits = np.flatnonzero(trees.feature >= 0)
    split_starts = (trees.starts - np.arange(len(trees.starts))) // 2
    n_splits = np.diff(split_starts)
    n_top = np.minimum(n_splits, _TOP_SPLITS)
    nodes = np.zeros(len(trees.feature), _NODE)
    nodes["threshold"], nodes["left"] = np.nan, np.arange(len(nodes))
    nodes["column"][splits] = 2 * trees.feature[splits] + ~trees.missing_left[splits]
    nodes["threshold"][splits] = trees.threshold[splits]
    tree_of_split = np.repeat(np.arange(trees.n_trees), n_splits)
    nodes["left"][splits] = 2 * np.arange(len(splits)) + tree_of_split + 1

    starts = np.append(0, np.cumsum(n_top))
    tree = np.repeat(np.arange(trees.n_trees), n_top)
    rank = np.arange(len(tree)) - starts[tree]
    top = splits[split_starts[tree] + rank]
    coding, row, cut = _code_splits(trees, top)
    label = np.empty(len(top), np.uint8)
    exit_node = np.empty(len(top) + trees.n_trees, np.uint32)
    exit_node[starts[:-1] + np.arange(trees.n_trees)] = trees.starts[:-1]
    label_of_node = np.zeros(len(nodes), np.uint8)
    for k in range(n_top.max()):  # The k-th split of all trees at once.
        at = np.flatnonzero(rank == k)
        left, first_exit = nodes["left"][top[at]], at - k + tree[at]
        label[at] = label_of_node[left] = label_of_node[top[at]]
        label_of_node[left + 1] = k + 1
        exit_node[first_exit + label[at]], exit_node[first_exit + k + 1] = left, left + 1

    offset = (row * BYTE_LANES).astype(np.uint32)
    tops = _Tops(
        starts, offset, cut, label.view(np.int8), exit_node, trees.value[exit_node].T.copy()
    )
    feeds = np.logical_or.reduceat(trees.value != 0, trees.starts[:-1])
    return PackedTrees(coding, tops, nodes, _steps_below(trees, splits, split_starts, n_top), feeds)


def _code_splits(trees: TreeArrays, top: Ints) -> tuple[_Coding, Ints, Bytes]:
    """The coding, and for each split its row and the byte that an event must exceed to go right."""
    feature, rank = trees.feature[top], np.empty(len(top), np.int64)
    tables = []
    for index in range(trees.width):
        uses = feature == index
        edges, rank[uses] = np.unique(trees.threshold[top[uses]], return_inverse=True)
        tables.append(search_table(edges))
    shape = trees.width, len(top) // _PAGE + 1, 2
    keys = np.ravel_multi_index((feature, rank // _PAGE, ~trees.missing_left[top]), shape)
    keys, row = np.unique(keys, return_inverse=True)
    row_feature, page, missing_right = np.unravel_index(keys, shape)
    coding = _Coding(
        tables=np.concatenate(tables),
        table_starts=np.cumsum([0, *map(len, tables)]),
        row_starts=np.searchsorted(row_feature, np.arange(trees.width + 1)),
        first_rank=(page * _PAGE).astype(np.int32),
        missing_code=(missing_right * _PAGE).astype(np.int32),
    )
    return coding, row, (rank % _PAGE - 128).astype(np.int8)


def _steps_below(trees: TreeArrays, splits: Ints, split_starts: Ints, n_top: Ints) -> Ints:
    """One step takes events past all splits among the nodes that they could have reached."""
    steps, passed = np.zeros(trees.n_trees, np.int64), n_top
    while (unfinished := passed < np.diff(split_starts)).any():
        steps += unfinished
        passed = np.searchsorted(splits, trees.starts[:-1] + 2 * passed + 1) - split_starts[:-1]
    return steps


def add_leaves(layout: PackedTrees, value: Floats, x: Floats32, sums: Floats) -> None:
    """Add each tree's leaf to `sums`, which is outputs by events."""
    deep = layout.steps.any()
    # Small blocks keep the codes in the first cache; large ones spread the cost of loading a tree.
    size = 512 if layout.nodes.nbytes < 2**23 else 4096
    n_rows = len(layout.coding.first_rank)
    codes = np.zeros((size // BYTE_LANES, n_rows * BYTE_LANES), np.int8)
    labels, work = np.empty(size, np.int8), np.empty((3, size), np.uint32)
    column = np.zeros(size, np.float32)
    for start in range(0, len(x), size):
        block = x[start : start + size]
        _encode(block, *layout.coding, column, work[0], codes)
        shift = 1
        if deep and np.isnan(block.max()):
            # Two copies of each feature: NaN fails `>=` and goes left, infinity goes right.
            block = np.stack([block, np.fmin(block, np.inf)], axis=2).reshape(len(block), -1)
            shift = 0
        arrays = layout.nodes, layout.steps, layout.feeds, value
        _add_block(block, shift, codes, *layout.tops, *arrays, labels, work, sums, start)


@kernel
def _encode(
    x: Floats32,
    tables: Floats32,
    table_starts: Ints,
    row_starts: Ints,
    first_rank: Ints,
    missing_code: Ints,
    column: Floats32,
    ranks: Indices,
    codes: Bytes,
) -> None:
    n_vectors = (len(x) + BYTE_LANES - 1) // BYTE_LANES
    for feature in range(x.shape[1]):
        if row_starts[feature] == row_starts[feature + 1]:
            continue
        for event in range(len(x)):
            column[event] = x[event, feature]
        table = tables[table_starts[feature] : table_starts[feature + 1]]
        count_reached(column[: len(x)], table, ranks)
        for vector in range(n_vectors):
            values, counts = column[vector * BYTE_LANES :], ranks[vector * BYTE_LANES :]
            for row in range(row_starts[feature], row_starts[feature + 1]):
                target = codes[vector][row * BYTE_LANES :]
                first, missing = first_rank[row], missing_code[row]
                for lane in range(BYTE_LANES):
                    code = np.int32(np.int32(counts[lane]) - first)
                    code = np.int32(0) if code < 0 else code
                    code = np.int32(_PAGE) if code > _PAGE else code
                    target[lane] = (code if values[lane] == values[lane] else missing) - 128


@kernel
def _add_block(
    x: Floats32,
    shift: int,
    codes: Bytes,
    starts: Ints,
    offset: Indices,
    cut: Bytes,
    label: Bytes,
    exit_node: Indices,
    exit_value: Floats,
    nodes: np.ndarray,
    steps: Ints,
    feeds: Bools,
    value: Floats,
    labels: Bytes,
    work: Indices,
    sums: Floats,
    first_event: int,
) -> None:
    n, reached, moving, leaves = len(x), work[0], work[1], work[2]
    for tree in range(len(steps)):
        first, count = np.uint64(starts[tree]), starts[tree + 1] - starts[tree]
        for vector in range((n + BYTE_LANES - 1) // BYTE_LANES):
            at, origin = splat(np.int8(0)), vector * codes.shape[1]
            for k in range(count):
                split = first + np.uint64(k)
                row = load(codes, origin + offset[split])
                at = relabel(at, splat(label[split]), splat(np.int8(k + 1)), row, splat(cut[split]))
            store(labels, vector * BYTE_LANES, at)
        exits = first + np.uint64(tree)
        if steps[tree]:
            for event in range(n):
                reached[event] = exit_node[exits + np.uint8(labels[event])]
            _descend(x, shift, nodes, steps[tree], reached, moving, leaves)
        for output in range(len(sums)):
            total = sums[output][first_event:]
            if feeds[tree, output] and steps[tree]:
                for event in range(n):
                    total[event] += value[leaves[event], output]
            elif feeds[tree, output]:
                table = exit_value[output][starts[tree] + tree :]
                for event in range(n):
                    total[event] += table[np.uint8(labels[event])]


@kernel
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
