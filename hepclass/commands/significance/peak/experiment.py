"""One model's peak fit, set up: its categories, its counts and its likelihood."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.normalised import never_normalised
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Bools, Floats, concatenated, ratio
from hepclass.commands.significance.peak.rows import PeakReader
from hepclass.commands.significance.refusals import RefusalError
from hepclass.config.peak import PeakSettings
from hepclass.config.systematics import Variation
from hepclass.metrics.weights import effective_count
from hepclass.stats.peaks.bins import between_rounded_values, fit_edges
from hepclass.stats.peaks.cuts import COUNTED_WIDTHS, CutRule, PeakRows, category_of, choose_cuts
from hepclass.stats.peaks.likelihood import PeakLikelihood, PeakNuisance
from hepclass.stats.peaks.simulation import (
    SimulatedPeak,
    core,
    fit_simulation,
    refit_simulation,
    smoothed_template,
)

_FEWEST_SIGNAL_EVENTS = 20
# A category with fewer simulated events takes the mean and the width of all categories.
_FEWEST_FOR_A_SHAPE = 200
_USUAL_MEAN_ERROR = 0.2


@dataclass(frozen=True, eq=False)
class PeakExperiment:
    reader: PeakReader
    plan: FitPlan
    settings: PeakSettings
    model: str

    @cached_property
    def unknown_size(self) -> list[str]:
        """The simulated samples whose numbers of events nothing gives."""
        analysis = self.reader.analysis
        return never_normalised(analysis.config.data, analysis.definitions)

    @property
    def signal_is_known(self) -> bool:
        return not set(self.unknown_size) & set(self.reader.samples("signal"))

    @cached_property
    def signal(self) -> PeakRows:
        return concatenated([self._simulated(name) for name in self.reader.samples("signal")])

    @cached_property
    def data(self) -> PeakRows:
        """The candidate is chosen among all of an event's rows that may be seen."""
        return self.reader.data.chosen(self.model)

    @cached_property
    def sidebands(self) -> PeakRows:
        """As they are while blind, so that unblinding moves no cut."""
        data = self.reader.data
        return data.chosen(self.model, self.reader.regions.in_sidebands(data.mass))

    @property
    def cuts_from(self) -> Literal["expected_z", "punzi", "config"]:
        if self.plan.fixed_cut(self.model) is not None:
            return "config"
        by_z = self.signal_is_known and self.plan.settings.figure_of_merit != "punzi"
        return "expected_z" if by_z else "punzi"

    @cached_property
    def cuts(self) -> Floats:
        """(folds, categories)"""
        settings, folds = self.plan.settings, self.reader.analysis.split.recipe.rule.n_folds
        if self.cuts_from == "config":
            return np.full((folds, 1), self.plan.fixed_cut(self.model))
        rule = CutRule(
            self.settings.score_categories, settings.min_effective_events, self._transfer()
        )
        if self.cuts_from == "punzi":
            rule = replace(rule, categories=1, punzi_sigma=settings.punzi_sigma)
        signal = self.signal.take(self.reader.regions.in_window(self.signal.mass))
        return choose_cuts(signal, self.sidebands, folds, rule)

    def _transfer(self) -> float:
        """Roughly, from an exponential through the mean densities of the two sidebands."""
        regions, mass = self.reader.regions, self.sidebands.mass
        mean, width = core(self.signal.mass, self.signal.weight)
        edges = np.array([regions.range[0], *regions.window, regions.range[1]])
        density = ((np.histogram(mass, edges)[0] + 1) / np.diff(edges))[::2]
        at_peak = math.exp(np.interp(mean, (edges[1::2] + edges[::2]) / 2, np.log(density)))
        return COUNTED_WIDTHS * width * at_peak / len(mass)

    def by_category(self, rows: PeakRows) -> list[PeakRows]:
        index = category_of(rows.score, rows.fold, self.cuts)
        return [rows.take(index == each) for each in range(self.cuts.shape[1])]

    @cached_property
    def kept_signal(self) -> PeakRows:
        kept = concatenated(self.by_category(self.signal))
        if kept.weight.sum() <= 0 or effective_count(kept.weight) < _FEWEST_SIGNAL_EVENTS:
            raise RefusalError(
                f"fewer than {_FEWEST_SIGNAL_EVENTS} effective signal events pass the cut, too few "
                "to give the peak's shape. Simulate more, or loosen `significance.cut`."
            )
        return kept

    @cached_property
    def peak(self) -> SimulatedPeak:
        """Of all categories together."""
        kept, name = self.kept_signal, self.settings.signal
        shape = None if name == "auto" else name
        return fit_simulation(kept.mass, kept.weight, self.settings.range, shape)

    @cached_property
    def peaks(self) -> list[SimulatedPeak]:
        share = self.peak.events / self.kept_signal.weight.sum()
        return [
            refit_simulation(rows.mass, rows.weight, self.peak)
            if self.cuts.shape[1] > 1 and effective_count(rows.weight) >= _FEWEST_FOR_A_SHAPE
            else self.peak._replace(events=max(share * rows.weight.sum(), 0.0))
            for rows in self.by_category(self.signal)
        ]

    def edges_for(self, rows: PeakRows) -> Floats:
        regions = self.reader.regions
        resolution = min(each.shape.resolution for each in self.peaks)
        events = int(regions.in_sidebands(rows.mass).sum())
        edges = fit_edges(regions.range, regions.window, resolution, events)
        return between_rounded_values(edges, self.sidebands.mass)

    @cached_property
    def edges(self) -> Floats:
        return self.edges_for(concatenated(self.by_category(self.data)))

    def visible(self, edges: Floats) -> Bools:
        """The bins of the sidebands."""
        return ~self.reader.regions.in_window((edges[1:] + edges[:-1]) / 2)

    def counts(self, edges: Floats) -> Floats:
        """(categories, bins). While blind, the window's are 0."""
        return np.array(
            [np.histogram(r.mass, edges)[0] for r in self.by_category(self.data)], float
        )

    @cached_property
    def likelihood(self) -> PeakLikelihood:
        """Without its background functions. For a signal of unknown size, μ is the yield."""
        signal = np.array([each.events for each in self.peaks])
        templates = [self._template(name) for name in self.reader.samples("background")]
        return PeakLikelihood(
            self.edges,
            [each.shape for each in self.peaks],
            signal if self.signal_is_known else signal / signal.sum(),
            np.reshape(templates, (len(templates), len(signal), len(self.edges) - 1)),
            list(self._nuisances()),
        )

    def _simulated(self, sample: str, variation: Variation | None = None) -> PeakRows:
        return self.reader.simulated(sample, variation).chosen(self.model)

    def _template(self, sample: str) -> Floats:
        parts = self.by_category(self._simulated(sample))
        template = np.array([smoothed_template(r.mass, r.weight, self.edges) for r in parts])
        # A free sample starts as one event, since its weights may have any size.
        return ratio(template, template.sum()) if sample in self.unknown_size else template

    def _nuisances(self) -> Iterator[PeakNuisance]:
        backgrounds, resolution = self.reader.samples("background"), self.peak.shape.resolution
        same = np.ones((1 + len(backgrounds), self.cuts.shape[1]))
        shift = self.settings.mean_error
        if shift := _USUAL_MEAN_ERROR * resolution if shift is None else shift:
            yield PeakNuisance("peak mean", same, same, shift=shift)
        if self.settings.width_error:
            yield PeakNuisance(
                "peak width", same, same, stretch=math.log1p(self.settings.width_error)
            )
        for row, sample in enumerate(backgrounds, 1):
            up, parts = same.copy(), self.by_category(self._simulated(sample))
            if sample in self.unknown_size:
                up[row] = 2
                yield PeakNuisance(f"{sample} yield", up, same, free=True)
            else:
                up[row] += [max(effective_count(each.weight), 1) ** -0.5 for each in parts]
                yield PeakNuisance(f"{sample} statistics", up, 1 / up)
        yield from map(self._systematic, self.plan.parameters)

    def _systematic(self, parameter: NuisanceParameter) -> PeakNuisance:
        self.reader.check_factors(parameter)
        sides = parameter.variations
        up, down = (self._varied(sides.get(side, {}), {}) for side in ("up", "down"))
        if "down" not in sides:
            down = (1 / up[0], -up[1])
        elif "up" not in sides:
            up = (1 / down[0], -down[1])
        shift, stretch = (up[1] - down[1]) / 2
        free, norms = parameter.is_free, parameter.factors
        if free:
            norms = dict.fromkeys(parameter.samples, np.array([2.0, 1.0]))
        more, less = (self._varied({}, {s: own[k] for s, own in norms.items()})[0] for k in (0, 1))
        return PeakNuisance(parameter.name, up[0] * more, down[0] * less, shift, stretch, free)

    def _varied(
        self, variations: Mapping[str, Variation], norms: Mapping[str, float]
    ) -> tuple[Floats, Floats]:
        """The factors on the yields, and the changes of the peak's mean and of ln(width)."""

        def varied(sample: str) -> PeakRows:
            rows = self._simulated(sample, variations.get(sample))
            return rows._replace(weight=norms.get(sample, 1.0) * rows.weight)

        def yields(samples: list[str], read: Callable[[str], PeakRows]) -> list[float]:
            return [
                each.weight.sum() for each in self.by_category(concatenated([*map(read, samples)]))
            ]

        signals = self.reader.samples("signal")
        processes = [signals, *([name] for name in self.reader.samples("background"))]
        factors = [ratio(yields(p, varied), yields(p, self._simulated), 1.0) for p in processes]
        moves = np.zeros(2)
        if variations.keys() & signals:
            rows = concatenated(self.by_category(concatenated([*map(varied, signals)])))
            before = self.peak.shape
            after = refit_simulation(rows.mass, rows.weight, self.peak).shape
            moves = np.array([after.mean - before.mean, math.log(after.width / before.width)])
        return np.maximum(factors, 0.01), moves
