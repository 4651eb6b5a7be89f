"""Recognising sWeights, which are valid for every variable but the one that they were made from."""

import numpy as np

from hepclass.arrays import Bools, Floats

_FEWEST_VALUES = 50
# Weights that follow a variable change far less between its neighbours than between any two rows.
_ROUGHNESS = 0.25
_END_SHARE = 0.03


def are_sweights(weight: Floats, values: Floats) -> bool:
    """Whether the weights are a function of the values, with one sign in a peak and one beside it.

    Sideband subtraction is of this kind too.

    >>> mass = np.linspace(-5, 5, 200)
    >>> are_sweights(np.exp(-(mass**2)) - 0.2, mass), are_sweights(np.exp(-(mass**2)), mass)
    (True, False)
    """
    known = np.isfinite(values)
    if len(np.unique(values[known])) < _FEWEST_VALUES or not weight.min() < 0 < weight.max():
        return False
    ordered = weight[known][np.argsort(values[known])]
    if np.mean(np.diff(ordered) ** 2) > _ROUGHNESS * 2 * ordered.var():
        return False
    end = max(int(_END_SHARE * len(ordered)), 2)
    return bool(ordered[:end].mean() * ordered[-end:].mean() > 0)


def beside_the_peak(weight: Floats, values: Floats) -> Bools:
    """The rows far from the peak that made these sWeights, where there is background alone."""
    known = np.isfinite(values)
    ends = weight[known][[values[known].argmin(), values[known].argmax()]].mean()
    distance = np.abs(weight - ends)
    peak = np.median(values[known & (distance > distance.max() / 2)])
    outer = known & (distance < distance.max() / 4)
    far = np.abs(values - peak)
    return np.asarray(outer & (far >= np.quantile(far[outer], 0.3)))
