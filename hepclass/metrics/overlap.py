"""How much of one sample lies where another has next to no events."""

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32

_FEW = 5


def beyond(values: Floats | Floats32, reference: Floats | Floats32) -> Bools:
    """Whether fewer than five reference events are as far out, or as missing, as each value.

    >>> beyond(np.array([-1.0, 50, 97, np.nan]), np.arange(100.0)).tolist()
    [True, False, True, True]
    """
    known = reference[~np.isnan(reference)]
    unmatched = np.isnan(values) & (len(reference) - len(known) < _FEW)
    if len(known) < _FEW:
        return np.asarray(unmatched | ~np.isnan(values))
    low, high = np.partition(known, [_FEW - 1, -_FEW])[[_FEW - 1, -_FEW]]
    return np.asarray(unmatched | (values < low) | (values > high))


def excess_share(outside: Bools, weight: Floats, references: int) -> float:
    """The share of the weight that is `beyond`, less what chance can put there."""
    return max(0.0, float(weight[outside].sum() / weight.sum()) - 4 * _FEW / references)
