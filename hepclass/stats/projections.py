"""What an experiment could reach: its power, and the luminosity that a discovery takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.stats.fitting import solve_increasing
from hepclass.stats.inference import asimov_significance
from hepclass.stats.likelihood import Likelihood, poisson_deviance
from hepclass.stats.methods import Method, exact_z
from hepclass.stats.tails import p_from_z, poisson_z

# With this many events in the signal region, the background's uncertainty dominates.
_MANY_EVENTS = 1e6


def power(
    model: Likelihood, method: Method, thresholds: Sequence[float], strengths: Sequence[float]
) -> Floats:
    """1 − β, the chance that a signal of each strength (rows) passes each Z threshold (columns).

    Asymptotically it is Φ(Z_Asimov(μ) − Z). For an exact test it is P(N ≥ n | μs + b), with n
    the smallest count that passes.
    """
    if method != "exact":
        medians = np.array([asimov_significance(model, mu) for mu in strengths])
        return np.asarray(special.ndtr(medians[:, None] - np.array(thresholds)))
    critical = [_critical_count(model, z) for z in thresholds]
    means = [float(model.asimov(mu).counts[0, 0]) for mu in strengths]
    return np.array([[p_from_z(poisson_z(n, mean)) for n in critical] for mean in means])


def _critical_count(model: Likelihood, z: float) -> int:
    root = solve_increasing(lambda n: exact_z(model, n) - z, float(model.background[0]) + 1, 1e12)
    count = math.floor(min(root, 1e12))
    return count if exact_z(model, count) >= z else count + 1


class LuminosityReach(NamedTuple):
    """The asymptotic median Z with more data, at fixed relative uncertainties."""

    factors: list[float]
    """The multiple of the luminosity that each target takes; ∞ if none is enough."""
    ceiling: float
    """The Z that endless data approach; ∞ if nothing limits it."""


def luminosity_reach(model: Likelihood, targets: Sequence[float]) -> LuminosityReach:
    """How much data each target Z takes.

    At a large multiple k of the luminosity, 1/Z² tends to a/k + c, and so the ceiling is 1/√c.
    """

    def z_at(factor: float) -> float:
        return asimov_significance(model.scaled(factor))

    many = max(_MANY_EVENTS / float(model.background[0]), 10.0)
    now, quarter, full = z_at(1.0), z_at(many / 4), z_at(many)
    if now**2 <= 1e-7 * float(np.sum(poisson_deviance(model.asimov(1).counts, model.background))):
        return LuminosityReach([math.inf] * len(targets), 0.0)  # A free factor absorbs the signal.
    floor = (4 / full**2 - 1 / quarter**2) / 3
    floor = floor if floor > 1e-4 / full**2 else 0.0

    def factor_for(target: float) -> float:
        if floor >= target**-2:
            return math.inf
        guess = max(now**-2 - floor, 1e-3 * now**-2) / (target**-2 - floor)
        return solve_increasing(lambda factor: z_at(factor) - target, guess, 100 * max(many, guess))

    return LuminosityReach(
        [factor_for(target) for target in targets], floor**-0.5 if floor else math.inf
    )
