"""Arrow tables as raw columns. A field of a struct is called `struct.field`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hepclass.arrays import in_lists
from hepclass.data.arrow import from_arrow, is_number, is_text
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Column, Reader, kind_at
from hepclass.data.sources import Source
from hepclass.errors import InputError

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class ArrowField(NamedTuple):
    """A column, and the names of the structs that lead to it."""

    path: tuple[str, ...]
    column: Column
    leaves: int
    """How many of the file's physical columns it takes."""


class ArrowReader(Reader):
    """What Parquet and Feather share. A file holds batches of rows, between two `magic` marks."""

    def __init__(self, source: Source, access: Access, magic: bytes) -> None:
        super().__init__(source)
        self._access = access
        if access.read(0, len(magic)) != magic:
            raise InputError(f"{source.name} is not a {self.format} file.")
        if access.read(max(len(magic), access.size - len(magic)), access.size) != magic:
            raise InputError(f"{source.name} is truncated or was not closed: it has no footer.")

    def _describe(self, schema: pa.Schema, batch_lengths: Iterable[int]) -> None:
        self._fields = {".".join(field.path): field for field in schema_fields(schema)}
        self._starts = list(accumulate(batch_lengths, initial=0))
        self.entries, self.names = self._starts[-1], self._fields.keys()

    def column(self, name: str) -> Column | None:
        return self._fields[name].column if name in self._fields else None

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        return self._starts

    def _stream(self) -> Any:
        path = self._access.path
        return self._access.open() if path is None else pa.OSFile(str(path))


def schema_fields(schema: pa.Schema) -> list[ArrowField]:
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return [
        each._replace(column=each.column._replace(note="index" if top.name in index else ""))
        for top in schema
        for each in fields_of(top.type, (top.name,))
    ]


def as_column(array: Any, path: Sequence[str]) -> Any:
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    if not (path or isinstance(array.type, _LISTS)):
        return from_arrow(array)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_struct(array.type):  # Flattening carries a null struct over to its fields.
        return as_column(array.flatten()[array.type.get_field_index(path[0])], path[1:])
    counts = np.nan_to_num(from_arrow(array.value_lengths())).astype(np.int64)
    return in_lists(as_column(array.flatten(), path), [counts])


def fields_of(kind: Any, path: tuple[str, ...], depth: int = 0) -> Iterator[ArrowField]:
    if isinstance(kind, pa.BaseExtensionType):
        yield from fields_of(kind.storage_type, path, depth)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from fields_of(field.type, (*path, field.name), depth)
    elif isinstance(kind, _LISTS) or pa.types.is_dictionary(kind):
        yield from fields_of(kind.value_type, path, depth + isinstance(kind, _LISTS))
    else:
        what = kind_at(depth, text=is_text(kind)) if is_text(kind) or is_number(kind) else "other"
        yield ArrowField(path, Column(f"{kind}{'[]' * depth}", what), _count_leaves(kind))


def _count_leaves(kind: Any) -> int:
    return sum(_count_leaves(kind.field(i).type) for i in range(kind.num_fields)) or 1
