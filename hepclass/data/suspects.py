"""Checks for features that are constant, give the label away, or hold an undeclared sentinel."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from hepclass.arrays import Floats32
from hepclass.data.selected import Ranges
from hepclass.engine.summary import NullableFloat, Result

GIVEAWAY_OVERLAP = 0.002
_EVENTS_PER_QUANTILE = 20
_MOST_QUANTILES = 100
_FEWEST_ORDINARY_VALUES = 10
_NEIGHBOURS = 20
_NINES = re.compile(r"-?9{2,}(\.9*)?")


class FeatureSummary(Result):
    """A feature in the signal and background samples."""

    minimum: NullableFloat
    maximum: NullableFloat
    missing: int
    constant: bool
    gives_label_away: bool
    likely_sentinel: float | None

    @property
    def sentinels(self) -> list[float]:
        """The likely one. A default such as FLT_MAX often comes with both signs."""
        if (value := self.likely_sentinel) is None:
            return []
        return [value, -value] if abs(value) >= 1e7 and self.minimum == -self.maximum else [value]


def diagnose(
    signal: Floats32, background: Floats32, ranges: Ranges, offsets: Sequence[float] = ()
) -> Iterator[FeatureSummary]:
    """Each feature in turn, from some rows of each class and the ranges of all events."""
    for index, classes in enumerate(zip(signal.T, background.T, strict=True)):
        low, high, missing = (values[index].item() for values in ranges)
        offset = offsets[index] if offsets else 0
        yield FeatureSummary(
            minimum=low,
            maximum=high,
            missing=missing,
            constant=math.isnan(low) or (low == high and not missing),
            gives_label_away=gives_label_away(*classes),
            likely_sentinel=likely_sentinel(np.concatenate(classes), low, high, offset),
        )


def gives_label_away(signal: Floats32, background: Floats32) -> bool:
    """Whether a feature alone tells the classes apart, as a run number or a weight can.

    It does when their distributions overlap by under 0.2%: Σ min(p_S, p_B), over bins at and
    between the quantiles of each class, and one for missing values. Unlike an AUC, this also
    sees a class whose values lie between those of the other.

    >>> run = np.repeat(np.float32([1, 5, 9]), 50)
    >>> gives_label_away(run[run == 5], run[run != 5]), gives_label_away(run[::2], run[1::2])
    (True, False)
    """
    if min(len(signal), len(background)) < _EVENTS_PER_QUANTILE:
        return False
    # No feature is infinite, so infinity can stand for missing.
    classes = [np.sort(np.fmin(values, np.inf)) for values in (signal, background)]
    edges = np.unique(np.concatenate([_quantiles(values) for values in classes]))
    shares = []
    for values in classes:
        below = [np.searchsorted(values, edges, side) for side in ("left", "right")]
        shares.append(np.diff(np.stack(below, axis=1).ravel()) / len(values))
    return bool(np.minimum(*shares).sum() < GIVEAWAY_OVERLAP)


def _quantiles(ordered: Floats32) -> Floats32:
    count = min(_MOST_QUANTILES, len(ordered) // _EVENTS_PER_QUANTILE)
    return ordered[np.linspace(0, len(ordered) - 1, count + 1).astype(np.intp)]


def likely_sentinel(values: Floats32, low: float, high: float, offset: float = 0) -> float | None:
    """The feature's least or greatest value, if it seems to stand for "missing".

    `values` may be a subsample, and `low` and `high` the limits of all events. A sentinel stands
    apart from the other values, and is either all nines or a repeated whole number other than 0.
    It is given as the files hold it, before any `offset` was taken off.

    >>> mass = np.float32([-999, *range(40, 4000, 7)])
    >>> likely_sentinel(mass, -999, 3995), likely_sentinel(mass[1:], 40, 3995)
    (-999.0, None)
    """
    for extreme in (low, high):
        others = np.unique(values[(values != extreme) & np.isfinite(values)]).astype(np.float64)
        if not (len(others) and np.isfinite(extreme) and (stored := _as_stored(extreme, offset))):
            continue
        nearest = np.sort(np.abs(others - extreme))[:_NEIGHBOURS]
        gap, step = nearest[0], np.diff(nearest).mean() if len(nearest) > 1 else 1
        repeats = np.count_nonzero(values == extreme)
        if _NINES.fullmatch(f"{stored:.7g}"):
            # A count may well reach 99, and a gap of ten steps is rare by chance.
            apart = gap > (5 if stored < 0 else 10) * step and (repeats > 1 or stored != 99)
        else:
            spread = others[-len(others) // 20] - others[len(others) // 20]
            ordinary = len(others) >= _FEWEST_ORDINARY_VALUES and stored == np.floor(stored)
            apart = ordinary and repeats > 2 and gap > max(spread / 2, 5 * step)
        if apart:
            return stored
    return None


def _as_stored(value: float, offset: float) -> float:
    """In the fewest digits that give this float32; 0 if the offset has rounded its digits away."""
    stored = np.float32(value + offset)
    lost = abs(np.spacing(np.float32(value / 4))) > max(abs(np.spacing(stored / 4)), 1 / 4)
    return 0.0 if lost else float(str(stored))
