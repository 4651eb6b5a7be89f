"""Learning each case's discriminant, fold by fold, from a subsample of the other folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.evaluator import TopLayer, margin_of
from hepclass.analysis.fit_plan import Case
from hepclass.analysis.requests import Request, requests_of, sample_pass, sample_tasks
from hepclass.analysis.subsets import Subset, uniform
from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.commands.significance.discriminant.basis import Basis, make_basis
from hepclass.commands.significance.discriminant.moments import Design, MomentTask, SampleMoments
from hepclass.commands.significance.discriminant.slopes import RoleMoments, Slopes
from hepclass.commands.significance.discriminant.varied_files import varied_sums
from hepclass.config.models import AutoSettings
from hepclass.files import digest
from hepclass.metrics.histograms import binned_sums
from hepclass.predictors.discriminant import Discriminant, impurity
from hepclass.predictors.origins import inputs_read
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.steps import Select
from hepclass.stats.discriminant import Moments, solve
from hepclass.stats.discriminant_scale import pure_slices, scale_for_bins
from hepclass.stats.regions import DISCRIMINANT

# Events for the basis and the scale, from each sample's share; and for the sums, at least and most.
_FEW_EVENTS, _LEAST_EVENTS, _MOST_EVENTS = 40_000, 60_000, 400_000
# The sums stop at about a second's work: in products, and in events that are scored again.
_MOST_PRODUCTS, _MOST_RESCORED = 5e10, 2.5e6
_LEAST_SIMULATION = 200
_TOO_LITTLE = "there is too little simulation to gain from a layer"


class Learning(NamedTuple):
    """A case's discriminant, or why it has none."""

    layer: TopLayer | None = None
    reason: str = ""
    optimised: frozenset[str] = frozenset()
    systematics_matter: bool = True
    """If not, finer bins gain nothing either."""


def learn_layers(collector: Collector, models: Sequence[str]) -> dict[Case, Learning]:
    signals, learnt, few, designs = collector.plan.signals(), {}, {}, {}
    for name in models:
        few[name], reason = _FewEvents(collector, name), _obstacle(collector, name)
        if not reason and (design := few[name].design):
            designs[name] = design
        for signal in signals:
            learnt[Case(name, signal)] = Learning(reason=reason or _TOO_LITTLE)
    if designs:
        summing = _Summing(collector, designs)
        for signal, by_model in summing:
            for name, moments in by_model.items():
                found = few[name].layer(moments, signals[signal])
                optimised = summing.slopes.optimised if found.layer else frozenset()
                learnt[Case(name, signal)] = found._replace(optimised=optimised)
    return learnt


def _added(
    total: dict[str, SampleMoments], more: dict[str, SampleMoments]
) -> dict[str, SampleMoments]:
    for model, moments in more.items():
        total[model].add(moments)
    return total


def _shared_inputs(collector: Collector, name: str) -> Ints:
    """The features that the model of every fold reads."""
    model, settings = collector.models[name], collector.analysis.config.models[name]
    if isinstance(settings, AutoSettings) and not settings.keep_features:
        return np.arange(len(model.recipe.features))  # What it skips for speed is not ruled out.
    return reduce(np.intersect1d, (inputs_read(each.predictor) for each in model.folds))


def _obstacle(collector: Collector, name: str) -> str:
    model = collector.models[name]
    if not model.folds:
        return "a `column` model has no features"
    if model.per_bin:
        return "the model is `per_bin`"
    if not len(_shared_inputs(collector, name)):
        return "no feature is kept by every fold"
    optimised = (each.settings for each in collector.plan.parameters)
    if not any(not each.weights if each.optimise is None else each.optimise for each in optimised):
        return "no systematic is to be optimised against"
    return ""


