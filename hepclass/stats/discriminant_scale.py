"""A discriminant's scale from 0 to 1, on which equal bins lose little."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats

STEPS = 36
# Above this ratio of signal to background, the score is cut into slices with some steps each.
_PURE = 0.7
_SLICE_STEPS, _MOST_SLICES, _LEAST_SHARE = 3, 6, 0.1
# Keeps a slice's events off the edges that it shares with its neighbours.
_INSET = 1e-4


class Scale(NamedTuple):
    """For each slice of the margin, the weights f at which the steps begin, and their levels."""

    slices: Floats
    weights: Floats
    levels: Floats


def pure_slices(signal_margins: Floats, prior: float) -> Floats:
    """Margins that cut the events of high purity into slices with equal shares of the signal.

    The weight f measures μ. A discovery rests on ln(1 + s/b), which differs from it where s > b,
    and on keeping those events apart from any that f ranks high only to measure a nuisance.
    """
    pure = float(np.mean(signal_margins + prior > np.log(_PURE)))
    count = min(int(pure / _LEAST_SHARE + 0.5), _MOST_SLICES)
    shares = 1 - pure * np.arange(count, 0, -1) / max(count, 1)
    return np.unique(np.quantile(signal_margins, shares).round(2))


def scale_for_bins(
    f: Floats, margin: Floats, weight: Floats, signal: Bools, slices: Floats
) -> Scale:
    steps = [STEPS - _SLICE_STEPS * len(slices), *[_SLICE_STEPS] * len(slices)]
    ends, row = np.cumsum([0, *steps]) / STEPS, np.searchsorted(slices, margin, side="right")
    weights, levels = np.empty((2, len(steps), STEPS + 1))
    for at, count in enumerate(steps):
        # Each edge of a step is a knot, and the spare knots lie within the first step.
        shares = (
            np.append(np.linspace(0, 1, STEPS - count + 2)[:-1], np.arange(1, count + 1)) / count
        )
        own = row == at if (signal & (row == at)).any() else np.ones(len(f), dtype=bool)
        knots, reached = _spread(f[own], np.abs(weight[own]), signal[own], bulk=not at)
        rise = 1e-9 * (1 + np.abs(knots).max()) * np.arange(STEPS + 1)
        weights[at] = np.interp(shares.astype(float), reached, knots) + rise
        levels[at] = ends[at] + shares * (ends[at + 1] - ends[at])
        levels[at, [0, -1]] += _INSET, -_INSET
    return Scale(slices, weights, levels)


def _spread(f: Floats, size: Floats, signal: Bools, *, bulk: bool) -> tuple[Floats, Floats]:
    """Some values of f, and how much of the range from 0 to 1 lies below each.

    The range shares out the signal. In the `bulk`, half of it goes as the cube root of the density
    of events instead, which keeps most of the variance of f and so resolves both tails.
    """
    order = np.argsort(f)
    f, size, signal = f[order], size[order], signal[order]
    tail = np.geomspace(min(20 / len(f), 0.01), 0.5, 30)
    of_signal = np.flatnonzero(signal)[np.linspace(0, signal.sum() - 1, 21)[1:-1].astype(np.intp)]
    ranks = (np.concatenate([tail, 1 - tail]) * (len(f) - 1)).astype(np.intp)
    knots = np.unique(f[np.concatenate([ranks, of_signal])])
    if len(knots) < 2:
        return knots[0] + np.array([-1.0, 1.0]), np.array([0.0, 1.0])
    below = np.searchsorted(f, knots)
    events, signals = (np.append(0, np.cumsum(each))[below] for each in (size, size * signal))
    spread = np.append(0, np.cumsum(np.cbrt(np.diff(events) * np.diff(knots) ** 2)))
    reached = spread / max(spread[-1], 1e-300) * (1 if bulk else 1e-3)
    reached += (signals - signals[0]) / max(size @ signal, 1e-300)
    return knots, reached / max(reached[-1], 1e-300)
