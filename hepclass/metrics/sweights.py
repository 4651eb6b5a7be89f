"""Recognising sWeights, which are valid for every variable but the one that they were made from."""

import numpy as np

from hepclass.arrays import Bools, Floats

_FEWEST_VALUES, _FEWEST_OF_A_SIGN = 50, 10
# A sign that follows a variable changes far less between its neighbours than between any two rows.
_ROUGHNESS = 0.25
_FAR_SHARE = 0.5


def are_sweights(weight: Floats, values: Floats) -> bool:
    """Whether the sign of the weights is a function of the values, as it is in and beside a peak.

    That also holds with an efficiency correction on top, and for sideband subtraction.

    >>> mass = np.linspace(-5, 5, 200)
    >>> are_sweights(np.exp(-(mass**2)) - 0.2, mass), are_sweights(np.exp(-(mass**2)), mass)
    (True, False)
    """
    known = np.isfinite(values) & (weight != 0)
    negative = (weight[known] < 0)[np.argsort(values[known])]
    rarer = min(negative.sum(), (~negative).sum())
    if len(np.unique(values[known])) < _FEWEST_VALUES or rarer < _FEWEST_OF_A_SIGN:
        return False
    return bool(np.mean(negative[1:] != negative[:-1]) < _ROUGHNESS * 2 * negative.var())


def beside_the_peak(peak: Bools, values: Floats) -> tuple[Bools, float]:
    """The rows far from those in the `peak`, where there is background alone, and its centre."""
    centre = float(np.nanmedian(values[peak]))
    distance = np.where(peak, np.nan, np.abs(values - centre))
    return distance >= np.nanquantile(distance, 1 - _FAR_SHARE), centre
