"""Templates without negative bins or empty histograms, and with the same totals.

Combine and TRExFitter set a process's negative bin to zero. That would drop a subtraction and raise
the background. Only a bin's total meets the data, so here another process takes the negative yield.
The same is done for each variation, which keeps the total's change at ±1σ too.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from hepclass.arrays import Bools, Floats

if TYPE_CHECKING:  # It brings in the likelihood, which the export of a model does not need.
    from hepclass.export.handover.templates import Channel

# The other fitters take the logarithm of a variation's total, so it keeps this share.
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class NegativeYield:
    """Nominal events that left a process, which would be negative with them."""

    region: str
    source: str
    target: str | None
    """None if they were dropped, as they are where the whole signal is negative."""
    events: float
    same_free_norms: bool


def without_negative_yields(channel: "Channel") -> tuple["Channel", list[NegativeYield]]:
    """Processes that are left without events are removed."""
    nominal, varied, variance = (
        each.copy() for each in (channel.nominal, channel.varied, channel.variance)
    )
    rows, transfers = range(len(nominal)), []
    partners = [_partners(channel, row) for row in rows]
    # Of a subtraction, a few positive bins would stay as a tiny process with huge variations.
    for row in np.flatnonzero(nominal.sum(axis=1) < 0).tolist():
        if partners[row]:
            nominal[partners[row][0]] += np.maximum(nominal[row], 0)
            nominal[row] = np.minimum(nominal[row], 0)
    for row in rows:
        for other, events in _fill(nominal, row, partners[row]):
            same = other is None or (channel.scaled[:, row] == channel.scaled[:, other]).all()
            target = None if other is None else channel.processes[other]
            transfers.append(
                NegativeYield(channel.name, channel.processes[row], target, -events, bool(same))
            )
    kept: Bools = nominal.sum(axis=1) > 0
    partners = [[other for other in own if kept[other]] for own in partners]
    for row in np.flatnonzero(~kept).tolist():
        if partners[row]:
            variance[partners[row][0]] += variance[row]
            varied[:, :, partners[row][0]] += varied[:, :, row]
    for row in np.flatnonzero(kept).tolist():
        _fill(varied, row, partners[row])
    least = _LEAST_SHARE * nominal
    varied += (varied.sum(axis=3) < least.sum(axis=1))[..., None] * least
    return replace(
        channel,
        processes=list(compress(channel.processes, kept)),
        groups=list(compress(channel.groups, kept)),
        signal=channel.signal[kept],
        nominal=nominal[kept],
        variance=variance[kept],
        scaled=channel.scaled[:, kept],
        factors=channel.factors[:, :, kept],
        varied=varied[:, :, kept],
    ), transfers


def _partners(channel: "Channel", row: int) -> list[int]:
    """The other processes of its role, best first. A free norm cannot be put into a template."""
    yields = channel.nominal.sum(axis=1)

    def unlikeness(other: int) -> tuple[bool, bool, float]:
        return (
            bool((channel.scaled[:, other] != channel.scaled[:, row]).any()),
            channel.groups[other] != channel.groups[row],
            -yields[other],
        )

    others = np.flatnonzero((channel.signal == channel.signal[row]) & (yields > 0)).tolist()
    return sorted((other for other in others if other != row), key=unlikeness)


def _fill(yields: Floats, row: int, partners: list[int]) -> list[tuple[int | None, float]]:
    """Raise a row's negative bins to zero, in place. Returns who paid how much; None is nobody."""
    lacking = np.maximum(-yields[..., row, :], 0)
    yields[..., row, :] += lacking
    paid: list[tuple[int | None, float]] = []
    for other in partners:
        if not lacking.any():
            break
        taken = np.clip(yields[..., other, :], 0, lacking)
        yields[..., other, :] -= taken
        lacking -= taken
        paid.append((other, float(taken.sum())))
    return [each for each in [*paid, (None, float(lacking.sum()))] if each[1] > 0]
