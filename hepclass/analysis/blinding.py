"""Which collision rows may be seen.

Blind rows are those that a `role: data` sample selects outside the control categories, or with
`peak` in its window. Every command reads collision data through `visible_data`, and `split` makes
sure that no `from_data` sample brings blind rows in by another way.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepclass.analysis.categories import Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.scored import ScoredChunk, categories_of, scored_chunks
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Hashes, Ints, concatenated
from hepclass.config.schema import Config
from hepclass.config.systematics import Variation
from hepclass.data.duplicates import content_hash
from hepclass.data.selected import Selected
from hepclass.data.selection import Selector, selected_chunks, varied_sources
from hepclass.data.sources import Source
from hepclass.errors import InputError, blaming
from hepclass.predictors.model import Model
from hepclass.recipe import Recipe
from hepclass.stats.candidates import distinct

_BEYOND_CHANCE = 5


def visible_data(
    analysis: Analysis,
    sample: str,
    models: Mapping[str, Model],
    *,
    unblind: bool,
    extra: Iterable[str] = (),
) -> Iterator[ScoredChunk]:
    """A `role: data` sample's scored rows. While blind, only control categories or sidebands.

    Duplicates are dropped afterwards, so that a blind row cannot displace a visible one.
    """
    categories, seen = categories_of(analysis, sample), np.empty(0, np.uint64)
    for chunk in scored_chunks(analysis, sample, models, extra=extra, deduplicate=False):
        control = [categories.in_control(each.index) for each in chunk.category.values()]
        if peak := analysis.split.peak:
            control = [peak.in_sidebands(chunk.events.spectators[peak.observable])]
        rows = np.flatnonzero(np.logical_and.reduce(control) | unblind)
        if analysis.config.data.samples[sample].deduplicate:
            ids, first = np.unique(chunk.events.identity[rows], return_index=True)
            rows, seen = rows[np.sort(first[~np.isin(ids, seen)])], np.append(seen, ids)
        if len(rows):
            yield chunk.take(rows)


class FileNumbers:
    """One number for each table, whichever samples read it."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str | None], int] = {}

    def of(self, sources: Sequence[Source]) -> Ints:
        tables = [(source.location, source.tree) for source in sources]
        return np.array([self._numbers.setdefault(each, len(self._numbers)) for each in tables])


class _RowKeys(NamedTuple):
    file: Ints
    entry: Ints
    content: Hashes

    @property
    def address(self) -> Ints:
        return self.file.astype(np.int64) << 40 | self.entry


class BlindRowFinder:
    """Watches the samples stream through `split`, for blind rows in those that are `from_data`."""

    def __init__(self, config: Config, recipes: Mapping[str, Recipe]) -> None:
        self._samples, self._has_ids = config.data.samples, bool(config.data.event_id)
        self._files = FileNumbers()
        self._rows: dict[str, list[_RowKeys]] = {
            name: []
            for name, sample in self._samples.items()
            if not sample.simulated and config.data.reuses_collision_data and not config.peak
        }
        with blaming("significance", "categories"):
            self._categories = {
                name: Categories.of(config, recipes[name])
                for name in self._rows
                if self._samples[name].role == "data"
            }

    def extended(self, sample: str, selector: Selector) -> Selector:
        """A sample's selector, which also keeps the raw columns that `watch` needs."""
        if (categories := self._categories.get(sample)) is None:
            return selector
        return replace(selector, extra=sorted(categories.columns), defaulted=categories.defaulted)

    def watch(
        self, sample: str, sources: Sequence[Source], chunks: Iterable[Selected]
    ) -> Iterator[Selected]:
        files = self._files.of(sources)
        for chunk in chunks:
            if sample in self._rows and len(chunk):
                kept = np.ones(len(chunk), dtype=bool)
                if categories := self._categories.get(sample):
                    kept = ~categories.control_at_any_score(chunk.columns, len(chunk))
                rows = (np.full(len(chunk), files[chunk.source]), chunk.entry, content_hash(chunk))
                self._rows[sample].append(_RowKeys._make(each[kept] for each in rows))
            yield chunk

    def holders(self) -> list[str]:
        """The `from_data` samples that hold blind rows, from the same file or from a copy."""
        joined = {name: concatenated(parts) for name, parts in self._rows.items() if parts}
        data = [joined.pop(name) for name in self._categories if name in joined]
        return [
            name for name, own in joined.items() if any(self._share(own, each) for each in data)
        ]

    def _share(self, own: _RowKeys, blind: _RowKeys) -> bool:
        if np.isin(own.address, blind.address).any():
            return True
        elsewhere = blind.content[~np.isin(blind.file, own.file)]
        copies = np.count_nonzero(np.isin(elsewhere, own.content))
        if self._has_ids or not copies:
            return bool(copies)
        # Without ids, values also agree by chance, as often as they do within the sample.
        repeats = len(own.content) - distinct(own.content)
        by_chance = 2 * (repeats + 1) * len(elsewhere) / len(own.content)
        return bool(copies > _BEYOND_CHANCE * (by_chance + 1))


def refuse_blind_rows_in_variations(
    analysis: Analysis, parameters: Iterable[NuisanceParameter]
) -> None:
    """Varied columns or files could bring blind rows into a `from_data` sample's template."""
    data, split = analysis.config.data, analysis.split
    doubtful = [
        (parameter, name, variation)
        for parameter in parameters
        for by_sample in parameter.variations.values()
        for name, variation in by_sample.items()
        if not data.samples[name].simulated and (variation.columns or variation.reads_other_tables)
    ]
    if analysis.unblind or not (doubtful and split.blind_samples):
        return
    finder = BlindRowFinder(analysis.config, split.recipes)

    def watch(name: str, variation: Variation | None) -> None:
        selector = Selector(
            split.recipes[name], replacements=variation.columns if variation else {}
        )
        sources = varied_sources(data, name, variation)
        chunks = selected_chunks(
            data, name, sources, finder.extended(name, selector), analysis.executor
        )
        deque(finder.watch(name, sources, chunks), maxlen=0)

    for name in split.blind_samples:
        watch(name, None)
    for parameter, name, variation in doubtful:
        watch(name, variation)
        if finder.holders():
            raise InputError(
                f"this variation brings blind rows into the `from_data` sample {name!r}: a `role: "
                "data` sample selects them outside the control categories. Leave the sample out "
                "of this systematic's `samples`, or vary it away from the signal region.",
                at=parameter.key,
            )
