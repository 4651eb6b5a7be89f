"""How a variation changes the templates, and how well the simulation knows that change."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.stats.candidates import occurrence
from hepclass.stats.regions import Rows, bin_of, first_bins
from hepclass.stats.templates import Layout, Shift, Tally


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
    return Pairs(*np.intersect1d(one, other, assume_unique=True, return_indices=True)[1:])


def measure_shift(
    layout: Layout, nominal: Rows, varied: Rows, pairs: Pairs | None, affected: Bools
) -> Shift:
    """Varied minus nominal, for the `affected` processes. Without `pairs`, only weights differ.

    The noise is that of varied − ratio × nominal, since a constant factor is known exactly. Events
    that stay in their bin then nearly cancel, and those of an independent sample do not.
    """
    nominal, varied = (each._replace(event=None) for each in (nominal, varied))
    (before, before_squares), (after, after_squares) = layout.tally(nominal), layout.tally(varied)
    shift = Tally(*map(np.subtract, after, before))
    one, other = (nominal, varied) if pairs is None else map(Rows.at, (nominal, varied), pairs)
    shared = _shared(layout, one, other)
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
        covariance -= _migrations(layout, one, other, overall * affected)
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


def _shared(layout: Layout, one: Rows, other: Rows) -> Tally:
    """Σ w·w' over the pairs that count in the same bin, or pass the same cut, both times."""
    product = one._replace(weight=one.weight * other.weight)
    if one.score is other.score and one.category is other.category:
        return layout.tally(product)[0]
    signal_region = layout.in_signal_region(one) & layout.in_signal_region(other)
    either = product._replace(score=np.minimum(one.score, other.score))
    counted = layout.tally(either.take(signal_region | (one.category == other.category)))[0]
    stays = bin_of(one, layout.regions) == bin_of(other, layout.regions)
    return counted._replace(binned=layout.binned(product.take(stays)).sums)


def _migrations(layout: Layout, one: Rows, other: Rows, ratio: Floats) -> Floats:
    """(background and signal, bins, bins): Σ w·w' over the pairs that move between two bins."""
    n, process = int(first_bins(layout.regions)[-1]), layout.processes.of_sample[one.sample]
    source, target = bin_of(one, layout.regions), bin_of(other, layout.regions)
    moves = (source >= 0) & (target >= 0) & (source != target) & (process >= 0)
    moves &= layout.folding.is_quoted[one.fold]
    process = process[moves]
    slot = (layout.processes.signal[process] * n + source[moves]) * n + target[moves]
    terms = ratio[process] * one.weight[moves] * other.weight[moves]
    sums = np.bincount(slot, terms, 2 * n * n).reshape(2, n, n)
    return np.asarray(sums + sums.transpose(0, 2, 1))
