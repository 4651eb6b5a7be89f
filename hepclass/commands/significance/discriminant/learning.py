"""Learning each case's discriminant, fold by fold, from a subsample of the other folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector, fitted_values
from hepclass.analysis.evaluator import TopLayer, margin_of
from hepclass.analysis.fit_plan import Case
from hepclass.analysis.subsets import uniform
from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.commands.significance.discriminant.basis import Basis, make_basis
from hepclass.commands.significance.discriminant.moments import Design
from hepclass.commands.significance.discriminant.summing import Summing, sample_shares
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

_FEW_EVENTS = 40_000  # For the basis and the scale.
_LEAST_SIMULATION = 200
_CONTROL_CELLS = 5
_TOO_LITTLE = "there is too little simulation to gain from a layer"


class Learning(NamedTuple):
    """A case's discriminant, or why it has none."""

    layer: TopLayer | None = None
    reason: str = ""
    optimised: frozenset[str] = frozenset()
    """The parameters that the layer is made for."""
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
        summing = Summing(collector, designs)
        for signal, by_model in summing:
            for name, moments in by_model.items():
                found = few[name].layer(moments, signals[signal], summing.shares)
                optimised = summing.slopes.optimised if found.layer else frozenset()
                learnt[Case(name, signal)] = found._replace(optimised=optimised)
    return learnt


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
    if not any(each.is_optimised() for each in collector.plan.parameters):
        return "no systematic is to be optimised against"
    return ""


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
        wanted = _FEW_EVENTS * len(self.collector.stored.events) / max(len(inside), 1)
        share = sample_shares(self.collector, wanted)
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
        steps = len(basis.level_knots) + 1
        step = np.searchsorted(basis.level_knots, self._margin) + signal * steps
        net, size = (np.bincount(step, each, 2 * steps) for each in (weight, np.abs(weight)))
        shares = ratio(net, size, 1.0).clip(0.1, 1).round(1).reshape(2, -1)
        cells = [self._cell_edges(at) for at in range(n)]
        return Design(self.name, basis, plan.folding.n_folds, purity, plan.binnings, cells, shares)

    def _cell_edges(self, category: int) -> Floats:
        """A control region's shape may measure a nuisance. Finer cells would measure its noise."""
        events, binnings = self.collector.nominal, self.collector.plan.binnings
        if not (binning := binnings[category]).control or binning.validation:
            return np.empty(0)
        if binning.edges is not None:
            inner = np.array(binning.edges[1:-1], dtype=np.float64)
        else:
            verdicts, stored = events.verdicts[self.name], len(self.collector.stored.events)
            value = fitted_values(binnings, verdicts, events.observables, self.name, None)[1]
            own = np.flatnonzero((verdicts.category == category)[:stored])
            inner = np.sort(value[own[np.isfinite(value[own])]])
        if len(inner) < _CONTROL_CELLS:
            return np.unique(inner)
        return np.unique(inner[np.arange(1, _CONTROL_CELLS) * len(inner) // _CONTROL_CELLS])

    @cached_property
    def _sums(self) -> Floats:
        """(Σw and Σw², samples, folds) in the signal regions."""
        plan, rows, inside = self.collector.plan, self.collector.nominal.rows, self._in_regions
        shape = (len(plan.samples), plan.folding.n_folds)
        slot = np.ravel_multi_index((rows.sample[inside], rows.fold[inside]), shape)
        return np.reshape(binned_sums(slot, rows.weight[inside], shape[0] * shape[1]), (2, *shape))

    def _effective_events(self, signals: Sequence[str], shares: Floats, folds: Bools) -> float:
        plan = self.collector.plan
        roles = np.array([plan.among(signals), ~plan.among(plan.signals()[None])])
        total, variance = self._sums @ folds
        return max(float(ratio((roles @ total) ** 2, roles @ ratio(variance, shares)).min()), 1)

    def layer(self, moments: Moments, signals: Sequence[str], shares: Floats) -> Learning:
        """The `moments` are from these `shares` of the samples."""
        plan, model = self.collector.plan, self.collector.models[self.name]
        assert self.design is not None
        basis, folding, rows = self.design.basis, plan.folding, self.collector.nominal.rows
        events = partial(self._effective_events, signals, shares)
        solutions = [solve(moments, f, folding.yield_scale, events(f)) for f in folding.choosing]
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
