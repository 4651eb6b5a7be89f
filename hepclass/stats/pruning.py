"""Which systematics are too small to matter, whatever the data.

Leaving out covariance Δ from V changes any χ² by at most the share tr(V⁻¹Δ). Z and limits go as
the root of a χ². So a bound on that trace needs no trial fits, and no look at the data.
"""

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.stats.likelihood import Likelihood

_LARGEST_SHARE = 0.001
# A signal's uncertainty must stay negligible if the data measure μ to this share of itself.
_MOST_PRECISE = 0.1
# A free factor is like one with this relative uncertainty.
_FREE = 10.0


def negligible(model: Likelihood) -> Bools:
    """For each of the model's nuisances, whether it can be left out, together with the others."""
    s, b = np.maximum(model.signal_yield, 0), model.background
    pruned = np.zeros(len(model.nuisances), dtype=bool)
    if not (model.nuisances and s.any() and (b > 0).all()):
        return pruned
    # (nuisances, up and down, bins)
    background, signal = (
        model.changes[:, :, own].sum(axis=2) for own in (~model.signal, model.signal)
    )
    free = [_FREE * (each.processes & ~model.signal) @ model.nominal for each in model.free]
    slopes = np.vstack([(background[:, 0] - background[:, 1]) / 2, *free])

    def shares(without: Bools) -> Floats:
        kept = np.delete(slopes, np.flatnonzero(without), axis=0)
        # Less than b: a few events more than expected, over a small background, pull harder.
        inverse = np.linalg.inv(np.diag(b**2 / (b + s + 3)) + kept.T @ kept)
        of_background, of_signal = (
            ((each @ inverse) * each).sum(axis=2) for each in (background, signal)
        )
        precision = max(_MOST_PRECISE**-2 / (s @ inverse @ s), 1)
        return np.asarray((of_background + precision * of_signal).max(axis=1))

    sizes = shares(pruned)
    order = np.argsort(sizes, kind="stable")
    count = int(np.searchsorted(np.cumsum(sizes[order]), _LARGEST_SHARE))
    while count:
        pruned = np.isin(np.arange(len(sizes)), order[:count])
        if shares(pruned)[pruned].sum() <= _LARGEST_SHARE:
            return pruned
        count = 3 * count // 4
    return np.zeros_like(pruned)
