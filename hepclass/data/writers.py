"""Writing a table chunk by chunk, as a TTree or as Parquet, whole or not at all.

Each file carries a *mark*: what it was made from, and the name that it was written under. A copy,
a merge or an edit under another name is then known not to be hepclass's own file.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hepclass.arrays import Columns, flat_and_counts, in_lists
from hepclass.errors import InputError
from hepclass.files import atomic_path

FORMATS = ("root", "parquet")
_MARK = "hepclass"

Write = Callable[[Columns], None]


@contextmanager
def open_writer(
    path: Path, template: Columns, *, tree: str, mark: Mapping[str, object]
) -> Iterator[Write]:
    """A function that appends chunks with the names and types of the empty columns `template`."""
    text = json.dumps({_MARK: {"file": path.name, **mark}})
    with atomic_path(path) as temporary:
        if _is_root(path):
            writer = _root_writer(temporary, template, tree, text)
        else:
            writer = _parquet_writer(temporary, template, text)
        with writer as write:
            yield write


def read_mark(path: Path) -> Mapping[str, object] | None:
    """The mark of a file that `open_writer` wrote under this name, and None for anything else."""
    try:
        with path.open("rb") as file:
            if _is_root(path):
                import uproot

                (tree,) = uproot.open(file).values()
                text = tree.title
            else:
                import pyarrow.parquet as pq

                text = pq.read_metadata(file).metadata[_MARK.encode()]
        mark: Mapping[str, object] = json.loads(text)[_MARK]
        return mark if mark["file"] == path.name else None
    except Exception:  # Someone else's file can fail in any way.
        return None


def _is_root(path: Path) -> bool:
    return path.suffix.lower() == ".root"


@contextmanager
def _root_writer(path: Path, template: Columns, name: str, mark: str) -> Iterator[Write]:
    import awkward as ak
    import uproot

    def branch_type(column: str, values: Any) -> Any:
        if values.ndim > 2:
            raise InputError(
                f"the column {column!r} holds lists of lists, which can be written to Parquet, "
                "but not to ROOT. Write a .parquet file, or leave it out of --keep."
            )
        if values.ndim > 1:
            return stored(values).type.content
        return "string" if values.dtype == object else stored(values).dtype

    def stored(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.dtype == object:
            return ak.Array(values.tolist())
        flat, counts = flat_and_counts(values)
        return in_lists(flat.astype(np.float32), counts) if flat.dtype == np.float16 else values

    # ROOT keeps the length of the list `jet` in a branch `njet`, which may be a column too.
    counters = {f"n{column}": column for column in template if template[column].ndim > 1}
    counters = {counter: column for counter, column in counters.items() if counter in template}

    def branches(columns: Columns) -> Columns:
        for counter, column in counters.items():
            given = columns[counter]
            if given.ndim > 1 or not np.array_equal(given, ak.to_numpy(ak.num(columns[column]))):
                raise InputError(
                    f"in a ROOT file, {counter!r} must be the length of the list {column!r}, and "
                    "here it is not. Write a .parquet file, or leave one of them out of --keep."
                )
        return {column: stored(columns[column]) for column in template if column not in counters}

    # An open file, since uproot takes some characters in a path for syntax.
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        types = {column: branch_type(column, values) for column, values in template.items()}
        types = {column: kind for column, kind in types.items() if column not in counters}
        tree = file.mktree(name, types, title=mark)  # Assignment would write an RNTuple.
        yield lambda columns: tree.extend(branches(columns))


@contextmanager
def _parquet_writer(path: Path, template: Columns, mark: str) -> Iterator[Write]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from hepclass.data.arrow import to_arrow

    def stored(column: Any) -> Any:
        values, counts = flat_and_counts(column)
        array = to_arrow(values)
        for lengths in reversed(counts):
            offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
            array = pa.ListArray.from_arrays(to_arrow(offsets), array)
        return array

    def table(columns: Columns) -> Any:
        return pa.Table.from_arrays([stored(columns[name]) for name in template], list(template))

    # Scores hardly ever repeat, so a dictionary for them would be built and thrown away.
    repeating = [name for name, v in template.items() if getattr(v, "dtype", None) != np.float64]
    schema = table(template).schema
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer,
    ):
        writer.add_key_value_metadata({_MARK: mark})
        yield lambda columns: writer.write_table(table(columns))
