"""A likelihood with smoothed variations, and nuisance parameters for what stays unknown of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from hepclass.arrays import Bools, Floats, ratio
from hepclass.stats.cross_terms import with_cross_terms
from hepclass.stats.likelihood import Likelihood, Nuisance
from hepclass.stats.migrations import Migrations
from hepclass.stats.smoothing import Bins, smooth

UNKNOWN = "variation statistics"
# Follows the name of a set of `weights` in those of its further parameters.
SHAPE = " shape"
# A direction gets a parameter if it adds this share to the variance of the counts along it.
_NOTABLE = 0.002
_MOST_PARAMETERS = 6
_LARGEST_PULL = 3.0
_NOISIEST = 4


class Noise(NamedTuple):
    """The statistical error of one side of a variation."""

    by_process: Floats
    """(processes, bins): variances."""
    migrations: Sequence[Migrations] = (Migrations(), Migrations())
    """Of the background, and of the signal."""
    cancelled: bool = False
    members: Floats | None = None

    def covariance(self, processes: Bools, *, signal: bool) -> Floats:
        """Of the total of these processes, which are all the signals or all the backgrounds."""
        return self.migrations[signal].covariance(self.by_process[processes].sum(axis=0))


@dataclass(frozen=True, eq=False)
class SmoothedModel:
    """`likelihood` gives the model to fit."""

    known: Likelihood
    unknown: Mapping[str, Floats] = field(default_factory=dict)
    """By systematic, the covariance of its true shift of the background around the smoothed one."""
    when_pulled: Mapping[str, float] = field(default_factory=dict)
    """By systematic, a variance of signal-like shifts, which counts times the square of a pull."""
    members: Mapping[str, Floats] = field(default_factory=dict)
    """By set of `weights`, the shifts (members, bins) of the background that it stands for."""
    cross_terms: bool = False

    def likelihood(self, counts: Floats | None = None) -> Likelihood:
        """The model for these counts, or for Asimov data.

        An error in a variation counts as far as nature lies along that variation. So it is
        multiplied by the mean of α² that the counts allow, which is 1 if they say nothing about α.
        α is that of the fit with signal or without, whichever is larger: an excess that a variation
        could explain is no evidence as long as that variation is badly known.
        """
        if not (self.unknown or self.members or (self.cross_terms and counts is not None)):
            return self.known
        model, index = self.known, {name: at for at, name in enumerate(self.known.parameters)}
        variance = model.background + model.background_variance
        slopes = _slopes(model)
        inverse = np.linalg.inv(np.diag(variance) + sum(self.unknown.values()))
        information = slopes @ inverse @ slopes.T
        information += np.diag(np.arange(len(slopes)) >= model.n_factors)
        scale = np.sqrt(np.maximum(np.diag(information), 1e-300))
        scale = np.outer(scale, scale)
        covariance = np.linalg.pinv(information / scale, hermitian=True) / scale
        estimator = covariance @ slopes @ inverse
        free = estimator @ (
            np.zeros_like(variance) if counts is None else counts - model.background
        )
        without_signal = free - covariance[0] * free[0] / max(covariance[0, 0], 1e-300)
        pulls = np.maximum(np.abs(free), np.abs(without_signal))
        squares = np.minimum(np.diag(covariance) + pulls**2, _LARGEST_PULL**2)
        signal, pulls = np.maximum(model.signal_yield, 0), np.minimum(pulls, _LARGEST_PULL)
        total = np.outer(signal, signal)
        total *= sum(pulls[index[name]] ** 2 * self.when_pulled[name] for name in self.unknown)
        for name, each in self.unknown.items():
            total += squares[index[name]] * each
        covariances = {
            name + SHAPE: _hidden_by_one_parameter(members, slopes[index[name]], estimator[0])
            for name, members in self.members.items()
        }
        shares = _shares(np.maximum(model.nominal, 0) * ~model.signal[:, None])
        added = (
            Nuisance(
                f"{name} {number}",
                np.ones((2, len(shares))),
                np.array([shares * shift, -shares * shift]),
            )
            for name, each in (covariances | {UNKNOWN: total}).items()
            for number, shift in enumerate(_directions(each, estimator[0], variance), start=1)
        )
        if self.cross_terms:
            model = with_cross_terms(model, free[model.n_factors :])
        return replace(model, nuisances=(*model.nuisances, *added))

    def noisiest(self) -> list[str]:
        """The few systematics that have most of what is unknown."""
        variance = self.known.background + self.known.background_variance
        sizes = {name: np.diag(each) @ (1 / variance) for name, each in self.unknown.items()}
        return sorted(sizes, key=lambda name: -sizes[name])[:_NOISIEST]

    def without(self, name: str) -> Self:
        """The model with one systematic left out."""
        known = replace(
            self.known,
            free=tuple(each for each in self.known.free if each.name != name),
            nuisances=tuple(each for each in self.known.nuisances if each.name != name),
        )
        unknown, members = (
            {other: each for other, each in own.items() if other != name}
            for own in (self.unknown, self.members)
        )
        return replace(self, known=known, unknown=unknown, members=members)


def smoothed_model(
    raw: Likelihood, noise: Mapping[str, Sequence[Noise]], regions: Sequence[slice]
) -> SmoothedModel:
    """Smooth the totals of background and of signal, since only those meet the data.

    Smoothing each process alone would lose an effect that they share but none of them shows.
    """
    if not (noise and raw.background.size and (raw.background > 0).all()):
        return SmoothedModel(raw)
    nuisances, unknown, when_pulled = [], {}, {}
    for nuisance in raw.nuisances:
        if not (sides := noise.get(nuisance.name)):
            nuisances.append(nuisance)
            continue
        shifts, bins = nuisance.shifts.copy(), _bins_for(raw, nuisance, sides, regions)
        covariance, more = np.zeros((len(bins.signal),) * 2), 0.0
        for shift, side in zip(shifts, sides, strict=True):
            for is_signal in (False, True):
                rows = (raw.signal == is_signal) & (shift.any(axis=1) | side.by_process.any(axis=1))
                total, nominal = shift[rows].sum(axis=0), raw.nominal[rows]
                errors = side.covariance(rows, signal=is_signal)
                found = smooth(total, errors, nominal.sum(axis=0), bins, cancelled=side.cancelled)
                if found.shift is not total:
                    # Rounding must not decide who takes the change in a bin without noise.
                    noisy = side.by_process[rows] + 1e-9 * raw.variance[rows]
                    change = _shares(noisy) * (found.shift - total)
                    shift[rows] = _not_below_zero(shift[rows] + change, nominal)
                    covariance += (not is_signal) * found.covariance / 2
                    more += (not is_signal) * found.when_pulled / 2
        nuisances.append(nuisance._replace(shifts=shifts))
        if covariance.any():
            unknown[nuisance.name], when_pulled[nuisance.name] = covariance, more
    members = {name: own for name, (up, _) in noise.items() if (own := up.members) is not None}
    known = replace(raw, nuisances=tuple(nuisances))
    return SmoothedModel(known, unknown, when_pulled, members, cross_terms=True)


def _bins_for(
    raw: Likelihood, nuisance: Nuisance, sides: Sequence[Noise], regions: Sequence[slice]
) -> Bins:
    """With a background whose noise does not follow that of the shifts.

    A bin that is short of events by chance gains them back when events move, and would weigh
    more too. Up and down would then both look like signal. So the varied templates are averaged in.
    """
    rows, simulated = ~raw.signal, raw.background_variance
    noise = np.mean([side.by_process[rows].sum(axis=0) for side in sides], axis=0)
    change = nuisance.shifts[:, rows].sum(axis=1).mean(axis=0) / raw.background
    factor = (1 + ratio(2 * simulated, noise + simulated).clip(max=1) * change).clip(0.5, 2)
    background, variance = factor * raw.background, factor * (raw.background + simulated)
    return Bins(regions, raw.signal_yield, background, variance)


def _shares(parts: Floats) -> Floats:
    return ratio(parts, parts.sum(axis=0))


def _not_below_zero(shift: Floats, nominal: Floats) -> Floats:
    """The same total, with what a sparse process cannot lose taken from the others."""
    lacking = np.maximum(-np.maximum(nominal, 0) - shift, 0)
    room = np.maximum(nominal + shift, 0)
    taken = np.minimum(lacking.sum(axis=0), room.sum(axis=0))
    return np.asarray(shift + (_shares(lacking) - _shares(room)) * taken)


def _slopes(model: Likelihood) -> Floats:
    """(parameters, bins): how the expected counts depend on each, to first order."""
    background = model.nominal * ~model.signal[:, None]
    up, down = model.changes[:, :, ~model.signal].sum(axis=2).swapaxes(0, 1)
    free = (each.processes @ background for each in model.free)
    return np.array([model.signal_yield, *free, *(up - down) / 2])


def _hidden_by_one_parameter(members: Floats, combined: Floats, estimator: Floats) -> Floats:
    """As much of the members' covariance as μ̂ feels beyond their `combined` shift.

    One parameter moves all bins together, so the bulk would measure what only a tail could show.
    """
    share = 1 - ratio((combined @ estimator) ** 2, np.sum((members @ estimator) ** 2), 1.0)
    return np.asarray(max(float(share), 0.0) * members.T @ members)


def _directions(covariance: Floats, estimator: Floats, variance: Floats) -> Iterator[Floats]:
    """A few shifts whose squares add up to most of the covariance, and to all that μ̂ feels."""
    felt = float(estimator @ covariance @ estimator)
    if felt > _NOTABLE * float(estimator**2 @ variance):
        first = covariance @ estimator / np.sqrt(felt)
        covariance = covariance - np.outer(first, first)
        yield first
    scale = np.sqrt(variance)
    sizes, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    for size, vector in list(zip(sizes, vectors.T, strict=True))[:-_MOST_PARAMETERS:-1]:
        if size > 10 * _NOTABLE:
            yield scale * vector * np.sqrt(size) * np.sign(vector[np.abs(vector).argmax()])
