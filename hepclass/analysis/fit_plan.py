"""The `significance` settings, checked against the samples and spectators that they name."""

from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from hepclass.analysis.categories import SCORE, Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.identities import Identities
from hepclass.analysis.scored import categories_of
from hepclass.arrays import Floats
from hepclass.config.data import SampleSettings
from hepclass.config.significance import Asymmetric, SignificanceSettings, Systematic
from hepclass.errors import InputError, nearest
from hepclass.stats.binning import BinRule
from hepclass.stats.regions import EVERYTHING, Binning
from hepclass.stats.templates import Folding, Processes, k_folds, three_parts


@dataclass(frozen=True, eq=False)
class FitPlan:
    """What to fit. `samples` are signal and background, in the order of the event store."""

    settings: SignificanceSettings
    samples: dict[str, SampleSettings]
    affected: dict[str, list[str]]
    """The samples of each systematic."""
    categories: Categories
    binnings: list[Binning]
    folding: Folding

    @property
    def rule(self) -> BinRule:
        return BinRule(self.settings.bin_signal_fraction, self.settings.min_effective_events)

    @property
    def observables(self) -> list[str]:
        """The spectators that are fitted."""
        return sorted({binning.observable for binning in self.binnings} - {SCORE})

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

    def processes(self, signals: list[str]) -> Processes:
        """The samples of a group share a row, unless systematics tell them apart."""
        kinds = {
            name: (self.group(name), tuple(name in members for members in self.affected.values()))
            for name, sample in self.samples.items()
            if sample.role == "background" or name in signals
        }
        variants = Counter(group for group, _ in set(kinds.values()))
        labels = {
            name: group if variants[group] == 1 else name for name, (group, _) in kinds.items()
        }
        role = {label: self.samples[name].role for name, label in labels.items()}
        names = tuple(role)
        of_sample = [names.index(labels[name]) if name in labels else -1 for name in self.samples]
        signal = np.array([role[name] == "signal" for name in names])
        return Processes(names, signal, np.array(of_sample, dtype=np.int32))

    def process_groups(self, processes: Processes) -> list[str]:
        """The group that each row is shown as."""
        by_row = dict(zip(processes.of_sample.tolist(), map(self.group, self.samples), strict=True))
        return [by_row[row] for row in range(len(processes.names))]


