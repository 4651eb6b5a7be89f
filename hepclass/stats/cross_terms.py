"""What several shape variations do together, beyond the sum of what each does alone.

HistFactory adds them up. But two that each raise a tail by half raise it by about 125% together,
and a fit takes the missing 25% for signal. The data measure the common shift, so the term is known.
"""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats, ratio
from hepclass.stats.likelihood import Likelihood

# A sparse process may change by any factor through chance alone.
_LEAST_CHANGE, _MOST_CHANGE = -0.75, 3.0


def with_cross_terms(model: Likelihood, alpha: Floats) -> Likelihood:
    """The model in which, at `alpha`, the variations multiply in each bin and in each total.

    Each variation is scaled by the root of the others' factors, which is exact to second order.
    """
    if sum(each.shifts.any() for each in model.nuisances) < 2 or not alpha.any():
        return model
    shifts, nominal = np.array([each.shifts for each in model.nuisances]), model.nominal
    changes = np.abs(alpha)[:, None, None] * shifts[np.arange(len(alpha)), (alpha < 0) * 1]
    scaled = shifts * _root_of_others(changes, nominal)
    # Events that only move between bins must still leave the total as it is.
    totals = _total(shifts) * _root_of_others(_total(changes), _total(nominal))
    acting = np.abs(nominal) * (shifts != 0)
    scaled += (totals - _total(scaled)) * ratio(acting, _total(acting))
    pairs = zip(model.nuisances, scaled, strict=True)
    return replace(model, nuisances=tuple(each._replace(shifts=own) for each, own in pairs))


def _root_of_others(changes: Floats, nominal: Floats) -> Floats:
    logs = np.log1p(ratio(changes, nominal).clip(_LEAST_CHANGE, _MOST_CHANGE))
    return np.asarray(np.exp((logs.sum(axis=0) - logs) / 2)[:, None])


def _total(yields: Floats) -> Floats:
    return np.asarray(yields.sum(axis=-1, keepdims=True))
