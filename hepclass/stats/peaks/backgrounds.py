"""Smooth backgrounds, and the choice of their order."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from hepclass.arrays import Floats
from hepclass.config.peak import BackgroundChoice, Family
from hepclass.stats.ftest import lowest_sufficient
from hepclass.stats.peaks.shapes import Span

_HIGHEST_ORDER: dict[Family, int] = {"exponential": 4, "power_law": 4, "polynomial": 6}
_ALPHA = 0.05
# Fewer events than this measure a level and a slope, and nothing more.
FEW_EVENTS = 50
# What a parameter costs in −2 ln L when functions compete (Dauncey et al., arXiv:1408.6865).
PENALTY = 1.0


class Background(NamedTuple):
    """exp(P(x)), exp(P(ln x)) or P(x), where the polynomial P has this order."""

    family: Family
    order: int

    def __str__(self) -> str:
        return self.family + ("" if self.logarithmic and self.order == 1 else str(self.order))

    @property
    def logarithmic(self) -> bool:
        return self.family != "polynomial"

    def basis(self, x: Floats, limits: Span) -> Floats:
        """Points by Legendre polynomials over the range, which keep the fit well conditioned."""
        low, high = limits
        if self.family == "power_law":
            x, low, high = np.log(x), np.log(low), np.log(high)
        return np.asarray(legvander(2 * (x - low) / (high - low) - 1, self.order))


def candidate_functions(
    choice: BackgroundChoice,
    limits: Span,
    events: float,
    deviance: Callable[[Background], float],
) -> list[Background]:
    """The functions that compete in a fit. `deviance` gives a function's −2 ln L.

    Each family enters with the order that likelihood-ratio tests call for, and with the next one,
    which covers a curvature that is too weak for the test to show.
    """
    family, order = choice
    if family and order is not None:
        return [Background(family, order)]
    if events < FEW_EVENTS:
        return [Background(family or "exponential", 1)]
    families = [each for each in _HIGHEST_ORDER if each != "power_law" or limits[0] > 0]
    needed = {
        each: _needed_order(each, cache(deviance)) for each in ([family] if family else families)
    }
    return [Background(each, order + more) for each, order in needed.items() for more in (0, 1)]


def _needed_order(family: Family, deviance: Callable[[Background], float]) -> int:
    def p(lower: int, higher: int) -> float:
        gain = deviance(Background(family, lower)) - deviance(Background(family, higher))
        return float(special.chdtrc(higher - lower, gain)) if gain > 0 else 1.0

    return lowest_sufficient(range(1, _HIGHEST_ORDER[family] + 1), p, _ALPHA)
