"""The input columns that are copied to the output. A file needs one type for each of them."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from hepclass.arrays import Columns, flat_and_counts, in_lists
from hepclass.data.readers import open_source
from hepclass.data.sources import Source
from hepclass.errors import InputError, nearest


class ColumnType(NamedTuple):
    """The type of a column's values, which is `object` for text, and its levels of lists."""

    dtype: np.dtype[Any]
    depth: int

    def empty(self) -> Any:
        return in_lists(np.empty(0, self.dtype), [np.empty(0, np.int64)] * self.depth)


def kept_types(patterns: Sequence[str], source: Source) -> dict[str, ColumnType]:
    """The columns that names and globs stand for in one input."""
    reader = open_source(source)
    names: list[str] = []
    for pattern in patterns:
        matches = [pattern] if reader.column(pattern) else []
        matches = matches or [name for name in reader.names if fnmatchcase(name, pattern)]
        if not matches and reader.entries:
            message = f"{reader.label} has no column {pattern!r} to keep."
            raise InputError(message + nearest(pattern, reader.names))
        names += matches
    if reader.source.tree is not None:
        samples: Iterable[Columns] = [reader.read(names, 0, 1)]
    else:  # Outside ROOT, whole numbers become floats in any chunk where one is missing.
        samples = (chunk.columns for chunk in reader.chunks(names))
    return common_types({name: _type_of(each[name]) for name in names} for each in samples)


def common_types(inputs: Iterable[Mapping[str, ColumnType]]) -> dict[str, ColumnType]:
    """Types that hold the values of several inputs."""
    common: dict[str, ColumnType] = {}
    for types in inputs:
        for name, new in types.items():
            old = common.setdefault(name, new)
            kinds = {old.dtype.kind, new.dtype.kind}
            if old.depth != new.depth or ("O" in kinds and len(kinds) > 1):
                raise _mismatch(name)
            dtype = np.promote_types(old.dtype, new.dtype)
            if kinds == {"i", "u"} and dtype.kind == "f":  # NumPy would round 64-bit ids.
                dtype = np.dtype(np.uint64)
            common[name] = ColumnType(dtype, new.depth)
    return common


def converted(name: str, column: Any, wanted: ColumnType) -> Any:
    """A column in the output's type. It is an error if a value would change."""
    values, counts = flat_and_counts(column)
    if values.dtype == wanted.dtype:
        return column
    with np.errstate(invalid="ignore"):
        result = values.astype(wanted.dtype)
        back = result.astype(values.dtype)
    if not np.array_equal(back, values, equal_nan=True) or ((result < 0) != (values < 0)).any():
        raise _mismatch(name)
    return in_lists(result, counts)


def _type_of(column: Any) -> ColumnType:
    values, counts = flat_and_counts(column)
    return ColumnType(values.dtype, len(counts))


def _mismatch(name: str) -> InputError:
    return InputError(
        f"the kept column {name!r} changes its type between or within the inputs, and no one type "
        "holds all of its values exactly. Write a folder with a file per input, or do not keep it."
    )
