"""What simulated events say about a peak: its window, its shape, and templates of backgrounds."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hepclass.arrays import Floats
from hepclass.config.peak import ShapeName
from hepclass.metrics.weights import effective_count
from hepclass.stats.fitting import FitError
from hepclass.stats.peaks.backgrounds import Background
from hepclass.stats.peaks.shapes import TAILS, PeakShape, Span
from hepclass.stats.peaks.unbinned import (
    BACKGROUND_YIELD,
    SIGNAL_YIELD,
    SpectrumFit,
    SpectrumModel,
    WeightedValues,
    fit_spectrum,
)

_BINS_PER_WIDTH = 25
# What one more parameter must gain in −2 ln L.
_WORTHWHILE = 4.0
_TEMPLATE_BINS = 2048
_NEGLIGIBLE_TAIL = 1e-3


def _quantiles(x: Floats, weight: Floats, shares: Floats | list[float]) -> Floats:
    order = np.argsort(x)
    below = np.maximum.accumulate(np.cumsum(weight[order]) - weight[order] / 2) / weight.sum()
    return np.asarray(np.interp(shares, below, x[order]))


def core(x: Floats, weight: Floats) -> tuple[float, float]:
    """A peak's mean and σ from the shortest interval with 30% of it, which tails do not move."""
    shares = np.linspace(0, 0.7, 71)
    low, high = _quantiles(x, weight, shares), _quantiles(x, weight, shares + 0.3)
    shortest = np.argmin(high - low)
    mean, width = (low + high)[shortest] / 2, (high - low)[shortest] / 0.771
    for _ in range(3):
        if (near := np.abs(x - mean) < 3 * width).sum() > 5 and weight[near].sum() > 0:
            first, mean, third = _quantiles(x[near], weight[near], [0.25, 0.5, 0.75])
            width = (third - first) / 1.345
    return float(mean), float(width)


def default_window(x: Floats, weight: Floats) -> Span:
    """About ±3σ for a Gaussian, and further on the side of a tail. The ends are round numbers.

    >>> from scipy.special import ndtri
    >>> default_window(5280 + 20 * ndtri(np.linspace(0, 1, 9999)[1:-1]), np.ones(9997))
    (5221.0, 5339.0)
    """
    mean, width = core(x, weight)
    near = np.abs(x - mean) <= 5 * width
    low, high = mean + 1.5 * (_quantiles(x[near], weight[near], [0.025, 0.975]) - mean)
    digits = 1 - math.floor(math.log10(width))
    return round(float(low), digits), round(float(high), digits)


def tail_ends(x: Floats, weight: Floats, limits: Span, window: Span) -> Span:
    """Where the peak's tails die out, but no further than halfway into each sideband."""
    ends = []
    for edge, limit in zip(window, limits, strict=True):
        shares, places = np.histogram((x - edge) / (limit - edge), 100, (0, 1), weights=weight)
        # Wrong candidates lie everywhere, and are no tail.
        beyond = np.cumsum(shares[49::-1] - shares[50:].mean())[::-1] / weight.sum()
        ends.append(edge + (limit - edge) * places[np.argmax(np.r_[beyond, 0] < _NEGLIGIBLE_TAIL)])
    return float(ends[0]), float(ends[1])


class SimulatedPeak(NamedTuple):
    shape: PeakShape
    events: float
    """The sum of weights in the peak, without wrong candidates that are spread under it."""
    fit: SpectrumFit


def fit_simulation(
    x: Floats, weight: Floats, limits: Span, name: ShapeName | None
) -> SimulatedPeak:
    """The named shape, or the simplest that describes the events.

    Wrongly reconstructed candidates get a straight line. In the data they look like background.
    """
    mean, width = core(x, weight)
    events = _gathered(x, weight, limits, width)
    names = [name] if name else list(TAILS)
    backgrounds = [None, Background("polynomial", 1)]
    if _is_gaussian(x, weight):
        names, backgrounds = names[:1], backgrounds[:1]
    start = {SIGNAL_YIELD: 0.95 * events.total, BACKGROUND_YIELD: 0.05 * events.total}
    start |= {"mean": mean, "width": width}
    bounds = {"mean": (mean - 5 * width, mean + 5 * width), "width": (width / 20, 20 * width)}
    fits = [
        fit_spectrum(events, SpectrumModel(limits, each, background), start, bounds)
        for each in names
        for background in backgrounds
    ]
    return _best(fits, events)


