"""The `significance` settings, checked against the samples and spectators that they name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.analysis.categories import SCORE, Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.identities import Identities
from hepclass.analysis.models.class_scores import class_score_names
from hepclass.analysis.scored import categories_of, require_class_scores
from hepclass.analysis.systematics import NuisanceParameter, nuisance_parameters
from hepclass.analysis.variation_finder import VariationFinder
from hepclass.arrays import Bools
from hepclass.config.data import SampleSettings
from hepclass.config.significance import SignificanceSettings
from hepclass.errors import InputError, nearest
from hepclass.stats.binning import BinRule
from hepclass.stats.layout import Folding, Processes, k_folds, three_parts
from hepclass.stats.regions import EVERYTHING, Binning


class Case(NamedTuple):
    """A model, and a signal by its group's name; None is the sum of all signals."""

    model: str
    signal: str | None


@dataclass(frozen=True, eq=False)
class FitPlan:
    """What to fit. `samples` are signal and background, in the order of the event store."""

    settings: SignificanceSettings
    samples: dict[str, SampleSettings]
    parameters: list[NuisanceParameter]
    identities: Identities
    categories: Categories
    binnings: list[Binning]
    folding: Folding

    @property
    def rule(self) -> BinRule:
        return BinRule(self.settings.bin_signal_fraction, self.settings.min_effective_events)

    @property
    def observables(self) -> list[str]:
        """The spectators that are fitted."""
        return sorted(
            {binning.observable for binning in self.binnings}
            - {SCORE, *self.categories.class_scores}
        )

    def group(self, sample: str) -> str:
        return self.samples[sample].group or sample

    def signals(self) -> dict[str | None, list[str]]:
        """The samples of each signal hypothesis; None is their sum."""
        everything = [name for name, sample in self.samples.items() if sample.role == "signal"]
        hypotheses: dict[str | None, list[str]] = {None: everything}
        if self.settings.signals == "each":
            for name in everything:
                hypotheses.setdefault(self.group(name), []).append(name)
        return hypotheses

    def fixed_cut(self, model: str) -> float | None:
        cut = self.settings.cut
        return cut.get(model) if isinstance(cut, dict) else cut

    @cached_property
    def process_samples(self) -> dict[str, list[str]]:
        """By the process's name. A group is one process, unless systematics tell it apart."""
        kinds: dict[object, list[str]] = {}
        for name, sample in self.samples.items():
            treatment = ((name in p.samples, *p.factors.get(name, ())) for p in self.parameters)
            kinds.setdefault((self.group(name), sample.role, *treatment), []).append(name)
        variants = Counter(self.group(members[0]) for members in kinds.values())
        whole = {self.group(m[0]): m for m in kinds.values() if variants[self.group(m[0])] == 1}
        labels = {
            name: self.group(name) if self.group(name) in whole else name for name in self.samples
        }
        return {label: whole.get(label) or [label] for label in labels.values()}

    @cached_property
    def groups(self) -> list[list[list[str]]]:
        """The samples of each process of each group."""
        found: dict[object, list[list[str]]] = {}
        for members in self.process_samples.values():
            key = self.group(members[0]), self.samples[members[0]].role
            found.setdefault(key, []).append(members)
        return list(found.values())

    def processes(self, signals: list[str]) -> Processes:
        """A row for each process, or several if factors scale it in some categories only."""
        names, signal = list[str](), list[bool]()
        rows = np.full((len(self.samples), len(self.binnings)), -1, dtype=np.int32)
        for process, members in self.process_samples.items():
            first = members[0]
            if self.samples[first].role == "signal" and first not in signals:
                continue
            scaling = [
                each.categories
                for each in self.parameters
                if first in (each.samples if each.is_free else each.factors)
            ]
            kinds = [tuple(each[at] for each in scaling) for at in range(len(self.binnings))]
            parts = list(dict.fromkeys(kinds))
            rows[self.among(members)] = [len(names) + parts.index(kind) for kind in kinds]
            regions = (self.binnings[kinds.index(part)].name for part in parts)
            names += [f"{process} ({region})" for region in regions] if parts[1:] else [process]
            signal += [first in signals] * len(parts)
        return Processes(tuple(names), np.array(signal), rows)

    def among(self, samples: Iterable[str]) -> Bools:
        names = set(samples)
        return np.array([name in names for name in self.samples])

    def process_groups(self, processes: Processes) -> list[str]:
        """The group that each row is shown as."""
        pairs = zip(self.samples, processes.rows.tolist(), strict=True)
        by_row = {row: self.group(name) for name, rows in pairs for row in rows}
        return [by_row[row] for row in range(len(processes.names))]


