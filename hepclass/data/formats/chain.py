"""Several trees of one file as one table, as ALICE keeps a tree in each `DF_*` directory."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from hepclass.arrays import Columns
from hepclass.data.formats.base import Column, Links, Reader, overlapping
from hepclass.data.sources import Source
from hepclass.errors import InputError


class ChainReader(Reader):
    def __init__(self, source: Source, trees: Sequence[Reader]) -> None:
        super().__init__(source)
        self.format = trees[0].format
        self._trees = [tree for tree in trees if tree.entries] or trees[:1]
        self._empty = [tree for tree in trees if not tree.entries]
        self.parts = list(accumulate((tree.entries for tree in self._trees), initial=0))
        self._known: dict[str, Column | None] = {}
        first = self._trees[0]
        self.entries, self.names, self.weight = self.parts[-1], first.names, first.weight
        for tree in self._trees:
            if tree.weight != first.weight:
                raise InputError(
                    f"{first.label} and {tree.label} have different tree weights, so they cannot "
                    "be read as one tree. List them one by one under `files`."
                )

    @property
    def links(self) -> Links:
        return self._trees[0].links

    def column(self, name: str) -> Column | None:
        if name not in self._known:  # There may be thousands of trees.
            self._known[name] = self._in_all(name)
        return self._known[name]

    def _in_all(self, name: str) -> Column | None:
        columns = [tree.column(name) for tree in self._trees]
        if not (present := [column for column in columns if column]):
            return None
        if len(present) < len(columns) or len({column.kind for column in present}) > 1:
            fault = next((column.fault for column in present if column.fault), "")
            return Column(present[0].type, "other", fault or "differs between these trees")
        unfinished = (tree.column(name) for tree in self._empty)
        return next((column for column in unfinished if column and column.fault), present[0])

    def entry_bytes(self, names: Sequence[str]) -> float:
        return self._trees[0].entry_bytes(names)

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        placed = zip(self._trees, self.parts, strict=False)
        return sorted({first + at for tree, first in placed for at in tree.boundaries(names)})

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        parts = [
            self._trees[at].read(names, max(0, start - self.parts[at]), stop - self.parts[at])
            for at in overlapping(self.parts, start, stop)[0] or [0]
        ]
        # NumPy hands awkward arrays over to awkward.
        return {name: np.concatenate([part[name] for part in parts]) for name in names}
