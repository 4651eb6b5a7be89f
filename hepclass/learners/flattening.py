"""The quantiles of one class's margin, as smooth functions of up to three spectators."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from hepclass.arrays import Bools, Floats, concatenated
from hepclass.learners.grid_smoother import GridSmoother
from hepclass.metrics.ranking import rank
from hepclass.metrics.weights import effective_count
from hepclass.predictors.decorrelation import GridDecorrelation

FEWEST_EVENTS = 30
_MOST_NODES = {1: 80, 2: 1900, 3: 2800}
_MOST_KNOTS = 80
_FEW_VALUES = 8
_EVENTS_PER_NODE = 4
_SURVEY_KNOTS = 160
_SURVEY_EVENTS = 50_000
_EVENTS_BEYOND_QUANTILE = 8
_UPPER_LEVELS = np.array([0.5, 1, 1.5, 2.2, 3, 3.8, 4.6, 5.7, 6.9, 8])
_PASSES = 2
_ROUNDS = 3
_SHARES_OF_BIAS = (1, 0.9, 0.8, 0.7)
_MOST_EVENTS = 250_000
RAMP = 1e-4
"""Without it, the score would jump at a margin that many events share, as a tree's do."""


class Margins(NamedTuple):
    """Events of one class."""

    margin: Floats
    spectators: Floats
    """Events by spectators."""
    weight: Floats

    def take(self, rows: Bools | slice) -> "Margins":
        return Margins(*(each[rows] for each in self))

    def quantiles(self, levels: Floats) -> Floats:
        return rank(self.margin, self.weight).cut_for(expit(-levels)) + RAMP * levels


class Trial(NamedTuple):
    """One model's margins for the events that it was trained on, and for others."""

    seen: Margins
    unseen: Margins


def fit_flattening(events: Margins, trials: Sequence[Trial] = ()) -> GridDecorrelation:
    """A table that makes these events' efficiency flat in their spectators, at every cut.

    With `trials`, these are the events that the model was trained on, and the trials measure how
    new events differ from such events. The first is the model's own.
    """
    count = effective_count(events.weight)
    axes, levels = choose_knots(events, count), _levels(count)
    return _table(axes, levels, _corrected_nodes(events, trials, axes, levels))


def fit_flattening_per_bin(
    bins: Sequence[tuple[Margins, Sequence[Trial]]], edges: Floats
) -> GridDecorrelation:
    """The same in each bin on its own. The binned variable is the table's last spectator."""
    count = float(np.median([effective_count(events.weight) for events, _ in bins]))
    axes, levels = choose_knots(concatenated(events for events, _ in bins), count), _levels(count)
    nodes = np.stack([_corrected_nodes(*each, axes, levels) for each in bins], axis=-2)
    # Equal rows at both ends of a bin make a step. The last row is for NaN, which has no score.
    ends = np.column_stack([edges[:-1], np.nextafter(edges[1:], -np.inf)]).ravel()
    return _table([*axes, ends], levels, nodes[..., [*np.arange(len(bins)).repeat(2), 0], :])


def _corrected_nodes(
    events: Margins, trials: Sequence[Trial], axes: Sequence[Floats], levels: Floats
) -> Floats:
    """A trial's own table takes out its model's trends. What its unseen events show is the bias."""
    nodes, reached = _all_nodes(events, axes, levels), []
    for seen, unseen in trials:
        table = _table(axes, levels, nodes if seen is events else _all_nodes(seen, axes, levels))
        reached.append(unseen._replace(margin=table.apply(unseen.margin, unseen.spectators)))
    if not reached:
        return nodes
    bias = _all_nodes(concatenated(reached), axes, levels).reshape(-1, len(levels)) - levels

    def corrected(share: float) -> Floats:
        wanted = levels + share * bias
        inside = wanted.clip(levels[0], levels[-1])  # Beyond that, a table goes on with slope 1.
        moved = _moved(nodes.reshape(bias.shape), levels, inside) + (wanted - inside)
        return np.sort(moved).reshape(nodes.shape)

    def misfit(candidate: Floats) -> float:
        margin, spectators, weight = trials[0].unseen
        level = _table(axes, levels, candidate).apply(margin, spectators)
        excess = weight @ ((level[:, None] < levels) - expit(levels))
        return float(np.sum(excess**2 / (expit(levels) * expit(-levels))))

    # Copies with fewer events are more overtrained. The model's own unseen events say by how much.
    return min(map(corrected, _SHARES_OF_BIAS), key=misfit)


def _table(axes: Sequence[Floats], levels: Floats, nodes: Floats) -> GridDecorrelation:
    sizes = np.array([len(knots) for knots in axes])
    return GridDecorrelation(sizes, np.concatenate(axes), levels, nodes.reshape(-1, len(levels)))


def _levels(count: float) -> Floats:
    reach = max(np.log(count / _EVENTS_BEYOND_QUANTILE), _UPPER_LEVELS[0])
    upper = _UPPER_LEVELS[: np.searchsorted(_UPPER_LEVELS, reach, side="right")]
    return np.concatenate([-upper[::-1], [0], upper])


