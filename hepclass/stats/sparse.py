"""What a background with few, heavy events could hide where it has none.

Σw² is zero in a bin without events, however many the process should have there. So its variance is
taken from the yield that it is expected to have. That takes an assumption about its tail: the
logarithm of its ratio to the lighter backgrounds goes on as among its events of highest score, in a
line or a parabola, and its ratio to the signal does not rise. The curve's error is averaged over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Bools, Floats, Ints
from hepclass.stats.regions import BinFinder, Region, Rows, first_bins

# The score is cut into cells at these shares of the signal, and below it of the background's rows.
_CELL_SHARES = special.ndtr(np.arange(-3.0, 2.6, 0.25))
# Events this many times heavier than others can hide behind them. Lighter ones cannot.
_HEAVIER = 3.0
_WEIGHT_DECADES = 4
# With this many events of its own in a bin, a process shows its variance.
_ENOUGH_EVENTS = 10.0
_TAIL_EVENTS = 60.0
_SLOPES = np.arange(-12.0, 4.01, 0.1)
# A Gaussian twice as wide as the lighter backgrounds has a curvature of 0.75.
_CURVATURES = np.linspace(0.0, 0.8, 9)
# The prediction for a category weighs as much as this many of its own events.
_PRIOR_EVENTS = 2.0
# Where far less than one event is expected and none is seen, the error is the missing yield
# itself, and no longer a fluctuation. This multiple of its square covers it in all bins together.
_BIAS_MARGIN = 30.0


class Components(NamedTuple):
    """Background events by sample and decade of weight, so that each part has one weight."""

    of_row: Ints
    sample: Ints
    weight: Floats

    @property
    def lighter(self) -> Bools:
        """(components, components): those that each can hide behind."""
        return np.asarray(_HEAVIER * self.weight <= self.weight[:, None])


def components_of(sample: Ints, size: Floats) -> Components:
    """`size` is the magnitude of each row's weight, and must be positive."""
    heaviest = np.zeros(sample.max(initial=0) + 1)
    np.maximum.at(heaviest, sample, size)
    decade = np.minimum(np.log10(heaviest[sample] / size), _WEIGHT_DECADES - 1).astype(np.intp)
    slot = sample.astype(np.intp) * _WEIGHT_DECADES + decade
    sums, squares = np.bincount(slot, size), np.bincount(slot, size**2)
    used = np.flatnonzero(sums)
    index = np.cumsum(sums > 0) - 1
    return Components(index[slot], used // _WEIGHT_DECADES, squares[used] / sums[used])


def tilted_shares(
    counts: Floats, base: Floats, position: Floats, steepest: float, *, curved: bool = False
) -> Floats:
    """The expected shares of `counts`, if their log ratio to `base` is a line in `position`.

    It is the mean over slopes up to `steepest`, each weighted by its likelihood and by a Cauchy
    prior around zero. A `curved` line may also bend upwards, until it has that slope.
    Its far tail is then so uncertain that a value between the mean and the RMS is taken.

    >>> tilted_shares(np.array([900.0, 100.0, 0.0]), np.ones(3), np.arange(3.0), 0).round(2)
    array([0.91, 0.08, 0.01])
    """
    steepest = max(steepest, 0) + 1e-9
    first = _SLOPES[steepest >= _SLOPES][:, None, None]
    curvature = _CURVATURES[:, None] if curved else np.zeros((1, 1))
    middle = (position[1:] + position[:-1]) / 2 - position[0]
    rises = np.minimum(first + curvature * middle, steepest) * np.diff(position)
    log_ratio = np.pad(rises.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    log_shares = special.log_softmax(np.log(base) + log_ratio, axis=2)
    posterior = special.softmax(log_shares @ counts - np.log1p(first[:, :, 0] ** 2))
    mean, square = (np.tensordot(posterior, np.exp(power * log_shares), 2) for power in (1, 2))
    return np.asarray(np.sqrt(mean * np.sqrt(square)) if curved else mean)


def hidden_variance(weight: Floats, expected: Floats, seen: Floats) -> Floats:
    """(components, bins): what to add to Σw², given expected and seen numbers of events."""
    wanted = expected * np.minimum(1, _BIAS_MARGIN * expected)
    missing = np.maximum(wanted - seen, 0) * (seen < _ENOUGH_EVENTS)
    return np.asarray(weight[:, None] ** 2 * missing)


class Counts(NamedTuple):
    """Numbers of simulated events, as (components, bins)."""

    expected: Floats
    seen: Floats


@dataclass(frozen=True, eq=False)
class Tails:
    """The background's events, with the magnitudes of their weights, and the signal's scores."""

    rows: Rows
    """Also those in no category, which tell where a process lies."""
    components: Components
    signal_scores: Floats
    """In increasing order."""
    n_folds: int
    in_signal_region: Bools

    @cached_property
    def _edges(self) -> Floats:
        of_signal, of_background = (
            np.quantile(scores, _CELL_SHARES, method="lower")
            for scores in (self.signal_scores, self.rows.score)
        )
        return np.union1d(of_background[of_background < of_signal[2]], of_signal[2:])

    @cached_property
    def _position(self) -> Floats:
        """Each cell's place on a scale on which signal and background are about unit Gaussians."""
        counts = np.bincount(self._cell, minlength=len(self._edges) + 1) + 0.5
        shares = np.array([self._signal_shares, counts / counts.sum()])
        rank = shares.cumsum(axis=1) - shares / 2
        known = np.minimum(rank[:, :-1], 1 - rank[:, 1:]) ** 2
        steps = np.average(np.diff(special.ndtri(rank)), axis=0, weights=known)
        return np.append(0.0, steps.cumsum())

    @cached_property
    def _cell(self) -> Ints:
        return np.searchsorted(self._edges, self.rows.score, side="right")

    @cached_property
    def _signal_shares(self) -> Floats:
        below = np.searchsorted(self.signal_scores, self._edges)
        counts = np.diff([0, *below, len(self.signal_scores)]) + 0.5
        return np.asarray(counts / counts.sum())

    def _sums(self, rows: Bools | slice, *axes: tuple[Ints, int]) -> Floats:
        """Σ|w| by component, and by each of the axes, given as indices and their number."""
        by_component = self.components.of_row, len(self.components.weight)
        index, shape = zip(by_component, *axes, strict=True)
        slot = np.ravel_multi_index([each[rows] for each in index], shape)
        return np.bincount(slot, self.rows.weight[rows], np.prod(shape)).reshape(shape)

    @cached_property
    def _by_fold(self) -> Floats:
        cells = (self._cell, len(self._edges) + 1)
        return self._sums(slice(None), (self.rows.fold, self.n_folds), cells)

    def _ratios(self, folds: Bools) -> Floats:
        """(components, cells): the expected number of events per unit yield of lighter ones."""
        sums, share = self._by_fold[:, folds].sum(axis=1), self._signal_shares
        position = self._position
        light, counts = self.components.lighter @ sums, sums / self.components.weight[:, None]
        ratios = np.zeros_like(sums)
        for index in np.flatnonzero(light.any(axis=1)):
            base, own = light[index] + 1e-4 * light[index].sum() * share, counts[index]
            above = np.cumsum(own[::-1])[::-1]
            tail = slice(min(max(int((above >= _TAIL_EVENTS).sum()) - 1, 0), len(own) - 2), None)
            known = np.minimum(share, base / base.sum()) ** 0.5
            slope = np.polyfit(position, np.log(share / base), 1, w=known)[0]  # That of the signal.
            shares = tilted_shares(own[tail], base[tail], position[tail], slope, curved=True)
            ratios[index] = np.append(own[: tail.start], (own[tail].sum() + 1) * shares) / base
        return np.asarray(ratios)

    def in_bins(self, regions: Sequence[Region], folds: Bools, signal: Floats) -> Counts:
        """In the bins of a fit, which hold this signal."""
        first, place = first_bins(regions), BinFinder(regions)(self.rows)
        inside = folds[self.rows.fold] & (place >= 0)
        sums = self._sums(inside, (self._cell, len(self._edges) + 1), (place, int(first[-1])))
        light = np.tensordot(self.components.lighter, sums, 1)
        expected = np.einsum("ck,ckb->cb", self._ratios(folds), light)
        seen = sums.sum(axis=1) / self.components.weight[:, None]
        category = np.repeat([each.category for each in regions], np.diff(first))
        for own in (category == each for each in np.unique(category)):
            expected[:, own] *= _update(expected[:, own].sum(axis=1), seen[:, own].sum(axis=1))
        # The score says nothing about another observable, so that gets a slope of its own.
        purity = np.log(np.maximum(signal, 1e-300) / np.maximum(sums.sum(axis=(0, 1)), 1e-100))
        for region, bins in zip(regions, map(slice, first, first[1:]), strict=True):
            if not region.follows_score and bins.stop > bins.start + 1:
                position = np.maximum(purity[bins] - purity[bins].max(), -5)
                for own, counts in zip(expected[:, bins], seen[:, bins], strict=True):
                    own[:] = own.sum() * tilted_shares(counts, own + 1e-300, position, 1.0)
        return Counts(expected, seen)

    def above_cuts(self, cuts: Floats, folds: Bools) -> Counts:
        """In the signal regions of some folds, at or above each cut, as (components, folds, cuts).

        The cuts must increase from −∞.
        """
        edges = np.union1d(cuts, self._edges)
        step = np.searchsorted(edges, self.rows.score, side="right") - 1
        inside = self.in_signal_region & folds[self.rows.fold]
        sums = self._sums(inside, (self.rows.fold, self.n_folds), (step, len(edges)))
        ratios = self._ratios(folds)[:, None, np.searchsorted(self._edges, edges, side="right")]
        expected = ratios * np.tensordot(self.components.lighter, sums, 1)
        seen = sums / self.components.weight[:, None, None]
        expected *= _update(expected.sum(axis=(1, 2)), seen.sum(axis=(1, 2)))[:, None]
        places = np.searchsorted(edges, cuts)
        return Counts(
            *(each[..., ::-1].cumsum(axis=2)[..., ::-1][..., places] for each in (expected, seen))
        )


def _update(expected: Floats, seen: Floats) -> Floats:
    """The factor that brings each component's prediction for a category towards what it has."""
    return np.asarray((seen + _PRIOR_EVENTS) / (expected + _PRIOR_EVENTS))[:, None]


def tails_of(rows: Rows, signal: Bools, in_signal_region: Bools, n_folds: int) -> Tails | None:
    """None if no background events are much heavier than others."""
    used = ~signal & (rows.weight != 0)
    size = np.abs(rows.weight[used])
    if not (signal.any() and size.size) or size.max() < _HEAVIER * size.min():
        return None
    components = components_of(rows.sample[used], size)
    if not components.lighter.any():
        return None
    background = rows.take(used)._replace(weight=size)
    return Tails(
        background, components, np.sort(rows.score[signal]), n_folds, in_signal_region[used]
    )
