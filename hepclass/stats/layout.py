"""Where events count: the processes, the bins of the fit, and the cuts that counting may choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.stats.binning import variance_steps
from hepclass.stats.filling import find_cells, search_rows
from hepclass.stats.regions import BinFinder, Region, Rows, first_bins


class Folding(NamedTuple):
    """Which folds choose each cut, and which are then quoted with it."""

    quoted: tuple[int, ...]
    choosing: Bools
    """(cuts, folds)"""
    yield_scale: float
    variance_scale: float
    """These turn the sums over the choosing folds into those expected of the quoted sample."""

    @property
    def n_folds(self) -> int:
        return int(self.choosing.shape[1])

    @property
    def is_quoted(self) -> Bools:
        return np.isin(np.arange(self.n_folds), self.quoted)


def k_folds(k: int) -> Folding:
    """Each fold's cut is chosen on all the others."""
    return Folding(tuple(range(k)), ~np.eye(k, dtype=bool), k / (k - 1), k / (k - 1))


def three_parts(validation_fraction: float, test_fraction: float) -> Folding:
    """Part 1 chooses the cut for part 2. The weights of each are scaled to the full sample."""
    choosing = np.array([[False, True, False]])
    return Folding((2,), choosing, 1.0, validation_fraction / test_fraction)


class Processes(NamedTuple):
    """The rows of a likelihood. Samples that are treated alike in every way may share one."""

    names: tuple[str, ...]
    signal: Bools
    rows: Ints
    """(samples, categories): −1 for a sample that is left out. A sample has several rows if a
    factor scales it in some categories only."""

    @property
    def of_sample(self) -> Ints:
        """Each sample's first row."""
        return self.rows[:, 0]

    def holding(self, samples: Bools, categories: Bools | slice = slice(None)) -> Bools:
        return np.isin(np.arange(len(self.names)), self.rows[samples][:, categories])


class Tally(NamedTuple):
    """Sums over events, with the process along the first axis."""

    binned: Floats
    """(processes, bins)"""
    above: Floats
    """(processes, folds, cuts): the signal regions at or above each of `Layout.cuts`."""
    control: Floats
    """(processes, control regions)"""


@dataclass(frozen=True, eq=False)
class Layout:
    """The nominal simulation fixes it for all else.

    A *place* is a bin, a cell between two cuts in one fold, or a control region as a whole. They
    are numbered in that order from 1, and each event has at most one of each kind.
    """

    processes: Processes
    regions: Sequence[Region]
    folding: Folding
    candidates: Sequence[Floats]
    """For each quoted fold, the cuts that it may get."""
    cuts: Floats
    """All candidates, after −∞ for no cut."""

    @cached_property
    def controls(self) -> list[Region]:
        return [r for r in self.regions if r.control and not r.validation and len(r.edges) > 1]

    @cached_property
    def region_of_bin(self) -> Ints:
        return np.repeat(np.arange(len(self.regions)), np.diff(first_bins(self.regions)))

    @cached_property
    def category_of_bin(self) -> Ints:
        return np.array([each.category for each in self.regions], np.intp)[self.region_of_bin]

    @cached_property
    def fitted(self) -> Bools:
        """Which bins are not those of a validation region."""
        return ~np.array([each.validation for each in self.regions], bool)[self.region_of_bin]

    @property
    def n_bins(self) -> int:
        return len(self.region_of_bin)

    @property
    def n_places(self) -> int:
        """With the place 0, for none."""
        return self._first_control + len(self.controls)

    @property
    def _first_control(self) -> int:
        return 1 + self.n_bins + self.folding.n_folds * len(self.cuts)

    @cached_property
    def _is_signal_region(self) -> Ints:
        """By category + 1."""
        own = [each.category for each in self.regions if not each.control]
        return np.isin(np.arange(-1, self.processes.rows.shape[1]), own).astype(np.int16)

    def in_signal_region(self, rows: Rows) -> Bools:
        return np.asarray(self._is_signal_region[rows.category + 1] > 0)

    @cached_property
    def _finders(self) -> tuple[BinFinder, Floats]:
        return BinFinder(self.regions), search_rows([self.cuts])

    def places(self, rows: Rows) -> Ints:
        """(kinds, rows). Without control regions there is no third kind."""
        places = np.empty((2 + bool(self.controls), len(rows.weight)), np.int32)
        quoted, (bin_of, cuts) = self.folding.is_quoted, self._finders
        counts = True if quoted.all() else quoted[rows.fold]
        places[0] = (bin_of(rows) + 1) * counts
        category, fold = (each.astype(np.int16, copy=False) for each in (rows.category, rows.fold))
        find_cells(
            category, rows.score, fold, self._is_signal_region, cuts, len(self.cuts), places[1]
        )
        places[1] += np.int32(self.n_bins) * (places[1] > 0)
        if self.controls:
            of_category = np.zeros(len(self._is_signal_region), np.int32)
            for index, region in enumerate(self.controls):
                of_category[region.category] = self._first_control + index
            places[2] = of_category[rows.category] * counts
        return places

    def tallied(self, sums: Floats) -> Tally:
        """From (processes, places), without a copy."""
        binned, cells, control = np.split(sums, [1 + self.n_bins, self._first_control], axis=1)
        return Tally(binned[:, 1:], cells.reshape(len(sums), -1, len(self.cuts)), control)

    def cumulated(self, sums: Floats) -> Floats:
        """(rows, places), in which each cell also holds those above it."""
        sums = np.array(sums, order="C")
        cells = self.tallied(sums).above[..., ::-1]
        np.cumsum(cells, axis=2, out=cells)
        return sums

    def tally(self, rows: Rows) -> tuple[Tally, Tally]:
        """The sums of weights, and their variances. One event's rows add coherently."""
        process = self.processes.rows[rows.sample, rows.category]
        places, weight = self.places(rows) * (process >= 0), rows.weight
        squares, n = [weight**2] * len(places), len(self.processes.names)
        if rows.event is not None:
            # A cut takes the cells from the top down, so an event's rows are summed in that order.
            order = np.argsort(-places[1], kind="stable")
            groups = (places[0], (places[1] - self.n_bins - 1) // len(self.cuts), *places[2:])
            for kind, group in enumerate(groups):
                labels = np.unique(group * n + process, return_inverse=True)[1]
                together = rows.event * (labels.max(initial=0) + 1) + labels
                together = np.unique(together, return_inverse=True)[1]
                squares[kind] = np.empty_like(weight)
                squares[kind][order] = variance_steps(weight[order], together[order])
        total, variance = (
            self.tallied(self._sums(places, terms, process.clip(0), n))
            for terms in ([weight] * len(places), squares)
        )
        return total, variance

    def count(self, rows: Rows) -> Tally:
        """Collision events, as a tally of a single process."""
        places = self.places(rows)
        sums = self._sums(places, [rows.weight] * len(places), np.zeros(1, np.int32), 1)
        return self.tallied(np.maximum(sums, 0))

    def _sums(self, places: Ints, terms: Sequence[Floats], process: Ints, n: int) -> Floats:
        sums = np.zeros(n * self.n_places)
        for place, each in zip(places, terms, strict=True):
            sums += np.bincount(place + process * np.int64(self.n_places), each, len(sums))
        return self.cumulated(sums.reshape(n, -1))