def make_plan(analysis: Analysis) -> FitPlan:
    config = analysis.config
    settings = config.significance
    samples = {name: each for name, each in config.data.samples.items() if each.role != "data"}
    for name in settings.cut if isinstance(settings.cut, dict) else ():
        if name not in config.models:
            message = f"{name!r} is not among the models.{nearest(name, config.models)}"
            raise InputError(message, at=("significance", "cut", name))
    asked = "candidates" in settings.model_fields_set and settings.candidates != "all"
    if asked and not (config.data.event_id or Identities(analysis).undeclared):
        message = "`candidates` needs `data.event_id` to know which rows are one event."
        raise InputError(message, at=("significance", "candidates"))
    _refuse_varied_columns_as_features(analysis)
    rule, categories = analysis.split.recipe.rule, categories_of(analysis)
    for name in settings.event_properties:
        if name not in (features := analysis.split.recipe.features):
            message = f"{name!r} is not among the features.{nearest(name, features)}"
            raise InputError(message, at=("significance", "event_properties"))
    for name in settings.checked_transfers:
        if name not in (known := [each for each, sample in samples.items() if sample.from_data]):
            message = f"{name!r} is not among the `from_data` samples.{nearest(name, known)}"
            raise InputError(message, at=("significance", "checked_transfers"))
    plan = FitPlan(
        settings=settings,
        samples=samples,
        affected={
            name: _affected(name, each, samples) for name, each in settings.systematics.items()
        },
        categories=categories,
        binnings=_binnings(settings, categories, list(analysis.split.recipe.spectators)),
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


def _refuse_varied_columns_as_features(analysis: Analysis) -> None:
    """A glob that takes x_up beside x would show the model x == x_up under the variation alone."""
    read = analysis.split.recipe.compile().feature_columns
    for name, systematic in analysis.config.significance.systematics.items():
        for variation in filter(None, (systematic.up, systematic.down)):
            for nominal, varied in variation.columns.items():
                if {nominal, varied} <= read and varied not in variation.columns:
                    raise InputError(
                        f"the features read both {nominal!r} and its variation {varied!r}. "
                        f"Leave {varied!r} out of `features`, or narrow the glob that takes it.",
                        at=("significance", "systematics", name),
                    )


def norm_factors(systematic: Systematic) -> Floats:
    """The factors on a yield at +1σ and −1σ."""
    norm = systematic.norm
    if isinstance(norm, Asymmetric):
        return np.array([1 + norm.up, 1 + norm.down])
    return np.array([1 + norm, 1 - norm]) if isinstance(norm, float) else np.ones(2)


def _affected(name: str, systematic: Systematic, samples: dict[str, SampleSettings]) -> list[str]:
    at = ("significance", "systematics", name)
    files = [side.files for side in (systematic.up, systematic.down) if side and side.files]
    with_files = [sample for each in files if isinstance(each, dict) for sample in each]
    patterns = systematic.samples or with_files or ["*"]
    matched = {sample for pattern in patterns for sample in _matching(pattern, samples, at)}
    affected = [sample for sample in samples if sample in matched]
    for each in files:
        if isinstance(each, dict) and (odd := set(each) ^ matched):
            message = f"`files` must list exactly the systematic's samples, but see {min(odd)!r}."
            raise InputError(message + nearest(min(odd), samples), at=at)
        if isinstance(each, list) and len({tuple(samples[s].files) for s in affected}) > 1:
            raise InputError(
                f"one list of `files` cannot stand for {', '.join(affected)}. Name one sample "
                "under `samples`, or write `files: {SAMPLE: [...]}`.",
                at=at,
            )
    return affected


def _matching(pattern: str, samples: dict[str, SampleSettings], at: tuple[str, ...]) -> list[str]:
    """A name or group as it is, with all its members, or else a glob.

    A glob takes simulation, and the rest of a group that it matches by the group's name alone.
    """
    if named := [name for name, sample in samples.items() if pattern in (name, sample.group)]:
        return named
    simulated = {name: sample.group for name, sample in samples.items() if sample.simulated}
    groups = {
        group
        for name, group in simulated.items()
        if group and fnmatchcase(group, pattern) and not fnmatchcase(name, pattern)
    }
    if globbed := [
        name
        for name, sample in samples.items()
        if sample.group in groups or (name in simulated and fnmatchcase(name, pattern))
    ]:
        return globbed
    known = [*samples, *(sample.group for sample in samples.values() if sample.group)]
    message = f"{pattern!r} matches no simulated sample or group.{nearest(pattern, known)}"
    raise InputError(message, at=(*at, "samples"))


def _binnings(
    settings: SignificanceSettings, categories: Categories, spectators: list[str]
) -> list[Binning]:
    binnings = []
    for index, (name, category) in enumerate(categories.settings.items()):
        common = None if category.control else settings.observable
        observable = category.observable or common or SCORE
        if observable != SCORE and observable not in spectators:
            place = ("categories", name) if category.observable else ()
            raise InputError(
                f"{observable!r} is not among the spectators.{nearest(observable, spectators)}",
                at=("significance", *place, "observable"),
            )
        if category.control:
            edges = category.bins or (None if category.observable else EVERYTHING.tolist())
            binnings.append(Binning(name, True, observable, edges))
            continue
        # The common edges are for the common observable.
        edges = category.bins or (settings.bins if observable == (common or SCORE) else None)
        sliced = observable != SCORE and not categories.uses_score(index)
        binnings.append(
            Binning(name, False, observable, edges, settings.score_categories if sliced else 1)
        )
    return binnings
