"""The part of a scanned peak that is nearest to one simulated mass.

All its masses share that point's scores, cuts and background functions. The neighbouring samples
are scored at that point too, and the signal's yields and shape are interpolated towards theirs.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hepclass.analysis.fit_plan import FitPlan
from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.significance.peak.experiment import PeakExperiment
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.significance.peak.rows import PeakReader
from hepclass.config.peak import PeakSettings, background_choice
from hepclass.config.points import Point, label_of
from hepclass.stats.peaks.bins import between_rounded_values, fit_edges
from hepclass.stats.peaks.cuts import COUNTED_WIDTHS, PeakRows, category_of
from hepclass.stats.peaks.interpolated import likelihood_between, shape_between
from hepclass.stats.peaks.mass_dependence import hottest_window
from hepclass.stats.peaks.sideband_fit import SidebandFit, fit_sidebands

_WINDOW_WIDTHS = 3.0


class Mass(NamedTuple):
    """It lies the `share` of the way from the simulated point `nearest` to the point `other`."""

    name: str
    values: dict[str, float]
    nearest: int
    other: int
    share: float


def scanned_masses(
    points: Sequence[Point], cores: Sequence[tuple[float, float]], step: float
) -> Iterator[Mass]:
    """The simulated points, and between them one mass for each `step` times the peak's width."""
    (parameter,) = points[0].values
    for at, (one, other) in enumerate(pairwise(cores)):
        yield Mass(points[at].name, points[at].values, at, at, 0.0)
        count = math.ceil(abs(other[0] - one[0]) / (step * min(one[1], other[1])))
        low, high = (points[each].values[parameter] for each in (at, at + 1))
        for exact in np.linspace(low, high, count + 1)[1:-1].tolist():
            value = round(exact, -math.floor(math.log10((high - low) / count / 3)))
            values, share = {parameter: value}, (value - low) / (high - low)
            ends = (at, at + 1, share) if share <= 0.5 else (at + 1, at, 1 - share)
            yield Mass(label_of(values), values, *ends)
    yield Mass(points[-1].name, points[-1].values, len(points) - 1, len(points) - 1, 0.0)


