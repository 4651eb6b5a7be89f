"""Feather, which is Arrow's file format, as raw columns."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import pyarrow as pa

from hepclass.arrays import Columns
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Column, Reader, overlapping
from hepclass.data.formats.parquet import arrow_stream, as_column, schema_fields
from hepclass.data.sources import Source
from hepclass.errors import InputError

_MAGIC = b"ARROW1"


class FeatherReader(Reader):
    format = "Feather"

    def __init__(self, source: Source, access: Access) -> None:
        super().__init__(source)
        self._access = access
        if access.read(0, len(_MAGIC)) != _MAGIC:
            raise InputError(f"{source.name} is not a Feather file.")
        if access.read(access.size - len(_MAGIC), access.size) != _MAGIC:
            raise InputError(f"{source.name} is truncated or was not closed: it has no footer.")
        with self._open([0]) as file:  # Only a batch itself knows its length.
            lengths = [len(file.get_batch(index)) for index in range(file.num_record_batches)]
        with self._open() as file:
            self._schema = file.schema
        self._starts: list[int] = list(accumulate(lengths, initial=0))
        self._fields = {".".join(field.path): field for field in schema_fields(self._schema)}

    @property
    def entries(self) -> int:
        return self._starts[-1]

    @property
    def names(self) -> Collection[str]:
        return self._fields.keys()

    def column(self, name: str) -> Column | None:
        return self._fields[name].column if name in self._fields else None

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        return self._starts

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
        with arrow_stream(self._access) as stream:
            yield pa.ipc.open_file(stream, options=options)
