"""Early stopping, and the loss curves that come with it."""

import numpy as np

from hepclass.learners.record import LossCurve, Unit
from hepclass.learners.task import Part, Task

_WATCHED_TRAINING_EVENTS = 20_000
_WATCHED_VALIDATION_EVENTS = 60_000


def watched_training(task: Task) -> Part:
    """The training events whose loss is followed: a sample of them, if they are many."""
    return task.train.thinned(_WATCHED_TRAINING_EVENTS, task.random("watched"))


def watched_validation(task: Task) -> Part:
    return task.validation.thinned(_WATCHED_VALIDATION_EVENTS, task.random("watched"))


class Stopper:
    """Remembers the best iteration. With no patience or no validation loss, that is the last.

    No iteration before `earliest` is kept if there is a later one.
    """

    def __init__(self, name: str, unit: Unit, patience: int | None, earliest: int = 0) -> None:
        self._curve = LossCurve(
            name=name, unit=unit, iterations=[], train=[], validation=[], kept=0
        )
        self._patience, self._earliest, self._lowest = patience, earliest, np.inf
        self.best = 0
        self.stalled = 0  # The iterations since the best one

    def record(
        self, iteration: int, train: float, validation: float | None, metric: float | None = None
    ) -> None:
        """`metric`, of which less is better, is watched in place of the validation loss."""
        self._curve.iterations.append(iteration)
        self._curve.train.append(train)
        if validation is not None:
            self._curve.validation.append(validation)
        watched = validation if metric is None else metric
        if watched is None or self._patience is None or iteration < self._earliest:
            self.best = iteration
        elif watched < self._lowest:
            self.best, self._lowest = iteration, watched
        self.stalled = iteration - self.best

    @property
    def should_stop(self) -> bool:
        return self._patience is not None and self.stalled >= self._patience

    def curve(self) -> LossCurve:
        return LossCurve.model_validate(dict(self._curve) | {"kept": self.best})