class _WholeRange(PeakExperiment):
    """The data take the place of the sidebands, but for the window that looks most like a peak."""

    @cached_property
    def hottest(self) -> tuple[float, float]:
        return hottest_window(self.data.score, self.data.mass, self.reader.regions.cores)

    def is_cold(self, mass: Floats) -> Bools:
        return (mass < self.hottest[0]) | (mass >= self.hottest[1])

    @cached_property
    def sidebands(self) -> PeakRows:
        return self.data.take(self.is_cold(self.data.mass))

    def _transfer(self) -> float:
        (low, high), mass = self.reader.regions.window, self.data.mass
        first, last = self.reader.regions.range
        reach = max(high - low, (last - first) / 8)
        start, stop = max((low + high) / 2 - reach, first), min((low + high) / 2 + reach, last)
        density = (np.count_nonzero((mass >= start) & (mass < stop)) + 1) / (stop - start)
        width = (high - low) / (2 * _WINDOW_WIDTHS)
        return float(COUNTED_WIDTHS * width * density / len(self.sidebands.mass))


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    reader: PeakReader
    plan: FitPlan
    settings: PeakSettings
    model: str
    points: Sequence[Point]
    masses: Sequence[Mass]

    def _experiment(
        self, at: int, core: tuple[float, float], settings: PeakSettings, **known: object
    ) -> _WholeRange:
        """For the signal of a point, with a window around `core`. `known` is not worked out."""
        reader, (low, high) = copy(self.reader), self.reader.regions.range
        start, stop = (core[0] + side * _WINDOW_WIDTHS * core[1] for side in (-1, 1))
        window = max(start, low), min(stop, high)
        reader.regions = reader.regions.model_copy(update={"window": window, "tail_ends": window})
        reader.signals = self.points[at].samples
        experiment = _WholeRange(reader, self.plan, settings, self.model)
        vars(experiment).update(known)
        return experiment

    @cached_property
    def _simulated(self) -> dict[int, _WholeRange]:
        """By point. All have the cuts, the bins and the kind of shape of the nearest one."""
        cores, nearest = self.reader.regions.cores, self.masses[0].nearest
        own = self._experiment(nearest, cores[nearest], self.settings)
        ends = [self._core(each) for each in (self.masses[0], self.masses[-1])]
        reach, (low, high) = 5 * max(width for _, width in ends), self.settings.range
        span = max(min(ends)[0] - reach, low), min(max(ends)[0] + reach, high)
        resolution = min(*(each.shape.resolution for each in own.peaks), *(w for _, w in ends))
        events = sum(len(rows.mass) for rows in own.by_category(own.data))
        edges = between_rounded_values(
            fit_edges((low, high), span, resolution, events), own.data.mass
        )
        vars(own)["edges"] = edges
        alike = self.settings.model_copy(update={"signal": own.peak.shape.name})
        shared = {"data": own.data, "cuts": own.cuts, "edges": edges}
        others = {each.other for each in self.masses} - {nearest}
        return {nearest: own} | {
            at: self._experiment(at, cores[at], alike, **shared) for at in others
        }

    def _core(self, mass: Mass) -> tuple[float, float]:
        one, other = (np.array(self.reader.regions.cores[at]) for at in (mass.nearest, mass.other))
        mean, width = (one + mass.share * (other - one)).tolist()
        return mean, width

    @cached_property
    def _background(self) -> SidebandFit:
        """One smooth fit for all masses, so that nothing expected hints at a peak."""
        own = self._simulated[self.masses[0].nearest]
        counts, cold = own.counts(own.edges), own.is_cold((own.edges[1:] + own.edges[:-1]) / 2)
        choice = background_choice(self.settings.background)
        return fit_sidebands(own.likelihood, counts, cold, choice, with_tails=False)

    @property
    def categories(self) -> Ints:
        """Of every row of the data, in an order that all points share."""
        data, cuts = self.reader.data, self._simulated[self.masses[0].nearest].cuts
        score = data.verdicts[self.model].score
        return category_of(score, data.candidates.rows.fold, cuts).astype(np.int8)

    def efficiency(self, mass: Mass) -> float:
        ends = (self._simulated[at] for at in (mass.nearest, mass.other))
        one, other = (sum(p.events for p in e.peaks) / e.signal.weight.sum() for e in ends)
        return float(one + mass.share * (other - one))

    def tests(self, mass: Mass, earlier: PeakTests | None = None) -> PeakTests:
        one, other = self._simulated[mass.nearest], self._simulated[mass.other]
        model = likelihood_between(one.likelihood, other.likelihood, mass.share)
        shape = shape_between(one.peak.shape, other.peak.shape, mass.share)
        known = {
            name: getattr(one, name) for name in ("data", "cuts", "edges", "kept_signal", "peaks")
        }
        known |= {"likelihood": model, "peak": one.peak._replace(shape=shape), "signal": one.signal}
        experiment = self._experiment(mass.nearest, self._core(mass), self.settings, **known)
        # The checks of an excess look beside it.
        beside = experiment.reader.regions.in_sidebands(one.data.mass)
        vars(experiment)["sidebands"] = one.data.take(beside)
        tests = PeakTests(experiment, earlier)
        models, best, goodness = self._background
        vars(tests)["sidebands"] = SidebandFit(
            [replace(model, functions=each.functions) for each in models],
            best._replace(model=replace(model, functions=best.model.functions)),
            goodness,
        )
        return tests


def direction(tests: PeakTests, edges: Floats) -> Floats:
    """(categories, bins): the unit vector of standardised counts that Z measures."""
    best = tests.sidebands.best
    expected, jacobian = best.model.rebinned(edges).jacobian(best.at(0.0))
    slopes = (jacobian[0] / np.sqrt(np.maximum(expected[0], 1e-12))).reshape(len(jacobian[0]), -1)
    signal, smooth = slopes[0], slopes[best.model.pulled.stop :].T
    signal = signal - smooth @ np.linalg.lstsq(smooth, signal)[0]
    return np.asarray(signal / np.linalg.norm(signal)).reshape(-1, len(edges) - 1)
