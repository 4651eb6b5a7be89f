"""Scanning a spectrum for a peak, and the chance that background alone gives one somewhere."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats, ratio
from hepclass.stats.merit import asimov_z
from hepclass.stats.peaks.shapes import PeakShape, Span
from hepclass.stats.peaks.unbinned import SpectrumFit, WeightedValues, gradients
from hepclass.stats.tails import z_from_log_p

_WIDTH_STEP = 1.6
_MEANS_PER_WIDTH = 1.5
_MOST_BINS = 4000
_MOST_EXCESSES = 3


class Excess(NamedTuple):
    """A first estimate of a peak."""

    z: float
    mean: float
    width: float
    events: float


class SearchRegion(NamedTuple):
    """The size of a set of hypotheses. Two are arccos(ρ) apart if their Z correlate by ρ."""

    half_boundary: float
    """Half the length of its boundary; for a line, its length."""
    area: float = 0.0

    def global_z(self, z: float) -> float:
        """The Z of the chance that the local Z passes `z` anywhere in the region.

        The expected number of separate excesses follows from the Euler characteristic of a
        Gaussian field (Vitells and Gross, arXiv:1105.4355). On a line it counts up-crossings.

        >>> round(SearchRegion(0).global_z(3.0), 3), round(SearchRegion(20).global_z(3), 2)
        (3.0, 1.8)
        """
        size = self.half_boundary / (2 * math.pi) + self.area * max(z, 1) / (2 * math.pi) ** 1.5
        if size <= 0:
            return z
        log_count = float(np.logaddexp(special.log_ndtr(-z), math.log(size) - z * z / 2))
        log_p = math.log(-math.expm1(-math.exp(log_count))) if log_count > -30 else log_count
        return min(z, z_from_log_p(log_p)) if log_p < math.log(0.5) else 0.0


def path_length(directions: Floats) -> float:
    """The length of a line of hypotheses, from one vector each whose angles are their distances."""
    size = np.linalg.norm(directions, axis=1)
    overlap = ratio(np.sum(directions[1:] * directions[:-1], axis=1), size[1:] * size[:-1], 1.0)
    # Between Gaussian peaks, ρ = exp(−d²/2) holds for long steps too.
    return float(np.sqrt(-2 * np.log(np.clip(overlap, 0.3, 1))).sum())


def scan(
    events: WeightedValues, null: SpectrumFit, shape: PeakShape, means: Span, widths: Span
) -> tuple[list[Excess], SearchRegion]:
    """The excesses over the background fit `null`, the largest first, and the region searched."""
    low, high = events.limits
    bins = int(np.clip(2 * (high - low) / widths[0], 200, _MOST_BINS))
    edges = np.linspace(low, high, bins + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    expected = np.maximum(null.expected(edges)[1], 1e-9 * events.total / bins)
    seen = np.histogram(events.x, bins, (low, high), weights=events.weight)[0]
    root = np.sqrt(expected)
    # What the background's parameters can imitate is no evidence for a peak.
    absorbed = np.linalg.qr(gradients(centres, null, null.model.names) * root[:, None])[0]
    excesses, rows = [], []
    steps = math.ceil(math.log(widths[1] / widths[0]) / math.log(_WIDTH_STEP))
    for width in np.geomspace(*widths, steps + 1):
        own = np.linspace(*means, 1 + math.ceil(_MEANS_PER_WIDTH * (means[1] - means[0]) / width))
        centred = replace(shape, limits=(low - high, high - low), mean=0.0, width=width)
        # Far tails would leave denormal numbers, which are slow.
        peaks = np.diff(centred.cumulative(edges - own[:, None])) + 1e-30
        whitened = peaks / root
        directions = whitened - (whitened @ absorbed) @ absorbed.T
        information = np.sum(directions**2, axis=1)
        sizes = directions @ ((seen - expected) / root) / information
        # A count with the same skewness keeps a few events in an empty tail from looking huge.
        count = np.sum(whitened**2, axis=1) ** 3 / (whitened**2 * whitened @ (1 / root)) ** 2
        z = asimov_z(np.maximum(sizes, 0) * np.sqrt(information * count), count)
        yields = sizes * peaks.sum(axis=1)
        tops = np.flatnonzero((z >= np.roll(z, 1)) & (z >= np.roll(z, -1)))
        excesses += [Excess(z[i], own[i], float(width), yields[i]) for i in tops]
        rows.append((path_length(directions), directions[0]))
    return _distinct(sorted(excesses, reverse=True)), _region(rows, widths)


def _region(rows: Sequence[tuple[float, Floats]], widths: Span) -> SearchRegion:
    lengths = [length for length, _ in rows]
    if not lengths[0]:
        return SearchRegion(path_length(np.array([first for _, first in rows])))
    # Multiplying a Gaussian's width by e moves it by 1/√2.
    depth = math.log(widths[1] / widths[0]) / math.sqrt(2)
    area = np.trapezoid(lengths, np.linspace(0, depth, len(lengths)))
    return SearchRegion((lengths[0] + lengths[-1]) / 2 + depth, float(area))


def _distinct(excesses: Sequence[Excess]) -> list[Excess]:
    """The first few that could be the highest, and are not the same peak twice."""
    kept: list[Excess] = []
    for each in excesses:
        if len(kept) == _MOST_EXCESSES or each.z < 0.75 * excesses[0].z:
            break
        if not any(
            abs(each.mean - other.mean) < 2 * min(each.width, other.width)
            and 1 / 3 < each.width / other.width < 3
            for other in kept
        ):
            kept.append(each)
    return kept
