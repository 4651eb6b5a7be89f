"""One row of each event, chosen before the event's rows are split between samples and regions.

A choice within each sample would favour the narrower region: an event with a row in the window and
two in the sidebands would count once in each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.analysis.collected import PerRow
from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.config.data import SampleSettings
from hepclass.folds import mix
from hepclass.stats.candidates import adjacent_events, chosen_candidates, distinct


@dataclass(frozen=True, eq=False)
class CandidateRows:
    """Which rows are one event. `samples` are in the order of `PerRow.sample`."""

    rows: PerRow
    samples: Sequence[SampleSettings]
    unique_ids: bool
    """Whether an id names one event in all collision data, as it does with a run number."""

    @cached_property
    def _owner(self) -> Ints:
        return np.asarray(np.maximum(self.rows.sample, -1 - self.rows.sample))

    @cached_property
    def event(self) -> Ints | None:
        """A label per row; None if no two rows are of one event."""
        rows = self.rows
        if not (known := rows.file >= 0).any():
            return None
        collision = np.array([not each.simulated for each in self.samples])[self._owner]
        keys = rows.identity ^ mix(rows.file.astype(np.uint64)) * ~collision
        if distinct(keys[known]) == np.count_nonzero(known):
            return None
        by_id = known & collision & self.unique_ids
        by_place = known & ~by_id
        labels = np.arange(len(known))
        labels[by_id] = len(known) + np.unique(self._pooled_ids(by_id), return_inverse=True)[1]
        neighbours = (each[by_place] for each in (rows.identity, rows.file, rows.entry))
        labels[by_place] = 2 * len(known) + adjacent_events(*neighbours)
        used = np.bincount(labels) > 0
        one_row = np.empty(len(used), np.intp)
        one_row[labels] = np.arange(len(labels))
        # An entry that several samples select, as with `subtract`, is still one candidate.
        if all((each == each[one_row[labels]]).all() for each in (rows.file, rows.entry)):
            return None
        return np.asarray((np.cumsum(used) - 1)[labels])

    def _pooled_ids(self, rows: Bools) -> Hashes:
        """Ids, made to differ for a `from_data` sample that has nothing to do with the others.

        That is one from files of its own, with one row an event. No choice could bias it.
        """
        owner, identity, file = self._owner[rows], self.rows.identity[rows], self.rows.file[rows]
        pool = np.zeros(len(self.samples), dtype=np.uint64)
        for index in np.flatnonzero([each.from_data for each in self.samples]):
            own = owner == index
            repeats = distinct(identity[own]) < own.sum()
            if not (repeats or np.isin(np.unique(file[own]), file[~own]).any()):
                pool[index] = index + 1
        return np.asarray(identity ^ mix(pool)[owner])

    def chosen(self, score: Floats | None, among: Bools | None = None) -> Bools:
        """The rows of highest `score`, or else those picked by a hash."""
        chosen = np.ones(len(self.rows.sample), dtype=bool) if among is None else among.copy()
        if self.event is not None:
            rows = np.flatnonzero(chosen & (np.bincount(self.event) > 1)[self.event])
            own = PerRow._make(each[rows] for each in self.rows)
            by_score = None if score is None else score[rows]
            chosen[rows] = chosen_candidates(
                self.event[rows], own.identity, own.file, own.entry, by_score
            )
        return chosen

    def chosen_while_blind(self, score: Floats | None, control: Bools) -> Bools:
        """Visible rows are chosen among visible rows, in the simulation as in the data."""
        from_data = np.array([each.from_data for each in self.samples])[self._owner]
        visible = control | from_data | (self.rows.sample < 0)
        return np.where(visible, self.chosen(score, visible), self.chosen(score))
