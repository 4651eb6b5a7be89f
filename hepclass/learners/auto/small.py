"""`auto` on small samples, where the number of events is the limit.

Several copies of each learner train side by side, each without another slice of the events, and
are averaged. So no event is lost to validation, and the stopping points, the blend and the
calibration rest on far more held-out events than one validation part has.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.config.smooth_models import MlpSettings
from hepclass.engine.executor import thread_map
from hepclass.folds import mix
from hepclass.learners.auto.inputs import GainScaling
from hepclass.learners.blend import blended
from hepclass.learners.booster import Boosting, candidate_cuts, grown_trees, quantise
from hepclass.learners.calibration import blend_weights
from hepclass.learners.descent.trainer import Architecture, Descent
from hepclass.learners.losses import mean_loss
from hepclass.learners.record import FitRecord, gain_shares
from hepclass.learners.scaling import scaled
from hepclass.learners.stopping import Stopper
from hepclass.learners.task import HeldOut, Learnt, Part, Task, in_memory
from hepclass.learners.weights import effective_size, in_event_units, rebalanced
from hepclass.learners.xgb import signed_leaf_weight
from hepclass.predictors.base import Predictor
from hepclass.predictors.composite import Blend, Pipeline
from hepclass.predictors.trees import Trees

_SLICES = 5
_SLICE_SALT = np.uint64(0x5851F42D4C957F2D)
# Events × (features + 20), summed over the copies, at the default effort.
_WORK = 2_000_000
_ROUNDS_PER_CHECK = 5
# Held-out events that are very few cannot be trusted to stop the trees sooner.
_FEWEST_ROUNDS = 60


class _Slices(NamedTuple):
    """For each copy, the positions in `task.train` that it holds out; and all those events."""

    positions: list[Ints]
    held_out: Part


def learn_small(task: Task, effort: float, most: int) -> Learnt:
    if task.refit:
        whole = task.train.joined(task.validation)
        task = replace(task, train=rebalanced(whole, whole.weight))
    # A rare signal sets the limit, so a background of millions need not be read whole.
    task = replace(task, train=task.train.thinned(most + most // 4, task.random("small")))
    cost = len(task.train) * (len(task.names) + 20)
    copies = int(np.clip(round(effort * _WORK / cost), 1 + (effort >= 1), 10 if effort > 1 else 5))
    slices = _slices(task, copies)

    trees = _Boosters(task, slices, effort)
    trees.advance(80)
    networks = _Networks(task, slices, trees.gains(), effort)
    networks.advance(10)

    # What has not yet stopped goes on, for longer the more a blend would rely on it.
    weights = blend_weights([trees.margins, networks.margins], slices.held_out)
    shares = weights / weights.sum()
    trees.advance(int(effort * max(200, 3 * len(task.names)) * shares[0]))
    networks.advance(int(effort * 16 * shares[1] ** 1.5))
    blend = blended({"trees": trees.learnt(), "network": networks.learnt()}, task)
    return blend.noting(refitted=task.refit)


def _slices(task: Task, copies: int) -> _Slices:
    """Each class is divided evenly, and the candidates of one event stay together."""
    part, count = task.train, max(_SLICES, copies)
    hashes = mix(task.identity[part.rows] ^ _SLICE_SALT)
    _, first, event = np.unique(hashes, return_index=True, return_inverse=True)
    dealt = np.empty(len(first), np.intp)
    dealt[np.argsort(part.label[first], kind="stable")] = np.arange(len(first)) % count
    positions: list[Ints] = []
    for copy in range(copies):
        held = dealt[event] == copy
        left = np.bincount(part.label, part.weight * ~held, task.n_classes)
        positions.append(np.flatnonzero(held & (left > 0)[part.label]))
    return _Slices(positions, part.take(np.concatenate(positions)))


class _Copies(ABC):
    """Copies of a learner that advance in step, and stop on their pooled held-out loss."""

    def __init__(self, task: Task, slices: _Slices, stopper: Stopper) -> None:
        self._task, self._slices, self._stopper = task, slices, stopper
        self._iteration = 0
        self.margins = np.zeros((len(slices.held_out), task.n_outputs))

    @abstractmethod
    def _step(self) -> tuple[float, Floats]:
        """Advance every copy. Return the training loss and the held-out margins."""

    @abstractmethod
    def _predictor(self) -> tuple[Predictor, dict[str, float]]:
        """The mean of the copies at the best iteration, and the features' gains."""

    def _keep(self) -> None:  # noqa: B027
        """Called when the latest iteration is the best so far."""

    def advance(self, iterations: int) -> None:
        end, part = self._iteration + iterations, self._slices.held_out
        while self._iteration < end and not self._stopper.should_stop:
            loss, margins = self._step()
            held_out_loss = mean_loss(margins, part) if part.weight.sum() > 0 else None
            self._stopper.record(self._iteration, loss, held_out_loss)
            if self._stopper.best == self._iteration:
                self.margins = margins
                self._keep()

    def learnt(self) -> Learnt:
        predictor, gain = self._predictor()
        record = FitRecord(curves=[self._stopper.curve()], gain=gain)
        return Learnt(predictor, record, HeldOut(self._slices.held_out, self.margins))


