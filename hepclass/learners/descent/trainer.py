"""Epochs, schedules and early stopping around the compiled steps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np

from hepclass.arrays import Floats, Ints, Matrix, blocks, take_rows
from hepclass.config.smooth_models import DescentSettings, Loss, Solver
from hepclass.errors import InputError
from hepclass.learners.descent.gradients import TILE, Workspace
from hepclass.learners.descent.optimisers import Optimiser, descend
from hepclass.learners.losses import mean_loss, probability_floor
from hepclass.learners.record import FitRecord
from hepclass.learners.stopping import Stopper, watched_validation
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.learners.weights import effective_size
from hepclass.predictors.network import Activation, Layer, Network

_CHUNK_VALUES = 1 << 18
_WARM_UP = 0.03
_DIVERGED_LOSS = 1e4
_RATES = {"sgd": 0.2, "momentum": 0.03, "nesterov": 0.03, "adagrad": 0.1, "rmsprop": 0.003}
_RATES |= {"adam": 0.005, "muon": 0.01}


@dataclass(frozen=True)
class Architecture:
    """The hidden layers. With none, the model is linear."""

    hidden: tuple[int, ...] = ()
    activation: Activation = "relu"
    dropout: float = 0.0


class _Schedule(NamedTuple):
    batch: int
    epochs: int
    steps: int
    rate: float


class Descent:
    """A network in training. `x` holds the features of `task.train`, quick to read at random."""

    def __init__(
        self, settings: DescentSettings, architecture: Architecture, task: Task, x: Matrix
    ) -> None:
        self._settings, self._architecture = settings, architecture
        self._part, self._x, self._random = task.train, x, task.random("descent")
        self.plan = _plan(settings, architecture, task)
        self._work = _workspace(settings, architecture, task, self._random)
        self._optimiser = _optimiser(settings, self._work)
        self._done = 0

    def epoch(self, slowdown: float = 1.0) -> float:
        """Make one pass, and return the mean loss met on the way.

        Mini-batches are drawn in proportion to the weights' magnitudes, so that one heavy event
        cannot dominate a step. With equal weights that is a plain shuffle.
        """
        part, batch = self._part, self.plan.batch
        rates = _rates(self._settings, self.plan, self._done) / slowdown
        total = part.weight.sum(dtype=np.float64)
        if whole := batch == len(part):
            order: Ints = np.arange(len(part))
            share = 1 / total
        else:
            order = part.draws(len(part), self._random)[: len(part)]
            self._random.shuffle(order)
            share = np.abs(part.weight).sum(dtype=np.float64) / total / batch
        chunk, loss = max(TILE, _CHUNK_VALUES // self._x.shape[1]), 0.0
        for group in blocks(len(order), batch * max(1, chunk // batch)):
            members, step = order[group], group.start // batch
            for rows in blocks(len(members), chunk):
                at = members[rows]
                x = np.asarray(take_rows(self._x, at), np.float32)
                weight = part.weight.take(at) if whole else np.sign(part.weight.take(at))
                events = x, part.label.take(at).astype(np.int16), np.float32(share) * weight
                due = rates[step:] if rows.stop == len(members) else rates[:0]
                loss += descend(self._work, self._optimiser, *events, batch, due, self._done + step)
        self._done += len(rates)
        loss *= batch / len(order)
        if not (abs(loss) < _DIVERGED_LOSS and np.isfinite(self._work.parameters).all()):
            raise InputError(
                "Gradient descent diverged. Scale the inputs, or lower learning_rate_init "
                f"(it is {self.plan.rate:.3g})."
            )
        return loss

    def network(self) -> Network:
        parameters = self._optimiser.average
        if not len(parameters):
            parameters = self._work.parameters
        layers, start = [], 0
        for rows, width in pairwise(self._work.widths):
            values = parameters[start : start + (rows + 1) * width].astype(np.float64)
            layers.append(Layer(values[:-width].reshape(rows, width), values[-width:]))
            start += len(values)
        return Network(tuple(layers), self._architecture.activation)


def train_network(
    settings: DescentSettings, architecture: Architecture, task: Task, x: Matrix, *, name: str
) -> Learnt:
    """Run a `Descent` to its end, or until the validation loss stalls."""
    descent = Descent(settings, architecture, task, x)
    validation = watched_validation(task)
    held_out = in_memory(validation.features)
    patience = settings.n_iter_no_change if settings.early_stopping else None
    stopper = Stopper(name, "epochs", patience)
    best, slowdown = descent.network(), 1.0
    for epoch in range(1, descent.plan.epochs + 1):
        loss = descent.epoch(slowdown)
        network = descent.network()
        stopper.record(
            epoch, loss, *_validation_loss(network.margins(held_out), validation, settings.loss)
        )
        if stopper.best == epoch:
            best = network
        if stopper.should_stop:
            break
        if settings.learning_rate == "adaptive" and stopper.stalled % 3 == 2:
            slowdown *= 5
    return Learnt(best, FitRecord(curves=[stopper.curve()]), log_odds=settings.loss == "log_loss")


def _validation_loss(margins: Floats, part: Part, loss: Loss) -> tuple[float | None, float | None]:
    """The validation loss, and the metric that early stopping uses instead, if any."""
    if not len(part):
        return None, None
    error = None
    if loss == "perceptron":  # Its loss falls whenever the weights shrink, better or not.
        error = float(np.average((margins[:, 0] > 0) != part.label, weights=part.weight))
    return mean_loss(margins, part, loss), error


def _plan(settings: DescentSettings, architecture: Architecture, task: Task) -> _Schedule:
    events = len(task.train)
    if settings.batch_size == "auto":
        batch = 2 ** int(np.clip(np.log2(max(1, effective_size(task.train)) / 64), 5, 10))
    else:
        batch = events if settings.batch_size == "full" else settings.batch_size
    batch = min(batch, events)
    per_epoch = -(-events // batch)
    epochs = settings.max_iter or int(np.clip(5000 // per_epoch, 8, 300 if per_epoch < 8 else 60))
    solver = "momentum" if settings.solver == "sgd" and settings.momentum else settings.solver
    rate = _RATES[solver] * (min(batch, 256) / 256) ** 0.5 * (3 if per_epoch < 8 else 1)
    if not architecture.hidden and settings.solver in ("rmsprop", "adam", "muon"):
        rate *= 2
    if settings.loss == "squared_error" and settings.solver in ("sgd", "momentum", "nesterov"):
        rate = min(rate, 0.5 / len(task.names))  # Beyond this, correlated inputs can diverge.
    return _Schedule(batch, epochs, epochs * per_epoch, settings.learning_rate_init or rate)


def _rates(settings: DescentSettings, plan: _Schedule, done: int) -> Floats:
    """The step sizes of the next epoch."""
    per_epoch = plan.steps // plan.epochs
    step = done + np.arange(per_epoch) + 0.5
    if settings.learning_rate == "cosine":
        warm = np.minimum(1, step / (_WARM_UP * plan.steps))
        return np.asarray(plan.rate * warm * (1 + np.cos(np.pi * step / plan.steps)) / 2)
    if settings.learning_rate == "invscaling":
        return np.asarray(plan.rate / np.sqrt(1 + step / per_epoch))
    return np.full(per_epoch, plan.rate)


def _workspace(
    settings: DescentSettings, architecture: Architecture, task: Task, random: np.random.Generator
) -> Workspace:
    widths = np.array([len(task.names), *architecture.hidden, task.n_outputs])
    spread = 1.0 if architecture.hidden else 0.0
    layers = [
        np.vstack([random.normal(0, spread / np.sqrt(rows), (rows, width)), np.zeros(width)])
        for rows, width in pairwise(widths)
    ]
    layers[-1] *= 0.1
    parameters = np.concatenate([layer.ravel() for layer in layers]).astype(np.float32)
    room = TILE * int(widths[1:].max())
    units, slopes, errors = np.zeros((3, len(layers), room), np.float32)
    kept = np.empty(0)
    if architecture.dropout:
        kept = (random.random(2 * room + 4099) >= architecture.dropout) / (1 - architecture.dropout)
    return Workspace(
        widths=widths,
        activation=get_args(Activation).index(architecture.activation),
        loss=get_args(Loss).index(settings.loss),
        floor=probability_floor(task.train),
        parameters=parameters,
        gradient=np.zeros_like(parameters),
        product=np.zeros(max(layer.size for layer in layers), np.float32),
        units=units,
        slopes=slopes,
        errors=errors,
        kept=kept.astype(np.float32),
    )


def _optimiser(settings: DescentSettings, work: Workspace) -> Optimiser:
    l1, l2 = settings.penalty_shares
    # The perceptron never settles when the classes overlap.
    average = settings.loss == "perceptron" if settings.average is None else settings.average
    usual = 0 if settings.solver in ("sgd", "adagrad", "rmsprop") else 0.9
    return Optimiser(
        solver=get_args(Solver).index(settings.solver),
        momentum=float(usual if settings.momentum is None else settings.momentum),
        l1=settings.alpha * l1,
        l2=settings.alpha * l2,
        weight_decay=float(settings.weight_decay),
        velocity=np.zeros_like(work.parameters),
        squares=np.zeros_like(work.parameters),
        average=np.zeros(len(work.parameters) if average else 0, np.float32),
        spare=np.zeros((4, len(work.product)), np.float32),
    )
