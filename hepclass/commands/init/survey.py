"""Reading the samples, to collect the values of every column that could be a feature."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepclass.arrays import Columns, Floats32
from hepclass.commands.init.summary import SampleChoice
from hepclass.data.duplicates import exact_identity
from hepclass.data.formats.base import take
from hepclass.data.offsets import choose_offset
from hepclass.data.readers import pieces
from hepclass.data.selected import FIRST_ROWS, ranges_of
from hepclass.data.sources import Source
from hepclass.data.tally import StreamSubsample
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from hepclass.recipe import columns_read
from hepclass.stats.candidates import distinct

# A sample is read until it has given this many values.
_MOST_VALUES = 200_000_000


class Survey:
    """What was seen in the added samples. Collision data are only checked for infinities.

    `variables` are expressions by name. Of the `ids`, those that have fractions are dropped.
    """

    def __init__(self, variables: Mapping[str, str], ids: Sequence[str]) -> None:
        self.variables, self.ids = variables, ids
        self.rows = {role: StreamSubsample(len(variables)) for role in ("signal", "background")}
        self.ranges = ranges_of([np.empty(0, np.float32)] * len(variables))
        self.infinite, self.ids_are_distinct = False, True
        self.partial = False  # Whether a sample was too large to read whole
        self.needs_offset: set[str] = set()  # Where float32 would merge different values

    def add(self, sample: SampleChoice, sources: Sequence[Source], executor: Executor) -> None:
        expressions = [parse(text) for text in self.variables.values()]
        cut = parse(sample.selection or "1")
        names = columns_read([*expressions, cut, *map(parse, self.ids)])
        read = 0
        for chunk in executor.map(lambda piece: piece.load(), pieces(sources, names, executor)):
            columns, n = chunk.columns, chunk.length
            rows = np.flatnonzero(cut.mask(columns, n))
            values = [self._finite(each.feature(columns, n)) for each in expressions]
            if not read:
                self._check_ids(columns, n)
            if sample.role != "data":
                if not read:
                    self._find_offsets(take(columns, rows[:FIRST_ROWS]), rows[:FIRST_ROWS].size)
                self.rows[sample.role].add(values, rows)
                self.ranges = self.ranges.joined(ranges_of([each[rows] for each in values]))
            read += len(rows) * len(values)
            if read > _MOST_VALUES:
                self.partial = True
                break

    def _finite(self, values: Floats32) -> Floats32:
        if not (infinite := np.isinf(values)).any():
            return values
        self.infinite = True
        return np.where(infinite, np.float32(np.nan), values)

    def _find_offsets(self, columns: Columns, n: int) -> None:
        for name, text in self.variables.items():
            if choose_offset(parse(text).values(columns, n)):
                self.needs_offset.add(name)

    def _check_ids(self, columns: Columns, n: int) -> None:
        try:
            self.ids = [t for t in self.ids if not (parse(t).values(columns, n) % 1 > 0).any()]
            ids = [parse(text).exact(columns, n) for text in self.ids]
        except InputError:  # A list that some events lack.
            ids = []
        events = distinct(exact_identity(ids)) if ids else 0
        self.ids_are_distinct &= 4 * events >= n  # An event may have a few candidates.
