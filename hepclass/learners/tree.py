"""One decision tree: grown by scikit-learn, pruned on validation events, and printed as cuts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from hepclass.arrays import Floats
from hepclass.config.tree_models import TreeSettings
from hepclass.learners.pruning import best_alpha, pruned
from hepclass.learners.record import FitRecord, gain_shares
from hepclass.learners.scikit import as_outputs, class_shares, growth_limits, magnified, plain_tree
from hepclass.learners.stopping import watched_validation
from hepclass.learners.task import Learnt, Task, in_memory
from hepclass.predictors.composite import LogOdds
from hepclass.predictors.trees import Tree, Trees
from hepclass.recipe import shifted

_MOST_PRINTED_LEAVES = 256
_MOST_LEAVES_BEFORE_PRUNING = 2000


def learn(settings: TreeSettings, task: Task) -> Learnt:
    alpha = settings.ccp_alpha
    if alpha is None:
        limited = settings.max_depth or settings.max_leaf_nodes or settings.min_samples_leaf
        alpha = 0.0 if limited else "auto"
    leaf = max(5, len(task.train) // _MOST_LEAVES_BEFORE_PRUNING) if alpha == "auto" else 1
    estimator = DecisionTreeClassifier(
        criterion=settings.criterion,
        ccp_alpha=0.0 if alpha == "auto" else alpha,
        random_state=task.seed,
        **growth_limits(settings, default_leaf=leaf),
    )
    task, step = magnified(task)
    x = in_memory(task.train.features)
    estimator.fit(x, task.train.label, task.train.weight)
    shares = class_shares(estimator, task)
    tree, notes = plain_tree(estimator, as_outputs(shares), step), []
    if alpha == "auto" and len(task.validation):
        alpha = best_alpha(estimator, shares, watched_validation(task))
        tree = pruned(tree, estimator, alpha)
        notes.append(f"Pruned with ccp_alpha = {alpha:.3g}, chosen on validation events.")
    leaves = list(_leaves(tree))
    record = FitRecord(notes=notes, gain=_gain(tree, estimator, task))
    if len(leaves) <= _MOST_PRINTED_LEAVES:
        purity = shares[:, task.signal_classes].sum(axis=1)
        gaps = set(np.flatnonzero(np.isnan(x.sum(axis=0))).tolist())
        cuts = [_line(tree, node, path, purity, task, gaps) for node, path in leaves]
        record = record.model_copy(update={"cuts": cuts})
    trees = Trees.of([tree], width=len(task.names))
    return Learnt(LogOdds(trees), record)


_Route = tuple[tuple[int, bool], ...]


def _leaves(tree: Tree) -> Iterator[tuple[int, _Route]]:
    """Each leaf, with the splits that lead to it and whether the way goes left there."""
    waiting: list[tuple[int, _Route]] = [(0, ())]
    while waiting:
        node, path = waiting.pop()
        if tree.left[node] < 0:
            yield node, path
        else:
            waiting.append((int(tree.right[node]), (*path, (node, False))))
            waiting.append((int(tree.left[node]), (*path, (node, True))))


def _gain(tree: Tree, estimator: Any, task: Task) -> dict[str, float]:
    splits = np.array(list({node for _, path in _leaves(tree) for node, _ in path}), np.intp)
    cost = estimator.tree_.impurity * estimator.tree_.weighted_n_node_samples
    fall = cost[splits] - cost[tree.left[splits]] - cost[tree.right[splits]]
    return gain_shares(
        task.names, np.bincount(tree.feature[splits], fall, len(task.names)).tolist()
    )


def _line(tree: Tree, leaf: int, path: _Route, purity: Floats, task: Task, gaps: set[int]) -> str:
    """One leaf as a selection. `gaps` holds the features that have missing values."""
    cuts, offsets = [], task.recipe.offsets if task.recipe else {}
    for node, left in path:
        name, threshold = task.names[tree.feature[node]], tree.threshold[node]
        cut = f"{shifted(name, offsets.get(name, 0))} {'<' if left else '>='} {threshold!s}"
        if np.isinf(threshold):
            cut = f"{name} is {'not ' if left else ''}missing"
        elif tree.feature[node] in gaps and tree.missing_left[node] == left:
            cut = f"({cut} or missing)"
        cuts.append(cut)
    return f"{' && '.join(cuts)}: purity {purity[leaf]:.3f}"