def _shares(collector: Collector, events: float) -> Floats:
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
class _FewEvents:
    """Some nominal events of the signal regions. Their features set the basis, and the scales."""

    collector: Collector
    name: str

    @cached_property
    def _in_regions(self) -> Ints:
        category = self.collector.nominal.verdicts[self.name].category
        category = category[: len(self.collector.stored.events)]
        return np.flatnonzero(np.append(~self.collector.plan.categories.control, False)[category])

    @cached_property
    def _chosen(self) -> tuple[Ints, Floats]:
        """Their places, and their weights scaled up to the whole."""
        rows, inside = self.collector.nominal.rows, self._in_regions
        share = _shares(
            self.collector, _FEW_EVENTS * len(self.collector.stored.events) / max(len(inside), 1)
        )
        chosen = inside[uniform(rows.identity[inside]) < share[rows.sample[inside]]]
        return chosen, rows.weight[chosen] / share[rows.sample[chosen]]

    @cached_property
    def _features(self) -> Floats32:
        names = list(self.collector.models[self.name].recipe.features)
        return np.asarray(self.collector.stored.features(names)[self._chosen[0]])

    @cached_property
    def _margin(self) -> Floats:
        return margin_of(self.collector.nominal.verdicts[self.name].score[self._chosen[0]])

    def _basis(self, prior: float) -> Basis | None:
        x, used = self._features, _shared_inputs(self.collector, self.name)
        basis = make_basis(x[:, used], self._margin, prior, len(self._in_regions))
        if basis is None or len(used) == x.shape[1]:
            return basis
        return replace(basis, steps=(Select(x.shape[1], used), *basis.steps))

    @cached_property
    def design(self) -> Design | None:
        collector, plan, (chosen, weight) = self.collector, self.collector.plan, self._chosen
        signal = plan.among(plan.signals()[None])[collector.nominal.rows.sample[chosen]]
        s, b = weight @ signal, weight @ ~signal
        if min(signal.sum(), (~signal).sum()) < _LEAST_SIMULATION or min(s, b) <= 0:
            return None
        # Rounded, so that no single event has a say in it.
        prior = round(2 * float(np.log(s / b / (len(plan.signals()) - 1 or 1)))) / 2
        if not (basis := self._basis(prior)):
            return None
        category, n = collector.nominal.verdicts[self.name].category[chosen], len(plan.binnings)
        p = 1 - impurity(self._margin, prior)
        found, expected = (
            np.bincount(category, each, n) for each in (weight * signal * p, np.abs(weight) * p**2)
        )
        purity = ratio(found, expected) / (found.sum() / expected.sum())
        purity = 2 ** (np.round(2 * np.log2(purity.clip(0.1, 10))) / 2) * ~plan.categories.control
        cell = np.searchsorted(basis.level_knots, self._margin) + signal * (
            len(basis.level_knots) + 1
        )
        net, size = (
            np.bincount(cell, each, 2 * len(basis.level_knots) + 2)
            for each in (weight, np.abs(weight))
        )
        fitted = np.array([not each.validation for each in plan.binnings])
        shares = ratio(net, size, 1.0).clip(0.1, 1).round(1).reshape(2, -1)
        return Design(basis, plan.folding.n_folds, purity, fitted, shares)

    @cached_property
    def _sums(self) -> Floats:
        """(Σw and Σw², samples, folds) in the signal regions."""
        plan, rows, inside = self.collector.plan, self.collector.nominal.rows, self._in_regions
        shape = (len(plan.samples), plan.folding.n_folds)
        slot = np.ravel_multi_index((rows.sample[inside], rows.fold[inside]), shape)
        return np.reshape(binned_sums(slot, rows.weight[inside], shape[0] * shape[1]), (2, *shape))

    def _effective_events(self, signals: Sequence[str], folds: Bools) -> float:
        plan = self.collector.plan
        roles = np.array([plan.among(signals), ~plan.among(plan.signals()[None])])
        total, variance = self._sums @ folds @ roles.T
        return max(float(ratio(total**2, variance).min()), 1)

    def layer(self, moments: Moments, signals: Sequence[str]) -> Learning:
        plan, model = self.collector.plan, self.collector.models[self.name]
        assert self.design is not None
        basis, folding, rows = self.design.basis, plan.folding, self.collector.nominal.rows
        solutions = [
            solve(moments, folds, folding.yield_scale, self._effective_events(signals, folds))
            for folds in folding.choosing
        ]
        if all(each.coefficients is None for each in solutions):
            if any(each.systematics_matter for each in solutions):
                return Learning(reason="a layer gains nothing on events that it was not learnt on")
            return Learning(reason="the systematics cost under 1%", systematics_matter=False)
        (chosen, weight), mapped, scorers = self._chosen, basis.mapped(self._features), []
        signal = plan.among(signals)[rows.sample[chosen]]
        used = signal | ~plan.among(plan.signals()[None])[rows.sample[chosen]]
        if not signal.any():
            return Learning(reason=_TOO_LITTLE)
        s, b = (float(weight @ own) for own in (signal, used & ~signal))
        slices = pure_slices(self._margin[signal], float(np.log(max(s, 1e-300) / max(b, 1e-300))))
        purity_alone = np.eye(1, basis.ends[-1])[0]
        for scorer, folds, (found, _) in zip(model.folds, folding.choosing, solutions, strict=True):
            own = used & folds[rows.fold[chosen]]
            if not (signal & own).any():
                return Learning(reason=_TOO_LITTLE)
            correction = basis.correction(purity_alone if found is None else found)
            f = correction.weights(self._margin[own], mapped[own])
            below = (scorer.predictor, scorer.slope, scorer.intercept, basis.steps, correction)
            scale = scale_for_bins(f, self._margin[own], weight[own], signal[own], slices)
            scorers.append(FoldScorer(Discriminant(*below, *scale)))
        layered = replace(model, type=DISCRIMINANT, folds=tuple(scorers), classes=())
        checksum = digest(
            [model.fingerprint, [each is not None and each.tolist() for each, _ in solutions]]
        )
        return Learning(TopLayer(self.name, replace(layered, fingerprint=checksum)))


