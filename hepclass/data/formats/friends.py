"""A table together with its friends: further columns for the same entries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from hepclass.arrays import Columns
from hepclass.data.formats.base import Chunk, Column, Links, Load, Reader
from hepclass.data.sources import Source
from hepclass.errors import InputError
from hepclass.expressions.nodes import NAME
from hepclass.folds import identity

_USUAL_ID = re.compile(r"_*(run|event|evt|luminosity_?block)_?(number|num|no|nr|id)?_*", re.I)


class FriendsReader(Reader):
    """As in ROOT, a name means the first table that has it, and `ALIAS.name` a friend's."""

    def __init__(self, source: Source, main: Reader, friends: Sequence[Reader]) -> None:
        super().__init__(source)
        # Text is read in one piece, or each remote worker would parse it from the top.
        self.format = "text" if any(each.format == "text" for each in friends) else main.format
        self.weight = main.weight  # As in ROOT, a friend's does not count.
        self.entries = main.entries
        self.names = dict.fromkeys(name for each in (main, *friends) for name in each.names)
        self._main = main
        self._friends = friends
        for friend in friends:
            if friend.entries != main.entries:
                raise InputError(
                    f"{main.label} has {main.entries:,} entries, but its friend {friend.label} "
                    f"has {friend.entries:,}."
                )
            if friend.parts and main.parts and friend.parts != main.parts:
                raise InputError(
                    f"{main.label} and its friend {friend.label} differ in how many entries each "
                    "of their trees has."
                )
        self._keys = [_shared_keys(main, friend) for friend in friends]

    @cached_property
    def links(self) -> Links:
        declared = {(friend.source.tree or "").rpartition("/")[2] for friend in self._friends}
        all_links = [each.links for each in (*self._friends, self._main)]
        stored = [friend for links in all_links for friend in links.friends]
        declared.add((self.source.tree or "").rpartition("/")[2])
        return Links(
            {name: text for links in all_links for name, text in links.aliases.items()},
            [(tree, file) for tree, file in stored if tree.rpartition("/")[2] not in declared],
        )

    def column(self, name: str) -> Column | None:
        reader, own_name = self._owner(name)
        return reader.column(own_name)

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        return self._main.boundaries(self._in_main(names))

    def loads(self, names: Iterable[str], *, threads: int = 1) -> Iterator[Load]:
        names = sorted(set(names))
        self.require(names if self.entries else filter(self.column, names))
        for load in self._main.loads(self._from_main(names), threads=threads):
            yield partial(self._completed, load, names)

    def _completed(self, load: Load, names: Sequence[str]) -> Chunk:
        own = load()
        return Chunk(own.start, own.length, self._joined(own, names))

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        own = self._main.read(self._from_main(names), start, stop)
        return self._joined(Chunk(start, stop - start, own), names)

    def _joined(self, own: Chunk, names: Sequence[str]) -> Columns:
        owners = {name: self._owner(name) for name in names}
        columns = {name: own.columns[name] for name in self._in_main(names)}
        for friend, keys in zip(self._friends, self._keys, strict=True):
            wanted = {name: theirs for name, (by, theirs) in owners.items() if by is friend}
            if wanted or keys:
                values = friend.read([*wanted.values(), *keys], own.start, own.start + own.length)
                self._check_pairing(own, friend, {name: values[name] for name in keys})
                columns.update({name: values[theirs] for name, theirs in wanted.items()})
        return columns

    def _check_pairing(self, own: Chunk, friend: Reader, keys: Columns) -> None:
        """Compare the ids: jobs often write files of equal length, so lengths prove nothing."""
        for name, theirs in keys.items():
            if len(apart := np.flatnonzero(identity([theirs]) != identity([own.columns[name]]))):
                index = " A friend's TTreeIndex is not followed." * bool(friend.links.index)
                raise InputError(
                    f"{self.label} and its friend {friend.label} differ in {name!r} at entry "
                    f"{own.start + apart[0]}. Friends must have the same events in the same "
                    f"order.{index}"
                )

    def _from_main(self, names: Sequence[str]) -> list[str]:
        return [*self._in_main(names), *(name for keys in self._keys for name in keys)]

    def _in_main(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._main.column(name)]

    def _owner(self, name: str) -> tuple[Reader, str]:
        for reader in (self._main, *self._friends):
            if reader.column(name):
                return reader, name
        for friend in self._friends:
            alias = friend.source.alias or (friend.source.tree or "").rpartition("/")[2]
            if alias and name.startswith(f"{alias}."):
                return friend, name.removeprefix(f"{alias}.")
        return self._main, name


def _shared_keys(main: Reader, friend: Reader) -> list[str]:
    """The columns that tell whether two rows are one event.

    They are those of `event_id` and of the friend's index. Failing these, the usual names count.
    """

    def shared(names: Iterable[str]) -> list[str]:
        kinds = ((name, main.kind(name), friend.kind(name)) for name in dict.fromkeys(names))
        return [name for name, own, theirs in kinds if {own, theirs} <= {"number", "text"}]

    texts = [*friend.source.ids, *friend.links.index]
    declared = shared(name for text in texts for name in (text.strip("`"), *NAME.findall(text)))
    return declared or shared(filter(_USUAL_ID.fullmatch, friend.names))
