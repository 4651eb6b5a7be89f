"""Parquet files, with the `name=value` folders above a part as further columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet as pq

from hepclass.arrays import Columns
from hepclass.data.formats.access import Access
from hepclass.data.formats.arrow_tables import ArrowReader, as_column, schema_fields
from hepclass.data.formats.base import Chunk, Column, overlapping, take
from hepclass.data.sources import Source


class ParquetReader(ArrowReader):
    format = "Parquet"

    def __init__(self, source: Source, access: Access) -> None:
        super().__init__(source, access, b"PAR1")
        self._metadata = None
        with self._open() as file:
            self._metadata, schema = file.metadata, file.schema_arrow
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self._describe(schema, (group.num_rows for group in groups))
        fields = schema_fields(schema)
        firsts = accumulate((field.leaves for field in fields), initial=0)
        self._leaf = {".".join(field.path): at for field, at in zip(fields, firsts, strict=False)}
        self._constants = {key: _partition_value(text) for key, text in source.partitions}
        self.names = (self._fields | self._constants).keys()

    def column(self, name: str) -> Column | None:
        if name in self._fields or name not in self._constants:
            return super().column(name)
        return Column("partition", "text" if self._constants[name].dtype == object else "number")

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        groups, first = overlapping(self._starts, start, stop)
        with self._open() as file:
            table = file.reader.read_row_groups(groups, self._leaves(names), use_threads=False)
        return self._columns(table.slice(start - first, stop - start), names, stop - start)

    def _in_parts(
        self, names: Sequence[str], start: int, stop: int, size: int, threads: int
    ) -> Iterator[Chunk]:
        """A large row group can be read page by page."""
        groups, _ = overlapping(self._starts, start, stop)
        with self._open(buffer_size=2**16) as file:
            for batch in file.reader.iter_batches(size, groups, self._leaves(names), False):
                yield Chunk(start, len(batch), self._columns(batch, names, len(batch)))
                start += len(batch)

    @contextmanager
    def _open(self, buffer_size: int = 0) -> Iterator[Any]:
        with self._stream() as stream:
            yield pq.ParquetFile(
                stream,
                metadata=self._metadata,
                buffer_size=buffer_size,
                pre_buffer=False,
                page_checksum_verification=True,
            )

    def _leaves(self, names: Sequence[str]) -> list[int]:
        return sorted(self._leaf[name] for name in names if name in self._fields)

    def _columns(self, table: Any, names: Sequence[str], length: int) -> Columns:
        constants = {name: self._constants[name] for name in names if name not in self._fields}
        columns = dict(take(constants, np.zeros(length, np.intp))) if constants else {}
        for name in (name for name in names if name in self._fields):
            top, *path = self._fields[name].path
            columns[name] = as_column(table[top], path)
        return columns


def _partition_value(text: str) -> Any:
    text = unquote(text)
    for kind in (np.int64, np.float64):
        try:
            return np.array([kind(text)])
        except (ValueError, OverflowError):
            continue
    return np.array([text], dtype=object)
