"""Recounting the covers of trees whose model file has none."""

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.commands.explain.tree_shap import LinkedNodes, goes_left, linked_nodes
from hepclass.jit import kernel
from hepclass.learners.losses import probabilities
from hepclass.predictors.trees import Trees


def recounted_covers(trees: Trees, x: Floats32, weight: Floats32) -> Floats32:
    """Σ |w| p (1 − p) over the training events in each node, with p from the earlier rounds.

    That is XGBoost's cover. With several classes, a round has a tree for each, and XGBoost 3.5
    sums |p − y| instead. The values add up to the margin with either.
    """
    nodes, cover = linked_nodes(trees), np.zeros(len(trees.feature))
    margins, leaf = np.tile(trees.base, (len(x), 1)), np.empty(len(x), np.intp)
    size = np.abs(weight)[:, None]
    for tree in range(trees.n_trees):
        if not (output := tree % trees.n_outputs):
            chance = probabilities(margins)
            hessians = np.ascontiguousarray((size * chance * (1 - chance)).T)
        _count(nodes, tree, x, hessians[output], cover, leaf)
        margins += trees.value.take(leaf, axis=0)
    return cover.astype(np.float32)


@kernel
def _count(
    nodes: LinkedNodes, tree: int, x: Floats32, hessian: Floats, cover: Floats, leaf: Ints
) -> None:
    root, end = nodes.starts[tree], nodes.starts[tree + 1]
    for event in range(len(x)):
        node = root
        while nodes.feature[node] >= 0:
            value = x[event, nodes.feature[node]]
            left = goes_left(value, nodes.threshold[node], nodes.missing_left[node])
            node = nodes.left[node] + 1 - left
        leaf[event] = node
        cover[node] += hessian[event]
    for node in range(end - 1, root - 1, -1):
        if nodes.feature[node] >= 0:
            cover[node] = cover[nodes.left[node]] + cover[nodes.left[node] + 1]
