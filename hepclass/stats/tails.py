"""One-sided p-values and their Z. Everything goes through log p, so far tails stay exact."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.stats.merit import asimov_z

# With fewer background events than this, the asymptotic Z is too high by 0.1 or more.
LOW_COUNT = 10.0
# Below this, SciPy's incomplete gamma and beta functions are about to underflow.
_SMALLEST_DIRECT = 1e-280
# Above this count SciPy's gamma series stops before it has converged.
_LARGEST_DIRECT_COUNT = 1e5


def p_from_z(z: float) -> float:
    """p = 1 − Φ(Z) (Cowan, Cranmer, Gross, Vitells, arXiv:1007.1727, eq. 1).

    >>> f"{p_from_z(5):.7e}"
    '2.8665157e-07'
    """
    return float(special.ndtr(-z))


def log10_p_from_z(z: float) -> float:
    """log₁₀ p, which stays finite where p itself underflows (from Z = 38.5)."""
    return float(special.log_ndtr(-z)) / math.log(10)


def z_from_log_p(log_p: float) -> float:
    """Z = Φ⁻¹(1 − p), from the natural logarithm of p.

    >>> round(z_from_log_p(math.log(1.349898e-3)), 6)
    3.0
    """
    return 0.0 - float(special.ndtri_exp(log_p))


def poisson_z(n: float, b: float) -> float:
    """The Z of p = P(N ≥ n | b), the regularised incomplete gamma function P(n, b).

    That form also holds for an n that is not whole. No events give p = 1 and Z = −∞.

    >>> round(poisson_z(9, 1), 6), round(poisson_z(3000, 100), 4)
    (4.72953, 120.8534)
    """
    if n <= 0:
        return -math.inf
    if n > _LARGEST_DIRECT_COUNT:
        return _saddle_point_z(n, b)
    return _z_of_count(
        n,
        (special.gammainc(n, b), special.gammaincc(n, b)),
        log_pmf=lambda k: k * math.log(b) - b - math.lgamma(k + 1),
        next_ratio=lambda k: b / (k + 1),
    )


def binomial_z(n: float, b: float, sigma_b: float) -> float:
    """Z_Bi: the exact test of n events against b ± σ, measured by a Poisson count m.

    With τ = b/σ² and m = τb, p = I(1/(1 + τ); n, m + 1), the regularised incomplete beta function
    (Cousins, Linnemann, Tucker, arXiv:physics/0702156). At σ = 0 it is the Poisson p.

    >>> round(binomial_z(110, 100, 10), 6)
    0.620906
    """
    spread = sigma_b**2 / b
    if n <= 0 or spread < 1e-14:
        return poisson_z(n, b)
    size, share = b / spread + 1, spread / (1 + spread)

    def log_pmf(k: float) -> float:
        log_choose = -float(special.betaln(size, k + 1)) - math.log(size + k)
        return log_choose + k * math.log(share) - size * math.log1p(spread)

    return _z_of_count(
        n,
        (special.betainc(n, size, share), special.betaincc(n, size, share)),
        log_pmf=log_pmf,
        next_ratio=lambda k: share * (k + size) / (k + 1),
    )


def median_count(mean: float) -> int:
    """The median of a Poisson count, which lies in [mean − ln 2, mean + 1/3).

    >>> median_count(4.22), median_count(0.6), median_count(0.7)
    (4, 0, 1)
    """
    lowest = max(0, math.ceil(mean - math.log(2)))
    return lowest if special.gammaincc(lowest + 1.0, mean) >= 0.5 else lowest + 1


def _saddle_point_z(n: float, b: float) -> float:
    """Z = r + ln(u/r)/r, with r the signed likelihood root; its error falls as n^(−3/2)."""
    root = float(asimov_z(n - b, b))
    if abs(root) < 1e-3:
        return root - 1 / (3 * math.sqrt(n))
    return root + math.log((n - b) / math.sqrt(n) / root) / root


def _z_of_count(
    n: float,
    tails: tuple[float, float],
    *,
    log_pmf: Callable[[float], float],
    next_ratio: Callable[[Floats], Floats],
) -> float:
    """Z from the smaller of P(N ≥ n) and P(N < n), summed term by term where it underflows."""
    upper, lower = tails
    if min(upper, lower) > _SMALLEST_DIRECT:
        return z_from_log_p(math.log(upper)) if upper < lower else -z_from_log_p(math.log(lower))
    if upper < lower:
        return z_from_log_p(log_pmf(n) + _log_series(lambda step: next_ratio(n + step)))
    series = _log_series(lambda step: 1 / next_ratio(n - 2 - step), length=math.floor(n - 1))
    return -z_from_log_p(log_pmf(n - 1) + series)


def _log_series(ratio: Callable[[Floats], Floats], length: float = math.inf) -> float:
    """ln(1 + r₀ + r₀r₁ + …) for at most `length` ratios below 1."""
    total, term, start = 1.0, 1.0, 0
    while term > 1e-17 * total and start < length:
        stop = int(min(length, start + 4096))
        terms = term * np.cumprod(ratio(np.arange(start, stop, dtype=np.float64)))
        total, term, start = total + terms.sum(), terms[-1], stop
    return math.log(total)


_ONE_SIGMA_TAIL = 0.158655


def poisson_errors(counts: Floats) -> tuple[Floats, Floats]:
    """The distances from each count to the ends of its central 68% (Garwood) interval.

    >>> [errors.round(2) for errors in poisson_errors(np.array([0.0, 4.0]))]
    [array([0.  , 1.91]), array([1.84, 3.16])]
    """
    low = np.where(counts > 0, special.gammaincinv(np.maximum(counts, 1e-9), _ONE_SIGMA_TAIL), 0.0)
    return counts - low, special.gammainccinv(counts + 1, _ONE_SIGMA_TAIL) - counts
