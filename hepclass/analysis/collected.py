"""Selected rows, reduced to what a fit needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints


class Verdicts(NamedTuple):
    """One model's score and category for each row."""

    score: Floats
    category: Ints

    def only(self, rows: Bools) -> "Verdicts":
        """With all other rows in no category."""
        return Verdicts(self.score, np.where(rows, self.category, np.int16(-1)))


class PerRow(NamedTuple):
    """What is known of each row, whatever the model."""

    sample: Ints
    """Signal and background in the order of the store, then collision data.

    A row with −1 − i is a rival: sample i does not select it, but sidebands would.
    """
    weight: Floats
    fold: Ints
    identity: Hashes
    """A hash of the event's id, or of the row's features if there is none."""
    file: Ints
    """−1 for a row that is known to be its event's only one."""
    entry: Ints

    def take(self, rows: Ints | Bools | slice) -> "PerRow":
        return PerRow._make(each[rows] for each in self)


_NO_ROWS = PerRow(*(np.empty(0, kind) for kind in ("i2", "f8", "i2", "u8", "i4", "i8")))


@dataclass(frozen=True, eq=False)
class Collected:
    """Rows that all models share, before one candidate of each event is chosen."""

    rows: PerRow
    observables: dict[str, Floats]
    """Spectators by name, and discriminants and class scores by their keys."""
    verdicts: Mapping[str, Verdicts]
    overlapping: bool = False
    """Whether any row passes the selections of two categories."""

    def take(self, rows: Ints | slice) -> "Collected":
        verdicts = {name: Verdicts(s[rows], c[rows]) for name, (s, c) in self.verdicts.items()}
        observables = {name: values[rows] for name, values in self.observables.items()}
        return Collected(self.rows.take(rows), observables, verdicts)


def joined(
    parts: Sequence[Collected], observables: Sequence[str], models: Iterable[str]
) -> Collected:
    if len(parts) == 1:
        return parts[0]
    none = Verdicts(_NO_ROWS.weight, _NO_ROWS.sample)
    values = [[part.observables[name] for name in observables] for part in parts]
    return Collected(
        PerRow(*_columns([part.rows for part in parts], _NO_ROWS)),
        dict(zip(observables, _columns(values, [_NO_ROWS.weight] * len(observables)), strict=True)),
        {name: Verdicts(*_columns([p.verdicts[name] for p in parts], none)) for name in models},
        overlapping=any(part.overlapping for part in parts),
    )


def _columns(parts: Sequence[Sequence[Any]], empty: Sequence[Any]) -> list[Any]:
    return [np.concatenate(each, dtype=each[0].dtype) for each in zip(empty, *parts, strict=True)]
