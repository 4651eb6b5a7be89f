"""Categories of the score for a peak, each chosen on other folds than it is applied to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.metrics.ranking import rank
from hepclass.stats.merit import asimov_z, punzi

# Counting within ±1.4σ, which holds 84% of a Gaussian, comes closest to the fit.
COUNTED_WIDTHS, _COUNTED_SHARE = 2.8, 0.84
_EFFICIENCIES = np.r_[0.995, 0.99, np.linspace(0.975, 0.025, 39)]
_MULTIPLES = np.array([1.1, 2.5, 6, 15])
# Keeping all background costs this share of the merit, so that events that add nothing are cut.
_COST = 0.03


class PeakRows(NamedTuple):
    """Rows as one model scores them."""

    mass: Floats
    weight: Floats
    fold: Ints
    score: Floats

    def take(self, rows: Bools) -> "PeakRows":
        return PeakRows._make(each[rows] for each in self)


@dataclass(frozen=True)
class CutRule:
    categories: int
    fewest: float
    """The fewest sideband events that a category may have."""
    transfer: float
    """The background under the peak for each sideband event."""
    punzi_sigma: float | None = None
    """If given, Punzi's figure takes the place of the expected Z."""

    def merit(self, signal: Floats, sidebands: Floats) -> Floats:
        """It adds up over categories. One more event keeps a downward fluctuation from winning."""
        signal, background = _COUNTED_SHARE * np.maximum(signal, 0), self.transfer * (sidebands + 1)
        if self.punzi_sigma:
            return punzi(signal, background, self.punzi_sigma)
        return asimov_z(signal, background, background / np.sqrt(sidebands + 1)) ** 2


def choose_cuts(signal: PeakRows, sidebands: PeakRows, folds: int, rule: CutRule) -> Floats:
    """(folds, categories): each category's lowest score, rising."""
    cuts = np.full((folds, rule.categories), np.inf)
    for fold in range(folds):
        ranked = [rank(r.score, r.weight, where=r.fold != fold) for r in (signal, sidebands)]
        # A strong classifier runs out of background before it loses any signal.
        few = np.minimum(max(rule.fewest, 1) * _MULTIPLES / sidebands.weight.sum(), 1)
        grid = np.unique(np.r_[-np.inf, ranked[0].cut_for(_EFFICIENCIES), ranked[1].cut_for(few)])
        s, b = (np.r_[r.efficiency(grid), 0] * r.total * folds / (folds - 1) for r in ranked)
        chosen = grid[_best_partition(s, b, rule)]
        # The tightest categories of all folds are the same category.
        cuts[fold] = np.r_[[chosen[0]] * (rule.categories - len(chosen)), chosen]
    return cuts[:, np.r_[(cuts[:, 1:] > cuts[:, :-1]).any(axis=0), True]]


def _best_partition(signal: Floats, sidebands: Floats, rule: CutRule) -> list[int]:
    """The lowest cut of each category, by dynamic programming. The yields are above each cut."""
    inside = sidebands[:, None] - sidebands
    gain = rule.merit(signal[:, None] - signal, np.maximum(inside, 0))
    allowed = np.triu(inside >= rule.fewest, 1)
    allowed[0, -1] = True
    gain = np.where(allowed, gain, -np.inf)[:-1]
    best, paths = gain[:, -1], [[start] for start in range(len(gain))]
    for _ in range(rule.categories - 1):
        split = gain[:, :-1] + best
        following, better = split.argmax(axis=1), split.max(axis=1) > best
        paths = [[i, *paths[following[i]]] if better[i] else paths[i] for i in range(len(best))]
        best = np.maximum(best, split.max(axis=1))
    return paths[int(np.argmax(best - _COST * best.max() * sidebands[:-1] / sidebands[0]))]


def category_of(score: Floats, fold: Ints, cuts: Floats) -> Ints:
    """From 0 for the lowest scores, and −1 for an event that fails every cut.

    >>> cuts = np.array([[0.2, 0.6], [0.2, 0.5]])
    >>> category_of(np.array([0.1, 0.5, 0.5]), np.array([0, 0, 1]), cuts)
    array([-1,  0,  1])
    """
    return np.asarray(np.sum(score[:, None] >= cuts[fold], axis=1) - 1)
