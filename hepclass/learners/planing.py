"""Training weights under which signal and background look alike in the decorrelated variables.

The table of a decorrelation takes out whatever the margin owes to those variables. A model that
guesses them from its features only adds noise then, and these weights keep it from trying
(Chang, Cohen and Ostdiek, Phys. Rev. D 97 (2018) 056009).
"""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Ints
from hepclass.data.events import Events
from hepclass.learners.flattening import FEWEST_EVENTS, Margins, choose_knots
from hepclass.learners.grid_smoother import GridSmoother
from hepclass.metrics.sweights import are_sweights
from hepclass.metrics.weights import balanced, effective_count, has_both_classes

_MOST_EVENTS = 100_000
_EVENTS_FOR_KNOTS = 3000  # A coarse grid is enough.
_LEAST_FACTOR = 0.02
_LEAST_KEPT = 0.2


def planed(events: Events, variables: list[str], train: Ints, validation: Ints) -> Events:
    """The events, with each weight times the other class's local share. It is learnt on `train`."""
    roles = [train[events.signal[train] == side] for side in (False, True)]
    signed = [rows for rows in roles if (events.weight[rows] < 0).any()]
    values = [
        own
        for own in map(events.spectators.__getitem__, variables)
        # Such weights must not be multiplied by a function of their variable.
        if not any(are_sweights(events.weight[rows], own[rows]) for rows in signed)
    ]
    if not values:
        return events
    points = np.column_stack(values)
    known = np.asarray(np.isfinite(points).all(axis=1))
    rows = train[known[train]][:: -(-len(train) // _MOST_EVENTS)]
    signal, weight = events.signal[rows], np.abs(events.weight[rows])
    if len(rows) < FEWEST_EVENTS or not has_both_classes(signal, weight):
        return events
    labels = Margins(signal.astype(np.float64), points[rows], balanced(signal, weight))
    axes = choose_knots(labels, min(len(rows), _EVENTS_FOR_KNOTS))
    smoother = GridSmoother(axes, labels.spectators, labels.weight)
    used = np.concatenate([part[known[part]] for part in (train, validation)])
    share = np.full(len(events), 0.5)
    share[used] = smoother.at(smoother.fit(labels.margin, rounds=3), points[used])
    factor = np.where(events.signal, 1 - share, share).clip(_LEAST_FACTOR, 1)
    # Where the classes hardly overlap, too few events would count.
    needed = [_LEAST_KEPT * effective_count(events.weight[own]) for own in roles]
    for power in (1, 0.5):
        weight = events.weight * factor**power
        if all(
            effective_count(weight[own]) > least for own, least in zip(roles, needed, strict=True)
        ):
            return replace(events, weight=weight)
    return events
