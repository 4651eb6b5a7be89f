"""Tables that are already in memory, as the raw columns that files give."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hepclass.data.formats.arrow_tables import as_column, fields_of
from hepclass.data.formats.base import Chunk, Kind, Links, from_awkward, kind_at
from hepclass.data.lookup import look_up
from hepclass.errors import InputError, require_known

_Path = tuple[str, ...]


class InMemoryTable:
    """A pandas or Arrow table, an awkward or NumPy record array, or a mapping of arrays.

    As in files, a field of a record is called `record.field`.
    """

    links = Links()

    def __init__(self, table: Any) -> None:
        self._table = table
        self._columns: dict[str, Any] = {}
        self._paths = {".".join(path): path for path in _paths(table)}
        if not self._paths:
            raise InputError(
                f"this {type(table).__name__} has no named columns. Pass a DataFrame, an Arrow "
                "table, an awkward array of records or a dict of arrays."
            )

    @property
    def names(self) -> Collection[str]:
        return self._paths.keys()

    def kind(self, name: str) -> Kind | None:
        return kind_at(self._column(name).ndim - 1) if name in self._paths else None

    def has(self, names: Iterable[str], optional: Collection[str] = ()) -> bool:
        return look_up(self, names, optional).stored <= self._paths.keys()

    def read(self, names: Iterable[str], optional: Collection[str] = ()) -> Chunk:
        lookup = look_up(self, names, optional)
        return lookup.completed(partial(self._stored, lookup.stored))

    def _stored(self, names: Iterable[str]) -> Chunk:
        columns = {name: self._column(name) for name in sorted(names)}
        lengths = {len(values): name for name, values in columns.items()}
        if len(lengths) > 1:
            found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
            raise InputError(f"the columns differ in length: {found}.")
        return Chunk(0, next(iter(lengths), 0), columns)

    def _column(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = self._converted(name)
        return self._columns[name]

    def _converted(self, name: str) -> Any:
        require_known(name, self._paths, f"there is no column {name!r}.")
        top, *path = self._paths[name]
        values = self._table[top]
        if _is_awkward(values):
            return from_awkward(values[tuple(path)] if path else values)
        if type(values) is np.ndarray and values.dtype.kind in "biuf" and values.ndim:
            return values.astype(values.dtype.newbyteorder("="), copy=False)
        fault = f"the column {name!r} is not one array of numbers, text or lists of numbers."
        try:
            array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise InputError(fault) from error
        if not any(
            f.path == tuple(path) and f.column.kind != "other" for f in fields_of(array.type, ())
        ):
            raise InputError(fault)
        return as_column(array, path)


def _is_awkward(value: Any) -> bool:
    return hasattr(type(value), "layout")  # Without the cost of importing awkward.


def _paths(table: Any) -> list[_Path]:
    if isinstance(table, pa.Table | pa.RecordBatch):
        return [field.path for top in table.schema for field in fields_of(top.type, (top.name,))]
    if _is_awkward(table):
        return [(name, *path) for name in table.fields for path in _paths(table[name]) or [()]]
    if isinstance(table, np.ndarray):
        return [(name,) for name in table.dtype.names or ()]
    names = table if isinstance(table, Mapping) else getattr(table, "columns", ())
    return [(name,) for name in names if isinstance(name, str)]