class _Boosters(_Copies):
    def __init__(self, task: Task, slices: _Slices, effort: float) -> None:
        super().__init__(task, slices, Stopper("trees", "trees", 25, earliest=_FEWEST_ROUNDS))
        part = in_event_units(task.train)
        size = effective_size(part)
        rate = np.clip(0.12 * (size / 20_000) ** 0.25, 0.05, 0.14) / max(1, effort) ** 0.5
        # Trees with few leaves learn edges and windows. The network learns the rest.
        parameters = {
            "learning_rate": float(rate),
            "grow_policy": "lossguide",
            "max_depth": 8 if size > 3000 else 4,
            "max_leaves": int(np.clip(0.1 * size**0.5, 12, 28)),
            "subsample": 0.7,
            "colsample_bynode": 0.7,
            "reg_lambda": 3,
            "reg_alpha": max(0, size - 25_000) ** 0.5 / 40,
            "min_child_weight": max(min(1, size / 500), signed_leaf_weight(part)),
        }
        self._copies = []
        for copy, held in enumerate(slices.positions):
            # Held-out events stay in the matrix with no weight, so their margins come for free.
            weight = part.weight.copy()
            weight[held] = 0
            own = replace(part, weight=weight)
            # The bins differ between copies, so that their mean places edges more finely.
            parameters["max_bin"] = bins = 200 + 5 * copy
            matrix = quantise(own, candidate_cuts(task, bins), task)
            seeded = replace(task, seed=task.seed + 1000 * copy)
            self._copies.append((Boosting(parameters, seeded, own, matrix), matrix, own))

    def _step(self) -> tuple[float, Floats]:
        held_out = []
        for (boosting, matrix, _), held in zip(self._copies, self._slices.positions, strict=True):
            boosting.grow(_ROUNDS_PER_CHECK)
            margins = boosting.margins(matrix)
            held_out.append(margins[held])
        self._iteration += _ROUNDS_PER_CHECK
        return mean_loss(margins, self._copies[-1][2]), np.concatenate(held_out, dtype=np.float64)

    def gains(self) -> list[Floats]:
        return [boosting.gain() for boosting, _, _ in self._copies]

    def _predictor(self) -> tuple[Predictor, dict[str, float]]:
        task, share = self._task, 1 / len(self._copies)
        shape = self._stopper.best, len(task.names), task.n_outputs
        grown = [grown_trees(boosting.booster, *shape) for boosting, _, _ in self._copies]
        trees = [replace(tree, value=share * tree.value) for each in grown for tree in each.trees]
        gain = gain_shares(task.names, np.sum([each.gain for each in grown], axis=0).tolist())
        return Trees.of(trees, width=len(task.names)), gain


class _Networks(_Copies):
    def __init__(self, task: Task, slices: _Slices, gains: list[Floats], effort: float) -> None:
        super().__init__(task, slices, Stopper("epochs", "epochs", patience=4))
        size = effective_size(task.train)
        steps = np.clip(24 * (size / 10_000) ** 0.5, 6, 100)
        settings = MlpSettings(
            solver="muon",
            learning_rate="constant",
            learning_rate_init=0.03 * min(1, 20_000 / size) ** 0.25,
            average=True,
            weight_decay=0.1,
            alpha=0,
            batch_size=max(8, int(0.8 * len(task.train) / steps)),
        )
        dropout = 0.2 * min(1, 20_000 / size) ** 0.5
        layers = Architecture((128, 64) if effort > 1 else (64, 64), "silu", dropout)
        gaussian = scaled(task, "gaussian")
        self._steps = gaussian.steps
        self._copies = []
        for copy, (held, gain) in enumerate(zip(slices.positions, gains, strict=True)):
            scaling = GainScaling(gaussian.task, gain)
            own = scaling.task
            train = own.train.take(np.setdiff1d(np.arange(len(own.train)), held))
            x, held_out = in_memory(train.features), in_memory(own.train.take(held).features)
            own = replace(own, train=train, seed=task.seed + 1000 * copy)
            self._copies.append((Descent(settings, layers, own, x), held_out, scaling))
        self._best: list[Predictor] = []

    def _step(self) -> tuple[float, Floats]:
        descents = [descent for descent, _, _ in self._copies]
        losses = thread_map(Descent.epoch, descents, self._task.threads)
        self._iteration += 1
        margins = [descent.network().margins(held_out) for descent, held_out, _ in self._copies]
        return float(np.mean(losses)), np.concatenate(margins)

    def _keep(self) -> None:
        self._best = [scaling.absorbed(descent.network()) for descent, _, scaling in self._copies]

    def _predictor(self) -> tuple[Predictor, dict[str, float]]:
        mean = Blend(tuple(self._best), np.full(len(self._best), 1 / len(self._best)))
        return Pipeline(tuple(self._steps), mean), {}
