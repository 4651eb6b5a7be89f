"""How the rows of one event are recognised, also those that a sample does not select."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.analysis.collected import PerRow
from hepclass.analysis.context import Analysis
from hepclass.analysis.scan import read_sample
from hepclass.analysis.tables import SampleTables
from hepclass.config.fakes import Subtraction
from hepclass.config.systematics import Variation
from hepclass.data.bookkeeping import EVENT, RUN, plain_name
from hepclass.data.duplicates import exact_identity
from hepclass.data.formats.base import Reader
from hepclass.data.selected import Selected


@dataclass(frozen=True, eq=False)
class Identities:
    """`data.event_id`, or else the run and event columns that the files have."""

    analysis: Analysis

    @cached_property
    def tables(self) -> SampleTables:
        return SampleTables(self.analysis.config.data, self.analysis.executor.threads)

    @property
    def readers(self) -> dict[str, Reader]:
        firsts = {name: self.tables.first(name) for name in self.tables.sources}
        return {name: reader for name, reader in firsts.items() if reader}

    @cached_property
    def undeclared(self) -> dict[str, list[str]]:
        """By sample, the columns that stand in for a missing `event_id`."""
        if self.analysis.config.data.event_id:
            return {}
        found = {name: _run_and_event(reader) for name, reader in self.readers.items()}
        return {name: columns for name, columns in found.items() if columns}

    def columns(self, sample: str) -> list[str]:
        return self.undeclared.get(sample, [])

    def known(self, sample: str) -> bool:
        return bool(self.analysis.config.data.event_id or self.columns(sample))

    def per_row(self, events: Selected, sample: str, number: int, file: int) -> PerRow:
        """For a chunk that was read with the sample's `columns`, from the file of this number."""
        n, ids = len(events), [events.columns[name] for name in self.columns(sample)]
        identity = exact_identity(ids) if ids else events.identity
        files = np.full(n, file if self.known(sample) else -1, np.int32)
        numbers = np.full(n, number, np.int16)
        return PerRow(numbers, events.weight, events.fold, identity, files, events.entry)

    @property
    def unique(self) -> bool:
        """Whether ids never restart in collision data. An event number alone does, in each run."""
        samples = self.analysis.config.data.samples
        return all(len(c) > 1 for name, c in self.undeclared.items() if not samples[name].simulated)

    @property
    def may_have_candidates(self) -> bool:
        """Whether a signal or background row could share its event with another row."""
        data, audited = self.analysis.config.data, self.analysis.split.samples
        if not data.event_id:
            return bool(self.undeclared)
        tables = [
            (each.location, each.tree) for name in audited for each in self.tables.sources[name]
        ]
        return len(set(tables)) < len(tables) or any(
            each.repeated_ids or data.samples[name].from_data for name, each in audited.items()
        )

    def rivals(self, sample: str, variation: Variation | None) -> Iterator[Selected]:
        """A simulated sample's rows that `from_data` samples would select in collision data.

        A signal's candidate in the window loses to one in the sidebands as often as in the data.
        """
        analysis, data = self.analysis, self.analysis.config.data
        settings = data.samples[sample]
        if not (settings.simulated and settings.selection) or isinstance(settings, Subtraction):
            return
        unweighted = data.with_sample(sample, weight=None).model_copy(update={"weight": None})
        varied = variation and variation.model_copy(update={"weight": None})
        own, ids = analysis.split.recipes[sample], self.columns(sample)
        # Not the cuts of their recipes: simulation has no certified luminosity blocks.
        others = {tuple(s.selection): name for name, s in data.samples.items() if s.from_data}
        for cuts, name in others.items():
            define = analysis.split.recipes[name].define | own.define
            update = {"selection": [*data.selection, *cuts], "define": define}
            recipe = own.model_copy(update=update)
            if self.known(sample) and self.has(sample, recipe.compile().selection_columns):
                chunks = read_sample(
                    analysis, unweighted, sample, recipe, scale=1.0, variation=varied, extra=ids
                )
                yield from filter(len, chunks)

    def has(self, sample: str, columns: frozenset[str]) -> bool:
        reader = self.tables.first(sample)
        return reader is not None and all(reader.column(name) for name in columns)


def _run_and_event(reader: Reader) -> list[str]:
    plain = {name: plain_name(name) for name in reader.names}
    named = (name for name, text in plain.items() if re.fullmatch(f"{RUN}|{EVENT}", text))
    columns = sorted(
        (name for name in named if reader.kind(name) == "number"), key=plain.__getitem__
    )
    return columns if any(re.fullmatch(EVENT, plain[name]) for name in columns) else []
