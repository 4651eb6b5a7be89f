"""The second pass over the files, which sums each discriminant's moments on a subsample."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.one_pass import SamplePass
from hepclass.analysis.requests import Request, Work, requests_of, run_passes, sample_pass
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Floats, ratio, sum_by_key
from hepclass.commands.significance.discriminant.moments import (
    Design,
    SampleMoments,
    stretch_moments,
)
from hepclass.commands.significance.discriminant.slopes import RoleMoments, Slopes
from hepclass.commands.significance.discriminant.varied_files import varied_sums
from hepclass.stats.discriminant import Moments

_LEAST_EVENTS, _MOST_EVENTS = 60_000, 400_000
# The sums stop at about a second's work: in products, and in events that are scored again.
_MOST_PRODUCTS, _MOST_RESCORED = 5e10, 2.5e6


def sample_shares(collector: Collector, events: float) -> Floats:
    """For each sample, the share that gives about so many events in all, more from large yields."""
    samples, stored = collector.plan.samples, collector.stored.events
    counts = np.bincount(stored.sample, minlength=len(samples))
    sizes = np.bincount(stored.sample, np.abs(stored.weight), len(samples))
    signal = collector.plan.among(collector.plan.signals()[None])
    wanted = 0.75 * ratio(sizes * ~signal, sizes @ ~signal) + 0.25 * ~signal / (~signal).sum()
    wanted += 0.5 * signal / signal.sum()
    factors = np.geomspace(0.5, 1e4, 200)[:, None] * events
    taken = np.minimum(factors * wanted, counts)
    return ratio(taken[np.searchsorted(taken.sum(axis=1), events).clip(max=199)], counts, 1.0)


@dataclass(frozen=True, eq=False)
class Summing:
    """It yields each signal's moments by model once they are whole."""

    collector: Collector
    designs: Mapping[str, Design]

    @cached_property
    def _requests(self) -> list[Request]:
        # Which candidate counts matters little to what is best.
        return requests_of(self.collector, self.collector.plan.parameters, with_candidates=False)

    @cached_property
    def slopes(self) -> Slopes:
        return Slopes(self.collector.plan, self._requests)

    @cached_property
    def _folds(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.collector.plan.folding.choosing.any(axis=0)).tolist())

    @cached_property
    def shares(self) -> Floats:
        """Of each sample's events, how many are summed."""
        varied = (each.parameter.variations[each.label].values() for each in self._requests)
        moving = sum(any(v.columns or v.reads_other_tables for v in own) for own in varied)
        size = max(each.size for each in self.designs.values())
        events = min(_MOST_EVENTS, _MOST_PRODUCTS / size**2, _MOST_RESCORED / max(moving, 1))
        usable = np.isin(self.collector.stored.events.fold, self._folds).mean()
        return sample_shares(self.collector, max(events, _LEAST_EVENTS) / usable)

    def _subset(self, sample: str) -> Subset:
        index = list(self.collector.plan.samples).index(sample)
        return Subset(self._folds, float(self.shares[index]))

    def _pass_of(self, sample: str) -> tuple[SamplePass, Work[dict[str, SampleMoments]]]:
        collector, plan = self.collector, self.collector.plan
        # Other models have a say only in which rows are control.
        names = collector.models if blinding_models(collector.analysis) else self.designs
        models = {name: collector.models[name] for name in names}
        own = sample_pass(collector, sample, self._requests, models)
        own = replace(own, subset=self._subset(sample), with_features=True, one_row_an_event=False)
        signal, mc = plan.samples[sample].role == "signal", plan.settings.mc_statistics != "none"
        return own, partial(stretch_moments, self.designs, signal=signal, mc=mc)

    def _by_sample(self, samples: list[str]) -> Iterator[tuple[str, dict[str, SampleMoments]]]:
        collector, label = self.collector, "Learning the discriminant"
        results = run_passes(collector, collector.nominal, samples, self._pass_of, label)
        for sample, parts in groupby(results, key=lambda each: each[0]):
            total, subset = sum_by_key(part for _, part in parts), self._subset(sample)
            for number, request in enumerate(self._requests):
                if request.whole and sample in request.parameter.samples:
                    sums, same = varied_sums(collector, self.designs, request, sample, subset)
                    self.slopes.independent.update(() if same else [request.parameter])
                    inside = collector.plan.set_of(request.parameter)
                    for model, moments in total.items():
                        moments.varied[number] = sums[model] - moments.nominal[inside]
            yield sample, total

    def __iter__(self) -> Iterator[tuple[str | None, dict[str, Moments]]]:
        plan, signals = self.collector.plan, self.collector.plan.signals()
        groups = {name: each for name, each in signals.items() if name is not None} or signals
        group_of = {name: group for group, members in groups.items() for name in members}
        # Backgrounds come first, so that only one signal's moments are held at a time.
        order = [*(name for name in plan.samples if name not in group_of), *group_of]
        background, all_signals = self._empty(), self._empty()
        unread = dict.fromkeys(name for name in signals if name is not None)
        for group, members in groupby(self._by_sample(order), lambda each: group_of.get(each[0])):
            own = [] if group is None else [self._empty()]
            for sample, by_model in members:
                for total in [all_signals, *own] if sample in group_of else [background]:
                    for model, moments in by_model.items():
                        self.slopes.add(total[model], sample, moments, self._subset(sample).share)
            if group is not None:
                del unread[group]
                yield group, self._moments(background, own[0])
        yield None, self._moments(background, all_signals)
        for group in unread:
            yield group, self._moments(background, self._empty())

    def _empty(self) -> dict[str, RoleMoments]:
        return {name: self.slopes.empty(design) for name, design in self.designs.items()}

    def _moments(
        self, background: Mapping[str, RoleMoments], signal: Mapping[str, RoleMoments]
    ) -> dict[str, Moments]:
        return {
            name: self.slopes.moments(design, background[name], signal[name])
            for name, design in self.designs.items()
        }
