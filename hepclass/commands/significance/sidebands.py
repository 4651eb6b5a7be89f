"""Backgrounds from data describe the signal region only if the score ignores what sets them apart.

The score's efficiency in the sidebands cannot show that: a score that follows the mass may be flat
in both of them, and peak in between. So the test is on the model's inputs. If none of them, alone
or together, says anything about the mass, no model can.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.models.keys import model_features
from hepclass.analysis.scored import checked_spectators
from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.significance.refusals import RefusalError
from hepclass.commands.significance.summary import Hypothesis
from hepclass.data.selected import Selected
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse, quote
from hepclass.metrics.independence import dependence
from hepclass.metrics.sweights import beside_the_peak
from hepclass.recipe import columns_read
from hepclass.stats.gaps import Gap, has_a_peak, open_gaps, spectrum_of

_DEPENDENT, _SUSPICIOUS, _CONTRADICTED = 1e-3, 0.02, 1e-5
_MOST_TESTED_ROWS = 200_000
# Sidebands whose mean is this near the signal's, in their own widths, cancel any linear trend.
_CENTRED = 0.1
# More distinct weights than this are a transfer factor, which carries the dependence itself.
_CONSTANT_WEIGHTS = 4


class Trend(NamedTuple):
    """A nuisance parameter for a dependence that is too weak for the sidebands to show."""

    name: str
    samples: list[str]
    weight: Floats
    """Of all nominal rows, with the sidebands extrapolated to where the signal is."""


class Separation(NamedTuple):
    """A variable in which some `from_data` backgrounds lie apart from the signal."""

    variable: str
    samples: list[str]
    gap: Gap
    centre: float
    """The signal's median in the gap."""
    sidebands: bool
    """Whether they lie beside a peak. Else they are another region, such as that of fakes."""


