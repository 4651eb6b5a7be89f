"""Parts of a sample that are the same events under any variation."""

from typing import NamedTuple

import numpy as np

from hepclass import folds
from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.data.selected import Selected

_SALT = 0xE7037ED1A0B428DB


class Subset(NamedTuple):
    """The events of some folds, and a share of those that their identity picks."""

    folds: tuple[int, ...]
    share: float = 1.0

    def holds(self, fold: Ints, identity: Hashes) -> Bools:
        inside = np.isin(fold, self.folds)
        return inside if self.share == 1 else inside & (uniform(identity) < self.share)

    def of(self, chunk: Selected) -> Selected:
        inside = self.holds(chunk.fold, chunk.identity)
        return chunk if inside.all() else chunk.take(np.flatnonzero(inside))


def uniform(identity: Hashes) -> Floats:
    """A number in [0, 1) for each event, which is independent of its fold."""
    return folds.uniform(identity, _SALT)
