"""Smoothing a varied template as far as its own statistical error calls for.

Noise in a variation looks like a detailed prediction. The data then seem to measure the nuisance
parameter, and Z comes out too high. So the shift is split into parts whose errors are independent:
one shaped like the signal, then each region's rate, slope, curvature and higher powers, and the
rest. Each part is kept as far as it stands out from its noise, and what stays unknown is returned
as a covariance.

The constants were set on toys, for a mean Z near the true one: see `benchmarks/variations.py`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from hepclass.arrays import Floats

# Noise that adds less than this to the χ² of all bins together cannot move Z by 0.2%.
_NEGLIGIBLE = 0.004
# By how many standard deviations a part's χ² must exceed that of pure noise before any of it is
# kept: for the trends with these powers of the position, and for the rest.
_MARGINS = {(0,): 0.0, (1,): 0.0, (2,): 1.5, (3, 4): 2.5, (5, 6): 2.5}
_REST_MARGIN = 2.5


class Bins(NamedTuple):
    """The bins in which a variation is smoothed."""

    regions: Sequence[slice]
    signal: Floats
    background: Floats
    variance: Floats
    """Of the count less its prediction. Noise matters only in comparison with it."""


class Smoothed(NamedTuple):
    shift: Floats
    covariance: Floats
    """Of the true shift around `shift`."""
    when_pulled: float = 0.0
    """A variance along the signal, which counts only as far as the data pull the parameter."""


def smooth(
    shift: Floats, noise: Floats, nominal: Floats, bins: Bins, *, cancelled: bool = False
) -> Smoothed:
    """The part of `shift`, whose covariance is `noise`, that the simulation really shows.

    A discriminant that has `cancelled` the shift's signal-like part has cancelled its noise too.
    Cross-fitting does not prevent that: what one fold's noise adds, the other folds take off.
    """
    scale = np.sqrt(bins.variance)
    relative = noise / np.outer(scale, scale)
    if np.trace(relative) < _NEGLIGIBLE or not shift.any():
        return Smoothed(shift, np.zeros_like(noise))
    # Events that only move between bins leave the total exact, so the covariance may be singular.
    ridge = 1e-7 * np.trace(relative)
    root = scale[:, None] * np.linalg.cholesky(relative + ridge * np.eye(len(shift)))
    blocks = [shift[:, None], bins.signal[:, None], *_trends(nominal, bins)]
    whitened = linalg.solve_triangular(root, np.hstack(blocks), lower=True, check_finite=False)
    pulls, *blocks = np.split(whitened, np.cumsum([each.shape[1] for each in blocks[:-1]]), axis=1)
    bases = list(_orthonormal(blocks))
    sizes, shapes = [(each.T @ pulls)[:, 0] for each in bases], [root @ each for each in bases]
    # The rest is all that these parts leave, so it needs no basis of its own.
    chi2 = float(np.sum(pulls**2) - sum(each @ each for each in sizes))
    dimensions = len(shift) - sum(map(len, sizes))
    rest = _real_share(chi2, dimensions, _REST_MARGIN) if dimensions else 0.0
    trends = zip(sizes[1:], _MARGINS.values(), strict=True)
    shares = [_real_share(float(each @ each), len(each), margin) for each, margin in trends]
    kept, unknown = (np.repeat([first, *shares], [*map(len, sizes)]) for first in (1.0, 0.0))
    parts = np.hstack(shapes)
    smoothed = Smoothed(
        np.sqrt(rest) * shift + parts @ ((np.sqrt(kept) - np.sqrt(rest)) * np.concatenate(sizes)),
        rest * (noise + np.diag(ridge * bins.variance)) + (parts * (unknown - rest)) @ parts.T,
    )
    if bins.signal.max() <= 0:
        return smoothed
    return _with_signal_part(smoothed, shift, noise, bins, cancelled)


def _real_share(chi2: float, dimensions: int, margin: float) -> float:
    """The share of a part's χ² that is not noise."""
    threshold = dimensions + margin * np.sqrt(2 * dimensions)
    return float(1 - threshold / chi2) if chi2 > threshold else 0.0


def _with_signal_part(
    smoothed: Smoothed, raw: Floats, noise: Floats, bins: Bins, cancelled: bool
) -> Smoothed:
    """What a fit would take for signal is never smoothed away, and its error is always counted."""
    signal = np.maximum(bins.signal, 0)
    weights = np.log1p(signal / bins.variance)
    weights /= weights @ signal
    variance = max(float(weights @ noise @ weights), 1e-300)
    chi2, size = (weights @ raw) ** 2 / variance, variance / (weights**2 @ bins.variance)
    # The square of a noisy shift already holds its variance once. More is needed where an
    # underestimate would gain much Z: for a clear shift, and for noise above that of the data.
    clear = chi2**2 / (chi2**2 + 25) * size**2 / (size**2 + 0.18)
    factor = 3.3 * clear + 2 * size**3 / (size**3 + 8) + cancelled
    return Smoothed(
        smoothed.shift + signal * (weights @ (raw - smoothed.shift)),
        smoothed.covariance + factor * variance * np.outer(signal, signal),
        max(1 - factor, 0) / 2 * variance,
    )


def _trends(nominal: Floats, bins: Bins) -> Iterator[Floats]:
    """For each group of powers of the position, a column for each power and region."""
    position = np.zeros(len(nominal))
    inside = np.zeros((len(nominal), len(bins.regions)))
    for index, region in enumerate(bins.regions):
        inside[region, index] = np.abs(nominal[region])
        # Ranks do not depend on the scale of the score, and resolve both its ends.
        both = [np.abs(each[region]) for each in (bins.signal, bins.background)]
        share = np.sum([each / each.sum() for each in both if each.any()], axis=0)
        rank = (np.cumsum(share) - share / 2) / share.sum()
        position[region] = special.ndtri(rank.clip(1e-6, 1 - 1e-6))
    return (np.hstack([inside * position[:, None] ** n for n in powers]) for powers in _MARGINS)


def _orthonormal(blocks: Sequence[Floats]) -> Iterator[Floats]:
    """For each block of columns, a basis of what it adds to the blocks before it."""
    taken = np.zeros((len(blocks[0]), 0))
    for block in blocks:
        unit = block / np.maximum(np.linalg.norm(block, axis=0), 1e-300)
        basis, sizes, _ = np.linalg.svd(unit - taken @ (taken.T @ unit), full_matrices=False)
        yield basis[:, sizes > 1e-6]
        taken = np.column_stack([taken, basis[:, sizes > 1e-6]])