@dataclass(frozen=True, eq=False)
class Sidebands:
    """The `from_data` samples of an analysis, and what may be concluded from them."""

    collector: Collector

    @cached_property
    def _from_data(self) -> list[str]:
        samples = self.collector.plan.samples
        return [name for name, s in samples.items() if s.from_data and s.role == "background"]

    @cached_property
    def _cut_on(self) -> dict[str, list[str]]:
        """By sample, the columns and aliases that its own selection reads."""
        samples = self.collector.plan.samples
        found = {}
        for name in self._from_data:
            compiled = self.collector.analysis.split.recipes[name].compile()
            cuts = samples[name].selection
            read = columns_read([*map(parse, cuts), *map(compiled.parse, cuts)])
            found[name] = sorted(read)
        return found

    @cached_property
    def _values(self) -> dict[str, Floats]:
        """Spectators and what the samples are cut on, for the nominal rows; NaN where unknown."""
        collector, spectators = self.collector, checked_spectators(self.collector.analysis)
        cut_on = sorted({each for names in self._cut_on.values() for each in names} - {*spectators})
        size = len(collector.nominal.rows.sample)
        values = {name: np.full(size, np.nan) for name in [*spectators, *cut_on]}
        for sample in collector.plan.samples:
            compiled = collector.analysis.split.recipes[sample].compile()
            parsed = {name: compiled.parse(quote(name)) for name in cut_on}
            known = {n: e for n, e in parsed.items() if collector.identities.has(sample, e.columns)}
            rows = np.flatnonzero(collector.rows_of(sample))
            for chunk in collector.stream(
                sample, extra=columns_read(known.values()), variables=True
            ):
                own, rows = rows[: len(chunk)], rows[len(chunk) :]
                found = {**{n: _per_event(e, chunk) for n, e in known.items()}, **chunk.spectators}
                for name in found.keys() & values.keys():
                    values[name][own] = found[name]
        return values

    @cached_property
    def separations(self) -> list[Separation]:
        if not self._from_data:
            return []
        return [each for variable in self._values for each in self._separation(variable)]

    def _separation(self, variable: str) -> Iterator[Separation]:
        collector, values = self.collector, self._values[variable]
        weight, samples = collector.nominal.rows.weight, collector.plan.samples
        rows = {name: collector.rows_of(name) for name in samples}
        spectra = {name: spectrum_of(values[own], weight[own]) for name, own in rows.items()}
        backgrounds = {n: each for n, each in spectra.items() if samples[n].role == "background"}
        signal = np.sort(
            np.concatenate([e.values for n, e in spectra.items() if n not in backgrounds])
        )
        gaps = {
            name: gap
            for name in self._from_data
            for gap in open_gaps(
                spectra[name],
                signal,
                (each for other, each in backgrounds.items() if other != name),
                cut_on=variable in self._cut_on[name],
            )
        }
        if not gaps:
            return
        low, high = max(gap.low for gap in gaps.values()), min(gap.high for gap in gaps.values())
        gap = max(gaps.values(), key=lambda each: each.signal_share)
        gap = gap._replace(low=low, high=high) if low < high else gap
        inside = signal[(signal > gap.low) & (signal < gap.high)]
        constant = all(len(np.unique(spectra[n].weight)) <= _CONSTANT_WEIGHTS for n in gaps)
        beside = gap.two_sided or (constant and gap.signal_share > 0.5 and has_a_peak(signal))
        yield Separation(
            variable, list(gaps), gap, float(np.median(inside if len(inside) else signal)), beside
        )

    def refuse_gaps(self) -> None:
        """A fit would take everything in the gap of its observable for signal."""
        for variable, samples, gap, _, _ in self.separations:
            if variable in self.collector.plan.observables:
                raise RefusalError(
                    f"the `from_data` background {', '.join(samples)} has no events where "
                    f"{variable!r} is between {gap.low:g} and {gap.high:g}, and no other sample "
                    "fills that gap. A fit of this observable would take all data there for "
                    "signal. Add a background sample for the gap. Or remove `observable`, select "
                    "the window in the signal and data samples, and `scale` the sidebands to it."
                )

    def trends(self, model: str) -> list[Trend]:
        """Refuse a model that could follow such a variable, and allow for what cannot be seen."""
        split = self.collector.analysis.split
        for name in self.collector.plan.samples:
            for variable in split.samples[name].sweights_in:
                rows = self.collector.rows_of(name)
                weight, values = self.collector.nominal.rows.weight, self._values[variable]
                rows[rows] = beside_the_peak(weight[rows], values[rows])
                centre = float(np.median(values[self.collector.rows_of(name) & ~rows]))
                self._refuse_dependence(model, variable, [name], rows, centre, "sWeights")
        return [trend for each in self.separations for trend in self._trend(model, each)]

    def contradiction(self, results: Iterable[Hypothesis]) -> str | None:
        """A dependence that begins inside the window shows only in the unblinded data."""
        fits = (each.observed_fit for each in results)
        p = max((f.goodness.p for f in fits if f and f.goodness and f.goodness.p >= 0), default=1.0)
        beside = [each.variable for each in self.separations if each.sidebands]
        if not beside or p >= _CONTRADICTED:
            return None
        return (
            f"the sidebands in {beside[0]!r} do not describe the data, with any amount of signal "
            f"(goodness of fit p = {p:.1g}). Their `scale` is wrong, or the score picks "
            "background from under the peak. Mend the scale, or use features that are "
            f"independent of {beside[0]!r}."
        )

    def _trend(self, model: str, separation: Separation) -> Iterator[Trend]:
        variable, samples, _, centre, sidebands = separation
        if not sidebands:
            self._refuse_reading(model, separation)
            return
        values, weight = self._values[variable], self.collector.nominal.rows.weight
        rows = np.logical_or.reduce([self.collector.rows_of(name) for name in samples])
        rows &= np.isfinite(values)
        score_p = self._refuse_dependence(model, variable, samples, rows, centre, "sidebands")
        position = (values[rows] - centre) / values[rows].std()
        degree = 2 if score_p < _SUSPICIOUS else int(abs(position.mean()) > _CENTRED)
        if degree:
            # With these factors, a sum over the rows is a polynomial fit's value at the centre.
            powers, size = np.vander(position, degree + 1, increasing=True), np.abs(weight[rows])
            moments = powers.T @ (powers * size[:, None]) / size.sum()
            extrapolated = weight.copy()
            extrapolated[rows] *= powers @ np.linalg.pinv(moments)[0]
            yield Trend(f"sideband trend in {variable}", samples, extrapolated)

    def _refuse_reading(self, model: str, separation: Separation) -> None:
        variable, samples = separation.variable, separation.samples
        compiled = self.collector.analysis.split.recipes[samples[0]].compile()
        if variable not in self._cut_on[samples[0]] or separation.gap.signal_share < 0.5:
            return
        read = compiled.parse(quote(variable)).columns
        for feature in model_features(self.collector.analysis, model):
            if read <= compiled.features[feature].columns:
                raise RefusalError(
                    f"the feature {feature!r} reads {variable!r}, which sets the `from_data` "
                    f"background {', '.join(samples)} apart from the signal region. Its scores "
                    f"then say nothing about the background there. Leave {feature!r} out."
                )

    def _refuse_dependence(
        self, model: str, variable: str, samples: list[str], rows: Bools, centre: float, kind: str
    ) -> float:
        """Returns the p of the score alone."""
        nominal = self.collector.nominal
        tested = np.flatnonzero(rows)
        if self.collector.identities.known(samples[0]):  # One row an event: they are independent.
            tested = tested[np.sort(np.unique(nominal.rows.identity[tested], return_index=True)[1])]
        tested = tested[:: -(-len(tested) // _MOST_TESTED_ROWS) or 1]
        features = self._features(model_features(self.collector.analysis, model), samples, tested)
        score, target = {"score": nominal.verdicts(model).score[tested]}, self._values[variable]
        of_score, of_features = (
            dependence(each, target[tested], centre=centre) for each in (score, features)
        )
        if (p := min(of_score.p, of_features.p)) >= _DEPENDENT / 2:
            return of_score.p
        culprit = "its score follows"
        if of_features.p < _SUSPICIOUS:
            named = of_features.variable
            culprit = f"the feature {named!r} follows" if named else "its features together follow"
        raise RefusalError(
            f"{culprit} {variable!r} in the {kind} of {', '.join(samples)} (p = {p:.1g}). So the "
            "score may pick background from under the peak, which would look like signal, and "
            f"the {kind} cannot show how much. Use only features that are independent of "
            f"{variable!r}, or take the background from simulation. `decorrelate` is not enough, "
            "since it sees no background under the peak either."
        )

    def _features(self, names: Sequence[str], samples: list[str], rows: Ints) -> dict[str, Floats]:
        collector = self.collector
        known = list(collector.analysis.split.recipe.features)
        wanted = np.zeros(len(collector.nominal.rows.sample), dtype=bool)
        wanted[rows] = True
        parts = [np.empty((0, len(known)), np.float32)]
        for sample in samples if names else ():
            own = wanted[collector.rows_of(sample)]
            for chunk in collector.stream(sample, variables=True):
                parts.append(chunk.features[own[: len(chunk)]])
                own = own[len(chunk) :]
        matrix = np.concatenate(parts)
        return {name: matrix[:, known.index(name)].astype(np.float64) for name in names}


def _per_event(expression: Expression, chunk: Selected) -> Floats:
    try:
        return expression.values(chunk.columns, len(chunk))
    except InputError:  # A list or a text, which has no gap.
        return np.full(len(chunk), np.nan)
