"""Exact SHAP values of a sum of trees, as XGBoost's `pred_contribs` defines them.

Where a feature is unknown, an event takes both branches, in the ratio of their covers (Lundberg et
al., arXiv:1802.03888). On the path to a leaf of value v, feature j then lets through the share z_j
when it is unknown, and o_j = 0 or 1 when it is known. The leaf gives feature i

    v (o_i − z_i) ∫₀¹ Π_{j≠i} (z_j + (o_j − z_j) t) dt.

That is a polynomial, which a few Gauss–Legendre points integrate exactly. Leaves share the start of
their products, so one walk through a tree serves them all, and a tile of events at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from hepclass.arrays import Bools, Floats, Floats32, Ints, blocks
from hepclass.engine.executor import thread_map
from hepclass.jit import kernel, subkernel
from hepclass.predictors.trees import Trees

_TILE = 128


class LinkedNodes(NamedTuple):
    """The nodes of all trees, end to end. A split's right child follows its `left` one."""

    starts: Ints
    feature: Ints
    threshold: Floats32
    missing_left: Bools
    left: Ints


def linked_nodes(trees: Trees) -> LinkedNodes:
    # A tree with k splits has 2k + 1 nodes, so each earlier tree moves the children on by one.
    tree = np.repeat(np.arange(trees.n_trees), np.diff(trees.starts))
    left = 2 * np.cumsum(trees.feature >= 0) - 1 + tree
    return LinkedNodes(trees.starts, trees.feature, trees.threshold, trees.missing_left, left)


def tree_shap(
    trees: Trees, cover: Floats32, x: Floats32, threads: int = 1
) -> tuple[Floats, Floats]:
    """The values as events by features by outputs, and the base value of each output."""
    nodes = linked_nodes(trees)
    share, reach, depth = np.ones(len(cover)), np.ones(len(cover)), np.zeros(len(cover), np.intp)
    _follow_covers(nodes, cover, share, reach, depth)
    degree = np.minimum(np.maximum.reduceat(depth, trees.starts[:-1]), trees.width)
    n_points = (degree + 1) // 2
    rules = np.zeros((n_points.max() + 1, 2, n_points.max()))
    for count in range(1, len(rules)):
        points, weights = leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    leaves = np.where(trees.feature < 0, trees.value.T, 0).copy()
    # With several classes, most trees add to one of them only.
    used = np.logical_or.reduceat(leaves != 0, trees.starts[:-1], axis=1)
    values = np.empty((*x.shape, trees.n_outputs))

    def fill(rows: slice) -> None:
        size = rows.stop - rows.start
        columns = np.zeros((trees.width, _TILE), np.float32)
        columns[:, :size] = x[rows].T
        for output, value in enumerate(leaves):
            out = np.zeros(columns.shape)
            _walk(nodes, value, share, n_points * used[output], rules, depth.max(), columns, out)
            values[rows, :, output] = out[:, :size].T

    thread_map(fill, blocks(len(x), _TILE), threads)
    return values, trees.base + leaves @ reach


@kernel
def _follow_covers(
    nodes: LinkedNodes, cover: Floats32, share: Floats, reach: Floats, depth: Ints
) -> None:
    """Each node's share of its parent's cover and of the root's, and its depth."""
    for node in range(len(cover)):
        if nodes.feature[node] >= 0:
            left = nodes.left[node]
            both = np.float64(cover[left]) + cover[left + 1]
            for child in range(left, left + 2):
                share[child] = cover[child] / both if both > 0 else 0.5
                reach[child] = reach[node] * share[child]
                depth[child] = depth[node] + 1


@subkernel
def goes_left(value: float, threshold: float, missing_left: bool) -> bool:
    return (value < threshold) | (missing_left & (value != value))


@kernel
def _walk(
    nodes: LinkedNodes,
    value: Floats,
    share: Floats,
    n_points: Ints,
    rules: Floats,
    deepest: int,
    columns: Floats32,
    out: Floats,
) -> None:
    """Depth first. On the way down, a level of `products` holds the product of its path's factors.

    On the way up, `leaves` holds the sum of v times that product over the leaves below it. Where a
    feature comes again, its new factor takes the place of the one from the level `earlier`.
    """
    levels = deepest + 1
    path, visits = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    earlier, latest = np.zeros(levels, np.int64), np.zeros(len(columns), np.int64)
    z, o = np.ones(levels), np.ones((levels, _TILE))
    products = np.ones((levels, len(rules), _TILE))
    leaves = np.zeros((levels, len(rules), _TILE))
    for tree in range(len(n_points)):
        rule = rules[n_points[tree], :, : n_points[tree]]
        level, path[0], visits[0] = 0, nodes.starts[tree], 0
        while n_points[tree] and (level or visits[0] < 2):
            node = path[level]
            if nodes.feature[node] >= 0 and visits[level] < 2:
                feature, right = nodes.feature[node], visits[level]
                visits[level] += 1
                level += 1
                child, before = nodes.left[node] + right, latest[feature]
                path[level], visits[level] = child, 0
                earlier[level], latest[feature] = before, level
                z[level] = z[before] * share[child]
                cut, missing_left = nodes.threshold[node], nodes.missing_left[node]
                for event in range(_TILE):
                    taken = goes_left(columns[feature, event], cut, missing_left) != (right == 1)
                    o[level, event] = o[before, event] * taken
                _descend(rule, level, before, z, o, share[child], value[child], products, leaves)
            else:
                feature = nodes.feature[path[level - 1]]
                _ascend(rule, level, earlier[level], z, o, leaves, out, feature)
                latest[feature] = earlier[level]
                level -= 1


@subkernel
def _descend(
    rule: Floats,
    level: int,
    before: int,
    z: Floats,
    o: Floats,
    share: float,
    value: float,
    products: Floats,
    leaves: Floats,
) -> None:
    for point in range(rule.shape[1]):
        t = rule[0, point]
        replaced = z[before] + (1 - z[before]) * t
        off_path, on_path = z[level] * (1 - t) / replaced - share, t / replaced
        for event in range(_TILE):
            factor = share + o[before, event] * off_path + o[level, event] * on_path
            product = products[level - 1, point, event] * factor
            products[level, point, event] = product
            leaves[level, point, event] = value * product


@subkernel
def _ascend(
    rule: Floats,
    level: int,
    before: int,
    z: Floats,
    o: Floats,
    leaves: Floats,
    out: Floats,
    feature: int,
) -> None:
    for point in range(rule.shape[1]):
        t, weight = rule[0, point], rule[1, point]
        replaced = (1 - z[before]) / (z[before] + (1 - z[before]) * t)
        off_path = weight * (-1 / (1 - t) - replaced)
        on_path = weight * ((1 - z[level]) / (z[level] + (1 - z[level]) * t) + 1 / (1 - t))
        for event in range(_TILE):
            below = leaves[level, point, event]
            out[feature, event] += below * (o[before, event] * off_path + o[level, event] * on_path)
            leaves[level - 1, point, event] += below
