"""Choosing a fold's features, and training the model on those alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from hepclass.config.model_base import matching
from hepclass.config.models import BlendSettings, TrainedSettings
from hepclass.config.smooth_models import BasisSettings, Scaling, SvmSettings
from hepclass.config.tree_models import XGBoostSettings
from hepclass.errors import InputError
from hepclass.learners.categories import encoding
from hepclass.learners.elimination.order import elimination_order, enough_features
from hepclass.learners.elimination.stand_in import StandIn
from hepclass.learners.record import FeatureChoice, SetSize
from hepclass.learners.registry import learn
from hepclass.learners.scaling import scaled
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.learners.weights import rebalanced
from hepclass.metrics.roc import auc_with_error, difference
from hepclass.metrics.sampling import event_labels
from hepclass.predictors.base import Step
from hepclass.predictors.origins import origins
from hepclass.predictors.steps import Select

_MOST_EVENTS = 60_000
_MOST_VALIDATION_EVENTS = 15_000
_TRIED_ONE_BY_ONE = (32, 48)
_CURVE_SIZES = (*range(1, 9), 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 192, 256)
# The trials of a search, and models that differ in other settings, meet the same events again.
_known: dict[Any, FeatureChoice] = {}


def learn_on_fewer(settings: TrainedSettings, task: Task, train: Part, validation: Part) -> Learnt:
    """Both parts have two classes. `train` chooses, and `validation` gives the AUC of each set."""
    choice = _chosen(settings, task, train, validation)
    kept = [name for name in task.names if name in choice.ranking[: choice.kept]]
    select = Select(len(task.names), np.array([task.names.index(name) for name in kept]))
    learnt = learn(_restricted(settings, task.names, kept), task.through([select], kept))
    return learnt.after([select]).noting(feature_choices=[choice])


def _chosen(settings: TrainedSettings, task: Task, train: Part, validation: Part) -> FeatureChoice:
    wanted, names = settings.keep_features, task.names
    if isinstance(wanted, int) and wanted > len(names):
        raise InputError(
            f"keep_features is {wanted}, but the model has only {len(names)} features. "
            "Lower it, or write `auto`."
        )
    train = train.thinned(_MOST_EVENTS, task.random("elimination"))
    train = rebalanced(train, train.weight)
    validation = validation.thinned(_MOST_VALIDATION_EVENTS, task.random("feature curve"))
    task = replace(task, train=train, validation=validation, signal_classes=np.array([False, True]))
    content = xxhash.xxh3_128(task.identity[train.rows].tobytes())
    for part in (train, validation):
        for array in (in_memory(part.features), part.label, part.weight):
            content.update(array.tobytes())
    linear = _linear_scaling(settings)
    key = (content.digest(), task.seed, names, wanted, linear, *settings.categorical)
    if key not in _known:
        steps: list[Step] = []
        if settings.categorical:
            step, origin = encoding(settings.categorical, task)
            task, steps = task.through([step], list(origin)), [step]
        task, scaling = scaled(task, linear or "gaussian")
        columns = origins([*steps, *scaling], len(names))
        stand_in = StandIn(task, columns, len(names), linear=linear is not None)
        _known[key] = _eliminated(stand_in, task, names, wanted)
    return _known[key]


def _linear_scaling(settings: TrainedSettings) -> Scaling | None:
    """The scaling of a linear model, whose stand-in must be linear too. None for the others."""
    if (isinstance(settings, BasisSettings) and settings.degree == 1) or (
        isinstance(settings, SvmSettings) and settings.kernel == "linear"
    ):
        return "gaussian" if settings.scaling == "gaussian" else "standard"
    return None


def _eliminated(
    stand_in: StandIn, task: Task, names: tuple[str, ...], wanted: object
) -> FeatureChoice:
    fixed = wanted if isinstance(wanted, int) else 0
    order = elimination_order(stand_in, int(np.clip(fixed + fixed // 3, *_TRIED_ONE_BY_ONE)))
    sizes = sorted({min(size, len(order)) for size in (*_CURVE_SIZES, fixed or 1, len(order))})
    kept, curve = fixed or enough_features(stand_in, order, sizes), []
    if len(part := task.validation):
        event = event_labels(part.label, task.identity[part.rows])
        truth = (part.label == 1, part.weight.astype(np.float64), event)
        areas = [auc_with_error(stand_in.fit(order[:k]).validation_margin, *truth) for k in sizes]
        for size, area in zip(sizes, areas, strict=True):
            lost, error = difference(areas[-1], area, event)
            curve.append(
                SetSize(
                    features=size, auc=area.value, auc_error=area.error, lost=lost, lost_error=error
                )
            )
    return FeatureChoice(ranking=[names[at] for at in order], kept=kept, curve=curve)


def _restricted(settings: Any, names: Sequence[str], kept: list[str]) -> Any:
    """The settings without their mentions of the features that have gone."""

    def remaining(patterns: Sequence[str], setting: str) -> list[str]:
        return [name for name in matching(patterns, names, setting=setting) if name in kept]

    update: dict[str, Any] = {"categorical": remaining(settings.categorical, "categorical")}
    if isinstance(settings, XGBoostSettings):
        update["monotone_constraints"] = {
            name: direction
            for pattern, direction in settings.monotone_constraints.items()
            for name in remaining([pattern], "monotone_constraints")
        }
        groups = settings.interaction_constraints
        allowed = [
            left for group in groups if (left := remaining(group, "interaction_constraints"))
        ]
        update["interaction_constraints"] = allowed or [[name] for name in kept if groups]
    if isinstance(settings, BlendSettings):
        update["members"] = {}
        for label, member in settings.members.items():
            if own := remaining(member.features or ["*"], "a member's features"):
                chosen = member.model_copy(update={"features": own})
                update["members"][label] = _restricted(chosen, names, own)
        if not update["members"]:
            raise InputError("keep_features kept only features that no member of the blend uses.")
    return settings.model_copy(update=update)
