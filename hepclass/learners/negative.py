"""The `negative_weights` policies: keep the signs, resample, make positive, or drop."""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats32, blocks
from hepclass.config.models import TrainedSettings
from hepclass.learners.record import Policy
from hepclass.learners.task import Part, Task
from hepclass.learners.weights import rebalanced

_CELL_EVENTS = 100
_MOST_CELLS = 128
_MOST_FITTED = 100_000


def apply_policy(
    settings: TrainedSettings, task: Task, *, signed: bool
) -> tuple[Task, Policy | None, list[str]]:
    """The task to train on, the policy that was applied, and notes for the user.

    `signed` says whether the learner itself can train on negative weights.
    """
    policy = settings.negative_weights
    if not task.train.has_negative:
        return task, None, []
    if policy == "signed" and signed:
        return task, policy, []
    if policy == "signed":
        note = (
            f"{settings.type} cannot train on negative weights. They were resampled: "
            "cancelled against the positive weights of similar events."
        )
        return replace(task, train=resampled(task)), "resampled", [note]

    def positive(part: Part) -> Part:
        return rebalanced(part, np.abs(part.weight) if policy == "abs" else part.weight.clip(min=0))

    # The calibration needs held-out margins of the dropped events too, which a refit would lose.
    refit = task.refit and policy == "abs"
    train, validation = positive(task.train), positive(task.validation)
    task = replace(task, train=train, validation=validation, refit=refit)
    note = f"Negative weights were {'made positive' if policy == 'abs' else 'dropped'} in training."
    return task, policy, [note]


def resampled(task: Task) -> Part:
    """Positive training weights with the same local sums as the signed ones.

    Within each class, a regression tree finds cells in which the share of negative weight is
    uniform. There every weight becomes |w| · Σw / Σ|w|, or zero if the cell's sum is negative.
    """
    weight = task.train.weight.copy()
    for label in range(task.n_classes):
        members = task.train.label == label
        if (part := task.train.take(members)).has_negative:
            weight[members] = _cancelled(part, task)
    return rebalanced(task.train, weight)


def _cancelled(part: Part, task: Task) -> Floats32:
    from sklearn.tree import DecisionTreeRegressor

    fitted = part.thinned(_MOST_FITTED, task.random("cells"))
    tree = DecisionTreeRegressor(
        min_samples_leaf=_CELL_EVENTS, max_leaf_nodes=_MOST_CELLS, random_state=task.seed
    )
    tree.fit(fitted.features[:], np.sign(fitted.weight), sample_weight=np.abs(fitted.weight))
    cell = np.concatenate([tree.apply(part.features[rows]) for rows in blocks(len(part), 1 << 16)])
    magnitude = np.abs(part.weight)
    kept = np.bincount(cell, part.weight)[cell].clip(min=0) / np.bincount(cell, magnitude)[cell]
    return np.asarray(magnitude * kept, np.float32)
