"""Events that a variation moves between bins. They make the bins' errors cancel."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hepclass.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Migrations:
    """Σw·w′ for the few pairs of bins that have any. A full matrix for each variation is large."""

    bins: int = 0
    pair: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """source × bins + target"""
    size: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        pair = np.flatnonzero(matrix)
        return cls(len(matrix), pair, matrix.ravel()[pair])

    def __add__(self, other: "Migrations") -> "Migrations":
        if not (self.pair.size and other.pair.size):
            return self if self.pair.size else other
        pair, index = np.unique(np.append(self.pair, other.pair), return_inverse=True)
        size = np.bincount(index, np.append(self.size, other.size))
        return Migrations(self.bins, pair, np.asarray(size, np.float64))

    def __mul__(self, factor: float) -> "Migrations":
        return Migrations(self.bins, self.pair, self.size * factor)

    def covariance(self, variances: Floats) -> Floats:
        """Of the bins' shifts."""
        if not self.pair.size:
            return np.diag(variances)
        matrix = self._matrix()
        return np.asarray(np.diag(variances) - matrix - matrix.T)

    def in_bins(self, bins: Bools) -> "Migrations":
        return Migrations.of(self._matrix()[np.ix_(bins, bins)]) if self.pair.size else self

    def _matrix(self) -> Floats:
        return np.bincount(self.pair, self.size, self.bins**2).reshape(self.bins, -1).astype("f8")
