"""What another fitter needs to know of a binned fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.config.significance import Constraint
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance

OBSERVATION = "data_obs"
SIDES = ("Up", "Down")


@dataclass(frozen=True, eq=False)
class Channel:
    """One region of the fit. The axis of length 2 is (up, down)."""

    name: str
    control: bool
    edges: Floats
    data: Floats | None
    """None while it is blind, or if the analysis has no data."""
    processes: list[str]
    groups: list[str]
    signal: Bools
    nominal: Floats
    """(processes, bins)"""
    variance: Floats
    scaled: Bools
    """(free norms, processes)"""
    factors: Floats
    """(systematics, 2, processes)"""
    varied: Floats
    """(systematics, 2, processes, bins), with the factors in them."""

    @property
    def observed(self) -> Floats:
        """The nominal background stands in for missing data."""
        return self.nominal[~self.signal].sum(axis=0) if self.data is None else self.data

    @cached_property
    def shaped(self) -> Bools:
        """(systematics, processes): where the factors are not the whole effect."""
        same = np.isclose(self.varied, self.factors[..., None] * self.nominal, rtol=1e-10, atol=0)
        return np.asarray(~same.all(axis=(1, 3)))

    @cached_property
    def affected(self) -> Bools:
        """(systematics, processes)"""
        return np.asarray(self.shaped | (self.factors != 1).any(axis=1))


class Effect(NamedTuple):
    """Some processes of some regions, on which a systematic acts in one way."""

    systematic: str
    regions: list[str]
    processes: list[str]
    factors: tuple[float, float] | None
    """Up and down. None if the effect is in templates."""


@dataclass(frozen=True, eq=False)
class FitTemplates:
    """One model's fit for one signal."""

    channels: list[Channel]
    free: list[str]
    systematics: list[str]
    constraint: Constraint

    @cached_property
    def processes(self) -> dict[str, bool]:
        """Whether each is a signal. The signals come first."""
        roles = {
            name: bool(signal)
            for channel in self.channels
            for name, signal in zip(channel.processes, channel.signal, strict=True)
        }
        return dict(sorted(roles.items(), key=lambda pair: not pair[1]))

    @cached_property
    def is_shape(self) -> Bools:
        """A datacard gives each systematic one type, so a shape anywhere is a shape everywhere."""
        return np.asarray(np.any([each.shaped.any(axis=1) for each in self.channels], axis=0))

    def regions_of(self, process: str) -> list[str]:
        return [each.name for each in self.channels if process in each.processes]

    def scaled_by(self, free: str) -> list[tuple[str, str]]:
        """The regions and processes of a free norm."""
        return [
            (channel.name, channel.processes[row])
            for channel in self.channels
            for row in np.flatnonzero(channel.scaled[self.free.index(free)])
        ]

    def effects(self) -> Iterator[Effect]:
        """Of all systematics, in few pieces."""
        for at, name in enumerate(self.systematics):
            regions: dict[tuple[tuple[float, float] | None, tuple[str, ...]], list[str]] = {}
            for channel in self.channels:
                processes: dict[tuple[float, float] | None, list[str]] = {}
                for row in np.flatnonzero(channel.affected[at]):
                    up, down = channel.factors[at, :, row].tolist()
                    factors = None if self.is_shape[at] else (up, down)
                    processes.setdefault(factors, []).append(channel.processes[row])
                for factors, own in processes.items():
                    regions.setdefault((factors, tuple(own)), []).append(channel.name)
            for (factors, same), where in regions.items():
                yield Effect(name, where, list(same), factors)

    def likelihood(self) -> Likelihood:
        """As the other fitters build it, with a row for each process in each region.

        They split each variation into a factor and a shape that keeps the total. The MC statistics
        of Combine and cabinetry are Gaussian.
        """
        channels = self.channels
        nominal = _side_by_side([each.nominal for each in channels])
        varied = _side_by_side([each.varied for each in channels])
        affected = np.concatenate([each.affected for each in channels], axis=1)[:, None]
        factors = np.where(affected, varied.sum(axis=3) / nominal.sum(axis=1), 1.0)
        shaped = np.concatenate([each.shaped for each in channels], axis=1)[:, None, :, None]
        shifts = np.where(shaped, varied / factors[..., None] - nominal, 0.0)
        scaled = np.concatenate([each.scaled for each in channels], axis=1)
        return Likelihood(
            tuple(name for each in channels for name in each.processes),
            np.concatenate([each.signal for each in channels]),
            nominal,
            _side_by_side([each.variance for each in channels]),
            tuple(FreeNorm(*pair) for pair in zip(self.free, scaled, strict=True) if pair[1].any()),
            tuple(map(Nuisance, self.systematics, factors, shifts)),
            "none" if self.constraint == "none" else "gaussian",
        )


class Setup(NamedTuple):
    """What a fitter's configuration holds besides the templates."""

    name: str
    root_file: str
    comments: list[str]
    largest_mu: float
    largest_factors: Mapping[str, float]
    """By free norm."""


def _side_by_side(blocks: list[Floats]) -> Floats:
    """A block-diagonal array in the last two axes."""
    ends = np.cumsum([(0, 0), *(each.shape[-2:] for each in blocks)], axis=0)
    whole = np.zeros((*blocks[0].shape[:-2], *ends[-1]))
    for block, (row, first), (next_row, stop) in zip(blocks, ends, ends[1:], strict=False):
        whole[..., row:next_row, first:stop] = block
    return whole
