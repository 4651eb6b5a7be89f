"""The nominal signal and background rows of a fit, from the event store and the stored scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.models.class_scores import key_of
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.models.trained import load_scores
from hepclass.analysis.scan import spool_folder
from hepclass.analysis.scored import class_scores_by_key
from hepclass.analysis.simulated import part_scales, simulated_count, simulated_events
from hepclass.arrays import Floats, Ints, Matrix
from hepclass.data.arrow import from_arrow
from hepclass.data.events import Events, MatrixView
from hepclass.data.sources import table_names
from hepclass.data.spool import spooled_stretches
from hepclass.data.store import origin
from hepclass.data.stretches import Stretch, stretches
from hepclass.predictors.model import Model

VALIDATION, TEST = 1, 2
_MOST_VALUES_IN_MEMORY = 2**25


@dataclass(frozen=True, eq=False)
class StoredRows:
    """They are in the order of the store: by sample, then table, then entry."""

    analysis: Analysis
    plan: FitPlan

    @property
    def three_way(self) -> bool:
        return self.analysis.split.recipe.rule.three_way

    def folds(self, sample: str) -> tuple[int, ...]:
        """Collision rows of the training part are kept too: they compete with those of the data."""
        competes = (
            self.plan.identities.may_have_candidates and not self.plan.samples[sample].simulated
        )
        skips_training = self.three_way and not competes
        return (VALIDATION, TEST) if skips_training else tuple(range(self.plan.folding.n_folds))

    @cached_property
    def _whole(self) -> Events:
        return simulated_events(self.analysis, (), self.plan.observables).get()

    @cached_property
    def _kept(self) -> Ints | slice:
        if not self.three_way:
            return slice(None)
        trained = np.array([0 in self.folds(name) for name in self.plan.samples])
        return np.flatnonzero((self._whole.fold > 0) | trained[self._whole.sample])

    @cached_property
    def events(self) -> Events:
        """Without features, and with weights as they are stored."""
        return self._whole if isinstance(self._kept, slice) else self._whole.take(self._kept)

    @cached_property
    def part_scales(self) -> Floats:
        """(folds, samples): each part of a three-way split stands for the whole."""
        scales = np.ones((self.plan.folding.n_folds, len(self.plan.samples)))
        if self.three_way:
            scales[1:] = [part_scales(self.analysis, self._whole, p) for p in (VALIDATION, TEST)]
        return scales

    def features(self, names: Sequence[str]) -> Matrix:
        large = simulated_count(self.analysis) * len(names) > _MOST_VALUES_IN_MEMORY
        matrix = simulated_events(self.analysis, names, (), on_disk=large or None).get().features
        return matrix if isinstance(self._kept, slice) else MatrixView(matrix, rows=self._kept)

    def scores(self, models: Mapping[str, Model]) -> dict[str, Floats]:
        """Those that `train` did not store are computed."""
        analysis, found = self.analysis, {}
        everything = simulated_events(analysis, None, None)
        tested = analysis.split.recipe.rule.tested(self.events.fold)
        for name, model in models.items():
            found[name] = np.empty(len(tested))
            found[name][tested] = load_scores(analysis, name)
            if (lacking := ~tested).any():
                rest = everything.get().take(np.arange(len(self._whole))[self._kept][lacking])
                found[name][lacking] = score_rows(analysis, model, rest)
        return found

    def class_scores(self, models: Mapping[str, Model]) -> dict[str, Floats]:
        """Those that the categories or the fit use, by key."""
        analysis, names = self.analysis, self.plan.categories.class_scores
        if names and self.three_way:
            events = simulated_events(analysis, None, None).get()
            events = events.take(np.arange(len(events))[self._kept])
            return class_scores_by_key(analysis, models, names, events)
        return {key_of(m, name): load_scores(analysis, m, name) for m in models for name in names}

    @cached_property
    def _origin(self) -> tuple[Ints, dict[str, list[slice]]]:
        table = origin(self.analysis.store, self.plan.samples)
        sources = self.plan.identities.tables.sources
        indices = {
            name: {n: i for i, n in enumerate(table_names(sources[name]))} for name in sources
        }
        parts = [np.empty(0, np.int32)]
        for batch in filter(len, table.to_batches()):  # A row group has one sample.
            index, files = indices[batch["sample"][0].as_py()], batch["file"]
            numbers = np.array([index[name] for name in files.dictionary.to_pylist()], np.int32)
            parts.append(numbers[from_arrow(files.indices)])
        source, rows = np.concatenate(parts)[self._kept], {}
        starts = np.searchsorted(
            self.events.sample, np.arange(len(self.plan.samples) + 1, dtype="i2")
        )
        for name, (start, stop) in zip(self.plan.samples, pairwise(starts), strict=True):
            ends = start + np.searchsorted(source[start:stop], np.arange(len(sources[name]) + 1))
            rows[name] = [slice(*each) for each in pairwise(ends.tolist())]
        entry = np.array(from_arrow(table["entry"])[self._kept])
        del table
        pa.default_memory_pool().release_unused()
        return entry, rows

    @property
    def entry(self) -> Ints:
        return self._origin[0]

    def rows_by_table(self, sample: str) -> list[slice]:
        return self._origin[1][sample]

    def stretches(
        self, sample: str, needs: Sequence[frozenset[str]], optional: frozenset[str]
    ) -> Iterator[tuple[Stretch, slice]]:
        """The stretches of the sample's tables, each with its rows."""
        read, tables = partial(self._read, sample, needs, optional), self.rows_by_table(sample)
        folder = spool_folder(self.analysis, sample, [*map(sorted, needs)], sorted(optional))
        for stretch in spooled_stretches(folder, read, needs) if folder else read():
            rows = tables[stretch.index]
            ends = rows.start + np.searchsorted(self.entry[rows], [stretch.start, stretch.stop])
            yield stretch, slice(*ends.tolist())

    def _read(
        self, sample: str, needs: Sequence[frozenset[str]], optional: frozenset[str]
    ) -> Iterator[Stretch]:
        readers, remote = self.plan.identities.tables.readers(sample), self.analysis.executor.remote
        for index, (reader, rows) in enumerate(
            zip(readers, self.rows_by_table(sample), strict=True)
        ):
            entry = self.entry[rows]
            if len(entry) and reader.format != "text" and entry[-1] >= reader.entries:
                self.analysis.input_state.require_unchanged()
            yield from stretches(index, reader, needs, optional, remote=remote)
