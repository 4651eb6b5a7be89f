"""The order of a polynomial, chosen by F-tests between nested least-squares fits."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial, legendre
from scipy.special import chdtrc, fdtrc

from hepclass.arrays import Floats
from hepclass.errors import InputError

DEFAULT_MAX_ORDER = 6
# The second test, against the highest order, runs at this fraction of α.
LOOK_AHEAD = 0.1


class DataPoints(NamedTuple):
    """Measurements y ± sigma, each at x, or as the mean over x ± half_width."""

    x: Floats
    y: Floats
    sigma: Floats
    half_width: Floats


class PolynomialFit(NamedTuple):
    """A Legendre series over `domain`, which unlike powers of x stays well conditioned."""

    series: Floats
    covariance: Floats
    domain: tuple[float, float]
    chi2: float
    ndf: int

    @property
    def order(self) -> int:
        return len(self.series) - 1

    @property
    def p_value(self) -> float:
        """The goodness of fit: the chance of a larger χ², if the errors are right."""
        return float(chdtrc(self.ndf, self.chi2))

    def predict(self, x: Floats, half_width: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The curve, averaged over x ± half_width, and its standard error."""
        basis = _basis(x, half_width, self.domain, self.order)
        return basis @ self.series, np.sqrt(((basis @ self.covariance) * basis).sum(axis=1))

    def in_powers(self) -> tuple[Floats, Floats]:
        """The coefficients of 1, x, x², … and their covariance."""
        change = np.zeros_like(self.covariance)
        for k in range(self.order + 1):
            change[: k + 1, k] = Legendre.basis(k, self.domain).convert(kind=Polynomial).coef
        return change @ self.series, change @ self.covariance @ change.T


class FTest(NamedTuple):
    f: float
    p: float


def f_test(chi2: float, ndf: int, chi2_larger: float, ndf_larger: int) -> FTest:
    """F = [(χ² − χ²′) / (ν − ν′)] / (χ²′ / ν′), where the primed fit contains the other.

    If the smaller model is true and the errors are Gaussian, F follows Fisher and Snedecor's
    distribution with (ν − ν′, ν′) degrees of freedom, whatever the common scale of the errors.

    >>> f, p = f_test(30.0, 11, 20.0, 10)
    >>> f, round(p, 4)
    (5.0, 0.0493)
    """
    gain = max(chi2 - chi2_larger, 0.0) / (ndf - ndf_larger)
    if chi2_larger == 0:
        return FTest(math.inf, 0.0) if gain else FTest(0.0, 1.0)
    f = gain / (chi2_larger / ndf_larger)
    return FTest(f, float(fdtrc(ndf - ndf_larger, ndf_larger, f)))


def compare(fit: PolynomialFit, larger: PolynomialFit) -> FTest:
    return f_test(fit.chi2, fit.ndf, larger.chi2, larger.ndf)


def choose_order(fits: Sequence[PolynomialFit], alpha: float) -> int:
    """`fits` are of the orders from 0 up."""
    return lowest_sufficient(range(len(fits)), lambda a, b: compare(fits[a], fits[b]).p, alpha)


def lowest_sufficient(orders: range, p: Callable[[int, int], float], alpha: float) -> int:
    """The lowest order that the next does not beat at α, nor the highest at α · LOOK_AHEAD.

    `p` tests one order against a higher one. The first test alone would call a symmetric parabola
    a constant, since a slope does not help it. With both, the chance of going past the true order
    is at most α (1 + LOOK_AHEAD).
    """
    for order, following in pairwise(orders):
        if p(order, following) >= alpha and p(order, orders[-1]) >= alpha * LOOK_AHEAD:
            return order
    return orders[-1]


def fit_orders(points: DataPoints, max_order: int | None = None) -> list[PolynomialFit]:
    """Weighted least-squares fits of the orders from 0 up, from one QR decomposition.

    >>> x = np.arange(5.0)
    >>> fits = fit_orders(DataPoints(x, 1 + 2 * x, np.ones(5), np.zeros(5)), 2)
    >>> [round(fit.chi2, 9) for fit in fits], fits[1].in_powers()[0].round(9).tolist()
    ([40.0, 0.0, 0.0], [1.0, 2.0])
    """
    x, y, sigma, half_width = points
    top = _highest_order(x, max_order)
    domain = float((x - half_width).min()), float((x + half_width).max())
    q, r = np.linalg.qr(_basis(x, half_width, domain, top) / sigma[:, None])
    target = y / sigma
    projection = q.T @ target
    # Without this, exact data would be judged on the ratio of two rounding errors.
    rounding = 1e-26 * float(target @ target)
    fits = []
    for size in range(1, top + 2):
        inverse = np.linalg.inv(r[:size, :size])
        chi2 = float(np.sum((target - q[:, :size] @ projection[:size]) ** 2))
        series, covariance = inverse @ projection[:size], inverse @ inverse.T
        fits.append(
            PolynomialFit(series, covariance, domain, chi2 * (chi2 > rounding), len(x) - size)
        )
    return fits


def _highest_order(x: Floats, asked: int | None) -> int:
    """The largest fit must leave a degree of freedom, and have a distinct x per coefficient."""
    distinct = len(np.unique(x))
    possible = min(len(x) - 2, distinct - 1)
    needed = asked or 1
    if possible < needed:
        raise InputError(
            f"testing up to order {needed} takes at least {needed + 2} points at {needed + 1} "
            f"different x, but there are {len(x)} at {distinct}."
        )
    return asked or min(possible, DEFAULT_MAX_ORDER)


def _basis(
    x: Floats, half_width: Floats | float, domain: tuple[float, float], order: int
) -> Floats:
    """Points by Legendre polynomials. Gauss's quadrature gives their mean over a bin exactly."""
    nodes, weights = legendre.leggauss(order // 2 + 1)
    low, high = domain
    scaled = 2 * (x - low + np.outer(nodes, half_width)) / (high - low) - 1
    return np.asarray(np.tensordot(weights / 2, legendre.legvander(scaled, order), axes=1))
