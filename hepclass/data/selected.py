"""One chunk of a sample's selected events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hepclass.arrays import Bools, Columns, Floats, Floats32, Hashes, Ints
from hepclass.data.formats.base import take
from hepclass.folds import mix
from hepclass.recipe import stack_features

FIRST_ROWS = 2000


class CutFlow(NamedTuple):
    """Before any cut, then after each. A sum is NaN while it has events without a weight."""

    events: Ints
    sum_weights: Floats


class Ranges(NamedTuple):
    """Per feature. The limits are NaN when every value is missing."""

    low: Floats32
    high: Floats32
    missing: Ints

    def joined(self, other: "Ranges") -> "Ranges":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Ranges(low, high, self.missing + other.missing)


def ranges_of(columns: Sequence[Floats32]) -> Ranges:
    low, high = np.full((2, len(columns)), np.nan, np.float32)
    missing = np.zeros(len(columns), np.int64)
    for index, values in enumerate(columns):
        if len(values):
            low[index], high[index] = np.fmin.reduce(values), np.fmax.reduce(values)
            missing[index] = np.count_nonzero(np.isnan(values))
    return Ranges(low, high, missing)


@dataclass(frozen=True, eq=False)
class Selected:
    """Arrays with one entry per selected event, and what became of the chunk's other events."""

    source: int
    """The index of the file among the sample's."""
    entry: Ints
    columns: Columns
    """The raw columns that were asked for, with a variation's replacements."""
    feature_columns: Sequence[Floats32]
    spectators: Mapping[str, Floats]
    weight: Floats
    identity: Hashes
    """Equal for the rows of one event, and for no others."""
    fold: Ints
    validation: Bools
    trainable: Bools
    cut_flow: CutFlow
    duplicates: int = 0
    differing_duplicates: int = 0
    sentinel_columns: frozenset[str] = frozenset()
    """The columns whose sentinels changed the selection or the weights."""
    first_rows: Mapping[str, Floats] = field(default_factory=dict)
    """Each feature in float64, for up to `FIRST_ROWS` events to train on."""

    def __len__(self) -> int:
        return len(self.entry)

    @cached_property
    def features(self) -> Floats32:
        """Events by features."""
        return stack_features(self.feature_columns, len(self))

    @cached_property
    def ranges(self) -> Ranges:
        return ranges_of(self.feature_columns)

    @cached_property
    def digest(self) -> Hashes:
        """A hash of each event's features: the sum of their bits times odd constants."""
        factors = mix(np.arange(len(self.feature_columns), dtype=np.uint64)) | np.uint64(1)
        digest, term = np.zeros((2, len(self)), np.uint64)
        for values, factor, gaps in zip(
            self.feature_columns, factors, self.ranges.missing, strict=True
        ):
            if gaps:  # NaN has many bit patterns.
                values = np.fmin(values, np.float32(np.inf))  # noqa: PLW2901
            digest += np.multiply(values.view(np.uint32), factor, out=term)
        return digest

    def take(self, rows: Ints) -> Self:
        per_event = ("entry", "weight", "identity", "fold", "validation", "trainable")
        return replace(
            self,
            columns=take(self.columns, rows),
            feature_columns=[values[rows] for values in self.feature_columns],
            spectators=take(self.spectators, rows),
            **{name: getattr(self, name)[rows] for name in per_event},
        )
