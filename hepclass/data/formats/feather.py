"""Feather, which is Arrow's file format, as raw columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from hepclass.arrays import Columns
from hepclass.data.formats.access import Access
from hepclass.data.formats.arrow_tables import ArrowReader, as_column
from hepclass.data.formats.base import overlapping
from hepclass.data.sources import Source


class FeatherReader(ArrowReader):
    format = "Feather"

    def __init__(self, source: Source, access: Access) -> None:
        super().__init__(source, access, b"ARROW1")
        with self._open([0]) as file:  # Only a batch itself knows its length.
            lengths = [len(file.get_batch(index)) for index in range(file.num_record_batches)]
        with self._open() as file:
            self._schema = file.schema
        self._describe(self._schema, lengths)

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        if not names:
            return {}
        paths = {name: self._fields[name].path for name in names}
        tops = {self._schema.names.index(path[0]) for path in paths.values()}
        batches, first = overlapping(self._starts, start, stop)
        with self._open(sorted(tops)) as file:
            table = pa.Table.from_batches(map(file.get_batch, batches), file.schema)
        table = table.slice(start - first, stop - start)
        table.validate(full=True)  # Feather has no checksums, and offsets may point anywhere.
        return {name: as_column(table[top], path) for name, (top, *path) in paths.items()}

    @contextmanager
    def _open(self, fields: list[int] | None = None) -> Iterator[Any]:
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        with self._stream() as stream:
            yield pa.ipc.open_file(stream, options=options)
