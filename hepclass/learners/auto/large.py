"""`auto` on large samples, where training time is the limit.

Small trees and a small network race on a subsample, and their shares in a blend divide the effort.
The network trains first, unless it lost outright, and the trees boost on from its margins. They
add what a network is bad at, such as sharp edges, and soon stop if there is none of that.
"""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.config.smooth_models import MlpSettings
from hepclass.learners.auto.inputs import GainScaling
from hepclass.learners.blend import blended
from hepclass.learners.booster import Boosting, candidate_cuts, grown_trees, quantise, unbinned
from hepclass.learners.calibration import Affine, calibrate
from hepclass.learners.descent.trainer import Architecture, train_network
from hepclass.learners.losses import mean_loss
from hepclass.learners.parameters import is_parameter
from hepclass.learners.record import FitRecord, gain_shares
from hepclass.learners.scaling import ScaledTask, scaled
from hepclass.learners.stopping import Stopper, watched_validation
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.learners.weights import effective_size, in_event_units
from hepclass.learners.xgb import signed_leaf_weight
from hepclass.predictors.composite import Blend
from hepclass.predictors.network import Network
from hepclass.predictors.steps import Impute, Select
from hepclass.predictors.trees import Trees

# Budgets at the default effort are given for this many events, and grow with their square root.
_REFERENCE_EVENTS = 700_000
_NETWORK_EVENTS = 4_200_000
_BOOSTED_VALUES = 3.2e9
_RACE_VALUES = 3_000_000
_RACE_ROUNDS = 30
_MOST_STAGE_EVENTS = 1_500_000
_LOSING_SHARE = 0.25
_MOST_FINE_COLUMNS = 18
_ROUNDS_PER_CHECK = 5


def learn_large(task: Task, effort: float) -> Learnt:
    task = replace(task, validation=watched_validation(task))
    budget = effort * (len(task.train) / _REFERENCE_EVENTS) ** 0.5
    gaussian = scaled(task, "gaussian")
    share, gain = _race(task, gaussian)
    spent = 0.0 if share < _LOSING_SHARE else min(1, 0.25 + share)
    if is_parameter(task.names).any():  # A short race misses how well a network shares its points.
        spent = 1.0
    learnt = None
    if spent:
        wide = budget * spent >= 2
        events = _NETWORK_EVENTS * budget * spent / (2 if wide else 1)
        learnt = _network(gaussian, gain, (256, 96) if wide else (128, 64), int(events))
    learnt = _boosted_on(learnt, task, gain, budget * (1 - 0.8 * spent))
    outcome = "the trees boost on from the network" if spent else "all effort went to the trees"
    if spent == 1:  # Trees that only correct the network say little about what matters.
        learnt = learnt.noting(gain=gain_shares(task.names, gain.tolist()))
    return learnt.noting(f"After a race on a subsample, {outcome}.")


