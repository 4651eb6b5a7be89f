"""Long runs of entries, whose columns a task reads as it needs them.

Hundreds of variations then take the memory of one, and no column is read twice.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hepclass.arrays import Columns
from hepclass.data.formats.base import Chunk, Reader, blamed_on
from hepclass.data.lookup import look_up
from hepclass.data.readers import open_source
from hepclass.data.sources import Source


@dataclass(frozen=True)
class Stretch:
    """The entries from `start` to `stop` of the table that is number `index` in its sample."""

    index: int
    label: str
    start: int
    stop: int
    tree_weight: float
    table: Reader | Source | Chunk
    """A source is opened by the remote worker. Text has been read already."""
    optional: Collection[str]

    def __len__(self) -> int:
        return self.stop - self.start

    def in_turn(self, needs: Sequence[Collection[str]]) -> Iterator[Columns]:
        """The columns of each of `needs`. A column is kept until its last use."""
        table = open_source(self.table) if isinstance(self.table, Source) else self.table
        uses, held = Counter(name for names in needs for name in names), dict[str, object]()
        for names in needs:
            if lacking := [name for name in names if name not in held]:
                read = table.columns if isinstance(table, Chunk) else self._read(table, lacking)
                held |= {name: read[name] for name in lacking}
            uses.subtract(names)
            yield {name: held[name] if uses[name] else held.pop(name) for name in names}

    def _read(self, reader: Reader, names: Sequence[str]) -> Columns:
        lookup = look_up(reader, names, self.optional)
        columns = reader.read(lookup.stored, self.start, self.stop)
        return lookup.completed(Chunk(self.start, len(self), columns)).columns


def stretches(
    index: int,
    reader: Reader,
    needs: Sequence[Collection[str]],
    optional: Collection[str],
    *,
    remote: bool,
) -> Iterator[Stretch]:
    """A table's stretches, each so long that the first and the largest of `needs` make a chunk."""
    make = partial(Stretch, index, reader.source.name, tree_weight=reader.weight, optional=optional)
    with blamed_on(reader.label):
        lookup = look_up(reader, {name for names in needs for name in names}, optional)
    if reader.format == "text":
        for chunk in map(lookup.completed, reader.loads(lookup.stored)):
            yield make(chunk.start, chunk.start + chunk.length, table=chunk)
    elif reader.entries:
        reader.require(lookup.stored)
        stored = [sorted(look_up(reader, names, optional).stored) for names in needs]
        for span in reader.spans(sorted({*stored[0], *max(stored, key=reader.entry_bytes)})):
            yield make(*span, table=reader.source if remote else reader)
