"""Where a background has been cut out of a variable, as sidebands are around a peak."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats

# A gap counts if it holds this share of the signal, and should have had this many events.
_SIGNAL_SHARE, _MISSING_EVENTS = 0.01, 20
# How many events show whether an edge is sharp, or only the end of a tail.
_FEWEST_EDGE_EVENTS, _MOST_EDGE_EVENTS = 25, 100
_FILLED_SHARE = 0.4


class SortedValues(NamedTuple):
    """A sample's values, increasing, and their weights."""

    values: Floats
    weight: Floats

    def between(self, one: float, other: float) -> float:
        """The yield strictly between two values."""
        low, high = sorted((one, other))
        return float(self.weight[(self.values > low) & (self.values < high)].sum())


def spectrum_of(values: Floats, weight: Floats) -> SortedValues:
    known = np.flatnonzero(np.isfinite(values))
    order = known[np.argsort(values[known])]
    return SortedValues(values[order], weight[order])


class Gap(NamedTuple):
    """The values of the last events on either side. An open end is infinite."""

    low: float
    high: float
    signal_share: float

    @property
    def two_sided(self) -> bool:
        return bool(np.isfinite(self.high - self.low))


def open_gaps(
    own: SortedValues, signal: Floats, others: Iterable[SortedValues], cut_out: Floats | None = None
) -> Iterator[Gap]:
    """The gaps of a background that hold signal, and that no other background fills.

    `signal` is increasing. `cut_out` are those of its values that the sample's selection rejects.

    >>> mass = np.linspace(0, 10, 1001)
    >>> sidebands = spectrum_of(mass[np.abs(mass - 5) >= 1], np.ones(1001))
    >>> list(open_gaps(sidebands, np.array([5.0]), []))
    [Gap(low=4.0, high=6.0, signal_share=1.0)]
    """
    others, values = list(others), own.values
    k = min(len(values) // 4, _MOST_EDGE_EVENTS)
    if not (len(values) and len(signal)):
        return
    ends = np.concatenate([[-np.inf], values, [np.inf]])
    first, last = np.searchsorted(signal, ends[:-1], "right"), np.searchsorted(signal, ends[1:])
    for place in np.flatnonzero(last - first > _SIGNAL_SHARE * len(signal)):
        inside = signal[first[place] : last[place]]
        gap = Gap(float(ends[place]), float(ends[place + 1]), len(inside) / len(signal))
        selected = cut_out is not None and np.isin(inside, cut_out).mean() > 0.5
        # Each side's values, from the edge outwards.
        for side in filter(len, (values[:place][::-1], values[place:])):
            edge = side[0]
            reach = gap.high - gap.low if gap.two_sided else np.quantile(np.abs(inside - edge), 0.9)
            if selected or _ends_sharply(side, k, reach, two_sided=gap.two_sided):
                strip = np.sign(inside[0] - edge) * min(reach, abs(side[-1] - edge)) / 4
                if not any(_takes_over(other, own, edge, strip) for other in others):
                    yield gap
                    break


def _ends_sharply(side: Floats, k: int, reach: float, *, two_sided: bool) -> bool:
    """Whether the last k values are as dense as those before, and many more are missing."""
    if len(side) <= 2 * k or k < (3 if two_sided else _FEWEST_EDGE_EVENTS):
        return False
    span = abs(side[k] - side[0])
    return bool(span <= 2 * abs(side[2 * k] - side[k]) and k * reach >= _MISSING_EVENTS * span)


def _takes_over(other: SortedValues, own: SortedValues, edge: float, strip: float) -> bool:
    """Whether another sample steps up at the edge, by about as much as this one steps down."""
    step = other.between(edge, edge + strip) - other.between(edge - strip, edge)
    return step >= _FILLED_SHARE * abs(own.between(edge - strip, edge)) > 0


def has_a_peak(signal: Floats) -> bool:
    """Whether increasing values are far denser in their middle than towards both ends."""
    low, middle, high = (
        np.ptp(np.quantile(signal, [q - 0.04, q + 0.04])) for q in (0.06, 0.5, 0.94)
    )
    return bool(min(low, high) > 1.5 * middle)
