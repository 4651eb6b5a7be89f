"""The base class of the readers, and the chunks of entries that they give."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from hepclass.arrays import Bools, Columns, Ints, blocks
from hepclass.data.sources import Source
from hepclass.errors import HepclassError, InputError, nearest

CHUNK_BYTES = 16 * 2**20
CHUNK_ENTRIES = 2**18
# Up to this many chunks' worth of one cluster or row group is handed to a task whole.
OVERSIZE = 4

Kind = Literal["number", "text", "list", "nested", "other"]


class _AbsentError(InputError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class NoColumnError(_AbsentError):
    pass


class NoTreeError(_AbsentError):
    pass


class Column(NamedTuple):
    """A column's type in the file's own words, and its kind: "other" cannot be read."""

    type: str
    kind: Kind
    fault: str = ""
    """Why it cannot be read, if not for its type. It follows the column's name in a sentence."""
    note: str = ""
    """What the file says about it: a branch's title, or a field's description."""


@dataclass(frozen=True)
class Links:
    """What a TTree stores beside its branches, and ROOT uses to find a name or a friend's row."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    friends: Sequence[tuple[str, str]] = ()
    """The tree and the file of each, with "" for this file."""
    index: Sequence[str] = ()
    """The expressions given to `BuildIndex`."""

    def advice(self, name: str) -> str:
        """Sentences for a name that is no column, if ROOT would look for it elsewhere."""
        if name in self.aliases:
            entry = json.dumps({name: self.aliases[name]}, ensure_ascii=False)
            return f" It is an alias stored in the tree. Copy it to the config: `define: {entry}`."
        if not self.friends:
            return ""
        friends = [{"tree": tree, "files": file} if file else tree for tree, file in self.friends]
        return (
            " It may be in a friend that is stored in the tree. Those are read once the sample "
            f"declares them: `friends: {json.dumps(friends, ensure_ascii=False)}`."
        )


@dataclass(frozen=True)
class Chunk:
    """Consecutive entries. Flat columns are NumPy arrays, lists are awkward arrays."""

    start: int
    length: int
    columns: Columns

    def __call__(self) -> "Chunk":
        return self


# A chunk, or the call that reads one.
Load = Callable[[], Chunk]


def kind_at(depth: int, *, text: bool = False) -> Kind:
    """The kind of numbers, or of text, inside `depth` levels of lists."""
    if text:
        return "other" if depth else "text"
    return "nested" if depth > 1 else "list" if depth else "number"


def take(columns: Columns, rows: Ints | Bools | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


class Reader(ABC):
    """One table. It keeps no file open, and threads may share it."""

    format: str
    entries: int
    names: Collection[str]
    """The columns, in the file's order."""
    parts: Sequence[int] = ()
    """The entries at which the trees of a chain start, and its end. Empty for one table."""
    weight: float = 1.0
    """What `TTree::SetWeight` stored: a factor on every entry's weight."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @property
    def label(self) -> str:
        """How messages name the table."""
        return ":".join(filter(None, (self.source.name, self.source.tree)))

    @abstractmethod
    def column(self, name: str) -> Column | None:
        """None if there is no such column. Some columns also answer to a longer name."""

    def kind(self, name: str) -> Kind | None:
        return column.kind if (column := self.column(name)) else None

    @property
    def links(self) -> Links:
        return Links()

    @abstractmethod
    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns: ...

    @abstractmethod
    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        """Entries from 0 to the end at which a basket, cluster or row group starts."""

    def entry_bytes(self, names: Sequence[str]) -> float:
        """Roughly the memory that these columns take per entry."""
        return sum(4 if column.kind == "number" else 40 for column in self.require(names))

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: column for name in self.names if (column := self.column(name))}

    def require(self, names: Iterable[str]) -> list[Column]:
        """The columns of these names; an error if one is absent or cannot be read."""
        found = []
        for name in names:
            column = self.column(name)
            if column is None:
                advice = self.links.advice(name) or nearest(name, self.names)
                raise NoColumnError(f"{self.label} has no column {name!r}.{advice}", name)
            if column.fault:
                raise InputError(f"{self.label}: column {name!r} {column.fault}.")
            if column.kind == "other":
                raise InputError(
                    f"{self.label}: column {name!r} holds {column.type}, but only numbers, text "
                    "and lists of numbers can be read."
                )
            found.append(column)
        return found

    def read(self, names: Iterable[str], start: int = 0, stop: int | None = None) -> Columns:
        names = sorted(set(names))
        self.require(names)
        stop = self.entries if stop is None else min(stop, self.entries)
        if start >= stop and self.entries:  # uproot fails on an empty range of some branches.
            return take(self.read(names, 0, 1), slice(0))
        return self._chunk(names, min(start, stop), stop).columns

    def chunks(self, names: Iterable[str]) -> Iterator[Chunk]:
        """All entries in order. An empty table gives no chunk."""
        return (load() for load in self.loads(names))

    def spans(self, names: Sequence[str]) -> list[tuple[int, int]]:
        """Stretches of entries of about a chunk each, as far as the file's layout allows."""
        with blamed_on(self.label):
            if self.entries == 0:  # A job that kept no event often leaves a tree without branches.
                self.require(filter(self.column, names))
                return []
            self.require(names)
            return _spans(self.boundaries(names), chunk_entries(self.entry_bytes(names)))

    def loads(self, names: Iterable[str], *, threads: int = 1) -> Iterator[Load]:
        """The chunks in order, as calls that may run in any thread.

        What the file stores in one piece far larger than a chunk is read here, with `threads`,
        and handed out in parts.
        """
        names = sorted(set(names))
        spans = self.spans(names)
        size = chunk_entries(self.entry_bytes(names)) if spans else 0
        with blamed_on(self.label):
            for start, stop in spans:
                if stop - start <= OVERSIZE * size:
                    yield partial(self._chunk, names, start, stop)
                else:
                    yield from self._in_parts(names, start, stop, size, threads)

    def _in_parts(
        self, names: Sequence[str], start: int, stop: int, size: int, threads: int
    ) -> Iterator[Chunk]:
        columns = self._chunk(names, start, stop, threads).columns
        for rows in blocks(stop - start, size):
            yield Chunk(start + rows.start, rows.stop - rows.start, take(columns, rows))

    def _chunk(self, names: Sequence[str], start: int, stop: int, threads: int = 1) -> Chunk:
        with blamed_on(self.label):
            columns = self._read(names, start, stop, threads)
        for name, values in columns.items():
            if len(values) != stop - start:
                raise InputError(f"{self.label}: column {name!r} has fewer entries than the rest.")
        return Chunk(start, stop - start, columns)


