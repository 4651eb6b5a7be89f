"""The significance and the size of an effect, as the validation checks measure them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from hepclass.arrays import Floats


@dataclass(frozen=True)
class Departure:
    """How far something is from ideal once statistical noise is taken out, and the p-value."""

    size: float
    p: float


def smallest_p(p_values: Sequence[float]) -> float:
    """min(1, k·min p): Bonferroni's bound, which holds however the k tests are correlated.

    >>> smallest_p([0.5, 0.01, 0.9])
    0.03
    """
    return min(1.0, len(p_values) * min(p_values))


def one_sided_p(value: float, error: float) -> float:
    """The chance that a Gaussian measurement of zero comes out at `value` or above.

    >>> round(one_sided_p(2.0, 1.0), 4)
    0.0228
    """
    if error == 0:
        return 0.0 if value > 0 else 1.0
    return math.erfc(value / (error * math.sqrt(2))) / 2


def chi_square_p(deviation: Floats, variance: Floats, *, fitted: int = 0) -> float:
    """The p-value of χ² = Σ deviation²/variance, with `fitted` degrees of freedom used up.

    >>> round(chi_square_p(np.array([2.0]), np.array([1.0])), 4)
    0.0455
    """
    known = variance > 0
    freedom = np.count_nonzero(known) - fitted
    if freedom < 1:
        return 1.0
    return float(chdtrc(freedom, np.sum(deviation[known] ** 2 / variance[known])))


def constant_p(values: Floats, variance: Floats) -> float:
    """The χ² p-value for independent measurements, with positive variances, of one constant."""
    mean = np.average(values, weights=1 / variance)
    return chi_square_p(values - mean, variance, fitted=1)


def excess_rms(deviation: Floats, variance: Floats, share: Floats) -> float:
    """√⟨deviation² − variance⟩: the RMS that would remain with infinitely many events.

    >>> excess_rms(np.array([5.0, -5.0]), np.array([9.0, 9.0]), np.ones(2))
    4.0
    """
    return math.sqrt(max(0.0, float(np.average(deviation**2 - variance, weights=share))))


def scatter(values: Floats, errors: Floats) -> Departure:
    """Whether equally precise measurements, such as the folds' AUCs, differ beyond their errors.

    The errors are pooled: an AUC that fluctuates upwards also gets too small an error.
    """
    variance = float(np.mean(errors**2))
    excess = math.sqrt(max(0.0, float(np.var(values, ddof=1)) - variance))
    pooled = np.full(len(values), variance)
    return Departure(excess, chi_square_p(values - values.mean(), pooled, fitted=1))
