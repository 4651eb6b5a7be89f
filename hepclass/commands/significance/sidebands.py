"""Backgrounds from data describe the signal region only if the score ignores what sets them apart.

The score's efficiency in the sidebands cannot show that: a score that follows the mass may be flat
in both of them, and peak in between. So the test is on the inputs of the model and the categories.
If none of them, alone or together, says anything about the mass, nothing made of them can.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepclass.analysis.models.keys import model_features
from hepclass.arrays import Bools, Floats
from hepclass.commands.significance.refusals import RefusalError
from hepclass.commands.significance.separations import Separation, SeparationFinder
from hepclass.commands.significance.summary import Hypothesis
from hepclass.expressions.expression import quote
from hepclass.metrics.independence import dependence
from hepclass.metrics.sweights import are_sweights, beside_the_peak

_DEPENDENT, _SUSPICIOUS, _CONTRADICTED = 1e-3, 0.02, 1e-5
_MOST_TESTED_ROWS = 200_000
# Sidebands whose mean is this near the signal's, in their own widths, cancel any linear trend.
_CENTRED = 0.1


class Trend(NamedTuple):
    """A nuisance parameter for a dependence that is too weak for the sidebands to show."""

    name: str
    samples: list[str]
    weight: Floats
    """Of all nominal rows, with the sidebands extrapolated to where the signal is."""


@dataclass(frozen=True, eq=False)
class Sidebands(SeparationFinder):
    """What may be concluded from the `from_data` samples of an analysis."""

    def refuse_gaps(self) -> None:
        """A fit would take everything in the gap of its observable for signal."""
        for variable, samples, gap, _, _ in self.separations:
            if variable in self.collector.plan.observables:
                raise RefusalError(
                    f"the `from_data` background {', '.join(samples)} has no events where "
                    f"{variable!r} is between {gap.low:g} and {gap.high:g}, and no other sample "
                    "fills that gap. A fit of this observable would take all data there for "
                    "signal. To fit a peak over the sidebands, remove that sample and "
                    "`observable`, let the data cover the whole range, and write `peak: "
                    f"{{observable: {variable}, range: [LOW, HIGH]}}`. Or add a background sample "
                    "for the gap."
                )

    def trends(self, model: str) -> list[Trend]:
        """Refuse a model that could follow such a variable, and allow for what cannot be seen."""
        plan = self.collector.plan
        for name, sample in plan.samples.items():
            if sample.from_data and sample.weight and name not in plan.settings.checked_transfers:
                self._check_sweights(model, name)
        return [trend for each in self.separations for trend in self._trend(model, each)]

    def contradiction(self, results: Iterable[Hypothesis]) -> str | None:
        """A dependence that begins inside the signal region shows only in the unblinded data."""
        excesses = [each for each in results if (each.observed_z or 0) > 2]
        tests = [each.observed_fit.goodness for each in excesses if each.observed_fit]
        p = max((test.p for test in tests if test and test.p >= 0), default=1.0)
        checked = self.collector.plan.settings.checked_transfers
        doubtful = [name for name in self.backgrounds if name not in checked]
        if not doubtful or p >= _CONTRADICTED:
            return None
        return (
            f"with {', '.join(doubtful)} taken from data, no amount of signal describes the data "
            f"(goodness of fit p = {p:.1g}). Mend the `scale`, or leave out the features that "
            "follow the variable which sets those events apart, such as the mass. If the "
            f"background is right, write `checked_transfers: [{', '.join(doubtful)}]` under "
            "`significance`."
        )

    def _check_sweights(self, model: str, sample: str) -> None:
        plan, rows = self.collector.plan, self.collector.rows_of(sample)
        weight = self.collector.nominal.rows.weight[rows]
        for variable, values in self.values.items():
            if not are_sweights(weight, values[rows]):
                continue
            if variable in plan.categories.columns.union(plan.observables):
                raise RefusalError(
                    f"the weights of {sample!r} are sWeights made from {variable!r}, and are not "
                    "valid in bins of it. Leave it out of the categories and observables."
                )
            peak = (weight > 0) == (plan.samples[sample].role == "signal")
            beside = rows.copy()
            beside[rows], centre = beside_the_peak(peak, values[rows])
            self._refuse_dependence(model, variable, [sample], beside, centre)

    def _trend(self, model: str, separation: Separation) -> Iterator[Trend]:
        variable, samples, gap, centre, sidebands = separation
        self._refuse_reading(model, separation)
        if not gap.two_sided and {*samples} <= {*self.collector.plan.settings.checked_transfers}:
            return
        values, weight = self.values[variable], self.collector.nominal.rows.weight
        rows = np.logical_or.reduce([self.collector.rows_of(name) for name in samples])
        rows &= np.isfinite(values)
        score_p = self._refuse_dependence(model, variable, samples, rows, centre, gap.two_sided)
        if not (sidebands and (spread := values[rows].std()) > 0):
            return
        position = (values[rows] - centre) / spread
        if degree := 2 if score_p < _SUSPICIOUS else int(abs(position.mean()) > _CENTRED):
            # With these factors, a sum over the rows is a polynomial fit's value at the centre.
            powers, size = np.vander(position, degree + 1, increasing=True), np.abs(weight[rows])
            moments = powers.T @ (powers * size[:, None]) / size.sum()
            extrapolated = weight.copy()
            extrapolated[rows] *= powers @ np.linalg.pinv(moments)[0]
            yield Trend(f"sideband trend in {variable}", samples, extrapolated)

    def _refuse_reading(self, model: str, separation: Separation) -> None:
        variable, samples = separation.variable, separation.samples
        compiled = self.collector.analysis.split.recipes[samples[0]].compile()
        if variable not in self.cut_on(samples[0]) or separation.gap.signal_share < 0.5:
            return
        read = compiled.parse(quote(variable)).columns
        for feature in model_features(self.collector.analysis, model):
            if read <= (compiled.spectators | compiled.features)[feature].columns:
                raise RefusalError(
                    f"the feature {feature!r} reads {variable!r}, which sets the `from_data` "
                    f"background {', '.join(samples)} apart from the signal region. Its scores "
                    f"then say nothing about the background there. Leave {feature!r} out."
                )

    def _refuse_dependence(
        self,
        model: str,
        variable: str,
        samples: list[str],
        rows: Bools,
        centre: float,
        two_sided: bool = False,
    ) -> float:
        """Returns the p of the score alone."""
        collector, tested = self.collector, np.flatnonzero(rows)
        if collector.identities.known(samples[0]):  # One row an event, so that all are independent.
            firsts = np.unique(collector.nominal.rows.identity[tested], return_index=True)[1]
            tested = tested[np.sort(firsts)]
        tested = tested[:: -(-len(tested) // _MOST_TESTED_ROWS) or 1]
        binned = sorted(collector.plan.categories.columns.union(collector.plan.observables))
        inputs = {name: self.values[name][tested] for name in binned if name in self.values}
        if features := model_features(collector.analysis, model):
            matrix = np.asarray(collector.stored.features(features)[tested], np.float64)
            inputs |= zip(features, matrix.T, strict=True)
        score = {"score": collector.nominal.verdicts[model].score[tested]}
        of_score, of_inputs = (
            dependence(each, self.values[variable][tested], centre=centre)
            for each in (score, inputs)
        )
        if (p := min(of_score.p, of_inputs.p)) >= _DEPENDENT / 2:
            return of_score.p
        culprit, names = "its score follows", ", ".join(samples)
        if of_inputs.p < _SUSPICIOUS:
            named = of_inputs.variable
            culprit = f"{named!r} follows" if named else "its inputs together follow"
        fakes = (
            " If these are fakes or the like, whose weights you have checked, write "
            f"`checked_transfers: [{names}]` under `significance`."
        )
        raise RefusalError(
            f"{culprit} {variable!r} in the `from_data` sample {names} (p = {p:.1g}). So the "
            "background where the signal is may have other scores, and look like signal. Use only "
            f"features and categories that are independent of {variable!r}, or take the "
            "background from simulation. `decorrelate` is not enough, since it sees no background "
            f"there either.{'' if two_sided else fakes}"
        )