def _race(task: Task, gaussian: ScaledTask) -> tuple[float, Floats]:
    """The network's share in a blend of two small models, and each feature's gain in the trees."""
    size = max(30_000, _RACE_VALUES // max(28, len(task.names)))
    # Among many features, each needs the chance to be picked.
    rounds = int(np.clip(len(task.names) // 2, _RACE_ROUNDS, 4 * _RACE_ROUNDS))
    trees = _boosted(_sampled(task, size, "race"), None, np.arange(len(task.names)), rounds)
    gain = np.array(list(trees.record.gain.values()))
    sample = ScaledTask(_sampled(gaussian.task, size, "race"), gaussian.steps)
    network = _network(sample, gain, (64, 32), 3 * len(sample.task.train))
    return blended({"trees": trees, "network": network}, task).record.blend_weights["network"], gain


def _sampled(task: Task, size: int, purpose: str) -> Task:
    return replace(task, train=task.train.thinned(size, task.random(purpose)))


def _network(gaussian: ScaledTask, gain: Floats, hidden: tuple[int, ...], events: int) -> Learnt:
    """A network that is shown about so many events in all."""
    scaling = GainScaling(gaussian.task, gain)
    task = _sampled(scaling.task, events, "network")
    size = effective_size(task.train)
    epochs = int(np.clip(round(events / len(task.train)), 1, max(2, 25 * size / len(task.train))))
    passes = epochs * len(task.train) / size
    settings = MlpSettings(
        solver="muon",
        learning_rate_init=0.015,
        weight_decay=0.1,
        alpha=0,
        batch_size=1024 if events > 1_000_000 else 512,
        max_iter=epochs,
    )
    layers = Architecture(hidden, "silu", float(np.clip(0.1 * np.log(passes / 6), 0, 0.2)))
    x = in_memory(task.train.features, np.float16)
    learnt = train_network(settings, layers, task, x, name="network")
    assert isinstance(learnt.predictor, Network)
    return replace(learnt, predictor=scaling.absorbed(learnt.predictor)).after(gaussian.steps)


def _boosted_on(start: Learnt | None, task: Task, gain: Floats, budget: float) -> Learnt:
    """Add stages of trees, each on a fresh sample if the events are too many for one."""
    # Features that the first trees hardly used would only cost time.
    columns = np.flatnonzero(gain >= min(gain.max(), 0.05 / len(gain)))
    # A round costs more with more columns. Above 28 columns, more time is spent on it.
    work = budget * _BOOSTED_VALUES / (min(len(columns), 28) + 14)
    size = int(min(len(task.train), _MOST_STAGE_EVENTS, work / 60, 20 * effective_size(task.train)))
    stages = min(4, -(-len(task.train) // size)) if size == _MOST_STAGE_EVENTS else 1
    rounds = int(min(600, max(50, work / size / stages)))
    curves, gains = list(start.record.curves) if start else [], np.zeros(len(task.names))
    for stage in range(stages):
        sample = _sampled(replace(task, seed=task.seed + stage), size, "stage")
        start = _boosted(sample, start, columns, rounds)
        name = f"trees, stage {stage + 1}" if stages > 1 else "trees"
        curves.append(start.record.curves[0].model_copy(update={"name": name}))
        # Each stage has less left to gain.
        gains += np.array(list(start.record.gain.values())) / 4**stage
        if curves[-1].kept < rounds // 2:
            break
    assert start is not None
    return start.noting(curves=curves, gain=gain_shares(task.names, gains.tolist()))


def _boosted(task: Task, start: Learnt | None, columns: Ints, rounds: int) -> Learnt:
    """Trees on some columns, added to `start`. Missing values count as lowest: that is faster."""
    lowest = np.full(len(columns), np.finfo(np.float32).min / 4)
    steps = [Select(len(task.names), columns), Impute(lowest, np.empty(0, np.intp))]
    dense = task.through(steps, [task.names[column] for column in columns])
    part, validation = in_event_units(dense.train), dense.validation
    # Finer bins place edges better, and take two bytes instead of one.
    bins = 1024 if rounds > _RACE_ROUNDS and len(columns) <= _MOST_FINE_COLUMNS else 256
    matrix = quantise(part, candidate_cuts(dense, bins), dense)
    held_out = unbinned(validation, dense)
    affine = Affine(1.0, np.zeros(task.n_outputs))
    if start is not None:
        margins = start.held_out_on(task).margins
        affine = calibrate(margins, task.validation, affine)
        held_out.set_base_margin(affine(margins))
        matrix.set_base_margin(
            affine(start.predictor.margins(task.train.features, threads=task.threads))
        )
    parameters = {"max_bin": bins, **_tree_parameters(part, rounds)}
    boosting = Boosting(parameters, dense, part, matrix, [held_out])
    stopper, watched = Stopper("trees", "trees", 3 * _ROUNDS_PER_CHECK), slice(None, None, 16)
    while boosting.rounds < rounds and not stopper.should_stop:
        boosting.grow(_ROUNDS_PER_CHECK)
        loss = mean_loss(boosting.margins(matrix)[watched], part.take(watched))
        stopper.record(boosting.rounds, loss, mean_loss(boosting.margins(held_out), validation))

    grown = grown_trees(boosting.booster, stopper.best, len(columns), task.n_outputs)
    trees = [
        replace(tree, feature=columns[tree.feature], missing_left=np.ones(len(tree.left), bool))
        for tree in grown.trees
    ]
    predictor = Trees.of(trees, width=len(task.names), base=affine.intercepts)
    gain = gain_shares(task.names, np.bincount(columns, grown.gain, len(task.names)).tolist())
    record = FitRecord(curves=[stopper.curve()], gain=gain)
    if start is None:
        return Learnt(predictor, record)
    return Learnt(Blend((start.predictor, predictor), np.array([affine.slope, 1])), record)


def _tree_parameters(part: Part, rounds: int) -> dict[str, object]:
    """Few trees at a high rate, with an L1 penalty that keeps them from following noise."""
    size = effective_size(part)
    return {
        "learning_rate": float(np.clip(55 / rounds, 0.05, 0.5) * min(1, size / 100_000) ** 0.3),
        "grow_policy": "lossguide",
        "max_depth": 10,
        "max_leaves": 16 if size < 1_000_000 else 24,
        "reg_lambda": 20,
        "reg_alpha": size**0.5 / 30,
        "min_child_weight": max(1, signed_leaf_weight(part)),
    }
