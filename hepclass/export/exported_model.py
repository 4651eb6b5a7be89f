"""The model that every format is given, and the file content that a format returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32
from hepclass.errors import InputError
from hepclass.export.names import identifiers
from hepclass.expressions.expression import Expression
from hepclass.predictors.model import Model
from hepclass.recipe import CompiledRecipe


class UnsupportedError(InputError):
    """The format cannot represent the model. The message says why."""


class ExportContent(NamedTuple):
    """The bytes of one exported file, and the formula that turns its output into the score."""

    content: bytes
    score: str


@dataclass(frozen=True)
class ExportedModel:
    """A model to export. `name` is the identifier that it gets in the exported code."""

    model: Model
    recipe: CompiledRecipe
    name: str
    missing_as: float | None
    """What callers pass for a missing value, in place of the model's own sentinels."""
    probe_features: Floats32
    probe_spectator: Floats

    @cached_property
    def inputs(self) -> list[str]:
        """The features' names in the export. One with an offset ends in `_shifted`."""
        shifted = self.recipe.recipe.offsets
        names = (f"{name}_shifted" if name in shifted else name for name in self.recipe.features)
        return identifiers(names, taken=["fold", "score"])

    @cached_property
    def offsets(self) -> Floats:
        offsets = self.recipe.recipe.offsets
        return np.array([offsets.get(name, 0.0) for name in self.recipe.features])

    @cached_property
    def sometimes_missing(self) -> list[int]:
        """Indices of the features that were missing in training. The probes include each case."""
        return [int(index) for index in np.flatnonzero(np.isnan(self.probe_features).any(axis=0))]

    def _sentinels(self, variable: Expression) -> Floats:
        if self.missing_as is None:
            own = variable.missing
            given = [*own.everywhere, *own.in_result, *own.copied_by(variable.tree)]
        else:
            given = [self.missing_as]
        return np.array([value for value in dict.fromkeys(given) if not np.isnan(value)])

    @cached_property
    def sentinels(self) -> list[Floats32]:
        """For each feature, the numbers that callers may pass for a missing value."""
        sentinels = []
        for feature, offset in zip(self.recipe.features.values(), self.offsets, strict=True):
            own = self._sentinels(feature)
            # Callers subtract the offset from a sentinel too, but may not from `missing_as`.
            both = [*(own if self.missing_as is not None else ()), *(own - offset)]
            with np.errstate(over="ignore"):
                sentinels.append(np.array(list(dict.fromkeys(both)), np.float32))
        return sentinels

    @cached_property
    def finite_sentinels(self) -> list[Floats32]:
        """The sentinels without the infinite ones, which a tree cannot cut on."""
        return [own[np.isfinite(own)] for own in self.sentinels]

    @cached_property
    def sentinel_table(self) -> Floats32:
        """The sentinels with one column for each feature, padded with NaN."""
        return _padded(self.sentinels).astype(np.float32)

    def is_sentinel(self, features: Floats32) -> Bools:
        return np.asarray((features[:, None] == self.sentinel_table).any(axis=1))

    @cached_property
    def spectator_sentinels(self) -> Floats:
        """A column for each spectator, padded with NaN.

        Each is there as a double and as a float, since a file may store the spectator either way.
        """
        sentinels = (
            self._sentinels(self.recipe.spectators[name]) for name in self.model.spectators
        )
        with np.errstate(over="ignore"):
            return _padded([np.union1d(own, own.astype(np.float32)) for own in sentinels])

    @property
    def fold_inputs(self) -> list[str]:
        """The expressions or columns that decide an event's fold, in order."""
        if self.recipe.fold_expression is not None:
            return sorted(self.recipe.fold_expression.columns)
        return self.recipe.recipe.event_id or self.recipe.identity_columns


def _padded(columns: Sequence[Floats | Floats32]) -> Floats:
    table = np.full((max(map(len, columns), default=0), len(columns)), np.nan)
    for column, own in zip(table.T, columns, strict=True):
        column[: len(own)] = own
    return table