@dataclass(frozen=True, eq=False)
class _Summing:
    """The pass over the files. It yields each signal's moments by model once they are whole."""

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
    def _subsets(self) -> dict[str, Subset]:
        plan = self.collector.plan
        moving = sum(
            any(
                each.columns or each.reads_other_tables
                for each in parameter.variations[label].values()
            )
            for parameter, label, _ in self._requests
        )
        size = max(each.size for each in self.designs.values())
        events = min(_MOST_EVENTS, _MOST_PRODUCTS / size**2, _MOST_RESCORED / max(moving, 1))
        folds = tuple(np.flatnonzero(plan.folding.choosing.any(axis=0)).tolist())
        stored = self.collector.stored.events
        shares = _shares(
            self.collector, max(events, _LEAST_EVENTS) / np.isin(stored.fold, folds).mean()
        )
        return {
            name: Subset(folds, share)
            for name, share in zip(plan.samples, shares.tolist(), strict=True)
        }

    def _tasks(self, sample: str) -> Iterator[MomentTask]:
        collector, plan, subset = self.collector, self.collector.plan, self._subsets[sample]
        numbers = [at for at, each in enumerate(self._requests) if not each.whole]
        own, users = sample_pass(collector, sample, [self._requests[at] for at in numbers])
        # Other models have a say only in which rows are control.
        models = own.models if own.agreed else {name: own.models[name] for name in self.designs}
        own = replace(own, models=models, subset=subset, with_features=True, one_row_an_event=False)
        uses = [[(numbers[at], self.slopes.set_of(numbers[at])) for at in each] for each in users]
        signal, mc = plan.samples[sample].role == "signal", plan.settings.mc_statistics != "none"
        for stretch, rows in collector.stored.stretches(sample, own.needs, own.optional):
            known = collector.nominal.take(rows)
            known = known.take(np.flatnonzero(subset.holds(known.rows.fold, known.rows.identity)))
            known = replace(known, verdicts={name: known.verdicts[name] for name in models})
            yield MomentTask(own, uses, self.slopes.sets, self.designs, signal, mc, stretch, known)

    def __iter__(self) -> Iterator[tuple[str | None, dict[str, Moments]]]:
        plan, signals = self.collector.plan, self.collector.plan.signals()
        groups = {name: each for name, each in signals.items() if name is not None} or signals
        backgrounds = [name for name in plan.samples if name not in signals[None]]
        order = [*backgrounds, *(name for members in groups.values() for name in members)]
        results = sample_tasks(
            self.collector, order, self._tasks, MomentTask.run, "Learning the discriminant"
        )
        group_of = {name: group for group, members in groups.items() for name in members}
        background, everything = self._empty(), self._empty()
        seen: set[str | None] = set()
        for key, members in groupby(
            self._by_sample(results), key=lambda each: (each[0] in group_of, group_of.get(each[0]))
        ):
            is_signal, group = key
            own = (
                self._empty()
                if is_signal and group is not None
                else everything
                if is_signal
                else background
            )
            for sample, by_model in members:
                for model, moments in by_model.items():
                    for total in {own[model], everything[model]} if is_signal else [own[model]]:
                        self.slopes.add(total, sample, moments, self._subsets[sample].share)
            if group is not None:
                seen.add(group)
                yield group, self._moments(background, own)
        for group in [None, *(name for name in groups if name is not None and name not in seen)]:
            yield group, self._moments(background, everything if group is None else self._empty())

    def _by_sample(
        self, results: Iterator[tuple[str, dict[str, SampleMoments]]]
    ) -> Iterator[tuple[str, dict[str, SampleMoments]]]:
        for sample, parts in groupby(results, key=lambda each: each[0]):
            total = reduce(_added, (part for _, part in parts))
            for number, request in enumerate(self._requests):
                if request.whole and sample in request.parameter.samples:
                    sums, same = varied_sums(
                        self.collector, self.designs, request, sample, self._subsets[sample]
                    )
                    self.slopes.independent.update(() if same else [request.parameter])
                    for model, moments in total.items():
                        moments.varied[number] = (
                            sums[model] - moments.nominal[self.slopes.set_of(number)]
                        )
            yield sample, total

    def _empty(self) -> dict[str, RoleMoments]:
        return {name: self.slopes.empty(design) for name, design in self.designs.items()}

    def _moments(
        self, background: Mapping[str, RoleMoments], signal: Mapping[str, RoleMoments]
    ) -> dict[str, Moments]:
        return {
            name: self.slopes.moments(design, background[name], signal[name])
            for name, design in self.designs.items()
        }
