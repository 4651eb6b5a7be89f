"""Tree ensembles, in one convention for every library."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.predictors.base import Predictor, require, require_indices, set_array
from hepclass.predictors.tree_kernel import add_leaves
from hepclass.predictors.tree_layout import PackedTrees, TreeArrays, pack_trees

_NO_COVER = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays by node. Node 0 is the root, and a leaf has −1 as its feature and children.

    An event goes left if x < threshold, both in float32, or if x is NaN and `missing_left`.
    `value` is nodes by outputs, and counts in leaves only. Nodes that the root does not lead to,
    as pruning leaves them, are allowed.
    """

    feature: Ints
    threshold: Floats32
    missing_left: Bools
    left: Ints
    right: Ints
    value: Floats
    cover: Floats32 | None = None
    """The training weight that reached each node, which SHAP values need."""


@dataclass(frozen=True, eq=False)
class Trees(TreeArrays, Predictor):
    """`base` plus the sum of one leaf of each tree. Build it with `Trees.of`."""

    base: Floats
    cover: Floats32 = field(default_factory=_NO_COVER.copy, metadata={"optional": True})
    """As in `Tree`, or empty."""

    def __post_init__(self) -> None:
        set_array(self, "starts", np.int64, (None,))
        set_array(self, "base", np.float64, (None,))
        set_array(self, "feature", np.int32, (None,))
        nodes = len(self.feature)
        set_array(self, "threshold", np.float32, (nodes,), finite=False)
        set_array(self, "missing_left", np.bool_, (nodes,))
        set_array(self, "value", np.float64, (nodes, len(self.base)))
        set_array(self, "cover", np.float32, (nodes if len(self.cover) else 0,))
        require((self.cover >= 0).all(), "Trees.cover is negative")
        require(self.width > 0 and len(self.base), "the trees have no input or no output")
        require(not np.isnan(self.threshold).any(), "Trees.threshold holds NaN")
        require_indices("Trees.feature", self.feature, self.width, start=-1)
        require_indices("Trees.starts", self.starts, nodes + 1)
        require(
            len(self.starts) > 1
            and (self.starts[0], self.starts[-1]) == (0, nodes)
            and (np.diff(self.starts) > 0).all(),
            "Trees.starts does not divide the nodes into trees",
        )
        # A split opens two places and each node takes one. None may be open after a tree's last.
        change = np.where(self.feature >= 0, np.int32(1), np.int32(-1))
        change[self.starts[:-1]] += 1
        closed = np.flatnonzero(np.cumsum(change, dtype=np.int32) <= 0)
        require(np.array_equal(closed + 1, self.starts[1:]), "the nodes do not form binary trees")
        self._set_widths(self.width, len(self.base))

    @classmethod
    def of(cls, trees: Sequence[Tree], *, width: int, base: ArrayLike = 0) -> "Trees":
        """Join trees whose nodes are in any order. `base` is one number, or one by output."""
        orders = [_breadth_first(tree) for tree in trees]

        def joined(name: str) -> np.ndarray:
            pairs = zip(trees, orders, strict=True)
            return np.concatenate([np.asarray(getattr(tree, name))[at] for tree, at in pairs])

        split = joined("left") >= 0
        value = np.where(split[:, None], 0, joined("value").reshape(len(split), -1))
        return cls(
            width=width,
            starts=np.cumsum([0, *map(len, orders)]),
            feature=np.where(split, joined("feature"), -1),
            threshold=np.where(split, joined("threshold"), 0),
            missing_left=split & joined("missing_left").astype(bool),
            value=value,
            base=np.full(value.shape[1], base),
            cover=_NO_COVER if any(tree.cover is None for tree in trees) else joined("cover"),
        )

    def tree(self, index: int) -> Tree:
        """One tree, with its links spelt out."""
        nodes = slice(self.starts[index], self.starts[index + 1])
        split = self.feature[nodes] >= 0
        right = 2 * np.cumsum(split)
        return Tree(
            feature=self.feature[nodes],
            threshold=self.threshold[nodes],
            missing_left=self.missing_left[nodes],
            left=np.where(split, right - 1, -1),
            right=np.where(split, right, -1),
            value=self.value[nodes],
            cover=self.cover[nodes] if len(self.cover) else None,
        )

    @cached_property
    def _layout(self) -> PackedTrees:
        return pack_trees(self)

    def _block(self, x: Floats32) -> Floats:
        sums = np.repeat(self.base[:, None], len(x), axis=1)
        add_leaves(self._layout, self.value, x, sums)
        return sums.T


def threshold_above(inclusive: Floats) -> Floats32:
    """The t for which x < t, in float32, means scikit-learn's x ≤ `inclusive`, in float64.

    >>> x = np.float32(0.1)
    >>> (x < threshold_above(np.array([0.1, float(x)]))).tolist()
    [False, True]
    """
    with np.errstate(over="ignore"):
        nearest = inclusive.astype(np.float32)
        return np.where(nearest > inclusive, nearest, np.nextafter(nearest, np.float32(np.inf)))


def _breadth_first(tree: Tree) -> Ints:
    children = np.column_stack([tree.left, tree.right])
    levels = [np.zeros(1, children.dtype)]
    reached = 1
    while (level := children[levels[-1]].ravel()).max() >= 0:
        levels.append(level[level >= 0])
        reached += len(levels[-1])
        require(reached <= len(children), "the nodes do not form a tree")
    return np.concatenate(levels)
