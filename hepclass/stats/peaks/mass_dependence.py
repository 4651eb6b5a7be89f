"""Keeping the score from following the mass, which could shape the background into a peak.

The sidebands cannot show what a score does inside the window. But they do show whether its inputs
say anything about the mass, and a score made of inputs that say nothing cannot follow it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from hepclass.arrays import Bools, Floats, Ints
from hepclass.metrics.independence import unit_ranks
from hepclass.stats.binning import missing_lowest
from hepclass.stats.peaks.momenta import mass_terms, named_momenta

# Features may explain this share of the mass's variance. That bends the background only gently.
_HARMLESS = 0.05
# Within the peak, features such as a mass resolution tell something. More is the mass itself.
_HARMLESS_IN_SIGNAL = 0.5
_ALPHA = 3e-5
FEWEST_ROWS, _MOST_ROWS = 50, 8000
_MOST_PARTNERS = 8
_SIGNAL_LIKE_SHARES = (0.1, 0.01)
_NEAREST_SHARES = (1 / 4, 1 / 16)
_PASSING_SHARES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
_MOST_ENHANCEMENT, _SIGNIFICANT = 1.4, 4.0

Dependency = Literal["alone", "together", "constant"]


class MassSample(NamedTuple):
    features: Floats
    mass: Floats

    def take(self, rows: Bools | Ints | slice) -> "MassSample":
        return MassSample(self.features[rows], self.mass[rows])


def following_features(
    sidebands: MassSample, signal: MassSample, names: Sequence[str] = ()
) -> dict[int, Dependency]:
    """The columns to leave out, so that the others say next to nothing about the mass.

    Features are admitted one by one, the most separating first. Each is tested alone and with
    those before it, in all sideband events and in the signal-like ones. `signal` is in the window.
    The `names` tell which features are components of one momentum.
    """
    centre, width = float(np.median(signal.mass)), sidebands.features.shape[1]
    found: dict[int, Dependency] = {}
    in_signal = _Regression(signal.take(slice(_MOST_ROWS)), centre, _HARMLESS_IN_SIGNAL)
    every = _Regression(sidebands.take(slice(_MOST_ROWS)), centre, _HARMLESS)
    for column in range(width):
        values, in_peak = (np.unique(each.features[:, column]) for each in (sidebands, signal))
        if len(values) == 1 and not np.array_equal(values, in_peak, equal_nan=True):
            found[column] = "constant"
        elif every.follows_alone(column) or in_signal.follows_alone(column):
            found[column] = "alone"
    power = _separation(sidebands.features, signal.features)[0]
    for column in every.telling_directions(names, power):
        found.setdefault(column, "together")
    kept = [column for column in range(width) if column not in found]
    power, likeness = _separation(sidebands.features[:, kept], signal.features[:, kept])
    order = np.argsort(-likeness, kind="stable")
    subsets = (order[: int(share * len(order))][:_MOST_ROWS] for share in _SIGNAL_LIKE_SHARES)
    tests = [every, *(_Regression(sidebands.take(rows), centre, _HARMLESS) for rows in subsets)]
    for column in (kept[index] for index in np.argsort(-power, kind="stable")):
        if any(test.follows_alone(column) for test in tests[1:]):
            found[column] = "alone"
        elif any([test.follows_with_admitted(column) for test in tests]):  # noqa: C419
            found[column] = "together"
        else:
            for test in tests:
                test.admit(column)
    return dict(sorted(found.items()))


def hottest_window(
    score: Floats, mass: Floats, cores: Sequence[tuple[float, float]]
) -> tuple[float, float]:
    """The window of a scan in which the data most often have high scores.

    `cores` are the means and widths of its simulated peaks. A real peak would count as background,
    so choices that are made on the data leave this window out, as they do that of a single peak.
    """
    means, widths = np.array(sorted(cores)).T
    centres = np.linspace(means[0], means[-1], 2 + int(2 * np.ptp(means) / widths.min()))
    reach = np.outer(np.interp(centres, means, widths), [-1, 1])
    order, excess = np.argsort(mass), np.zeros(len(centres))
    ends = np.searchsorted(mass[order], centres[:, None] + 1.5 * reach)
    for share in _SIGNAL_LIKE_SHARES:
        passing = np.r_[0, np.cumsum(score[order] > np.quantile(score, 1 - share))]
        seen, expected = np.diff(passing[ends])[:, 0], np.diff(ends)[:, 0] * share
        excess = np.maximum(excess, (seen - expected) / np.sqrt(expected + 1))
    low, high = (centres[excess.argmax()] + 3 * reach[excess.argmax()]).tolist()
    return low, high


def rough_score(data: MassSample, signal: MassSample) -> Floats:
    """How signal-like the data are, before any training, by features with no clear trend."""
    ranks = _ranks(data.mass)
    trends = np.array([abs(_ranks(each) @ ranks) for each in data.features.T])
    kept = trends < 0.2 * ranks @ ranks
    return _separation(data.features[:, kept], signal.features[:, kept])[1]


def _ranks(values: Floats) -> Floats:
    """From −1 to 1, and 0 where the value is missing."""
    return 2 * unit_ranks(values) - 1


def _log(values: Floats) -> Floats:
    size = np.abs(values)
    return np.asarray(np.log(size + 1e-3 * np.median(size) + 1e-30))


def _own_terms(values: Floats) -> Floats:
    """Sums and products of features become linear in the values and their logarithms."""
    filled = np.nan_to_num(values)
    shapes = legvander(_ranks(values), 4)[:, 1:]
    return np.column_stack([shapes, filled, filled**2, _log(filled), np.isnan(values)])


def _pair_terms(one: Floats, other: Floats) -> Floats:
    """What invariant masses are made of: products, opening angles and transverse momenta."""
    one, other = np.nan_to_num(one), np.nan_to_num(other)
    apart = np.abs(one - other)
    return np.column_stack([one * other, apart, _log(apart), _log(np.hypot(one, other))])


def _orthonormal(terms: Floats, before: Floats | None = None) -> Floats:
    """Columns of mean 0 that span what the terms add to the orthonormal columns `before`."""
    terms = terms - terms.mean(axis=0)
    terms = terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-150)
    if before is not None:
        terms = terms - before @ (before.T @ terms)
    sizes, directions = np.linalg.eigh(terms.T @ terms)
    return np.asarray(terms @ (directions[:, sizes > 1e-11] / np.sqrt(sizes[sizes > 1e-11])))


def _separation(sidebands: Floats, signal: Floats) -> tuple[Floats, Floats]:
    """How well each feature tells the classes apart, and how signal-like each sideband row is."""
    power, likeness = np.zeros(sidebands.shape[1]), np.zeros(len(sidebands))
    for column, (own, other) in enumerate(zip(sidebands.T, signal.T, strict=True)):
        known = np.append(other[np.isfinite(other)], 0)
        edges = np.unique(np.quantile(known, [0.02, 0.1, 0.3, 0.5, 0.7, 0.9]))
        index = [np.where(np.isnan(v), 7, np.searchsorted(edges, v)) for v in (own, other)]
        b, s = ((np.bincount(each, minlength=8) + 1) / (len(each) + 8) for each in index)
        power[column] = np.sum((s - b) ** 2 / (s + b))
        likeness += np.log(s / b)[index[0]]
    return power, likeness


class _Regression:
    """Least squares of the mass, and of the distance from the peak, on functions of features."""

    def __init__(self, sample: MassSample, centre: float, harmless: float) -> None:
        self._features, mass = sample
        self._admitted: list[int] = []
        self._terms: dict[int, Floats] = {}
        # Ever more terms of the admitted features, since few rows can test only a few.
        self._bases = [np.empty((len(mass), 0))] * 3
        self._proposed = self._bases
        self._usable = len(mass) >= FEWEST_ROWS and bool(np.ptp(mass) > 0)
        if not self._usable:
            return
        low, high = np.quantile(np.nan_to_num(self._features), [0.1, 0.9], axis=0)
        self._spreads = np.log(high - low + 1e-30)
        distance = _ranks(np.abs(mass - centre))
        # A flag on a few rows is too far from Gaussian for the F-test.
        nearest = (distance < -0.8) & (len(mass) >= 10 * FEWEST_ROWS)
        targets = np.column_stack([mass, distance, nearest])
        targets -= targets.mean(axis=0)
        self._targets = targets / np.maximum(np.linalg.norm(targets, axis=0), 1e-150)
        # One sideband shows only a part of the way that a feature moves until it reaches the peak.
        self._harmless = harmless * np.array([mass.var() / np.mean((mass - centre) ** 2), 1, 1])

    def follows_alone(self, column: int) -> bool:
        return self._usable and self._follows(self._own(column), self._bases[0][:, :0])

    def follows_with_admitted(self, column: int) -> bool:
        if not self._usable:
            return False
        own, values = self._own(column), self._features[:, column]
        # Components of momenta, and angles, have spreads like those of their own kind.
        unlike = np.abs(self._spreads[self._admitted] - self._spreads[column])
        partners = [self._admitted[index] for index in np.argsort(unlike)[:_MOST_PARTNERS]]
        pairs = [_pair_terms(values, self._features[:, other]) for other in partners]
        filled = np.nan_to_num(values)
        terms = (np.column_stack([filled, _log(filled)]), own, np.column_stack([own, *pairs]))
        self._proposed = [
            _orthonormal(new, basis)
            if 3 * (new.shape[1] + basis.shape[1]) < len(own)
            else own[:, :0]
            for new, basis in zip(terms, self._bases, strict=True)
        ]
        return any(map(self._follows, self._proposed, self._bases))

    def admit(self, column: int) -> None:
        """The feature that was last tested with the admitted ones."""
        self._admitted.append(column)
        self._bases = [
            np.column_stack(both) for both in zip(self._bases, self._proposed, strict=True)
        ]

    def telling_directions(self, names: Sequence[str], power: Floats) -> Iterator[int]:
        """The columns of the momenta that give the mass with more separating momenta.

        In a boosted decay the mass is a small difference of large terms, which a regression on
        the components misses.
        """
        admitted: list[Floats] = []
        basis = none = self._bases[0][:, :0]
        momenta = sorted(named_momenta(names), key=lambda each: -power[list(each.columns)].sum())
        for momentum in momenta if self._usable else ():
            vectors = momentum.vectors(self._features)
            pairs = [_orthonormal(mass_terms(vectors, other)) for other in admitted]
            added = _orthonormal(np.column_stack(pairs), basis) if pairs else none
            if 3 * (added.shape[1] + basis.shape[1]) >= len(basis):
                added = none
            if self._follows(added, basis) or any(self._follows(each, none) for each in pairs):
                yield from momentum.direction
            else:
                admitted.append(vectors)
                basis = np.column_stack([basis, added])

    def _own(self, column: int) -> Floats:
        if column not in self._terms:
            self._terms[column] = _orthonormal(_own_terms(self._features[:, column]))
        return self._terms[column]

    def _follows(self, new: Floats, before: Floats) -> bool:
        """Whether the new terms add significantly, and all together explain too much."""
        if not (added := new.shape[1]):
            return False
        gain, earlier = (np.sum((each.T @ self._targets) ** 2, axis=0) for each in (new, before))
        left = np.maximum(1 - gain - earlier, 1e-12)
        freedom = len(new) - 1 - added - before.shape[1]
        p = special.fdtrc(added, freedom, gain / added / (left / freedom))
        explained = 1 - left * (len(new) - 1) / freedom
        return bool(((p < _ALPHA) & (explained > self._harmless)).any())


def enhancement_near_window(score: Floats, mass: Floats, centre: float) -> float | None:
    """How many times more often sideband events pass a cut next to the window than further out.

    None unless that is both significant and large. The two sides are averaged, so that a slope,
    which the fit describes, does not count.
    """
    sides = [side for side in (mass < centre, mass >= centre) if side.sum() >= FEWEST_ROWS]
    distance, found = np.abs(mass - centre), []
    score = missing_lowest(score)
    for cut in np.quantile(score, 1 - np.array(_PASSING_SHARES), method="lower") if sides else ():
        for share in _NEAREST_SHARES:
            odds = [_log_odds(score[side] > cut, distance[side], share) for side in sides]
            mean, variance = np.mean(odds, axis=0) / [1, len(sides)]
            if mean > max(math.log(_MOST_ENHANCEMENT), _SIGNIFICANT * math.sqrt(variance)):
                found.append(math.exp(mean))
    return max(found, default=None)


def _log_odds(passes: Bools, distance: Floats, share: float) -> tuple[float, float]:
    """The log odds ratio of the nearest events against the others, and its variance."""
    near = distance <= np.quantile(distance, share)
    table = np.bincount(2 * near + passes, minlength=4) + 0.5
    return float(np.log(table) @ [1, -1, -1, 1]), float(np.sum(1 / table))
