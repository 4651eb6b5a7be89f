"""What the checks work on: the simulated events, and each model's scores for them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.commands.validate.check import Check, Outcome, Value
from hepclass.config.models import ModelSettings
from hepclass.config.validation import ValidationSettings
from hepclass.data.events import Events
from hepclass.folds import Parts
from hepclass.learners.record import FitRecord
from hepclass.metrics.effects import Departure
from hepclass.metrics.histograms import Binned, histogram
from hepclass.metrics.ranking import Ranking
from hepclass.metrics.roc import Area, auc_with_error, rank_classes
from hepclass.metrics.sampling import subsample
from hepclass.metrics.weights import has_both_classes, pick
from hepclass.predictors.model import Model


class Subset(NamedTuple):
    """Some rows of the simulation, reweighted to the yield of all that they were drawn from."""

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

    def histogram(self, values: Floats | Floats32, edges: Floats, where: Bools) -> Binned:
        return histogram(values[where], self.weight[where], edges, pick(self.event, where))


@dataclass(frozen=True)
class Simulation:
    """All simulated events, and the options that every check shares."""

    analysis: Analysis
    events: Events
    event: Ints | None
    """A label that the candidates of one event share."""
    tested: Bools
    spectators: list[str]
    studies: dict[str, "Study"] = field(default_factory=dict)
    """By model."""
    narrowed_from: "Simulation | None" = None
    """For a model that leaves some events without a score: the same with all events."""
    _computed: dict[Hashable, Any] = field(default_factory=dict)

    def narrowed(self, scored: Bools) -> "Simulation":
        """The same, in which only these events are tested or trained on."""
        events = replace(self.events, trainable=self.events.trainable & scored)
        return replace(
            self, events=events, tested=self.tested & scored, narrowed_from=self, _computed={}
        )

    @property
    def settings(self) -> ValidationSettings:
        return self.analysis.config.validation

    @property
    def threads(self) -> int:
        return self.analysis.executor.threads

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A result that several checks or models share."""
        if key not in self._computed:
            self._computed[key] = compute()
        result: Value = self._computed[key]
        return result

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers for one purpose, which do not depend on other checks or models."""
        return np.random.default_rng([self.analysis.config.seed, crc32(purpose.encode())])

    def draw(self, where: Bools, purpose: str, size: int | None = None) -> Subset:
        """The events in `where`, thinned to `size` or else to `max_events`."""
        signal = self.events.signal
        return self.draw_groups([where & signal, where & ~signal], purpose, size)

    def draw_groups(self, groups: list[Bools], purpose: str, size: int | None = None) -> Subset:
        rows, weight = subsample(
            groups,
            self.events.weight,
            size=size or self.settings.max_events,
            rng=self.rng(purpose),
            event=self.event,
        )
        return self.of_rows(rows, weight)

    def of_rows(self, rows: Ints, weight: Floats) -> Subset:
        event = pick(self.event, rows)
        if event is not None:  # Sums by event cost as much as the largest label.
            event = np.unique(event, return_inverse=True)[1]
        return Subset(rows, self.events.signal[rows], weight, event)

    def joined(self, parts: Sequence[Subset]) -> Subset:
        return self.of_rows(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    def matters(self, effect: Departure, tolerance: float) -> bool:
        """An effect must be both significant and large enough to count as a problem."""
        return effect.p < self.settings.alpha and effect.size > tolerance

    def most_plotted(self, default: int) -> int:
        chosen = self.settings.plotted_variables
        return default if chosen is None else chosen


@dataclass(frozen=True)
class Study:
    """One model on the simulation."""

    simulation: Simulation
    name: str
    settings: ModelSettings
    model: Model
    records: Sequence[FitRecord]
    events: Events
    """The simulation's events, with only this model's features."""
    score: Floats
    """Out of fold, for each event; NaN for those of a three-way split that are not tested."""

    def outcome(self, check: Check[Value]) -> Outcome[Value]:
        """A check's outcome for this model. It is measured once, however many checks use it."""
        return self.simulation.once((self.name, check.key), lambda: check.measure(self))

    def spectator(self, rows: Ints) -> Floats | None:
        """The variables that the model needs beside its features."""
        return self.model.spectator_values(self.events.spectators, rows)

    def parts(self, fold: int) -> Parts:
        """A fold's events, without those that are never used for training."""
        events = self.events
        parts = self.model.recipe.rule.parts(fold, events.fold, events.validation)
        return Parts(*(part & events.trainable for part in parts))
