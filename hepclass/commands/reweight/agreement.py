"""How closely the simulation follows the target, before and after."""

from typing import NamedTuple

import numpy as np
from scipy.special import kolmogorov

from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.commands.reweight.summary import Agreement, Correlation
from hepclass.metrics.histograms import bin_index

_CUTS = 500
_QUANTILE_EVENTS = 50_000
_CORRELATION_EVENTS = 200_000
_MEAN_KS = np.sqrt(np.pi / 2) * np.log(2)


class Comparison(NamedTuple):
    """The compared events. The target's have the same weight before and after."""

    target: Bools
    before: Floats
    after: Floats
    fold: Ints
    folds: int


def _edges(values: Floats | Floats32, bins: int) -> Floats:
    some = values[:: -(-len(values) // _QUANTILE_EVENTS)]
    cuts = np.quantile(
        np.append(some[~np.isnan(some)], 0), np.arange(1, bins) / bins, method="higher"
    )
    return np.concatenate([[-np.inf], np.unique(cuts), [np.inf]])


def agreement(values: Floats | Floats32, events: Comparison) -> Agreement:
    """The largest difference of two cumulative distributions, over 500 cuts. NaN counts as largest.

    A fold's weights were learnt from neither its simulation nor its target.
    """
    edges = _edges(values, _CUTS)
    shape = (2, events.folds, len(edges))
    cell = np.ravel_multi_index((events.target, events.fold, bin_index(values, edges)), shape)
    before, after, squares = (
        np.bincount(cell, weight, np.prod(shape)).reshape(shape).cumsum(axis=2)
        for weight in (events.before, events.after, events.after**2)
    )

    def distance(sums: Floats) -> Floats:
        shares = sums / sums[..., -1:]
        return np.asarray(np.abs(shares[0] - shares[1]).max(axis=-1))

    share, above = after / after[..., -1:], squares[..., -1:] - squares
    variance = ((1 - share) ** 2 * squares + share**2 * above) / after[..., -1:] ** 2
    # The weights bring the noise of the other folds with them.
    scale = 2 * np.sqrt(variance.sum(axis=0).max(axis=1) * events.folds / (events.folds - 1))
    pulls = np.divide(distance(after), scale, out=np.zeros(len(scale)), where=scale > 1e-12)
    return Agreement(
        before=distance(before).mean(),
        after=distance(after).mean(),
        noise=_MEAN_KS * scale.mean(),
        p=min(1.0, events.folds * kolmogorov(pulls.max())),
        all_before=float(distance(before.sum(axis=1))),
        all_after=float(distance(after.sum(axis=1))),
    )


def correlation(features: Floats32, events: Comparison) -> Correlation | None:
    if features.shape[1] < 2:
        return None
    some = slice(None, None, -(-len(features) // _CORRELATION_EVENTS))
    ranks = np.column_stack([bin_index(own, _edges(own, 32)) for own in features[some].T])

    def matrix(rows: Bools, weight: Floats) -> Floats:
        share = weight[some][rows] / weight[some][rows].sum()
        centred = ranks[rows] - share @ ranks[rows]
        covariance = (centred.T * share) @ centred
        spread = np.sqrt(np.diag(covariance).clip(1e-12))
        return np.asarray((covariance / np.outer(spread, spread))[np.triu_indices(len(spread), 1)])

    target = events.target[some]
    wanted = matrix(target, events.before)
    before, after = (
        np.abs(matrix(~target, w) - wanted).max() for w in (events.before, events.after)
    )
    return Correlation(before=before, after=after)
