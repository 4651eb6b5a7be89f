"""What a learner is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hepclass.arrays import Bools, Floats, Floats32, Hashes, Ints, Matrix, blocks, take_rows
from hepclass.data.events import MatrixView
from hepclass.learners.record import FitRecord
from hepclass.metrics.sampling import subsample
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import Pipeline
from hepclass.recipe import Recipe


@dataclass(frozen=True)
class Transformed:
    """A matrix that goes through preprocessing steps as it is read."""

    matrix: Matrix
    steps: Sequence[Step]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.matrix.shape[0], self.steps[-1].n_outputs) if self.steps else self.matrix.shape

    def __getitem__(self, rows: Any, /) -> Floats32:
        block = np.asarray(take_rows(self.matrix, rows), np.float32)
        for step in self.steps:
            block = step.transform(block)
        return block


def row_blocks(matrix: Matrix, values: int = 1 << 20) -> Iterator[slice]:
    """Blocks of about so many values, whatever the width."""
    return blocks(matrix.shape[0], max(256, values // matrix.shape[1]))


def in_memory(matrix: Matrix, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A copy made block by block, so that no second one is needed."""
    copy = np.empty(matrix.shape, dtype)
    for rows in row_blocks(matrix):
        copy[rows] = matrix[rows]
    return copy


@dataclass(frozen=True, eq=False)
class Part:
    """Some `rows` of the events, with their class and their training weight."""

    source: Matrix
    rows: Ints
    label: Ints
    weight: Floats32
    inflation: Floats | None = None
    """After thinning, the number of events that each one stands for."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> Matrix:
        return MatrixView(self.source, rows=self.rows)

    @cached_property
    def has_negative(self) -> bool:
        return bool((self.weight < 0).any())

    def take(self, at: Ints | Bools | slice) -> "Part":
        inflation = None if self.inflation is None else self.inflation[at]
        return Part(self.source, self.rows[at], self.label[at], self.weight[at], inflation)

    def with_weight(self, weight: Floats | Floats32) -> "Part":
        """The same events with other weights, less those whose weight is now zero."""
        part = replace(self, weight=weight.astype(np.float32, copy=False))
        return part if part.weight.all() else part.take(part.weight != 0)

    def joined(self, other: "Part") -> "Part":
        """The events of two parts that are not thinned, in the order of their rows."""
        rows = np.concatenate([self.rows, other.rows])
        label = np.concatenate([self.label, other.label])
        weight = np.concatenate([self.weight, other.weight])
        return replace(self, rows=rows, label=label, weight=weight).take(np.argsort(rows))

    def thinned(self, size: int, random: np.random.Generator) -> "Part":
        """About `size` events, heavy ones and rare classes first, with the same expected sums."""
        if len(self) <= size:
            return self
        classes = [self.label == label for label in range(int(self.label.max()) + 1)]
        kept = subsample(classes, self.weight.astype(np.float64), size=size, rng=random)
        part = self.take(kept.rows)
        inflation = kept.weight / part.weight * (1 if part.inflation is None else part.inflation)
        return replace(part, inflation=inflation).with_weight(kept.weight)

    def draws(self, size: int, random: np.random.Generator) -> Ints:
        """About `size` ascending indices, each repeated in proportion to the weight's magnitude.

        The draw is systematic: with equal weights and `size == len(self)`, each index comes once.
        """
        rate = size / np.abs(self.weight).sum(dtype=np.float64)
        reached, drawn = random.random(), []
        for rows in blocks(len(self), 1 << 15):
            ends = reached + rate * np.cumsum(np.abs(self.weight[rows]), dtype=np.float64)
            copies = np.diff(ends.astype(np.int64), prepend=int(reached)).astype(np.intp)
            drawn.append(np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), copies))
            reached = ends[-1]
        return np.concatenate(drawn)


@dataclass(frozen=True, eq=False)
class Task:
    """One fold's learning problem.

    With two classes, label 1 is signal and a predictor has one output. `validation` is empty when
    it would lack signal or background. With `refit`, a learner may train on it in the end.
    """

    train: Part
    validation: Part
    names: tuple[str, ...]
    signal_classes: Bools
    identity: Hashes
    seed: int
    threads: int
    refit: bool
    scratch: Path | None
    recipe: Recipe | None = None
    """Only used in messages: for the offsets in printed cuts, and the sentinels in advice."""

    @property
    def n_classes(self) -> int:
        return len(self.signal_classes)

    @property
    def n_outputs(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    def random(self, purpose: str) -> np.random.Generator:
        """A separate random generator for each purpose, so that one does not affect another."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def through(self, steps: Sequence[Step], names: Sequence[str]) -> Self:
        """The same problem on preprocessed features."""
        source = Transformed(self.train.source, tuple(steps))
        train, validation = (replace(part, source=source) for part in (self.train, self.validation))
        return replace(self, train=train, validation=validation, names=tuple(names))


class HeldOut(NamedTuple):
    """Margins of events that the predictor which gave them was not trained on."""

    part: Part
    margins: Floats


@dataclass(frozen=True)
class Learnt:
    """A learner's result. One that trained on the validation events must supply `held_out`."""

    predictor: Predictor
    record: FitRecord = field(default_factory=FitRecord)
    held_out: HeldOut | None = None
    log_odds: bool = True
    """Whether the margin is meant as log-odds, rather than on a scale of its own."""

    def held_out_on(self, task: Task) -> HeldOut:
        if self.held_out is not None:
            return self.held_out
        margins = self.predictor.margins(task.validation.features, threads=task.threads)
        return HeldOut(task.validation, margins)

    def noting(self, *notes: str, **fields: Any) -> Self:
        """With more notes, and with some fields of the record replaced."""
        update = {"notes": [*self.record.notes, *notes], **fields}
        return replace(self, record=self.record.model_copy(update=update))

    def after(self, steps: Sequence[Step]) -> Self:
        """With preprocessing put in front of any that the predictor has."""
        inner = self.predictor
        if isinstance(inner, Pipeline):
            steps, inner = [*steps, *inner.steps], inner.predictor
        return replace(self, predictor=Pipeline(tuple(steps), inner))
