"""Whether collision data have the shape that the simulation predicts."""

import numpy as np

from hepclass.arrays import Floats
from hepclass.metrics.effects import Departure, chi_square_p, excess_rms
from hepclass.metrics.histograms import Binned

# χ² needs about this many expected events, and as many effective simulated ones, in a bin.
_FEWEST = 10


def shape_agreement(observed: Binned, simulated: Binned) -> Departure | None:
    """Pearson's χ² = Σ (n − e)²/(e + σ²), with the simulation e ± σ scaled to the data's total.

    Neighbouring bins are merged by a rule that sees only the simulation and that total. The size
    is the RMS of n/e − 1. None if fewer than two bins remain.

    >>> counts = np.array([60.0, 40.0])
    >>> exact = Binned(np.array([1.0, 1.0]), np.zeros(2))
    >>> round(shape_agreement(Binned(counts, counts), exact).p, 4)
    0.0455
    """
    total = observed.sums.sum()
    if not (simulated.sums.sum() > 0 and total > 0):
        return None
    scale = total / simulated.sums.sum()
    # Above 1 when the data are weighted, or have several candidates per event.
    dispersion = observed.variance.sum() / total
    expected, variance = simulated.sums * scale, simulated.variance * scale**2
    starts = _merged_starts(expected / dispersion, variance / dispersion**2)
    if len(starts) < 2:
        return None
    counts, expected, variance = (
        np.add.reduceat(each, starts) for each in (observed.sums, expected, variance)
    )
    deviation = counts / expected - 1
    relative_variance = (dispersion * expected + variance) / expected**2
    return Departure(
        excess_rms(deviation, relative_variance, expected),
        chi_square_p(deviation, relative_variance, fitted=1),
    )


def _merged_starts(expected: Floats, variance: Floats) -> list[int]:
    def enough(part: slice) -> bool:
        total = expected[part].sum()
        return bool(total >= _FEWEST and total**2 >= _FEWEST * variance[part].sum())

    starts = [0]
    for stop in range(1, len(expected)):
        if enough(slice(starts[-1], stop)) and enough(slice(stop, None)):
            starts.append(stop)
    return starts