def make_plan(analysis: Analysis, of_scan: Sequence[NuisanceParameter] | None = None) -> FitPlan:
    """A point takes its nuisance parameters from those of the whole scan."""
    config = analysis.config
    settings = config.significance
    samples = {name: each for name, each in config.data.samples.items() if each.role != "data"}
    for name in settings.cut if isinstance(settings.cut, dict) else ():
        if name not in config.models:
            message = f"{name!r} is not among the models.{nearest(name, config.models)}"
            raise InputError(message, at=("significance", "cut", name))
    require_class_scores(analysis)
    identities = Identities(analysis)
    asked = "candidates" in settings.model_fields_set and settings.candidates != "all"
    if asked and not (config.data.event_id or identities.undeclared):
        message = "`candidates` needs `data.event_id` to know which rows are one event."
        raise InputError(message, at=("significance", "candidates"))
    rule, categories = analysis.split.recipe.rule, categories_of(analysis)
    for name in settings.event_properties:
        if name not in (features := analysis.split.recipe.features):
            message = f"{name!r} is not among the features.{nearest(name, features)}"
            raise InputError(message, at=("significance", "event_properties"))
    for name in settings.checked_transfers:
        if name not in (known := [each for each, sample in samples.items() if sample.from_data]):
            message = f"{name!r} is not among the `from_data` samples.{nearest(name, known)}"
            raise InputError(message, at=("significance", "checked_transfers"))
    recipe = analysis.split.recipe
    for name in settings.distributions:
        at = ("significance", "distributions")
        if name not in (known := [*recipe.features, *recipe.spectators, SCORE]):
            message = f"{name!r} is not among the features or spectators.{nearest(name, known)}"
            raise InputError(message, at=at)
        analysis.split.refuse_sweight_variable(name, "be plotted", at)
    if of_scan is None:
        finder = VariationFinder(analysis, identities.tables)
        parameters = nuisance_parameters(settings.systematics, samples, categories.settings, finder)
    else:
        hit = ((each, [name for name in each.samples if name in samples]) for each in of_scan)
        parameters = [each.part(each.name, own, each.categories) for each, own in hit if own]
    plan = FitPlan(
        settings=settings,
        samples=samples,
        parameters=parameters,
        identities=identities,
        categories=categories,
        binnings=_binnings(
            settings, categories, [*recipe.spectators, *class_score_names(config, recipe)]
        ),
        folding=three_parts(*rule.fractions[1:]) if rule.fractions else k_folds(rule.n_folds),
    )
    _refuse_bins_of_sweights(analysis, plan)
    return plan


def _refuse_bins_of_sweights(analysis: Analysis, plan: FitPlan) -> None:
    split = analysis.split
    for name, spectator in split.recipe.compile().spectators.items():
        if name in plan.observables:
            split.refuse_sweight_variable(name, "be fitted", ("significance", "observable"))
        if spectator.columns and spectator.columns <= plan.categories.columns:
            split.refuse_sweight_variable(name, "define a category", ("significance", "categories"))


def _binnings(
    settings: SignificanceSettings, categories: Categories, known: list[str]
) -> list[Binning]:
    binnings = []
    for index, (name, category) in enumerate(categories.settings.items()):
        common = None if category.control else settings.observable
        observable = category.observable or common or SCORE
        if observable != SCORE and observable not in known:
            place = ("categories", name) if category.observable else ()
            raise InputError(
                f"{observable!r} is not among the spectators or class scores."
                + nearest(observable, known),
                at=("significance", *place, "observable"),
            )
        if category.control:
            edges = category.bins or (None if category.observable else EVERYTHING.tolist())
            binning = Binning(name, True, observable, edges, 1, category.validation)
            scored = observable in (SCORE, *categories.class_scores)
            binned = bool(category.observable or category.bins)
            binnings.append(binning._replace(needs_score=scored and binned))
            continue
        # The common edges are for the common observable.
        edges = category.bins or (settings.bins if observable == (common or SCORE) else None)
        sliced = observable not in (SCORE, *categories.class_scores) and not categories.uses_score(
            index
        )
        binnings.append(
            Binning(name, False, observable, edges, settings.score_categories if sliced else 1)
        )
    return binnings
