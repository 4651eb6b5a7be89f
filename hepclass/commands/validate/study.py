"""What the checks work on, and what they hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.validate.summary import Check, Departure
from hepclass.config.models import ModelSettings
from hepclass.config.validation import CheckName, ValidationSettings
from hepclass.data.events import Events
from hepclass.folds import Parts
from hepclass.learners.record import FitRecord
from hepclass.metrics.effects import Effect
from hepclass.metrics.ranking import Ranking
from hepclass.metrics.roc import Area, auc_with_error, rank_classes
from hepclass.metrics.sampling import subsample
from hepclass.metrics.weights import has_both_classes, pick
from hepclass.predictors.model import Model
from hepclass.render.figure import Panel

Value = TypeVar("Value")


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """A check's verdict, its numbers for the summary, and its plots."""

    check: Check
    value: Value
    panels: Sequence[Panel] = field(default=())


class Drawn(NamedTuple):
    """Some rows of the simulation, weighted to stand for all that they were drawn from."""

    rows: Ints
    signal: Bools
    weight: Floats
    event: Ints | None

    @property
    def has_both_classes(self) -> bool:
        return has_both_classes(self.signal, self.weight)

    def ranked(self, values: Floats) -> tuple[Ranking, Ranking]:
        return rank_classes(values, self.signal, self.weight, self.event)

    def area(self, values: Floats) -> Area:
        return auc_with_error(values, self.signal, self.weight, self.event)


@dataclass(frozen=True)
class Simulation:
    """All simulated events, and the options that every check shares."""

    events: Events
    event: Ints | None
    tested: Bools
    settings: ValidationSettings
    seed: int
    threads: int

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own, so that no result depends on which other checks or models ran."""
        return np.random.default_rng([self.seed, crc32(purpose.encode())])

    def draw(self, where: Bools, purpose: str, size: int | None = None) -> Drawn:
        """The events in `where`, thinned to `size` or else to `max_events`."""
        signal = self.events.signal
        return self.draw_groups([where & signal, where & ~signal], purpose, size)

    def draw_groups(self, groups: list[Bools], purpose: str, size: int | None = None) -> Drawn:
        rows, weight = subsample(
            groups,
            self.events.weight,
            size=size or self.settings.max_events,
            rng=self.rng(purpose),
            event=self.event,
        )
        return self.of_rows(rows, weight)

    def of_rows(self, rows: Ints, weight: Floats) -> Drawn:
        event = pick(self.event, rows)
        if event is not None:  # Sums by event cost as much as the largest label.
            event = np.unique(event, return_inverse=True)[1]
        return Drawn(rows, self.events.signal[rows], weight, event)

    def joined(self, parts: Sequence[Drawn]) -> Drawn:
        return self.of_rows(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    def matters(self, effect: Effect | Departure, tolerance: float) -> bool:
        """An effect must be both significant and large enough to count as a problem."""
        return effect.p < self.settings.alpha and effect.size > tolerance

    def problem(self, name: CheckName, verdict: str) -> Check:
        return Check(status="fail" if name in self.settings.required else "warn", verdict=verdict)

    def most_plotted(self, default: int) -> int:
        chosen = self.settings.plotted_variables
        return default if chosen is None else chosen


@dataclass(frozen=True)
class Study:
    """One model on the simulation."""

    simulation: Simulation
    settings: ModelSettings
    model: Model
    records: Sequence[FitRecord]
    events: Events
    """The simulation's events, with only this model's features."""
    score: Floats
    """Out of fold, for each event; NaN for those of a three-way split that are not tested."""

    def spectator(self, rows: Ints) -> Floats | None:
        """The variable that the model needs beside its features."""
        name = self.model.spectator
        return None if name is None else self.events.spectators[name][rows]

    def parts(self, fold: int) -> Parts:
        """A fold's events, of the kind that models train on: others differ by construction."""
        events = self.events
        parts = self.model.recipe.rule.parts(fold, events.fold, events.validation)
        return Parts(*(part & events.trainable for part in parts))


def passed(verdict: str) -> Check:
    return Check(status="pass", verdict=verdict)


def warned(verdict: str) -> Check:
    return Check(status="warn", verdict=verdict)


def skipped(verdict: str) -> Check:
    return Check(status="skipped", verdict=verdict)


def departure(effect: Effect) -> Departure:
    return Departure(size=effect.size, p=effect.p)


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names for a sentence.

    >>> listed(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def p_text(p: float) -> str:
    """A p-value for a sentence; far tails mean nothing in these approximate tests.

    >>> p_text(0.0312), p_text(1e-40)
    ('p = 0.031', 'p < 1e-06')
    """
    return "p < 1e-06" if p < 1e-6 else f"p = {p:.2g}"
