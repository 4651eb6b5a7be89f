"""Regions that are not fitted, but predicted from the fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats
from hepclass.stats.fitting import Fit
from hepclass.stats.inference import summed_bins
from hepclass.stats.likelihood import Likelihood


def predicted(
    regions: Likelihood,
    fitted: Likelihood,
    best: Fit,
    covariance: Floats,
    starts: Sequence[int] | None = None,
) -> tuple[Floats, Floats]:
    """The yields by process and bin, and the error of their total, or of its `summed_bins`.

    A nuisance that the fit lacks keeps its prior. The bins' own MC statistics stay as they were.
    """
    known = {name: at for at, name in enumerate(fitted.parameters)}
    own = [at for at, name in enumerate(regions.parameters) if name in known]
    theirs = [known[regions.parameters[at]] for at in own]
    theta = regions.nominal_parameters(1.0)
    spread = np.diag(np.arange(len(theta)) >= regions.n_factors).astype(np.float64)
    theta[own], spread[np.ix_(own, own)] = best.theta[theirs], covariance[np.ix_(theirs, theirs)]
    exact = replace(regions, constraint="none")
    at = exact.evaluate(theta[None], exact.asimov(1.0))
    slopes = summed_bins(at.jacobian[0], starts)
    variance = np.einsum("pb,pb->b", spread @ slopes, slopes)
    if regions.constraint != "none":
        variance += summed_bins(
            at.yields[0, ~regions.signal].sum(axis=0) ** 2 / regions.tau, starts
        )
    return at.yields[0], np.sqrt(np.maximum(variance, 0))
