"""From the names that expressions read to the columns that one table has."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from hepclass.data.formats.base import Chunk, Kind, Links, Load
from hepclass.expressions.values import Absent
from hepclass.expressions.vectors import vector_class


@dataclass
class Lookup:
    """The columns to read, the objects to build from them, and the columns that are absent."""

    stored: set[str] = field(default_factory=set)
    objects: dict[str, list[str]] = field(default_factory=dict)
    """Vectors and collections, with the members that stand for them."""
    absent: set[str] = field(default_factory=set)

    def completed(self, load: Load) -> Chunk:
        chunk = load()
        columns = dict(chunk.columns)
        for name, members in self.objects.items():
            import awkward as ak

            parts = {member: columns[f"{name}.{member}"] for member in members}
            columns[name] = ak.zip(parts, depth_limit=1)
        columns |= {name: np.zeros(chunk.length, bool).view(Absent) for name in self.absent}
        return replace(chunk, columns=columns)


class ColumnSource(Protocol):
    @property
    def names(self) -> Collection[str]: ...

    @property
    def links(self) -> Links: ...

    def kind(self, name: str) -> Kind | None: ...


def look_up(table: ColumnSource, names: Iterable[str], optional: Collection[str] = ()) -> Lookup:
    """An `optional` column may be absent, unless ROOT would look for it elsewhere.

    Any other name that cannot be found counts as stored, so that reading it gives the error.
    """
    lookup = Lookup()
    for name in names:
        if table.kind(name):
            lookup.stored.add(name)
        elif members := _members(table, f"{name}."):
            lookup.objects[name] = members
            lookup.stored.update(f"{name}.{member}" for member in members)
        elif name in optional and not table.links.advice(name):
            lookup.absent.add(name)
        else:
            lookup.stored.add(name)
    return lookup


def _members(table: ColumnSource, prefix: str) -> list[str]:
    """A vector's coordinates. Any other collection can only be counted, so one member will do."""
    if vector := vector_class(lambda member: table.kind(prefix + member) is not None):
        return list(vector.members)
    kinds = {name: table.kind(name) for name in table.names if name.startswith(prefix)}
    lists = [name.removeprefix(prefix) for name, kind in kinds.items() if kind == "list"]
    return [] if "number" in kinds.values() else lists[:1]
