"""The training, validation and test events of each cross-validation fold."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from hepclass.arrays import Bools, Ints
from hepclass.data.events import Events
from hepclass.files import digest
from hepclass.folds import FoldRule

UNUSED = -1


class FoldRows(NamedTuple):
    train: Ints
    validation: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Partition:
    """A fold for each event, or UNUSED for one that must not be used."""

    fold: Ints
    validation: Bools
    n_folds: int

    @property
    def used(self) -> Bools:
        return np.asarray(self.fold != UNUSED)

    def rows(self, events: Events, fold: int) -> FoldRows:
        test = self.fold == fold
        learnt = self.used & ~test & events.trainable
        masks = (learnt & ~self.validation, learnt & self.validation, test)
        return FoldRows(*map(np.flatnonzero, masks))

    def only(self, wanted: Bools) -> Self:
        return replace(self, fold=np.where(wanted, self.fold, np.int16(UNUSED)))

    def one_event_each(self, events: Events) -> Self:
        """The same events for leave-one-out. Rows with one identity are left out together."""
        identities, label = np.unique(events.identity[self.used], return_inverse=True)
        fold = np.full(len(events), UNUSED)
        fold[self.used] = label
        return replace(self, fold=fold, n_folds=len(identities))


def hashed_partition(
    events: Events,
    used: Bools,
    n_folds: int,
    *,
    purpose: Literal["cv", "search"],
    seed: int,
) -> Partition:
    """Folds by identity, so that an event's candidates stay together and row order plays no part.

    Each `purpose` has its own hash, independent of the split's: inner folds are then even.
    """
    salt = int(digest([purpose, seed])[:8], 16)
    rule = FoldRule(n_folds=n_folds, seed=salt)
    fold = rule.fold_of(events.identity)
    validation = rule.validation_of(events.identity, fold)
    return Partition(fold, validation, n_folds).only(used)


def redrawn(events: Events, rows: Ints, random: np.random.Generator) -> Ints:
    """As many events drawn with replacement, each with all its candidates."""
    identities, label = np.unique(events.identity[rows], return_inverse=True)
    count = len(identities)
    copies = np.bincount(random.integers(max(count, 1), size=count), minlength=count)
    return np.repeat(rows, copies[label])
