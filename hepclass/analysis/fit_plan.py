"""The `significance` settings, checked against the samples and spectators that they name."""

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
from hepclass.arrays import Bools, group_by_key
from hepclass.config.data import SampleSettings
from hepclass.config.significance import SignificanceSettings
from hepclass.errors import InputError, KeyPath, require_known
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
        separate = everything if self.settings.signals == "each" else []
        return {None: everything} | group_by_key((self.group(name), name) for name in separate)

    def fixed_cut(self, model: str) -> float | None:
        cut = self.settings.cut
        return cut.get(model) if isinstance(cut, dict) else cut

    @cached_property
    def process_samples(self) -> dict[str, list[str]]:
        """By the process's name. A group is one process, unless systematics tell it apart."""

        def treatment(name: str) -> tuple[object, ...]:
            effects = ((name in p.samples, *p.factors.get(name, ())) for p in self.parameters)
            return (self.samples[name].role, *effects)

        groups = group_by_key((self.group(name), name) for name in self.samples)
        whole = {group: own for group, own in groups.items() if len({*map(treatment, own)}) == 1}
        labels = (self.group(name) if self.group(name) in whole else name for name in self.samples)
        return {label: whole.get(label) or [label] for label in labels}

    @cached_property
    def groups(self) -> list[list[list[str]]]:
        """The samples of each process of each group."""
        processes = self.process_samples.values()
        keyed = (((self.group(own[0]), self.samples[own[0]].role), own) for own in processes)
        return list(group_by_key(keyed).values())

    @cached_property
    def category_sets(self) -> list[Bools]:
        """All categories, and then each other set of them that a parameter acts in."""
        sets = [np.ones(len(self.binnings), bool), *(each.categories for each in self.parameters)]
        return list({each.tobytes(): each for each in sets}.values())

    def set_of(self, parameter: NuisanceParameter) -> int:
        """The number of its categories among the `category_sets`."""
        return [each.tobytes() for each in self.category_sets].index(parameter.categories.tobytes())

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
        at: KeyPath = ("significance", "cut", name)
        require_known(name, config.models, f"{name!r} is not among the models.", at)
    require_class_scores(analysis)
    identities = Identities(analysis)
    asked = "candidates" in settings.model_fields_set and settings.candidates != "all"
    if asked and not (config.data.event_id or identities.undeclared):
        message = "`candidates` needs `data.event_id` to know which rows are one event."
        raise InputError(message, at=("significance", "candidates"))
    recipe, categories = analysis.split.recipe, categories_of(analysis)
    rule, from_data = recipe.rule, [name for name, each in samples.items() if each.from_data]
    for key, known, kind in (
        ("event_properties", [*recipe.features], "features"),
        ("checked_transfers", from_data, "`from_data` samples"),
        ("distributions", [*recipe.features, *recipe.spectators, SCORE], "features or spectators"),
    ):
        for name in getattr(settings, key):
            require_known(name, known, f"{name!r} is not among the {kind}.", ("significance", key))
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
    for name in plan.settings.distributions:
        split.refuse_sweight_variable(name, "be plotted", ("significance", "distributions"))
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
        if observable != SCORE:
            place = ("categories", name) if category.observable else ()
            message = f"{observable!r} is not among the spectators or class scores."
            require_known(observable, known, message, ("significance", *place, "observable"))
        scored = observable in (SCORE, *categories.class_scores)
        if category.control:
            edges = category.bins or (None if category.observable else EVERYTHING.tolist())
            binning = Binning(name, True, observable, edges, 1, category.validation)
            binned = bool(category.observable or category.bins)
            binnings.append(binning._replace(needs_score=scored and binned))
            continue
        # The common edges are for the common observable.
        edges = category.bins or (settings.bins if observable == (common or SCORE) else None)
        slices = 1 if scored or categories.uses_score(index) else settings.score_categories
        binnings.append(Binning(name, False, observable, edges, slices))
    return binnings
