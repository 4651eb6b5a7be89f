"""The variables in which a background from data lies apart from the signal."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.scored import checked_spectators
from hepclass.arrays import Floats
from hepclass.data.selected import Selected
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse, quote
from hepclass.expressions.file_functions import functions_in
from hepclass.recipe import columns_read
from hepclass.stats.gaps import Gap, has_a_peak, open_gaps, spectrum_of

# Columns that the config does not name are searched for a gap in this many chunks of a sample.
_SEARCHED_CHUNKS, _MOST_SEARCHED_COLUMNS = 3, 500


class Separation(NamedTuple):
    """A variable in which some `from_data` backgrounds have a gap that holds signal."""

    variable: str
    samples: list[str]
    gap: Gap
    centre: float
    """The signal's median in the gap."""
    sidebands: bool
    """Whether they lie beside a peak. Else they are another region, such as that of fakes."""


@dataclass(frozen=True, eq=False)
class SeparationFinder:
    """Looks at the spectators, at what selections and categories read, and at all other numbers."""

    collector: Collector

    @cached_property
    def backgrounds(self) -> list[str]:
        samples = self.collector.plan.samples
        return [name for name, s in samples.items() if s.from_data and s.role == "background"]

    def cut_on(self, sample: str) -> frozenset[str]:
        """The columns and aliases that a sample's own selection reads."""
        compiled = self.collector.analysis.split.recipes[sample].compile()
        cuts = self.collector.plan.samples[sample].selection
        return columns_read([*map(parse, cuts), *map(compiled.parse, cuts)])

    @cached_property
    def values(self) -> dict[str, Floats]:
        """Each variable for the collector's nominal rows; NaN where it is not known."""
        collector, spectators = self.collector, checked_spectators(self.collector.analysis)
        named = collector.plan.categories.columns.union(*map(self.cut_on, self.backgrounds))
        columns = sorted(named.union(self._unnamed_peaks()).difference(spectators))
        size = len(collector.nominal.rows.sample)
        values = {name: np.full(size, np.nan) for name in [*spectators, *columns]}
        for sample in collector.plan.samples:
            compiled = collector.analysis.split.recipes[sample].compile()
            parsed = {name: compiled.parse(quote(name)) for name in columns}
            known = {n: e for n, e in parsed.items() if collector.identities.has(sample, e.columns)}
            rows, extra = np.flatnonzero(collector.rows_of(sample)), columns_read(known.values())
            for chunk in collector.stream(sample, extra=extra, variables=True):
                own, rows = rows[: len(chunk)], rows[len(chunk) :]
                found = {**{n: _per_event(e, chunk) for n, e in known.items()}, **chunk.spectators}
                for name in found.keys() & values.keys():
                    values[name][own] = found[name]
        return values

    def _unnamed_peaks(self) -> Iterator[str]:
        """Files may have been cut beforehand, or by a flag, on a mass that nothing names."""
        signal = self.collector.plan.signals()[None][0]
        for sample in self.backgrounds:
            names = sorted(self._floats(sample) & self._floats(signal))
            names = sorted(names, key=lambda name: "m" not in name.lower())[:_MOST_SEARCHED_COLUMNS]
            with suppress(InputError):  # A column that nobody asked for may be unreadable.
                own, peak = (self._first_rows(each, names) for each in (sample, signal))
                for name in names:
                    values = np.sort(peak[name][np.isfinite(peak[name])])
                    gaps = open_gaps(spectrum_of(own[name], np.ones(len(own[name]))), values, [])
                    if any(g.signal_share > 0.5 and g.two_sided | has_a_peak(values) for g in gaps):
                        yield name

    def _floats(self, sample: str) -> set[str]:
        reader = self.collector.identities.tables.first(sample)
        columns = reader.columns.items() if reader else ()
        return {
            n for n, c in columns if c.kind == "number" and re.search("(?i)float|double", c.type)
        }

    def _first_rows(self, sample: str, names: list[str]) -> dict[str, Floats]:
        chunks = list(
            islice(filter(len, self.collector.stream(sample, extra=names)), _SEARCHED_CHUNKS)
        )
        return {n: np.concatenate([[], *(chunk.columns[n] for chunk in chunks)]) for n in names}

    @cached_property
    def separations(self) -> list[Separation]:
        variables = self.values if self.backgrounds else ()
        return [each for variable in variables for each in self._separation(variable)]

    def _separation(self, variable: str) -> Iterator[Separation]:
        collector, values = self.collector, self.values[variable]
        weight, samples = collector.nominal.rows.weight, collector.plan.samples
        rows = {name: collector.rows_of(name) for name in samples}
        spectra = {name: spectrum_of(values[own], weight[own]) for name, own in rows.items()}
        signal = np.sort(
            np.concatenate([spectra.pop(n).values for n in collector.plan.signals()[None]])
        )
        gaps = {
            name: gap
            for name in self.backgrounds
            for gap in open_gaps(
                spectra[name],
                signal,
                (each for other, each in spectra.items() if other != name),
                self._cut_out(name, variable, signal),
            )
        }
        if not gaps:
            return
        low, high = max(gap.low for gap in gaps.values()), min(gap.high for gap in gaps.values())
        gap = max(gaps.values(), key=lambda each: each.signal_share)
        gap = gap._replace(low=low, high=high) if low < high else gap
        inside = signal[(signal > gap.low) & (signal < gap.high)]
        centre = float(np.median(inside if len(inside) else signal))
        beside = gap.two_sided or (gap.signal_share > 0.5 and has_a_peak(signal))
        yield Separation(variable, list(gaps), gap, centre, beside)

    def _cut_out(self, sample: str, variable: str, values: Floats) -> Floats | None:
        """The values that the selection would reject in the place of one of the sample's own."""
        rows, rejected = np.flatnonzero(self.collector.rows_of(sample)), np.zeros(len(values), bool)
        compiled = self.collector.analysis.split.recipes[sample].compile()
        for text in self.collector.plan.samples[sample].selection if len(rows) else ():
            for cut in (
                parse(text, define=functions_in(compiled.recipe.define)),
                compiled.parse(text),
            ):
                if variable in cut.columns:
                    columns = {
                        n: np.full(len(values), self.values[n][rows[0]]) for n in cut.columns
                    }
                    with suppress(InputError):  # It reads a list or a text too.
                        rejected |= ~cut.mask(columns | {variable: values}, len(values))
        return values[rejected]


def _per_event(expression: Expression, chunk: Selected) -> Floats:
    try:
        return expression.values(chunk.columns, len(chunk))
    except InputError:  # A list or a text, which has no gap.
        return np.full(len(chunk), np.nan)
