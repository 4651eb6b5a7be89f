"""The binned likelihood: HistFactory's model, for one data set or thousands at once.

In bin i the expected count is ν = S(θ) + γB(θ). The parameters θ are the signal strength μ, the
free normalisations, and one α with a unit Gaussian constraint per systematic. Each bin's γ, for
the background's MC statistics, has a closed-form best value, so no minimiser ever sees it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.config.significance import Constraint
from hepclass.stats import interpolation
from hepclass.stats.merit import deviance_ratio

SIGNAL_STRENGTH = "mu"
# Beyond ±1σ a shape may extrapolate a yield to nothing. From this share down, it levels off.
_LEVELLING_SHARE = 0.01
# Keeps logarithms finite when free factors reach 0.
_LEAST_SHARE = 1e-12


class FreeNorm(NamedTuple):
    """An unconstrained factor on some processes."""

    name: str
    processes: Bools


class Nuisance(NamedTuple):
    """A systematic. The first axis of both arrays is (up, down)."""

    name: str
    factors: Floats
    """(2, processes): factors on the yields; 1 where there is no effect."""
    shifts: Floats
    """(2, processes, bins): varied minus nominal yields."""

    @property
    def has_effect(self) -> bool:
        return bool((self.factors != 1).any() or self.shifts.any())

    def changes(self, nominal: Floats) -> Floats:
        """(2, processes, bins): what factors and shifts do together, to first order."""
        return self.shifts + (self.factors[:, :, None] - 1) * nominal


class Dataset(NamedTuple):
    """Counts and auxiliary measurements, or their expectations. The first axis is the data set."""

    counts: Floats
    simulated: Floats
    """The effective number of simulated background events in each bin."""
    alpha: Floats

    def take(self, rows: Ints | slice) -> "Dataset":
        return Dataset(self.counts[rows], self.simulated[rows], self.alpha[rows])


class LikelihoodPoint(NamedTuple):
    """The likelihood at some parameters, with every γ at its best value."""

    deviance: Floats
    """−2 ln L, from the saturated model."""
    gradient: Floats
    expected: Dataset
    jacobian: Floats
    """∂ν/∂θ at fixed γ: (data sets, parameters, bins)."""
    hessian_diagonal: Floats
    """What the asymmetry of the shapes adds to the diagonal of the Hessian."""
    stiffness: Floats
    """(data sets, bins): the second derivative by ν that a background adds where it levels off."""
    yields: Floats
    """(data sets, processes, bins), γ included."""


class _Prediction(NamedTuple):
    expected: Dataset
    factor: Floats
    factor_slope: Floats
    templates: Floats
    """Shifted and times γ, but before their factors."""
    response: Floats
    gamma: Floats
    background: Floats


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Yields by process and bin. The total background must be positive in every bin."""

    processes: tuple[str, ...]
    signal: Bools
    nominal: Floats
    variance: Floats
    """Σw² by process and bin."""
    free: tuple[FreeNorm, ...] = ()
    nuisances: tuple[Nuisance, ...] = ()
    constraint: Constraint = "poisson"

    @property
    def parameters(self) -> list[str]:
        free = (each.name for each in self.free)
        return [SIGNAL_STRENGTH, *free, *(each.name for each in self.nuisances)]

    @property
    def n_factors(self) -> int:
        """The number of leading parameters that are factors, and so cannot be negative."""
        return 1 + len(self.free)

    @cached_property
    def signal_yield(self) -> Floats:
        return np.asarray(self.nominal[self.signal].sum(axis=0))

    @cached_property
    def background(self) -> Floats:
        return np.asarray(self.nominal[~self.signal].sum(axis=0))

    @cached_property
    def background_variance(self) -> Floats:
        return np.asarray(self.variance[~self.signal].sum(axis=0))

    @cached_property
    def tau(self) -> Floats:
        """The effective number of simulated background events per bin."""
        if self.constraint == "none":
            return np.zeros_like(self.background)
        return self.background**2 / self.background_variance

    @cached_property
    def changes(self) -> Floats:
        """(nuisances, 2, processes, bins): what each does, up and down, to first order."""
        changes = [each.changes(self.nominal) for each in self.nuisances]
        return np.array(changes).reshape(len(changes), 2, *self.nominal.shape)

    def nominal_parameters(self, mu: float) -> Floats:
        return np.concatenate([[mu], np.ones(len(self.free)), np.zeros(len(self.nuisances))])

    def dataset(self, counts: Floats) -> Dataset:
        """These counts, with the auxiliary measurements as they were made."""
        return Dataset(counts[None], self.tau[None], np.zeros((1, len(self.nuisances))))

    def asimov(self, mu: float) -> Dataset:
        """The data set that equals its nominal expectation."""
        return self.dataset(np.maximum(mu * self.signal_yield + self.background, 0))

    def in_bins(self, bins: Bools) -> Self:
        return replace(
            self,
            nominal=self.nominal[:, bins],
            variance=self.variance[:, bins],
            nuisances=tuple(
                each._replace(shifts=each.shifts[..., bins]) for each in self.nuisances
            ),
        )

    def without_mc_statistics(self) -> Self:
        return replace(self, constraint="none")

    def scaled(self, factor: float) -> Self:
        """The model at a multiple of the luminosity, with the same relative uncertainties."""
        return replace(
            self,
            nominal=self.nominal * factor,
            variance=self.variance * factor**2,
            nuisances=tuple(each._replace(shifts=each.shifts * factor) for each in self.nuisances),
        )

    def deviance(self, data: Dataset, expected: Dataset) -> Floats:
        """−2 ln [L(data | expected) / L(data | data)]."""
        terms = poisson_deviance(data.counts, expected.counts) + self.mc_deviance(data, expected)
        return np.asarray(terms.sum(axis=1) + np.square(data.alpha - expected.alpha).sum(axis=1))

    def mc_deviance(self, data: Dataset, expected: Dataset) -> Floats:
        """The part of the deviance that each bin's γ pays."""
        if self.constraint == "poisson":
            return poisson_deviance(data.simulated, expected.simulated)
        if self.constraint == "gaussian":
            return np.square(data.simulated - expected.simulated) / self.tau
        return np.zeros_like(data.counts)

    def deviance_and_gradient(self, theta: Floats, data: Dataset) -> tuple[Floats, Floats]:
        """For one row of parameters per data set. It is much cheaper than `evaluate`."""
        at = self._prediction(theta, data)
        return self.deviance(data, at.expected), self._gradient(at, data)

    def evaluate(self, theta: Floats, data: Dataset) -> LikelihoodPoint:
        """The deviance, its analytic gradient, and what its curvature is made of."""
        at = self._prediction(theta, data)
        expected, factor, factor_slope, templates, response, gamma, background = at
        alpha, residual = expected.alpha, 2 * (1 - data.counts / expected.counts)
        jacobian, hessian_diagonal = factor_slope @ templates, np.zeros_like(theta)
        if (shaped := self.n_factors + self._shapes.active).size:
            for rows, scale in ((self.signal, response[0]), (~self.signal, response[1] * gamma)):
                first, second = self._shapes.derivatives(alpha, factor * rows, residual * scale)
                jacobian[:, shaped] += first * scale[:, None]
                hessian_diagonal[:, shaped] += second
        # For b = level/(2 − x), the second derivative over the squared first is 2/b.
        stiffness = (response[1] < 1) * np.maximum(residual, 0) * 2
        stiffness /= np.maximum(gamma * background, 1e-100)
        return LikelihoodPoint(
            self.deviance(data, expected),
            self._gradient(at, data),
            expected,
            jacobian,
            hessian_diagonal,
            stiffness,
            factor[:, :, None] * templates,
        )

    def yields_and_slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """At one point, without γ: (processes, bins), and its derivative by each parameter."""
        alpha, (factor, factor_slope) = theta[self.n_factors :], self._factors(theta[None])
        (templates,), response = self._templates(alpha[None], factor)
        slopes = factor_slope[0, :, :, None] * templates
        scale = factor.T * np.where(self.signal[:, None], *response)
        slopes[self.n_factors + self._shapes.active] += scale * self._shapes.slopes(alpha)
        return factor.T * templates, slopes

    def _prediction(self, theta: Floats, data: Dataset) -> _Prediction:
        alpha = theta[:, self.n_factors :]
        factor, factor_slope = self._factors(theta)
        templates, response = self._templates(alpha, factor)
        s, b = self._totals(factor[:, :, None] * templates)
        b = np.maximum(b, _LEAST_SHARE * self.background)
        gamma = self._best_gamma(s, b, data)
        counts = np.maximum(s + gamma * b, 1e-3 * _LEAST_SHARE * self.background)
        templates = np.where(self.signal[:, None], 1.0, gamma[:, None, :]) * templates
        expected = Dataset(counts, gamma * self.tau, alpha)
        return _Prediction(expected, factor, factor_slope, templates, response, gamma, b)

    def _gradient(self, at: _Prediction, data: Dataset) -> Floats:
        """γ is at a minimum, so its change with θ does not enter."""
        alpha, residual = at.expected.alpha, 2 * (1 - data.counts / at.expected.counts)
        gradient = (at.factor_slope @ (at.templates @ residual[:, :, None]))[:, :, 0]
        gradient[:, self.n_factors :] += 2 * (alpha - data.alpha)
        if (shaped := self.n_factors + self._shapes.active).size:
            signal, background = (at.response * residual)[:, :, None]
            pulls = np.where(self.signal[:, None], signal, background * at.gamma[:, None])
            gradient[:, shaped] += self._shapes.gradient(alpha, at.factor[:, :, None] * pulls)
        return np.asarray(gradient)

    def curvature(self, at: LikelihoodPoint, data: Dataset) -> Floats:
        """A positive approximation of the deviance's Hessian (Gauss–Newton, γ profiled)."""
        counts = at.expected.counts
        variance = counts**2 / np.maximum(data.counts, 0.1 * counts)
        if self.constraint != "none":
            variance = variance + self.mc_variance(at, data)
        hessian = 2 * (at.jacobian / variance[:, None, :]) @ at.jacobian.transpose(0, 2, 1)
        if at.stiffness.any():
            slopes, alphas = at.jacobian[:, self.n_factors :], slice(self.n_factors, None)
            hessian[:, alphas, alphas] += (slopes * at.stiffness[:, None]) @ slopes.swapaxes(1, 2)
        diagonal = np.einsum("tpp->tp", hessian)
        diagonal += np.maximum(at.hessian_diagonal, 0)
        diagonal[:, self.n_factors :] += 2
        return invertible(hessian)

    def mc_variance(self, at: LikelihoodPoint, data: Dataset) -> Floats:
        """The variance of each bin's background that its auxiliary measurement allows."""
        if self.constraint == "none":
            return np.zeros_like(data.counts)
        b = at.yields[:, ~self.signal].sum(axis=1)
        if self.constraint == "gaussian":
            return np.asarray(self.tau * (b / np.maximum(at.expected.simulated, 1e-30)) ** 2)
        return np.asarray(b**2 / np.maximum(data.simulated, 0.1))

    def _totals(self, yields: Floats) -> Floats:
        """The signal and the background: (2, T, B)."""
        return np.asarray((self._roles @ yields).transpose(1, 0, 2))

    def _templates(self, alpha: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """Shifted yields before their factors, and how the two totals respond to a shift.

        A total that falls to x < 1 times the levelling share is replaced by 1/(2 − x) times it,
        which stays positive and has no kink for a minimiser to get stuck in.
        """
        templates = self.nominal + self._shapes.shift(alpha)
        shifted = self._totals(factor[:, :, None] * templates)
        level = _LEVELLING_SHARE * self._totals(factor[:, :, None] * self.nominal)
        low = (shifted < level) & (level > 0)
        if not low.any():
            return templates, np.ones_like(level)
        x = np.divide(shifted, level, out=np.ones_like(level), where=low)
        response = (2 - x) ** -2.0
        role = (~self.signal).astype(np.intp)
        slope, offset = (
            each[role].transpose(1, 0, 2) for each in (response, 2 * (1 - x) * response)
        )
        return slope * templates + offset * _LEVELLING_SHARE * self.nominal, response

    def _factors(self, theta: Floats) -> tuple[Floats, Floats]:
        """Each process's overall factor (T, R), and its derivatives (T, P, R)."""
        norm, log_slope = self._norms.factor(theta[:, self.n_factors :])
        free = np.where(self._scaled_by, theta[:, : self.n_factors, None], 1.0)
        # A factor may be 0, so its derivative is the product of the others, not a quotient.
        others = np.where(np.eye(self.n_factors, dtype=bool)[:, :, None], 1.0, free[:, None])
        factor = norm * free.prod(axis=1)
        free_slope = self._scaled_by * others.prod(axis=2) * norm[:, None]
        return factor, np.concatenate([free_slope, log_slope * factor[:, None]], axis=1)

    def _best_gamma(self, s: Floats, b: Floats, data: Dataset) -> Floats:
        """∂L/∂γ = 0 is a quadratic in each bin (Conway, arXiv:1103.0354, section 5)."""
        n, m, tau = data.counts, data.simulated, self.tau
        if self.constraint == "poisson":
            return _larger_root((b + tau) * b, (b + tau) * s - (n + m) * b, -m * s)
        if self.constraint == "gaussian":
            return _larger_root(tau * b, tau * s + (b - m) * b, (b - m) * s - n * b)
        return np.ones_like(b)

    @cached_property
    def _roles(self) -> Floats:
        return np.array([self.signal, ~self.signal], dtype=np.float64)

    @cached_property
    def _scaled_by(self) -> Bools:
        return np.array([self.signal, *(each.processes for each in self.free)])

    @cached_property
    def _norms(self) -> interpolation.Norms:
        factors = np.array([each.factors for each in self.nuisances])
        return interpolation.Norms(factors.reshape(-1, 2, len(self.processes)))

    @cached_property
    def _shapes(self) -> interpolation.Shapes:
        shifts = np.array([each.shifts for each in self.nuisances])
        return interpolation.Shapes(shifts.reshape(-1, 2, *self.nominal.shape))


def poisson_deviance(n: Floats, nu: Floats) -> Floats:
    """2[ν − n + n ln(n/ν)], accurate for counts of any size.

    >>> poisson_deviance(np.array([0.0, 9.0]), np.array([2.0, 1.0])).round(4)
    array([ 4.  , 23.55])
    """
    relative = (n - nu) / np.maximum(nu, 1e-100)
    return np.asarray((n - nu) * relative * deviance_ratio(relative))


def invertible(matrices: Floats, margin: float = 1e-11) -> Floats:
    """Raise the diagonal in place, for a parameter that nothing, or only a product, constrains."""
    diagonal = np.einsum("...pp->...p", matrices)
    diagonal[:] = np.where(diagonal > 0, diagonal * (1 + margin), 1.0)
    return matrices


def _larger_root(a: Floats, b: Floats, c: Floats) -> Floats:
    """The larger root of ax² + bx + c for a > 0, not below 0, without cancellation."""
    spread = np.sqrt(np.maximum(b * b - 4 * a * c, 0)) + np.abs(b)
    root = np.where(b > 0, -2 * c / np.maximum(spread, 1e-300), spread / (2 * a))
    return np.asarray(np.maximum(root, 0))