def choose_knots(events: Margins, count: float) -> list[Floats]:
    """The knots of each spectator. There are more where the margin's trend bends, as at a peak."""
    width = events.spectators.shape[1]
    surveys = [_survey(events, axis) for axis in range(width)]
    # A variable with a few values, such as a number of jets, gets a knot at each.
    shared = [need[-1] for fine, need in surveys if len(fine) > _FEW_VALUES]
    taken = np.prod([len(fine) for fine, _ in surveys if len(fine) <= _FEW_VALUES])
    nodes = min(count / _EVENTS_PER_NODE, _MOST_NODES[width]) / taken
    density = (nodes / np.prod(shared)) ** (1 / max(len(shared), 1))
    axes = []
    for fine, need in surveys:
        size = int(np.clip(density * need[-1], 2, _MOST_KNOTS))
        chosen = np.interp(np.linspace(0, need[-1], size), need, np.arange(len(fine))).round()
        whole = len(fine) <= max(size, _FEW_VALUES)
        axes.append(fine if whole else fine[np.unique(chosen).astype(np.intp)])
    return axes


def _survey(events: Margins, axis: int) -> tuple[Floats, Floats]:
    """Many possible knots, and the need for knots up to each of them."""
    known = events.take(np.isfinite(events.spectators[:, axis]))
    margin, points, weight = known.take(slice(None, None, -(-len(known.weight) // _SURVEY_EVENTS)))
    values, even = points[:, axis], np.linspace(0, 1, _SURVEY_KNOTS)
    # Closer quantiles at the ends, which are a tail or the corner of a Dalitz plane.
    shares = ((even + 2 * np.sin(np.pi / 2 * even) ** 2) / 3).clip(0.0005, 0.9995)
    fine = np.unique(rank(values, np.abs(weight)).cut_for(shares))
    if len(fine) <= _FEW_VALUES:
        return fine, np.linspace(0, 1, len(fine))
    smoother = GridSmoother([fine], values[:, None], np.abs(weight))
    trend = smoother.fit(margin)
    spread = np.std(margin - smoother.at_events(trend)) + RAMP
    # The error of a straight piece grows with its curvature, and with the square of its length.
    bend = np.sqrt(np.abs(np.diff(trend, 2)) / spread)
    return fine, np.cumsum([0, *(1 / len(fine) + np.convolve(bend, [0.25, 0.25]))])


def _all_nodes(events: Margins, axes: Sequence[Floats], levels: Floats) -> Floats:
    """The whole grid. Events that lack a spectator are made flat in those that they have."""
    table = np.empty((*(len(knots) + 1 for knots in axes), len(levels)))
    table[:] = events.quantiles(levels)
    for pattern in product([True, False], repeat=len(axes)):
        own = events.take((np.isnan(events.spectators) != pattern).all(axis=1))
        if effective_count(own.weight) >= FEWEST_EVENTS:
            present = [knots for knots, known in zip(axes, pattern, strict=True) if known]
            own = own._replace(spectators=own.spectators[:, list(pattern)])
            place = tuple(slice(-1) if known else -1 for known in pattern)
            table[place] = _nodes(own, present, levels) if present else own.quantiles(levels)
    return table


def _nodes(events: Margins, axes: Sequence[Floats], levels: Floats) -> Floats:
    """Start from the margin's trend and spread, then correct what is not yet flat.

    In a perfect table, the events' levels follow the logistic distribution everywhere. Each pass
    fits their shift and stretch, by the score functions of that distribution, and then the share
    below each level. Only these corrections need the weights' signs.
    """
    events = events.take(slice(None, None, -(-len(events.weight) // _MOST_EVENTS)))
    margin, points, weight = events
    smoother = GridSmoother(axes, points, weight)
    trend = smoother.fit(margin, signed=False, rounds=_ROUNDS)
    residual = margin - smoother.at_events(trend)
    typical = np.average(np.abs(residual), weights=np.abs(weight)) + RAMP
    spread = np.maximum(smoother.fit(np.abs(residual) / typical, signed=False), 0.1)
    shape = events._replace(margin=residual / smoother.at_events(spread)).quantiles(levels)
    nodes = trend[:, None] + spread[:, None] * shape

    def reached(nodes: Floats) -> Floats:
        with_missing = np.pad(nodes.reshape(*smoother.shape, -1), [*[(0, 1)] * len(axes), (0, 0)])
        return _table(axes, levels, with_missing).apply(margin, points)

    for _ in range(_PASSES + (weight < 0).any()):
        level = reached(nodes).clip(-6, 6)
        pull = np.tanh(level / 2)
        shift = smoother.fit(3 * pull)
        stretch = np.exp(smoother.fit((level * pull - 1) * 9 / (3 + np.pi**2)).clip(-1, 1))
        nodes = _moved(nodes, levels, shift[:, None] + stretch[:, None] * levels)
        level = reached(nodes)
        excess = np.column_stack([smoother.fit((level < x) - expit(x)) for x in levels])
        found = logit((expit(levels) + excess).clip(expit(levels - 1), expit(levels + 1)))
        nodes = _moved(nodes, levels, 2 * levels - found)
    return nodes.reshape(*smoother.shape, -1)


def _moved(nodes: Floats, levels: Floats, wanted: Floats) -> Floats:
    """Each node's quantiles at other levels."""
    wanted = wanted.clip(levels[0] - 1, levels[-1] + 1)
    lower = (np.searchsorted(levels, wanted) - 1).clip(0, len(levels) - 2)
    start, stop = (np.take_along_axis(nodes, lower + end, axis=1) for end in (0, 1))
    return np.sort(start + (stop - start) * (wanted - levels[lower]) / np.diff(levels)[lower])
