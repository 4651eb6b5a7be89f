"""The samples' input tables. Opening one with hundreds of columns is slow, so some stay open."""

from collections.abc import Iterator
from functools import partial

from hepclass.config.data import DataSettings
from hepclass.data.formats.base import Reader
from hepclass.data.readers import open_source
from hepclass.data.sources import Source, sample_sources
from hepclass.engine.executor import Executor

_MOST_COLUMNS_KEPT = 10_000


class SampleTables:
    def __init__(self, data: DataSettings, threads: int) -> None:
        self.sources = {name: sample_sources(data, name) for name in data.samples}
        self._threads = threads
        self._kept: dict[Source, Reader] = {}

    def readers(self, sample: str) -> Iterator[Reader]:
        sources = self.sources[sample]
        return Executor(min(self._threads, len(sources))).map(self._open, sources)

    def first(self, sample: str) -> Reader | None:
        """The first table that has columns. A job that kept no event may write a tree without."""
        readers = map(partial(self._open, keep=True), self.sources[sample])
        return next((reader for reader in readers if reader.names), None)

    def close(self) -> None:
        self._kept.clear()

    def _open(self, source: Source, *, keep: bool = False) -> Reader:
        reader = self._kept.get(source) or open_source(source)
        if keep or sum(len(each.names) for each in list(self._kept.values())) < _MOST_COLUMNS_KEPT:
            self._kept[source] = reader
        return reader
