"""Weighted losses of a score. Pass `weights.balanced(...)` for equal class priors."""

import numpy as np

from hepclass.arrays import Bools, Floats

# A score of exactly 0 or 1 on the wrong side would make the mean infinite.
_SMALLEST_PROBABILITY = 1e-15


def log_loss(score: Floats, signal: Bools, weight: Floats) -> float:
    """Cross-entropy, −Σ w·log(probability given to the true class) / Σw.

    >>> round(log_loss(np.array([0.5, 0.5]), np.array([True, False]), np.ones(2)), 4)
    0.6931
    """
    given = np.maximum(np.where(signal, score, 1 - score), _SMALLEST_PROBABILITY)
    return float(-np.average(np.log(given), weights=weight))


def error_rate(score: Floats, signal: Bools, weight: Floats) -> float:
    """The weighted share of events on the wrong side of `score >= 0.5`.

    >>> error_rate(np.array([0.9, 0.6]), np.array([True, False]), np.array([3.0, 1.0]))
    0.25
    """
    return float(np.average((score >= 0.5) != signal, weights=weight))
