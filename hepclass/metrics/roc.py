"""The area under the ROC curve, with signed weights and ties, and its uncertainty."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, blocks
from hepclass.metrics.ranking import Ranking, rank
from hepclass.metrics.weights import error_of_sum

_BLOCK = 1 << 18


class Estimate(NamedTuple):
    """A value with its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class Area:
    """An AUC with each row's first-order effect on it, from which paired errors follow."""

    value: float
    error: float
    influence: Floats32


def rank_classes(
    score: Floats | Floats32, signal: Bools, weight: Floats, event: Ints | None = None
) -> tuple[Ranking, Ranking]:
    """The signal's ranking and the background's."""
    return (
        rank(score, weight, where=signal, event=event),
        rank(score, weight, where=~signal, event=event),
    )


def auc(score: Floats | Floats32, signal: Bools, weight: Floats) -> float:
    """ΣΣ w_s w_b ([x_s > x_b] + ½[x_s = x_b]) / (Σw_s Σw_b), the weighted Mann–Whitney statistic.

    It equals the trapezoid area under the ROC curve (Bamber, J. Math. Psych. 12 (1975) 387).

    >>> auc(np.array([0.9, 0.4, 0.4, 0.1]), np.array([True, True, False, False]), np.ones(4))
    0.875
    """
    signals, backgrounds = rank_classes(score, signal, weight)
    return _mean(backgrounds, _shares_above(backgrounds, signals))


def _shares_above(own: Ranking, other: Ranking) -> Floats:
    above = np.empty(len(own.values))
    for part in blocks(len(above), _BLOCK):
        above[part] = other.share_above(own.values[part])
    return above


def _mean(own: Ranking, values: Floats) -> float:
    # The shares sum to 1 only up to rounding, and perfect separation must give exactly 1.
    return float(np.sum(own.share * values) / np.sum(own.share))


def area(signals: Ranking, backgrounds: Ranking, *, size: int, event: Ints | None = None) -> Area:
    """The AUC of two rankings of one array of `size` rows, with the error of DeLong et al.

    A row's influence is its share of its class times (the share of the other class that it is
    rightly ordered against − AUC). The variance is the sum over events of the squared influence
    (Biometrics 44 (1988) 837; for several rows per event, Obuchowski, Biometrics 53 (1997) 567).
    """
    influence = np.zeros(size, dtype=np.float32)
    value = _add_influence(influence, backgrounds, signals, sign=1)
    _add_influence(influence, signals, backgrounds, sign=-1)
    return Area(value, error_of_sum(influence, event), influence)


def _add_influence(influence: Floats32, own: Ranking, other: Ranking, *, sign: int) -> float:
    above = _shares_above(own, other)
    mean = _mean(own, above)
    count = own.effective_count()
    # The n/(n − 1) of a sample variance, with a limit for a class in which one weight dominates.
    unbiased = math.sqrt(count / (count - 1)) if count > 2 else math.sqrt(2)
    above -= mean
    above *= own.share
    above *= sign * unbiased
    influence[own.rows] = above
    return mean


def auc_with_error(
    score: Floats | Floats32, signal: Bools, weight: Floats, event: Ints | None = None
) -> Area:
    """The AUC and its standard error; see `area`.

    >>> signal = np.array([True, True, False, False])
    >>> result = auc_with_error(np.array([0.9, 0.3, 0.4, 0.1]), signal, np.ones(4))
    >>> result.value, round(result.error, 4)
    (0.75, 0.3536)
    """
    return area(*rank_classes(score, signal, weight, event), size=len(score), event=event)


def difference(first: Area, second: Area, event: Ints | None = None) -> Estimate:
    """The first AUC minus the second, on the same rows: their shared fluctuations cancel."""
    error = error_of_sum(first.influence - second.influence, event)
    return Estimate(first.value - second.value, error)
