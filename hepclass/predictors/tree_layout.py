"""Tree ensembles, rearranged for the kernel in `tree_kernel.py`, which explains the method."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.predictors.lookup import search_table

Indices = NDArray[np.uint32]

TOP_SPLITS = 255  # All that a byte can label: eight full levels.
# A leaf has a NaN threshold and is its own left child, so an event that has arrived stays.
_NODE = np.dtype([("column", np.uint32), ("threshold", np.float32), ("left", np.uint32)])
# A split's test, and the borders that it lies at and between. Border j is to the left of exit j.
_SPLIT = np.dtype([(name, np.uint32) for name in ("test", "border", "low", "high")])


class Tests(NamedTuple):
    """The distinct tests at the tops of the trees, by feature and then by rising threshold."""

    tables: Floats32
    table_starts: Ints  # By feature.
    starts: Ints  # By feature.
    rank: Indices  # By test: how many of the feature's thresholds send an event to the right.
    missing_right: Bools  # By test.


class Tops(NamedTuple):
    """The top splits of all trees, and their exits by label."""

    starts: Ints  # By tree.
    splits: np.ndarray
    exit_node: Indices  # Trees by labels.
    exit_value: Floats  # Outputs by trees by labels.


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

    tests: Tests
    tops: Tops
    nodes: np.ndarray
    steps: Ints  # By tree: the longest way from an exit of the top to a leaf.
    feeds: Bools  # Trees by outputs: a boosted multiclass tree adds to one class only.


def pack_trees(trees: TreeArrays) -> PackedTrees:
    splits = np.flatnonzero(trees.feature >= 0)
    split_starts = (trees.starts - np.arange(len(trees.starts))) // 2
    n_splits = np.diff(split_starts)
    n_top = np.minimum(n_splits, TOP_SPLITS)
    nodes = np.zeros(len(trees.feature), _NODE)
    nodes["threshold"], nodes["left"] = np.nan, np.arange(len(nodes))
    nodes["column"][splits] = 2 * trees.feature[splits] + ~trees.missing_left[splits]
    nodes["threshold"][splits] = trees.threshold[splits]
    tree_of_split = np.repeat(np.arange(trees.n_trees), n_splits)
    nodes["left"][splits] = 2 * np.arange(len(splits)) + tree_of_split + 1

    top = splits[np.arange(len(splits)) - split_starts[tree_of_split] < TOP_SPLITS]
    tests, test_of_split = _distinct_tests(trees, top)
    tops = _tops(trees, top, nodes["left"][top], n_top)
    tops.splits["test"] = test_of_split
    feeds = np.logical_or.reduceat(trees.value != 0, trees.starts[:-1])
    return PackedTrees(tests, tops, nodes, _steps_below(trees, splits, split_starts, n_top), feeds)


def _tops(trees: TreeArrays, top: Ints, left: Indices, n_top: Ints) -> Tops:
    """Exits are numbered from left to right, and labelled by the Gray code of that number."""
    starts = np.append(0, np.cumsum(n_top))
    kth_splits = [starts[:-1][n_top > k] + k for k in range(n_top.max())]
    first, count = np.zeros(len(trees.feature), np.int16), np.ones(len(trees.feature), np.int16)
    for at in reversed(kth_splits):  # How many exits are below each node.
        count[top[at]] = count[left[at]] + count[left[at] + 1]
    for at in kth_splits:  # The first of them.
        first[left[at]] = first[top[at]]
        first[left[at] + 1] = first[top[at]] + count[left[at]]
    splits = np.zeros(len(top), _SPLIT)
    end = first[top] + count[top]
    splits["border"], splits["low"] = first[left + 1], first[top]
    splits["high"] = np.where(end > np.repeat(n_top, n_top), TOP_SPLITS + 1, end)

    exits = np.concatenate([trees.starts[:-1], left, left + 1])
    exits = exits[count[exits] == 1]
    tree = np.searchsorted(trees.starts, exits, side="right") - 1
    exit_node = np.zeros((trees.n_trees, 1 << len(kth_splits).bit_length()), np.uint32)
    exit_node[tree, first[exits] ^ (first[exits] >> 1)] = exits
    return Tops(starts, splits, exit_node, trees.value.T.take(exit_node, axis=1))


def _distinct_tests(trees: TreeArrays, top: Ints) -> tuple[Tests, Ints]:
    """The tests, and for each split its own."""
    feature, rank = trees.feature[top], np.empty(len(top), np.int64)
    tables = []
    for index in range(trees.width):
        uses = feature == index
        edges, rank[uses] = np.unique(trees.threshold[top[uses]], return_inverse=True)
        tables.append(search_table(edges))
    shape = trees.width, len(top) + 1, 2
    keys = np.ravel_multi_index((feature, rank + 1, ~trees.missing_left[top]), shape)
    keys, test_of_split = np.unique(keys, return_inverse=True)
    test_feature, test_rank, missing_right = np.unravel_index(keys, shape)
    tests = Tests(
        tables=np.concatenate(tables),
        table_starts=np.cumsum([0, *map(len, tables)]),
        starts=np.searchsorted(test_feature, np.arange(trees.width + 1)),
        rank=test_rank.astype(np.uint32),
        missing_right=missing_right.astype(bool),
    )
    return tests, test_of_split


def _steps_below(trees: TreeArrays, splits: Ints, split_starts: Ints, n_top: Ints) -> Ints:
    """One step takes events past all splits among the nodes that they could have reached."""
    steps, passed = np.zeros(trees.n_trees, np.int64), n_top
    while (unfinished := passed < np.diff(split_starts)).any():
        steps += unfinished
        passed = np.searchsorted(splits, trees.starts[:-1] + 2 * passed + 1) - split_starts[:-1]
    return steps
