"""Testing whether some variables are independent of another one, such as the mass."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial.legendre import legvander

from hepclass.arrays import Floats

_DEGREE = 3
_TAIL = 0.03
_FEWEST_ROWS, _FEWEST_FOR_TREES = 30, 300


class Dependence(NamedTuple):
    """The most significant dependence."""

    variable: str | None
    """None if only several variables together show it."""
    p: float
    """Corrected for the number of tests."""


def dependence(variables: Mapping[str, Floats], target: Floats, *, centre: float) -> Dependence:
    """Test each variable, then all together. The rows must be independent.

    The rows nearest to `centre` get special attention, since a variable that follows the target
    closely changes only there.
    """
    if len(target) < _FEWEST_ROWS or not variables:
        return Dependence(None, 1.0)
    distance = unit_ranks(np.abs(target - centre))
    targets = _basis(np.column_stack([_polynomials(target), distance, distance < 0.1]))
    alone = {name: _p(_shapes(values), targets) for name, values in variables.items()}
    clearest = min(alone, key=alone.__getitem__)
    together = list(_joint_p(variables, target, distance)) if len(variables) > 1 else []
    p = min([alone[clearest], *together]) * (len(alone) + len(together))
    shown_alone = alone[clearest] < 1e-3 / len(alone) or not together
    return Dependence(clearest if shown_alone else None, min(p, 1.0))


def unit_ranks(values: Floats) -> Floats:
    """From 0 to 1, and in the middle where the value is missing."""
    known = max(np.sum(~np.isnan(values)), 1)
    ranks = (scipy.stats.rankdata(values, nan_policy="omit") - 0.5) / known
    return np.asarray(np.nan_to_num(ranks, nan=0.5))


def _polynomials(values: Floats) -> Floats:
    return np.asarray(legvander(2 * unit_ranks(values) - 1, _DEGREE)[:, 1:])


def _shapes(values: Floats) -> Floats:
    ranks = unit_ranks(values)
    flags = [np.isnan(values), ranks < _TAIL, ranks > 1 - _TAIL]
    # A flag on a few rows has no Gaussian correlation.
    common = [each for each in flags if each.sum() >= _FEWEST_ROWS]
    return _basis(np.column_stack([_polynomials(values), *common]))


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns of mean zero that span the same space."""
    centred = columns - columns.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(centred, axis=0), 1e-9 * np.abs(columns).max() + 1e-300)
    basis, sizes, _ = np.linalg.svd(centred / lengths, full_matrices=False)
    return np.asarray(basis[:, sizes > 1e-5])


def _p(one: Floats, other: Floats) -> float:
    """Under independence, n times the sum of squared correlations follows a χ²."""
    freedom = one.shape[1] * other.shape[1]
    chi2 = len(one) * np.sum((one.T @ other) ** 2)
    return float(scipy.special.chdtrc(freedom, chi2)) if freedom else 1


def _joint_p(variables: Mapping[str, Floats], target: Floats, distance: Floats) -> Iterator[float]:
    """The p-values of a linear fit in the values and their logarithms, and of held-out BDTs."""
    matrix = np.column_stack(list(variables.values()))
    filled = np.nan_to_num(matrix)
    scale = np.maximum(np.abs(filled).max(axis=0), 1e-300)
    logs = np.log(np.abs(filled / scale) + 1e-9)
    yield _p(_basis(np.column_stack([filled / scale, logs])), _basis(unit_ranks(target)[:, None]))
    if len(target) < _FEWEST_FOR_TREES:
        return
    import xgboost

    held_out = np.arange(len(target)) % 3 == 0
    settings = {"max_depth": 4, "eta": 0.2, "min_child_weight": 30, "max_bin": 64, "nthread": 1}
    for goal in (unit_ranks(target), distance):
        seen = xgboost.DMatrix(matrix[~held_out], goal[~held_out], nthread=1)
        guess = xgboost.train(settings, seen, 40).inplace_predict(matrix[held_out])
        yield _p(*(_basis(each[:, None]) for each in (unit_ranks(guess), goal[held_out])))
