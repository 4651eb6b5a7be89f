"""Yields by process and bin with their errors, before a fit and after it, to first order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepclass.arrays import Bools, Floats, ratio
from hepclass.stats.fitting import Fit
from hepclass.stats.likelihood import Dataset, Likelihood


@dataclass(frozen=True, eq=False)
class Prediction:
    yields: Floats
    """(processes, bins)"""
    changes: Floats
    """(independent sources, sides, processes, bins): what one standard deviation does."""
    variance: Floats
    """(processes, bins): from the finite simulation."""
    coherent: bool = False
    """Whether that is one factor on a bin's backgrounds, as in the fit."""

    def errors(self, groups: Bools, bins: slice) -> Floats:
        """(groups, bins + 1): of each group of processes in each bin, and then in their sum."""
        changes, own = _with_sum(groups @ self.changes[..., bins]), self.variance[:, bins]
        signed = np.copysign(np.sqrt(own), self.yields[:, bins])  # A process may be subtracted.
        variance = _with_sum((groups @ signed) ** 2 if self.coherent else groups @ own)
        return np.asarray(np.sqrt(variance + (np.abs(changes).mean(axis=1) ** 2).sum(axis=0)))


def prefit(model: Likelihood) -> Prediction:
    """Free normalisations have no error yet."""
    return Prediction(model.nominal, model.changes, model.variance * (model.constraint != "none"))


def postfit(model: Likelihood, data: Dataset, best: Fit, covariance: Floats) -> Prediction:
    """In the fitted bins, each of which also has a factor γ on its backgrounds."""
    yields, counts = best.at.yields[0], best.at.expected.counts[0]
    background = yields * ~model.signal[:, None]
    unscaled, slopes = model.yields_and_slopes(best.theta)
    slopes[:, ~model.signal] *= ratio(background.sum(axis=0), unscaled[~model.signal].sum(axis=0))
    # A bin's γ takes up this share of any change in the other parameters.
    absorbed = (mc := model.mc_variance(best.at, data)[0]) / (mc + counts)
    shares = ratio(background, background.sum(axis=0))
    slopes -= shares * (absorbed * slopes.sum(axis=1))[:, None]
    variance = shares**2 * absorbed * counts
    return Prediction(yields, _independent(slopes, covariance), variance, coherent=True)


def extrapolated(
    other: Likelihood, fitted: Likelihood, best: Fit, covariance: Floats
) -> Prediction:
    """In bins that were not fitted. A nuisance that the fit lacks keeps its prior."""
    known = {name: at for at, name in enumerate(fitted.parameters)}
    own = [at for at, name in enumerate(other.parameters) if name in known]
    theirs = [known[other.parameters[at]] for at in own]
    theta = other.nominal_parameters(1.0)
    spread = np.diag(np.arange(len(theta)) >= other.n_factors).astype(np.float64)
    theta[own], spread[np.ix_(own, own)] = best.theta[theirs], covariance[np.ix_(theirs, theirs)]
    yields, slopes = other.yields_and_slopes(theta)
    scale = ratio(yields.sum(axis=1), other.nominal.sum(axis=1))[:, None]
    variance = prefit(other).variance * scale**2 * ~other.signal[:, None]
    return Prediction(yields, _independent(slopes, spread), variance)


def _with_sum(bins: ArrayLike) -> Floats:
    return np.concatenate([bins, np.sum(bins, axis=-1, keepdims=True)], axis=-1)


def _independent(slopes: Floats, covariance: Floats) -> Floats:
    """The changes along the axes of the covariance, each of one standard deviation."""
    errors = np.sqrt(np.diag(covariance))
    sizes, axes = np.linalg.eigh(ratio(covariance, np.outer(errors, errors)))
    steps = np.sqrt(np.maximum(sizes, 0))[:, None] * axes.T * errors
    return np.tensordot(steps, slopes, 1)[:, None]