def chunk_entries(entry_bytes: float) -> int:
    return max(256, min(CHUNK_ENTRIES, int(CHUNK_BYTES / max(1, entry_bytes))))


def _spans(boundaries: Sequence[int], size: int) -> list[tuple[int, int]]:
    """Neighbouring stretches joined while they fit in `size`.

    >>> _spans([0, 2, 4, 6, 20, 21], 5)
    [(0, 4), (4, 6), (6, 20), (20, 21)]
    """
    cuts = [0]
    for previous, boundary in pairwise(boundaries):
        if boundary - cuts[-1] > size and previous > cuts[-1]:
            cuts.append(previous)
    return [(start, stop) for start, stop in pairwise([*cuts, boundaries[-1]]) if stop > start]


def overlapping(starts: Sequence[int], start: int, stop: int) -> tuple[list[int], int]:
    """Which parts of a table hold these entries, and the entry at which the first of them starts.

    >>> overlapping([0, 10, 20, 30], 15, 25)
    ([1, 2], 10)
    """
    spans = enumerate(pairwise(starts))
    parts = [index for index, (low, high) in spans if low < stop and high > start]
    return parts, starts[parts[0]] if parts else start


def from_awkward(array: Any) -> Any:
    """An awkward array as a column: NumPy when it is flat, else lists of any length."""
    import awkward as ak

    if array.ndim > 1:
        lists = ak.from_regular(array, axis=None)
        if isinstance(lists.layout, ak.contents.UnmaskedArray):  # fill_none would fill its items.
            return ak.Array(lists.layout.content)
        return ak.fill_none(lists, [], axis=0) if lists.layout.is_option else lists
    if "string" in str(array.type):
        return np.array([text or "" for text in array.to_list()], dtype=object)
    values = ak.to_numpy(array)
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)


@contextmanager
def blamed_on(label: str) -> Iterator[None]:
    """Turn any exception from a reading library into an `InputError` that names the file."""
    try:
        yield
    except (HepclassError, MemoryError, ImportError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{label} is not ROOT, Parquet or UTF-8 text ({error.reason}). "
            "If it is a table from a spreadsheet, save it as CSV in UTF-8."
        ) from error
    except Exception as error:
        text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        cause = text.splitlines()[0][:300].rstrip(".")
        damage = "" if isinstance(error, PermissionError) else " It may be damaged or incomplete."
        raise InputError(f"{label} cannot be read: {cause}.{damage}") from error
