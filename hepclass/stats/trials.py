"""The look-elsewhere effect among hypotheses that share their events, but not their bins.

Each local Z is a unit Gaussian without a signal, by its definition. What remains to be known is
how they correlate, and that follows from the weight that each fit gives to each event.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats, Ints, ratio
from hepclass.stats.likelihood import Likelihood
from hepclass.stats.tails import z_from_log_p

TOYS = 200_000
_BATCH = 10_000
# With fewer passing toys, their error is as large as what counting up-crossings overestimates.
_FEWEST_PASSING = 200
# The relative width that stands for no constraint on a normalisation.
_FREE = 100.0
_HIGHEST_Z = 30.0


class Response(NamedTuple):
    """How a fit's Z changes, to first order, near the expected background."""

    per_event: Floats
    """With one more event in each bin."""
    per_sigma: dict[str, float]
    """With each nuisance parameter's auxiliary measurement."""


def response(model: Likelihood, shared: Iterable[str]) -> Response:
    """Z ∝ sᵀV⁻¹(n − b), where V has all uncertainties. Only `shared` nuisances are listed."""
    variance = model.background + model.background_variance * (model.constraint != "none")
    changes = model.changes[:, :, ~model.signal].sum(axis=2)
    slopes = (changes[:, 0] - changes[:, 1]) / 2
    free = [
        _FREE * model.nominal[each.processes & ~model.signal].sum(axis=0) for each in model.free
    ]
    root = np.sqrt(variance)
    _, sizes, directions = np.linalg.svd(
        np.vstack([slopes, *free, 0 * root]) / root, full_matrices=False
    )
    signal = model.signal_yield / root
    weights = (signal - (directions @ signal * sizes**2 / (1 + sizes**2)) @ directions) / root
    weights /= math.sqrt(weights @ model.signal_yield)
    by_name = dict(zip((each.name for each in model.nuisances), slopes @ weights, strict=True))
    return Response(weights, {name: float(by_name[name]) for name in shared if name in by_name})


def correlation(
    responses: Sequence[Response], blocks: Iterable[tuple[Floats, Sequence[Ints]]]
) -> Floats:
    """Of the local Z. A block has some background events' variances, and their bins in each fit.

    Bins count from 1, with 0 for an event outside the fit.
    """
    names = sorted({name for each in responses for name in each.per_sigma})
    slopes = np.array([[each.per_sigma.get(name, 0.0) for name in names] for each in responses])
    matrix, tables = slopes @ slopes.T, [np.append(0, each.per_event) for each in responses]
    for variance, bins in blocks:
        weights = np.array([table[own] for table, own in zip(tables, bins, strict=True)])
        matrix += (weights * variance) @ weights.T
    return proper_correlation(matrix)


def proper_correlation(shared: Floats) -> Floats:
    """From a covariance, which negative weights can spoil.

    What a fit adds for sparse backgrounds and noisy variations comes from the same events, so it is
    taken to correlate as the rest does. As independent noise, it would count as further trials.
    """
    size = np.sqrt(np.diag(shared).clip(0))
    matrix = ratio(shared, np.outer(size, size))
    np.fill_diagonal(matrix, 1)
    values, vectors = np.linalg.eigh(matrix)
    factor = vectors * np.sqrt(values.clip(0))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return np.asarray((factor @ factor.T).clip(-1, 1))


class GlobalP(NamedTuple):
    p: float
    z: float
    """0 if p is above one half."""
    method: Literal["toys", "up-crossings"]


class Trials:
    """The chance that background alone gives some local Z anywhere in a scan."""

    def __init__(self, correlation: Floats, seed: int) -> None:
        values, vectors = np.linalg.eigh(correlation)
        factor, random = vectors * np.sqrt(values.clip(0)), np.random.default_rng([seed, 11])
        draws = (random.standard_normal((_BATCH, len(values))) for _ in range(TOYS // _BATCH))
        self._highest = np.concatenate([(each @ factor.T).max(axis=1) for each in draws])
        self._links = _strongest_links(correlation)

    def global_p(self, z: float) -> GlobalP:
        """
        >>> trials = Trials(np.eye(10), seed=1)
        >>> round(trials.global_p(2.2).p, 2), round(trials.global_p(5.0).p / 2.8665e-7, 2)
        (0.13, 10.0)
        """
        passing, local = np.count_nonzero(self._highest >= z), float(special.log_ndtr(-z))
        if z <= 0:  # A deficit everywhere.
            return GlobalP(1.0, 0.0, "toys")
        if passing >= _FEWEST_PASSING:
            log_p = max(math.log(passing / TOYS), local)
            return GlobalP(math.exp(log_p), max(z_from_log_p(min(log_p, -0.5)), 0.0), "toys")
        # Along a link, Z goes from below z to above it with the chance 2T(z, √((1−ρ)/(1+ρ))).
        # With the chance at the first point, their sum bounds p (Hunter, 1976).
        level, rho = min(z, _HIGHEST_Z), self._links.clip(-0.999, 1)
        crossings = 2 * special.owens_t(level, np.sqrt((1 - rho) / (1 + rho))).sum()
        log_p = local + math.log1p(crossings / special.ndtr(-level))
        return GlobalP(math.exp(log_p), z_from_log_p(log_p), "up-crossings")


def _strongest_links(correlation: Floats) -> Floats:
    """The correlations along the tree that joins all points most tightly: in a line, neighbours."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    return np.asarray(2 - minimum_spanning_tree(np.triu(2 - correlation, 1)).data)