def refit_simulation(x: Floats, weight: Floats, whole: SimulatedPeak) -> SimulatedPeak:
    """For a part of the events, or a variation of them. The tails stay those of the whole."""
    shape, values = whole.shape, whole.fit.values
    events = _gathered(x, weight, shape.limits, shape.width)
    yields = [name for name in (SIGNAL_YIELD, BACKGROUND_YIELD) if name in values]
    total = sum(values[name] for name in yields)
    start = values | {name: values[name] * events.total / total for name in yields}
    fixed = [*shape.tails, *whole.fit.model.coefficients]
    fit = fit_spectrum(events, whole.fit.model, start, {"width": (0, math.inf)}, fixed)
    return _best([fit], events)


def shape_distance(x: Floats, weight: Floats, peak: SimulatedPeak) -> float:
    """Kolmogorov's distance between the events and their fit, less what chance would give."""
    edges = np.linspace(*peak.shape.limits, _TEMPLATE_BINS)
    seen, fitted = np.histogram(x, edges, weights=weight)[0], np.add(*peak.fit.expected(edges))
    distance = np.abs(np.cumsum(seen / seen.sum() - fitted / fitted.sum())).max()
    return float(distance - 1 / math.sqrt(effective_count(weight)))


def _gathered(x: Floats, weight: Floats, limits: Span, width: float) -> WeightedValues:
    bins = math.ceil(_BINS_PER_WIDTH * (limits[1] - limits[0]) / width)
    return WeightedValues.of(x, weight, limits, bins)


def _best(fits: list[SpectrumFit], events: WeightedValues) -> SimulatedPeak:
    if not (fits := [each for each in fits if each.converged]):
        raise FitError("the fit of the signal's shape did not converge. Set `peak.signal`")
    fit = min(fits, key=lambda each: each.deviance + _WORTHWHILE * len(each.values))
    signal, wrong = fit.values[SIGNAL_YIELD], fit.values.get(BACKGROUND_YIELD, 0)
    share = signal / (signal + wrong)
    return SimulatedPeak(fit.model.peak(fit.values), share * events.total * events.unit, fit)


def _is_gaussian(x: Floats, weight: Floats) -> bool:
    """Whether the skewness and the kurtosis are a Gaussian's, within three errors."""
    centred = x - np.average(x, weights=weight)
    variance, third, fourth = (np.average(centred**k, weights=weight) for k in (2, 3, 4))
    count = effective_count(weight)
    skewed = third**2 > 9 * 6 / count * variance**3
    return not (skewed or (fourth - 3 * variance**2) ** 2 > 9 * 24 / count * variance**4)


def smoothed_template(x: Floats, weight: Floats, edges: Floats) -> Floats:
    """A histogram from a kernel estimate, so that its noise does not look like structure.

    The kernel 2K − K∗K keeps the width of a peak, which K alone would widen.
    """
    if len(x) == 0 or weight.sum() <= 0:
        return np.zeros(len(edges) - 1)
    counts, fine = np.histogram(x, _TEMPLATE_BINS, (edges[0], edges[-1]), weights=weight)
    width = max(core(x, weight)[1] * effective_count(weight) ** -0.2 / (fine[1] - fine[0]), 1.0)
    once = gaussian_filter1d(counts, width)
    below = np.r_[0, np.cumsum(np.maximum(2 * once - gaussian_filter1d(once, width), 0))]
    return np.asarray(np.diff(np.interp(edges, fine, below)) * weight.sum() / below[-1])
