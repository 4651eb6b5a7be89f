"""Variations that HistFactory's interpolation cannot take as they are.

Up and down that move the same way give the likelihood two minima. If they also have the same
shape, α = 0 is a flat point between them, where pyhf starts and stops. A template below zero is
no yield at all.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools
from hepclass.stats.likelihood import Likelihood, Nuisance

# Both sides move the same way if the smaller one repeats this share of the larger one, and if the
# cosine between them is more than noise gives.
_LEAST_SHARE, _LEAST_COSINE = 0.1, 1 / 3
# In χ², with the bins' statistical errors: no change at all, and no difference of shape.
_NO_CHANGE, _SAME_SHAPE = 1e-6, 0.01


class Regularised(NamedTuple):
    """The model to fit, and the names of the systematics that are out of the ordinary."""

    model: Likelihood
    mirrored: list[str]
    one_sided: list[str]
    """Those that move one way with two shapes. A mirror image would lose one, so they stay."""
    negative: list[str]

    def warnings(self) -> Iterator[str]:
        same_way = "Up and down move the yields the same way for {}. The binned fit uses "
        for names, text in (
            (self.mirrored, same_way + "the larger side and its mirror image."),
            (self.one_sided, same_way + "both as given, and looks for a minimum on each side."),
            (self.negative, "A yield would be negative with {}. The binned fit stops it at zero."),
        ):
            if names:
                yield text.format(", ".join(f"`{name}`" for name in names))


def regularised(model: Likelihood, like: Likelihood | None = None) -> Regularised:
    """Mirror one-sided variations of one shape, and stop every varied template at zero.

    An α means the same in two models only if one is mirrored `like` the other.
    """
    # A nominal yield below zero comes from negative weights, and is kept with its variations.
    subtracted = model.nominal.sum(axis=1, keepdims=True) < 0
    floor = np.where((model.nominal < 0) | subtracted, -np.inf, -model.nominal)
    # A sparse bin may go below zero by chance, which says nothing about the systematic.
    beyond_chance = floor * (1 + 1e-9) - np.sqrt(model.variance)
    nuisances, mirrored, one_sided, negative = [], list[str](), list[str](), []
    judged = {each.name: (like, each) for each in like.nuisances} if like else {}
    for given in model.nuisances:
        same_way = _one_way(*judged.get(given.name, (model, given)))
        nuisance = _mirrored(given, model.signal, same_way)
        if same_way:
            (one_sided if nuisance is given else mirrored).append(given.name)
        if (nuisance.shifts < beyond_chance).any() and " " not in given.name:
            negative.append(given.name)
        nuisances.append(nuisance._replace(shifts=np.maximum(nuisance.shifts, floor)))
    return Regularised(replace(model, nuisances=tuple(nuisances)), mirrored, one_sided, negative)


def mirrored_like(model: Likelihood, like: Likelihood) -> Likelihood:
    """With just the variations mirrored that the fit of `like` mirrors, so that pulls fit both."""
    sides = {each.name: _one_way(like, each) for each in like.nuisances}
    nuisances = (_mirrored(n, model.signal, sides.get(n.name, {})) for n in model.nuisances)
    return replace(model, nuisances=tuple(nuisances))


def _one_way(model: Likelihood, nuisance: Nuisance) -> dict[bool, int | None]:
    """For the background and the signal, if up and down move it the same way: the side to mirror.

    None stands for two shapes. The two are judged apart, since a fit without signal sees only one.
    """
    changes, found = nuisance.changes(model.nominal), dict[bool, int | None]()
    for signal in (False, True):
        totals = changes[:, model.signal == signal].sum(axis=1)
        products = totals / model.background @ totals.T
        larger = int(products[1, 1] > products[0, 0] * (1 + 1e-9))
        size, overlap, other = products[larger, larger], products[0, 1], products.diagonal().min()
        least = max(_LEAST_SHARE * size, _LEAST_COSINE * (size * other) ** 0.5)
        if size >= _NO_CHANGE and overlap >= least:
            found[signal] = larger if other - overlap**2 / size < _SAME_SHAPE else None
    return found


def _mirrored(nuisance: Nuisance, signal: Bools, same_way: dict[bool, int | None]) -> Nuisance:
    for role, larger in same_way.items():
        if larger is not None:
            rows, factors, shifts = signal == role, nuisance.factors.copy(), nuisance.shifts.copy()
            factors[1 - larger, rows] = 1 / factors[larger, rows]
            shifts[1 - larger, rows] = -shifts[larger, rows]
            nuisance = Nuisance(nuisance.name, factors, shifts)
    return nuisance
