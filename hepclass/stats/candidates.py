"""Which rows are candidates of one event, and which one of them counts."""

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.folds import mix

_SALT = np.uint64(0xA0761D6478BD642F)


def adjacent_events(identity: Hashes, file: Ints, entry: Ints) -> Ints:
    """A label per row, for simulation: ids restart in each job, so only neighbours are one event.

    >>> ids, file = np.array([7, 7, 8, 7, 7], dtype=np.uint64), np.array([0, 0, 0, 0, 1])
    >>> adjacent_events(ids, file, np.arange(5)).tolist()
    [0, 0, 1, 2, 3]
    """
    order = np.lexsort((entry, file))
    labels = np.empty(len(order), dtype=np.int64)
    labels[order] = np.cumsum(_changes(identity[order], file[order])) - 1
    return labels


def chosen_candidates(
    event: Ints, identity: Hashes, file: Ints, entry: Ints, score: Floats | None = None
) -> Bools:
    """One candidate of each event: the one of highest `score`, or else one picked by a hash.

    The hash reads the event's id alone, and picks a place among its rows. A row that several
    samples select is one candidate. Equal scores are decided by the same hash.

    >>> event, zeros = np.array([0, 0, 1]), np.zeros(3, dtype=np.uint64)
    >>> chosen_candidates(event, zeros, zeros, np.arange(3), np.array([0.1, 0.9, 0.2])).tolist()
    [False, True, True]
    """
    order = np.lexsort((entry, file, event))
    new_event = _changes(event[order])
    candidate = np.cumsum(new_event | _changes(file[order], entry[order])) - 1
    first = np.maximum.accumulate(np.where(new_event, candidate, 0))
    draw = mix(mix(identity[order] ^ _SALT) + (candidate - first).astype(np.uint64))
    ranking = (draw, first) if score is None else (draw, -score[order], first)
    winner = np.zeros(len(order), dtype=bool)
    winner[candidate[np.lexsort(ranking)[new_event]]] = True
    chosen = np.empty(len(order), dtype=bool)
    chosen[order] = winner[candidate]
    return chosen


def occurrence(keys: Hashes) -> Ints:
    """How many earlier rows have the same key.

    >>> occurrence(np.array([5, 3, 5, 5], dtype=np.uint64)).tolist()
    [0, 0, 1, 2]
    """
    if distinct(keys) == len(keys):
        return np.zeros(len(keys), dtype=np.int64)
    order, place = np.argsort(keys, kind="stable"), np.arange(len(keys))
    counts = np.empty(len(keys), dtype=np.int64)
    counts[order] = place - np.maximum.accumulate(np.where(_changes(keys[order]), place, 0))
    return counts


def distinct(keys: Ints | Hashes) -> int:
    """The number of different keys. Sorting is much faster than the hashing of `np.unique`."""
    return int(_changes(np.sort(keys)).sum())


def _changes(*columns: Ints | Hashes) -> Bools:
    """Whether a row differs from the one before it."""
    changed = np.ones(len(columns[0]), dtype=bool)
    changed[1:] = np.logical_or.reduce([each[1:] != each[:-1] for each in columns])
    return changed
