"""Tree ensembles in XGBoost's JSON model format."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepclass.export.ensembles import Ensemble, ensemble
from hepclass.export.exported_model import ExportContent, ExportedModel
from hepclass.predictors.trees import Tree

_NO_PARENT = 2**31 - 1


def contents(exported: ExportedModel) -> list[ExportContent]:
    ensembles = (ensemble(exported, scorer, nan=True) for scorer in exported.model.folds)
    return [
        ExportContent(
            json.dumps(_model(exported, each), separators=(",", ":"), allow_nan=False).encode(),
            each.formula or "output",
        )
        for each in ensembles
    ]


def _model(exported: ExportedModel, trees: Ensemble) -> dict[str, object]:
    ordered, width, outputs = list(trees.in_rounds()), len(exported.inputs), len(trees.trees)
    softmax = outputs > 1 and not trees.votes
    name = "reg:squarederror" if trees.votes else "binary:logistic"
    objective = {"name": name, "reg_loss_param": {"scale_pos_weight": "1"}}
    if softmax:
        classes = {"num_class": str(outputs)}
        objective = {"name": "multi:softprob", "softmax_multiclass_param": classes}
    forest = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(ordered))},
        "iteration_indptr": list(range(0, len(ordered) + 1, outputs)),
        "tree_info": [output for output, _ in ordered],
        "trees": [_tree(tree, index, width) for index, (_, tree) in enumerate(ordered)],
    }
    learner = {
        # With `feature_names` set, XGBoost would refuse plain arrays.
        "attributes": {"features": json.dumps(exported.recipe.recipe.inputs)},
        "feature_names": [],
        "feature_types": [],
        "gradient_booster": {"name": "gbtree", "model": forest},
        "learner_model_param": {
            "base_score": "0E0" if trees.votes or softmax else "5E-1",  # Either way it adds 0.
            "boost_from_average": "0",
            "num_class": str(outputs if softmax else 0),
            "num_feature": str(width),
            "num_target": str(1 if softmax else outputs),
        },
        "objective": objective,
    }
    return {"learner": learner, "version": [2, 0, 0]}


def _shortest(values: NDArray[Any]) -> list[float]:
    """Doubles that print with a float32's few digits, which is all that XGBoost parses exactly."""
    return [float(str(value)) for value in values.astype(np.float32)]


def _tree(tree: Tree, index: int, width: int) -> dict[str, object]:
    split, nodes = tree.left >= 0, len(tree.left)
    conditions = _shortest(np.where(split, tree.threshold, tree.value))
    return {
        "id": index,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(width),
            "num_nodes": str(nodes),
            "size_leaf_vector": "1",
        },
        "left_children": tree.left.tolist(),
        "right_children": tree.right.tolist(),
        "parents": [_NO_PARENT, *np.flatnonzero(split).repeat(2).tolist()],
        "split_indices": tree.feature.clip(0).tolist(),
        "split_conditions": conditions,
        "default_left": tree.missing_left.astype(int).tolist(),
        "split_type": [0] * nodes,
        # Zeros stand for training statistics that are not known. They are clearly not real ones.
        "sum_hessian": _shortest(np.zeros(nodes) if tree.cover is None else tree.cover),
        **{key: [0.0] * nodes for key in ("base_weights", "loss_changes")},
        **{f"categories{suffix}": [] for suffix in ("", "_nodes", "_segments", "_sizes")},
    }
