"""The quoted CLs limits: from a corrected formula, and at low counts exact or from toys."""

import math
from contextlib import suppress
from typing import Literal

import numpy as np
from scipy import special

from hepclass.stats.corrected_limits import corrected_bands, corrected_limit
from hepclass.stats.fitting import Fit, FitError, fit, solve_increasing
from hepclass.stats.inference import BAND_SIGMAS, CLS_LEVEL, Discovery, Limits
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.methods import Method, is_one_count
from hepclass.stats.toy_limits import least_limit, toy_bands, toy_limit
from hepclass.stats.toys import ToySource

LimitMethod = Literal[Method, "corrected"]
# With fewer events than this behind a limit, no formula is used.
LOW_LIMIT_COUNT = 25.0
# The asymptotic values stay if they are this close: the limit, and then each band.
_CLOSE_ENOUGH = np.array([0.015, 0.035, 0.025, 0.015, 0.025, 0.035])
MEDIAN = BAND_SIGMAS.index(0)


def limit_count(model: Likelihood, null: Fit, mu: float) -> float:
    """The number of events on which the exclusion of μ rests; b itself for a single bin.

    It is (Σνw²)³/(Σν|w|³)², for the expectation ν without or with signal, whichever gives less.
    w is the logarithm of their ratio after the fit, so what systematics absorb does not count.
    """
    without = null.at.expected.counts[0]
    held = fit(model, null.at.expected, fixed={0: mu}, start=null.theta).at.expected.counts[0]
    weight = np.abs(np.log(held / without))
    return min(float((nu @ weight**2) ** 3 / (nu @ weight**3) ** 2) for nu in (without, held))


def quoted_limits(
    model: Likelihood, data: Dataset | None, fits: Discovery, asymptotic: Limits, source: ToySource
) -> tuple[LimitMethod, Limits]:
    """The limits and their method. Without `data`, the median stands for the observed limit.

    The method depends on the signal that is just excluded, and not on the nominal one as for Z.
    """
    median = asymptotic.expected[MEDIAN]
    if not math.isfinite(median):
        return "asymptotic", asymptotic
    possible = min(asymptotic.observed, *asymptotic.expected) >= least_limit(model)
    if possible and limit_count(model, fits.null, median) >= LOW_LIMIT_COUNT * (1 - 1e-9):
        with suppress(FitError):  # Toys need no correction to be small.
            return _from_formula(model, data, fits, asymptotic)
    certain = model.constraint == "none" and not any(each.has_effect for each in model.nuisances)
    if certain and is_one_count(model):
        return "exact", _exact_limits(model, data)
    return "toys", limits_from_toys(model, data, fits, asymptotic, source)


def _from_formula(
    model: Likelihood, data: Dataset | None, fits: Discovery, asymptotic: Limits
) -> tuple[LimitMethod, Limits]:
    bands = corrected_bands(model, fits.null, asymptotic)
    seen = (
        bands[MEDIAN] if data is None else corrected_limit(model, data, fits, asymptotic.observed)
    )
    plain = [asymptotic.observed, *asymptotic.expected]
    if np.allclose(plain, [seen, *bands], rtol=_CLOSE_ENOUGH, atol=0):
        return "asymptotic", asymptotic
    return "corrected", Limits(seen, bands)


def _exact_limits(model: Likelihood, data: Dataset | None) -> Limits:
    b, s = float(model.background[0]), float(model.signal_yield[0])
    below = special.pdtr(np.arange(b + 10 * math.sqrt(b) + 10), b)
    counts = np.searchsorted(below, special.ndtr(BAND_SIGMAS))
    bands = tuple(poisson_limit(float(n), b) / s for n in counts)
    seen = counts[MEDIAN] if data is None else data.counts[0, 0]
    return Limits(poisson_limit(float(seen), b) / s, bands)


def limits_from_toys(
    model: Likelihood, data: Dataset | None, fits: Discovery, asymptotic: Limits, source: ToySource
) -> Limits:
    bands = toy_bands(model, fits.null, asymptotic, source)
    if data is None:
        return Limits(bands[MEDIAN], bands)
    return Limits(toy_limit(model, data, fits, asymptotic.observed, source), bands)


def poisson_limit(n: float, b: float) -> float:
    """The s at which CLs = P(N ≤ n | s + b)/P(N ≤ n | b) falls to 0.05.

    >>> round(poisson_limit(0, 7), 3), round(poisson_limit(3, 3), 2)
    (2.996, 5.4)
    """
    counts = np.arange(math.floor(n) + 1)

    def log_below(mean: float) -> float:
        return float(
            special.logsumexp(counts * math.log(mean) - special.gammaln(counts + 1)) - mean
        )

    target = log_below(b) + math.log(CLS_LEVEL)
    return solve_increasing(lambda s: target - log_below(s + b), 3 + max(n - b, 0), math.inf)
