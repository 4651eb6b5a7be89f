"""The events of a spectrum: those that pass the selection and lie in the range."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Columns, Floats
from hepclass.commands.fit.request import FitRequest
from hepclass.commands.standalone import column_or_expression
from hepclass.data.formats.base import take
from hepclass.data.readers import Piece, first_with_columns, pieces
from hepclass.data.sources import Source
from hepclass.engine.executor import Executor
from hepclass.errors import InputError, prefixed
from hepclass.expressions.expression import defaulted_columns, passes_all
from hepclass.recipe import columns_read

_FEWEST_EVENTS = 5


class SpectrumChunk(NamedTuple):
    x: Floats
    weight: Floats
    columns: Columns
    selected: int
    """The events that pass the selection, in the range or not."""
    extremes: tuple[float, float]
    """Their lowest and highest value."""


class SpectrumReader:
    def __init__(self, request: FitRequest, sources: Sequence[Source], executor: Executor) -> None:
        if (first := first_with_columns(sources)) is None:
            raise InputError(f"{sources[0].name} has no columns.")
        self.first, self.sources = first, sources
        self._request, self._executor = request, executor
        texts = [request.observable, request.weight or "1", *(request.selection or ())]
        self._expressions = [column_or_expression(first, text) for text in texts]

    def chunks(self, keep: Sequence[str] = ()) -> Iterator[SpectrumChunk]:
        names = columns_read(self._expressions).union(keep)
        optional = defaulted_columns(self._expressions).difference(keep)
        work = pieces(self.sources, names, self._executor, optional=optional)
        return self._executor.map(partial(self._select, keep), work)

    def events(self) -> tuple[Floats, Floats]:
        """The values and their weights."""
        chunks, (low, high) = list(self.chunks()), self._request.limits
        x, weight = (np.concatenate([[], *(each[i] for each in chunks)]) for i in (0, 1))
        if len(x) < _FEWEST_EVENTS:
            selected = sum(each.selected for each in chunks)
            ends = [end for each in chunks for end in each.extremes if np.isfinite(end)]
            spread = f", with values from {min(ends):g} to {max(ends):g}" if ends else ""
            raise InputError(
                f"the range {low:g} to {high:g} of {self._request.observable} "
                + (f"has only {len(x)} events, too few for a fit. " if len(x) else "is empty. ")
                + f"{selected:,} events pass the selection{spread}."
            )
        if weight.sum() <= 0:
            raise InputError(f"the weights in the range sum to {weight.sum():g}, not to over 0.")
        if np.ptp(x) == 0:
            raise InputError(f"{self._request.observable} is {x[0]:g} in every event of the range.")
        return x, weight

    def _select(self, keep: Sequence[str], piece: Piece) -> SpectrumChunk:
        chunk, (low, high) = piece.load(), self._request.limits
        observable, factor, *cuts = self._expressions
        with prefixed(piece.label):
            x = observable.values(chunk.columns, chunk.length)
            weight = factor.values(chunk.columns, chunk.length) * piece.traits.weight
            passed = passes_all(cuts, chunk.columns, chunk.length)
        rows = np.flatnonzero(passed & (x >= low) & (x <= high) & (weight != 0))
        for row in rows[~np.isfinite(weight[rows])][:1]:
            raise InputError(
                f"{piece.label}: the weight is {weight[row]} at entry {chunk.start + row}. "
                "Correct --weight, or cut such events with --selection."
            )
        extremes = (
            np.fmin.reduce(x, where=passed, initial=np.inf),
            np.fmax.reduce(x, where=passed, initial=-np.inf),
        )
        kept = take({name: chunk.columns[name] for name in keep}, rows)
        return SpectrumChunk(x[rows], weight[rows], kept, int(passed.sum()), extremes)
