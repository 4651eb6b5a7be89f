"""Parquet columns as raw columns. A field of a struct is called `struct.field`."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hepclass.arrays import Columns
from hepclass.data.arrow import from_arrow, is_number, is_text
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Chunk, Column, Reader, kind_at, overlapping, take
from hepclass.data.sources import Source
from hepclass.errors import InputError

_MAGIC = b"PAR1"
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class Field(NamedTuple):
    path: tuple[str, ...]
    column: Column
    leaves: int
    """How many of the file's physical columns it takes."""


class ParquetReader(Reader):
    format = "Parquet"

    def __init__(self, source: Source, access: Access) -> None:
        super().__init__(source)
        self._access = access
        if access.read(0, 4) != _MAGIC:
            raise InputError(f"{source.name} is not a Parquet file.")
        if access.read(max(4, access.size - 4), access.size) != _MAGIC:
            raise InputError(f"{source.name} is truncated or was not closed: it has no footer.")
        self._metadata = None
        with self._open() as file:
            self._metadata = metadata = file.metadata
            fields = schema_fields(file.schema_arrow)
        self._fields = {".".join(field.path): field for field in fields}
        firsts = accumulate((field.leaves for field in fields), initial=0)
        self._leaf = {".".join(field.path): at for field, at in zip(fields, firsts, strict=False)}
        lengths = (metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
        self._starts: list[int] = list(accumulate(lengths, initial=0))
        self._constants = {key: _partition_value(text) for key, text in source.partitions}

    @property
    def entries(self) -> int:
        return self._starts[-1]

    @property
    def names(self) -> Collection[str]:
        return (self._fields | self._constants).keys()

    def column(self, name: str) -> Column | None:
        if name in self._fields:
            return self._fields[name].column
        if name not in self._constants:
            return None
        return Column("partition", "text" if self._constants[name].dtype == object else "number")

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        return self._starts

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
        with arrow_stream(self._access) as stream:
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


def arrow_stream(access: Access) -> Any:
    return access.open() if access.path is None else pa.OSFile(str(access.path))


def schema_fields(schema: pa.Schema) -> list[Field]:
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return [
        each._replace(column=each.column._replace(note="index" if top.name in index else ""))
        for top in schema
        for each in _walk(top.type, (top.name,), 0)
    ]


def _partition_value(text: str) -> Any:
    text = unquote(text)
    for kind in (np.int64, np.float64):
        try:
            return np.array([kind(text)])
        except (ValueError, OverflowError):
            continue
    return np.array([text], dtype=object)


def as_column(array: Any, path: Sequence[str]) -> Any:
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    if not (path or isinstance(array.type, _LISTS)):
        return from_arrow(array)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_struct(array.type):  # Flattening carries a null struct over to its fields.
        return as_column(array.flatten()[array.type.get_field_index(path[0])], path[1:])
    import awkward as ak

    counts = np.nan_to_num(from_arrow(array.value_lengths())).astype(np.int64)
    return ak.unflatten(as_column(array.flatten(), path), counts)


def _walk(kind: Any, path: tuple[str, ...], depth: int) -> Iterator[Field]:
    if isinstance(kind, pa.BaseExtensionType):
        yield from _walk(kind.storage_type, path, depth)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _walk(field.type, (*path, field.name), depth)
    elif isinstance(kind, _LISTS) or pa.types.is_dictionary(kind):
        yield from _walk(kind.value_type, path, depth + isinstance(kind, _LISTS))
    else:
        what = kind_at(depth, text=is_text(kind)) if is_text(kind) or is_number(kind) else "other"
        yield Field(path, Column(f"{kind}{'[]' * depth}", what), _count_leaves(kind))


def _count_leaves(kind: Any) -> int:
    return sum(_count_leaves(kind.field(i).type) for i in range(kind.num_fields)) or 1
