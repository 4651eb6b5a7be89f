"""Is the score a probability for equal priors, and score/(1 − score) a likelihood ratio?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hepclass.arrays import Bools, Floats, Ints
from hepclass.metrics.effects import Departure, chi_square_p, excess_rms
from hepclass.metrics.histograms import bin_index, binned_sums, even_edges
from hepclass.metrics.weights import balanced, effective_count, pick

_MOST_BINS = 12
_EVENTS_PER_BIN = 20
# A logarithm has Gaussian errors only when neither class is down to a handful of events.
_FEWEST_FOR_RATIO = 10


@dataclass(frozen=True)
class Comparison:
    """A measured quantity against what the score predicts, in bins of the score."""

    predicted: Floats
    measured: Floats
    error: Floats
    effect: Departure


@dataclass(frozen=True)
class _Bins:
    share: Floats
    mean_score: Floats
    signal_fraction: Floats
    variance: Floats
    """Of the signal fraction minus the mean score."""
    rarer_count: Floats
    """The effective number of events of the class that has fewer in the bin."""


def reliability(
    score: Floats, signal: Bools, weight: Floats, event: Ints | None = None
) -> Comparison:
    """The signal fraction against the mean score, with both classes given equal total weight.

    A calibrated score has E[label | score] = score (DeGroot and Fienberg, The Statistician 32
    (1983) 12). The effect's size is the RMS difference.

    >>> signal = np.arange(1000) < 500
    >>> score = np.repeat([0.8, 0.2, 0.8, 0.2], [400, 100, 100, 400])
    >>> reliability(score, signal, np.ones(1000)).measured.round(3)
    array([0.2, 0.8])
    """
    weight = balanced(signal, weight)
    count = int(np.clip(effective_count(weight, event) / _EVENTS_PER_BIN, 2, _MOST_BINS))
    bins = _fill(score, signal, weight, event, even_edges(score, count))
    deviation = bins.signal_fraction - bins.mean_score
    effect = Departure(
        excess_rms(deviation, bins.variance, bins.share), chi_square_p(deviation, bins.variance)
    )
    return Comparison(bins.mean_score, bins.signal_fraction, np.sqrt(bins.variance), effect)


def closure(
    score: Floats, signal: Bools, weight: Floats, event: Ints | None = None
) -> Comparison | None:
    """The measured log p(x|S)/p(x|B) against log(score/(1 − score)), in unit steps of the latter.

    The two agree for a calibrated score (Cranmer, Pavez and Louppe, arXiv:1506.02169). This tests
    the tails, which `reliability` squeezes against 0 and 1. The effect's size is the RMS
    difference. None if no bin has enough events of both classes.
    """
    bins = _fill(score, signal, balanced(signal, weight), event, expit(np.arange(-10.5, 11)))
    usable = (bins.rarer_count >= _FEWEST_FOR_RATIO) & (np.abs(bins.mean_score - 0.5) < 0.5)
    if not usable.any():
        return None
    mean, fraction = bins.mean_score[usable], bins.signal_fraction[usable]
    predicted, measured = np.log(mean / (1 - mean)), np.log(fraction / (1 - fraction))
    variance = bins.variance[usable] / (mean * (1 - mean) * fraction * (1 - fraction))
    effect = Departure(
        excess_rms(measured - predicted, variance, bins.share[usable]),
        chi_square_p(fraction - mean, bins.variance[usable]),
    )
    return Comparison(predicted, measured, np.sqrt(variance), effect)


def _fill(score: Floats, signal: Bools, weight: Floats, event: Ints | None, edges: Floats) -> _Bins:
    index, count = bin_index(score, edges), len(edges) - 1
    share = np.bincount(index, weight, count).astype(float)
    filled = share > 0
    share = share[filled]
    mean = np.bincount(index, weight * score, count)[filled] / share
    residual = binned_sums(index, weight * (signal - score), count, event)
    # If a bin has no event of one class, the observed variance is far too small. So it is
    # never taken below what calibrated scores would give, with each class's typical weight.
    expected, counts = np.zeros(len(share)), []
    for members, chance in ((signal, mean), (~signal, 1 - mean)):
        own_weight, own_event = weight[members], pick(event, members)
        typical = 0.5 / effective_count(own_weight, own_event)
        expected += share * chance * typical * (1 - chance) ** 2
        sums, variance = binned_sums(index[members], own_weight, count, own_event)
        counts.append(np.divide(sums**2, variance, out=np.zeros(count), where=sums > 0)[filled])
    variance = np.maximum(residual.variance[filled], expected) / share**2
    return _Bins(share, mean, mean + residual.sums[filled] / share, variance, np.minimum(*counts))
