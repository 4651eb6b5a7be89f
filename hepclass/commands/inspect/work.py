"""`inspect`: the trees of a file, and their columns with types and ranges."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from hepclass.arrays import flat_and_counts
from hepclass.commands.inspect.summary import InspectedColumn, InspectedTable, InspectSummary
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Column, Reader, blamed_on
from hepclass.data.readers import format_of, open_source
from hepclass.data.sources import Source
from hepclass.engine.executor import Executor
from hepclass.errors import InputError, nearest

# Ranges come from about this many values, unless all are asked for.
_MOST_VALUES = 50_000_000
_TEXT_VALUES_SHOWN, _TEXT_VALUES_COUNTED = 8, 10_000


def inspect(
    sources: Sequence[Source], executor: Executor, *, only: Sequence[str], everything: bool
) -> InspectSummary:
    readers: list[Reader] = []
    others = {}
    for source in sources:
        tables, objects = _contents(source)
        readers += map(open_source, tables)
        if objects:
            others[source.name] = objects
    inspected = [
        _inspect_table(reader, executor, only, everything=everything) for reader in readers
    ]
    known = [name for reader in readers for name in reader.names]
    if known and not any(table.columns for table in inspected):
        raise InputError(f"no column matches {only[0]!r}.{nearest(only[0].strip('*'), known)}")
    return InspectSummary(tables=inspected, other_objects=others)


def _contents(source: Source) -> tuple[list[Source], dict[str, str]]:
    """A file's tables, and its other objects."""
    with blamed_on(source.name):
        if source.tree or format_of(source, access := Access(source)) != "root":
            return [source], {}
    from hepclass.data.formats.root_file import RootFile

    file = RootFile(source, access)
    others = {
        name: kind
        for name, kind in file.classes.items()
        if name not in file.trees and not kind.startswith("TDirectory")
    }
    return [replace(source, tree=tree) for tree in file.tables], others


def _inspect_table(
    reader: Reader, executor: Executor, only: Sequence[str], *, everything: bool
) -> InspectedTable:
    columns = {
        name: column
        for name, column in reader.columns.items()
        if any(name == pattern or fnmatchcase(name, pattern) for pattern in only)
    }
    scans = {name: _Scan() for name, column in columns.items() if column.kind != "other"}
    read = 0
    for chunk in executor.map(lambda load: load(), reader.loads(scans, threads=executor.threads)):
        for name, scan in scans.items():
            scan.add(chunk.columns[name])
        read += chunk.length
        if not everything and read * len(scans) >= _MOST_VALUES:
            break
    return InspectedTable(
        file=reader.source.name,
        tree=reader.source.tree,
        format=reader.format,
        entries=reader.entries,
        weight=reader.weight,
        entries_read=read,
        columns={name: scans.get(name, _Scan()).summary(each) for name, each in columns.items()},
    )


@dataclass
class _Scan:
    """What has been seen of one column."""

    limits: list[int | float] = field(default_factory=list)
    missing: int = 0
    infinite: int = 0
    longest: int | None = None
    texts: Counter[str] = field(default_factory=Counter)

    def add(self, values: Any) -> None:
        values, counts = flat_and_counts(values)
        if counts:
            self.longest = max(self.longest or 0, int(counts[0].max()))
            values = np.ma.filled(values)
        if values.dtype == object:
            self.texts.update(values.tolist())
            self.missing += self.texts.pop("", 0)
            self.texts = Counter(dict(self.texts.most_common(_TEXT_VALUES_COUNTED)))
            return
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            self.missing += int(np.isnan(values).sum())
            self.infinite += int(np.isinf(values).sum())
            values = values[finite]
        if len(values):
            self.limits += [values.min().item() + 0, values.max().item() + 0]  # True becomes 1.

    def summary(self, column: Column) -> InspectedColumn:
        return InspectedColumn(
            type=column.type,
            kind=column.kind,
            fault=column.fault or None,
            minimum=min(self.limits, default=None),
            maximum=max(self.limits, default=None),
            missing=self.missing,
            infinite=self.infinite,
            longest_list=self.longest,
            values=dict(self.texts.most_common(_TEXT_VALUES_SHOWN)) or None,
            more_values=len(self.texts) > _TEXT_VALUES_SHOWN,
        )
