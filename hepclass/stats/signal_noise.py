"""How much the noise in a small signal sample raises the expected Z of a binned fit."""

import numpy as np

from hepclass.arrays import Floats
from hepclass.stats.merit import asimov_z

# With more effective signal events in each sensitive bin, the bias is below about 2%.
_FEW_SIGNAL_EVENTS = 20


def noise_bias(
    s: Floats, signal_variance: Floats, b: Floats, sigma_b: Floats, *, automatic: bool = False
) -> float:
    """The share of the Asimov Z that comes from noise in `s`; 0 with enough simulated events.

    Z² adds up squares, and the square of a noisy yield is too high on average. This is the
    jackknife estimate: it leaves out one effective event of each bin in turn. `automatic` edges
    follow the noise as well, which in toys brings the bias to at least 1/(2N) for N events in all.

    >>> ones = np.ones(10)
    >>> round(noise_bias(5 * ones, 5 * ones, 1e4 * ones, 0 * ones), 2)
    0.09
    """
    used = s > 0
    if used.sum() < 2:
        return 0.0
    s, variance, b, sigma_b = (each[used] for each in (s, signal_variance, b, sigma_b))
    squares = asimov_z(s, b, sigma_b) ** 2
    if np.average(variance / s**2, weights=squares) < 1 / _FEW_SIGNAL_EVENTS:
        return 0.0

    def z_less(removed: Floats) -> Floats:
        others = np.maximum(squares.sum() - squares, 0)
        return np.asarray(np.sqrt(others + asimov_z(s - removed, b, sigma_b) ** 2))

    event, z = np.clip(variance / s, 1e-9 * s, s), np.sqrt(squares.sum())
    linear = (z_less(1e-4 * event) - z) / 1e-4
    least = automatic * variance.sum() / (2 * s.sum() ** 2)
    return float(np.clip(s / event @ (z_less(event) - z - linear) / z, least, 0.5))
