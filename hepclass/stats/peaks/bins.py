"""Bins of a spectrum, and how well a fit describes them."""

import math
from itertools import pairwise

import numpy as np
from scipy import special

from hepclass.arrays import Floats
from hepclass.metrics.histograms import Binned
from hepclass.stats.goodness import Goodness
from hepclass.stats.peaks.shapes import Span

_BINS_PER_RESOLUTION = 4
_MOST_SIDEBAND_BINS = 400
_FEWEST_EXPECTED = 5
_MOST_INSPECTED = 100_000


def between_rounded_values(edges: Floats, values: Floats) -> Floats:
    """For rounded values, the same bins with their edges halfway between two possible values.

    Some bins would otherwise hold one more possible value than others, and look like structure.

    >>> between_rounded_values(np.array([0.0, 2.5, 5.0]), np.arange(100.0) % 5).tolist()
    [-0.5, 2.5, 4.5]
    """
    values = values[:: 1 + len(values) // _MOST_INSPECTED]
    seen = np.unique(values)
    if not 2 < len(seen) < 0.9 * len(values):
        return edges
    steps = np.rint(np.diff(seen) / np.diff(seen).min())
    step = (seen[-1] - seen[0]) / steps.sum()
    if np.abs((seen[1:] - seen[0]) / step - np.cumsum(steps)).max() > 0.05:
        return edges
    return np.unique(seen[0] + step * (np.ceil((edges - seen[0]) / step - 1e-3) - 0.5))


def pulls(seen: Binned, expected: Floats) -> Floats:
    """The signed root of each bin's Poisson deviance. Weighted bins are scaled to a count."""
    total, variance = seen
    if (variance != total).any():
        # One bin's own Σw²/Σw is noisy, so that of its neighbourhood is used.
        near = np.exp(-0.5 * (np.subtract.outer(*[np.arange(len(total))] * 2) / 1.5) ** 2) + 1e-9
        scale = (near @ variance) / (near @ expected)
        if (total < 0).any():
            return np.asarray((total - expected) / np.sqrt(scale * expected + 1e-300))
        total, expected = total / scale, expected / scale
    deviance = 2 * special.kl_div(total, np.maximum(expected, 1e-300))
    return np.asarray(np.sign(total - expected) * np.sqrt(np.maximum(deviance, 0)))


def goodness(seen: Binned, expected: Floats, parameters: int) -> Goodness:
    """The deviance in bins that are joined until each expects enough events for a χ²."""
    scale = seen[1].sum() / seen[0].sum() if seen[0].sum() > 0 else 1.0
    starts, held = [0], 0.0
    for index, value in enumerate(expected):
        if (held := held + value) >= _FEWEST_EXPECTED * scale:
            starts.append(index + 1)
            held = 0.0
    total, variance, joined = (np.add.reduceat(v, starts[:-1] or [0]) for v in (*seen, expected))
    value = float(np.sum(pulls(Binned(total, variance), joined) ** 2))
    return Goodness.of(value, len(joined) - parameters)


def fit_edges(limits: Span, window: Span, resolution: float, events: float) -> Floats:
    """Bins that lose under 0.3% of Z. The window's ends are edges.

    The sidebands need narrow bins only if they hold enough events to show fine details.
    """
    fine = resolution / _BINS_PER_RESOLUTION
    coarse = (limits[1] - limits[0]) / np.clip(2 * math.sqrt(events), 20, _MOST_SIDEBAND_BINS)
    return edges_around(limits, window, max(float(coarse), fine), fine)


def edges_around(limits: Span, window: Span, outside: float, inside: float) -> Floats:
    """Even bins of about these widths in each sideband and in the window."""
    ends, steps = (limits[0], *window, limits[1]), (outside, inside, outside)
    parts = [
        np.linspace(low, high, 1 + max(round((high - low) / step), 1))
        for (low, high), step in zip(pairwise(ends), steps, strict=True)
    ]
    return np.unique(np.concatenate(parts))
