"""Where the error on μ comes from, for a likelihood that is Gaussian around its minimum."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.stats.fitting import Fit
from hepclass.stats.likelihood import Dataset, Likelihood, invertible

MC_STATISTICS = "MC statistics"


class Breakdown(NamedTuple):
    """A part of the error is what fixing its parameters takes off the total, in quadrature."""

    total: float
    statistical: float
    """With only μ and the free normalisations floating."""
    systematic: float
    groups: dict[str, float]
    parts: dict[str, float]
    """By nuisance. Unlike those of the groups, these squares add up."""
    constraints: dict[str, float]
    """Each nuisance's error after the fit."""


def _information(model: Likelihood, best: Fit, variance: Floats | float) -> Floats:
    """With this variance in each bin, besides that of the counts."""
    slopes, constrained = best.at.jacobian[0], np.arange(len(best.theta)) >= model.n_factors
    counted = slopes / (best.at.expected.counts[0] + variance) @ slopes.T
    return invertible(counted + np.diag(constrained))


def unbounded_covariance(model: Likelihood, data: Dataset, best: Fit) -> Floats:
    """As if μ and the free factors could be negative."""
    information = _information(model, best, model.mc_variance(best.at, data)[0])
    return np.asarray(np.linalg.inv(information), np.float64)


def error_breakdown(
    model: Likelihood, data: Dataset, best: Fit, groups: Mapping[str, Sequence[str]]
) -> Breakdown:
    """`groups` has the names of each group's nuisances."""
    names = model.parameters
    constrained = np.arange(len(names)) >= model.n_factors

    def variance(matrix: Floats, floating: Bools) -> float:
        return float(np.linalg.inv(matrix[np.ix_(floating, floating)])[0, 0])

    whole, exact = (_information(model, best, v) for v in (model.mc_variance(best.at, data)[0], 0))
    covariance = np.linalg.inv(whole)
    total, statistical = covariance[0, 0], variance(exact, ~constrained)
    left = {
        name: variance(whole, ~(np.isin(names, own) & constrained)) for name, own in groups.items()
    }
    if model.constraint != "none":
        left[MC_STATISTICS] = variance(exact, np.ones_like(constrained))
    nuisances = [(name, at) for at, name in enumerate(names) if constrained[at]]
    return Breakdown(
        total**0.5,
        statistical**0.5,
        max(total - statistical, 0) ** 0.5,
        {name: max(total - each, 0) ** 0.5 for name, each in left.items()},
        {name: abs(covariance[0, at]) for name, at in nuisances},
        {name: covariance[at, at] ** 0.5 for name, at in nuisances},
    )
