"""TTree branches as raw columns. uproot is never given an expression: it would `eval` it."""

import math
import threading
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import uproot

from hepclass.arrays import Columns
from hepclass.data.formats.base import OVERSIZE, Column, Links, Reader, chunk_entries
from hepclass.data.formats.branches import Branch, walk
from hepclass.data.formats.root_file import RootFile
from hepclass.data.sources import Source
from hepclass.engine.executor import thread_map
from hepclass.errors import InputError

_NEW_CLASS = b"\xff" * 4


class _Leaf(NamedTuple):
    """A branch, or one field of it."""

    branch: Branch
    field: str | None


class TTreeReader(Reader):
    format = "TTree"

    def __init__(self, source: Source, file: RootFile, tree: Any) -> None:
        super().__init__(source)
        self._file = file
        self._tree = tree
        self._lock = threading.Lock()
        self._leaves: dict[str, _Leaf] = {}
        self._other_names: dict[str, _Leaf] = {}
        # Where two branches have one name, the top-level one gets it.
        for names, branch, field in sorted(walk(tree), key=lambda each: len(set(each[0])) > 1):
            leaf = _Leaf(branch, field)
            self._leaves.setdefault(names[1] if names[0] in self._leaves else names[0], leaf)
            for name in names:
                self._other_names.setdefault(name, leaf)
        self.entries, self.names = int(tree.num_entries), self._leaves.keys()
        self.weight = float(tree.member("fWeight"))
        if not math.isfinite(self.weight):
            raise InputError(f"{self.label} has a tree weight of {self.weight}.")

    def column(self, name: str) -> Column | None:
        if name not in self._other_names:
            return None
        branch, field = self._leaf(name)
        column = branch.column(field)._replace(note=branch.stored.title)
        return Column(column.type, "other", fault) if (fault := self._fault(branch)) else column

    def _fault(self, branch: Branch) -> str:
        own = branch.stored.num_entries
        first = branch.stored.member("fFirstEntry", none_if_missing=True)
        if own != self.entries or first:
            return (
                f"has {own:,} entries{f' from entry {first:,}' if first else ''} in a tree of "
                f"{self.entries:,}, so its values cannot be matched to events"
            )
        if (looped := self._tree.member("fMaxEntryLoop")) < self.entries:
            return (
                f"is in a tree of {self.entries:,} entries that TTree::SetMaxEntryLoop limits to "
                f"{looped:,}. Write the tree again without the limit, or without the other entries"
            )
        if branch.is_in_another_file:
            return "is kept in another file, through TBranch::SetFile"
        return ""

    @cached_property
    def links(self) -> Links:
        """uproot leaves friends and the index out, so their classes are looked for first."""
        chunk = self._tree.chunk
        record = chunk.raw_data.tobytes()
        friends, index = [], []
        if _NEW_CLASS + b"TFriendElement\0" in record:
            stored = self._file.tree_with_friends(str(self.source.tree)).member("fFriends") or ()
            friends = [(str(each.member("fTreeName")), each.member("fTitle")) for each in stored]
        if (at := record.rfind(tag := _NEW_CLASS + b"TTreeIndex\0")) >= 0:
            cursor = uproot.Cursor(at + len(tag) + 6)  # After its length and version
            cursor.skip_over(chunk, {})  # and its base class come the major and the minor key.
            index = [cursor.string(chunk, {}) for _ in range(2)]
        return Links(self._tree.aliases, friends, index)

    def entry_bytes(self, names: Sequence[str]) -> float:
        stored = sum(branch.stored.member("fTotBytes") for branch in self._branches(names))
        return max(4 * len(names), float(stored) / max(1, self.entries))

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        size = chunk_entries(self.entry_bytes(names))
        branches = [branch.stored for branch in self._branches(names)]
        if not branches:
            return [*range(0, self.entries, size), self.entries]
        offsets = set.intersection(*(set(branch.entry_offsets) for branch in branches))
        common = self._closed(offsets)
        if all(stop - start <= OVERSIZE * size for start, stop in pairwise(common)):
            return common
        # Baskets that do not line up: follow the largest, so that they are unpacked only once.
        largest = max(branches, key=lambda b: b.member("fTotBytes") / max(1, b.num_baskets))
        return self._closed(largest.entry_offsets)

    def _closed(self, offsets: Collection[int]) -> list[int]:
        return sorted({0, self.entries, *(at for at in offsets if at < self.entries)})

    def _leaf(self, name: str) -> _Leaf:
        return self._leaves.get(name) or self._other_names[name]

    def _branches(self, names: Sequence[str]) -> list[Branch]:
        return list(dict.fromkeys(self._leaf(name).branch for name in names))

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        branches, access = self._branches(names), self._file.access
        with self._lock:  # uproot finds the baskets inside the tree on first use.
            for branch in branches:
                branch.stored.embedded_baskets  # noqa: B018
        arrays = thread_map(lambda each: each.read(start, stop, access), branches, threads)
        by_branch = dict(zip(branches, arrays, strict=True))
        leaves = {name: self._leaf(name) for name in names}
        return {name: by_branch[branch][field] for name, (branch, field) in leaves.items()}
