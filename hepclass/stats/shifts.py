"""How a variation changes the templates, and how well the simulation knows that change."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.stats.candidates import occurrence
from hepclass.stats.regions import Rows, first_bins
from hepclass.stats.templates import Layout, Shift, Slots, Tally


class Pairs(NamedTuple):
    """The places of the same events among the nominal and the varied rows."""

    nominal: Ints
    varied: Ints


def pairs_of(nominal: Hashes, varied: Hashes) -> Pairs:
    """Rows with equal keys. Rows that repeat a key are paired in their order.

    Independent samples may share ids by chance. That does no harm: the pairs are still
    independent of each other, so their scatter still measures the noise.
    """
    one, other = (each + occurrence(each).astype(np.uint64) for each in (nominal, varied))
    if np.array_equal(one, other):
        return Pairs(np.arange(len(one)), np.arange(len(one)))
    return Pairs(*np.intersect1d(one, other, assume_unique=True, return_indices=True)[1:])


def measure_shift(
    layout: Layout, nominal: Rows, varied: Rows, pairs: Pairs | None, affected: Bools
) -> Shift:
    """Varied minus nominal, for the `affected` processes. Without `pairs`, only weights differ.

    The noise is that of varied − ratio × nominal, since a constant factor is known exactly. Events
    that stay in their bin then nearly cancel, and those of an independent sample do not.
    """
    old = layout.slots(nominal)
    new = old if pairs is None else layout.slots(varied)
    before, before_squares, after, after_squares = (
        layout.sums(slots, rows.weight**power)
        for slots, rows in ((old, nominal), (new, varied))
        for power in (1, 2)
    )
    shift = Tally(*map(np.subtract, after, before))
    if pairs is None:
        product, both = nominal.weight * varied.weight, old
    else:
        product = nominal.weight[pairs.nominal] * varied.weight[pairs.varied]
        old = Slots._make(each[pairs.nominal] for each in old)
        new = Slots._make(each[pairs.varied] for each in new)
        both = _both_times(old, new, len(layout.cuts))
    shared = layout.sums(both, product)
    if pairs is None:
        ratios = [_ratio(*each) for each in zip(shared, before_squares, strict=True)]
    else:
        overall = _ratio(_total(after), _total(before), otherwise=1.0).clip(0.5, 2)
        ratios = [overall.reshape(-1, *[1] * (each.ndim - 1)) for each in before]
    parts = zip(ratios, before_squares, after_squares, shared, strict=True)
    noise = Tally(*(np.maximum(v + r**2 * n - 2 * r * x, 0) for r, n, v, x in parts))
    covariance = np.zeros((2, *shift.binned.shape[1:] * 2))
    if pairs is not None:
        # A bin into which no event happened to move is not known better than the others.
        typical = _ratio(_total(noise), _total(before_squares))
        floors = (typical.reshape(-1, *[1] * (n.ndim - 1)) * n for n in before_squares)
        noise = Tally(*map(np.maximum, noise, floors))
        covariance -= _migrations(layout, old.binned, new.binned, product, overall * affected)
    for part in (*shift, *noise):
        part[~affected] = 0
    for matrix, rows in zip(
        covariance, (~layout.processes.signal, layout.processes.signal), strict=True
    ):
        np.fill_diagonal(matrix, noise.binned[rows].sum(axis=0))
    return Shift(shift, noise, covariance)


def _total(tally: Tally) -> Floats:
    """By process, over the signal regions without a cut and the control regions."""
    return np.asarray(tally.above[:, :, 0].sum(axis=1) + tally.control.sum(axis=1))


def _ratio(a: Floats, b: Floats, *, otherwise: float = 0.0) -> Floats:
    return np.asarray(np.divide(a, b, out=np.full_like(a, otherwise), where=b > 0))


def _both_times(old: Slots, new: Slots, n_cuts: int) -> Slots:
    """Where a pair counts before and after the variation: in one bin, or above the same cuts."""
    same_fold = (old.above - 1) // n_cuts == (new.above - 1) // n_cuts
    return Slots(
        old.binned * (old.binned == new.binned),
        np.minimum(old.above, new.above) * same_fold,
        old.control * (old.control == new.control),
    )


def _migrations(layout: Layout, old: Ints, new: Ints, product: Floats, ratio: Floats) -> Floats:
    """(background and signal, bins, bins): Σ w·w' over the pairs that move between two bins."""
    n, moves = int(first_bins(layout.regions)[-1]), (old > 0) & (new > 0) & (old != new)
    process, source = np.divmod(old[moves] - 1, max(n, 1))
    slot = (layout.processes.signal[process] * n + source) * n + (new[moves] - 1) % max(n, 1)
    sums = np.bincount(slot, ratio[process] * product[moves], 2 * n * n).reshape(2, n, n)
    return np.asarray(sums + sums.transpose(0, 2, 1))
