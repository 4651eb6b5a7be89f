"""Selected events in memory, as learners and stages use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Hashes, Ints, Matrix, take_rows
from hepclass.config.data import Role
from hepclass.metrics.sampling import event_labels


@dataclass(frozen=True)
class SampleInfo:
    """A sample's place in the analysis. `group` is its own name unless it is merged with others."""

    name: str
    role: Role
    group: str
    class_name: str | None = None
    normalised: bool = True
    """Whether its weights are expected numbers of events."""


@dataclass(frozen=True)
class MatrixView:
    """Some rows or columns of a matrix, copied only as they are read."""

    matrix: Matrix
    rows: Ints | None = None
    columns: Ints | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        n, width = self.matrix.shape
        return (
            n if self.rows is None else len(self.rows),
            width if self.columns is None else len(self.columns),
        )

    def __getitem__(self, rows: Any, /) -> Floats32:
        block: Floats32 = take_rows(self.matrix, rows if self.rows is None else self.rows[rows])
        return block if self.columns is None else block.take(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Events:
    """Arrays with one entry per event. `sample` indexes `samples`. Weights are physics weights."""

    samples: tuple[SampleInfo, ...]
    feature_names: tuple[str, ...]
    features: Matrix
    spectators: Mapping[str, Floats]
    sample: Ints
    weight: Floats
    identity: Hashes
    fold: Ints
    validation: Bools
    trainable: Bools
    has_ids: bool = True
    """Whether `identity` comes from an `event_id`, and not from the features."""

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def signal(self) -> Bools:
        return np.array([info.role == "signal" for info in self.samples])[self.sample]

    @property
    def normalised(self) -> bool:
        return all(info.normalised for info in self.samples)

    def event_labels(self, rows: Ints | slice = slice(None)) -> Ints | None:
        """For these rows, a label shared by the candidates of one event; None if there are none.

        Without an `event_id`, equal identities are merely events with equal features.
        """
        return event_labels(self.sample[rows], self.identity[rows]) if self.has_ids else None

    def take(self, rows: Ints) -> Self:
        """The events at these indices. Their features are a view."""
        return replace(
            self,
            features=MatrixView(self.features, rows=rows),
            spectators={name: values[rows] for name, values in self.spectators.items()},
            sample=self.sample[rows],
            weight=self.weight[rows],
            identity=self.identity[rows],
            fold=self.fold[rows],
            validation=self.validation[rows],
            trainable=self.trainable[rows],
        )

    def with_features(self, names: Sequence[str]) -> Self:
        """The same events with a view of some of the features, in this order."""
        view = model_inputs(self.features, self.feature_names, self.spectators, names)
        if view is self.features:
            return self
        return replace(self, feature_names=tuple(names), features=view)


def model_inputs(
    features: Matrix, known: Sequence[str], spectators: Mapping[str, Floats], names: Sequence[str]
) -> Matrix:
    """A view of the `names` among the `known` features. That of `per_bin` may be a spectator."""
    columns = list(known)
    for name in names:
        if name not in columns:
            features, columns = _WithColumn(features, spectators[name]), [*columns, name]
    if columns == list(names):
        return features
    return MatrixView(features, columns=np.array([columns.index(name) for name in names], np.intp))


@dataclass(frozen=True)
class _WithColumn:
    matrix: Matrix
    values: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.matrix.shape[0], self.matrix.shape[1] + 1)

    def __getitem__(self, rows: Any, /) -> Floats32:
        with np.errstate(over="ignore"):
            values = self.values[rows].astype(np.float32)
        return np.column_stack([take_rows(self.matrix, rows), values])
