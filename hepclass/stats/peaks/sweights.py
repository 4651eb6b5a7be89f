"""sWeights (Pivk and Le Diberder, arXiv:physics/0402083), and the variables that they suit."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special, stats

from hepclass.arrays import Floats
from hepclass.stats.peaks.unbinned import SpectrumFit, WeightedValues

_FEWEST_EVENTS = 50
# A dependence that explains less than this share of a variable's variance does no harm.
_HARMLESS = 0.002


def sweights(events: WeightedValues, fit: SpectrumFit, x: Floats) -> Floats:
    """(signal and background, points x): the factors on the weights of events there."""

    def shares(points: Floats) -> Floats:
        density = np.maximum(fit.model.density(points, fit.values), 1e-300)
        return np.asarray(np.array(fit.model.components(points, fit.values)) / density)

    own = shares(events.x)
    return np.asarray(np.linalg.solve((own * events.weight * events.unit) @ own.T, shares(x)))


class MassDependence:
    """Tests whether a variable depends on the fitted one within the signal or the background.

    If it does not, its mean at each x is a mixture of two constants, in the fitted proportions.
    """

    def __init__(self, fit: SpectrumFit, x: Floats, weight: Floats) -> None:
        values, (low, high) = fit.values, fit.model.limits
        peak = values["signal_yield"] * fit.model.components(x, values)[0]
        purity = np.clip(peak / np.maximum(fit.model.density(x, values), 1e-300), 0, 1)
        place = np.tanh((x - values["mean"]) / (2 * values["width"]))
        trends = legvander(2 * (x - low) / (high - low) - 1, 3)[:, 1:] * (1 - purity)[:, None]
        self._terms = np.column_stack(
            [np.ones(len(x)), purity, trends, purity * place, purity * place**2]
        )
        self._weight = weight

    def p(self, values: Floats) -> float:
        """1 for a dependence that is too weak to matter."""
        known = np.isfinite(values)
        if known.sum() < _FEWEST_EVENTS or np.ptp(values[known]) == 0:
            return 1.0
        terms, weight = self._terms[known], self._weight[known]
        ranks = 2 * (stats.rankdata(values[known]) - 0.5) / known.sum() - 1
        allowed, weighted = terms[:, :2], terms[:, :2].T * weight
        others = np.column_stack([ranks, ranks**2, terms[:, 2:]])
        others -= allowed @ np.linalg.lstsq(weighted @ allowed, weighted @ others)[0]
        scores = (others[:, :2, None] * others[:, None, 2:]).reshape(len(ranks), -1)
        scores *= weight[:, None]
        total = scores.sum(axis=0)
        chi2 = total @ np.linalg.pinv(scores.T @ scores, 1e-10, hermitian=True) @ total
        harmless = chi2 < _HARMLESS * weight.sum() ** 2 / (weight @ weight)
        return 1.0 if harmless else float(special.chdtrc(len(total), chi2))
