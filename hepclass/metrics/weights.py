"""Counts and variances for signed weights, and for several rows per event.

Throughout `metrics`, `event` labels the rows with integers from 0. Rows with one label are
candidates of one event and fluctuate together. None means that every row is its own event.
"""

import math

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.errors import InputError


def variance_of_sum(terms: Floats | Floats32, event: Ints | None = None) -> float:
    """Σ over events of (Σ of the event's terms)²: the variance of a sum over independent events.

    >>> variance_of_sum(np.array([1.0, 1.0, 2.0]), np.array([0, 0, 1]))
    8.0
    """
    by_event = terms if event is None else np.bincount(event, terms)
    return float(np.einsum("i,i->", by_event, by_event, dtype=np.float64))


def error_of_sum(terms: Floats | Floats32, event: Ints | None = None) -> float:
    return math.sqrt(variance_of_sum(terms, event))


def effective_count(weight: Floats, event: Ints | None = None) -> float:
    """(Σw)²/Σw², the number of unit-weight events of equal precision (Kish, Survey Sampling, 1965).

    It is 0 when the weights do not sum to a positive yield.

    >>> effective_count(np.array([2.0, 2.0, 2.0, -2.0]))
    1.0
    """
    total = float(np.sum(weight, dtype=np.float64))
    return total**2 / variance_of_sum(weight, event) if total > 0 else 0.0


def has_both_classes(signal: Bools, weight: Floats) -> bool:
    """Whether signal and background each have a positive yield, as every comparison needs."""
    return bool(weight.sum(where=signal) > 0 and weight.sum(where=~signal) > 0)


def balanced(signal: Bools, weight: Floats) -> Floats:
    """Weights rescaled so that each class sums to 1/2.

    >>> balanced(np.array([True, False, False]), np.array([7.0, 1.0, 3.0]))
    array([0.5  , 0.125, 0.375])
    """
    if not has_both_classes(signal, weight):
        raise InputError("Signal and background must each have a positive sum of weights.")
    scale: Floats = np.where(
        signal, 0.5 / weight.sum(where=signal), 0.5 / weight.sum(where=~signal)
    )
    scale *= weight
    return scale


def running_sum_by_event(terms: Floats, event: Ints) -> Floats:
    """For each row, the sum of its event's terms up to and including it."""
    order = np.argsort(event, kind="stable")
    running = np.cumsum(terms[order])
    totals = np.bincount(event, terms)
    result = np.empty_like(terms)
    result[order] = running - (np.cumsum(totals) - totals)[event[order]]
    return result


def pick(event: Ints | None, rows: Ints | Bools | slice) -> Ints | None:
    """The event labels of some rows."""
    return None if event is None else event[rows]
