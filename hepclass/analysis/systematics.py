"""From the declared systematics to nuisance parameters: their samples, categories and factors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

import numpy as np

from hepclass.analysis.variation_finder import VariationFinder, Variations
from hepclass.arrays import Bools, Floats
from hepclass.config.data import SampleSettings
from hepclass.config.fakes import Subtraction
from hepclass.config.significance import Category
from hepclass.config.systematics import Asymmetric, Systematic
from hepclass.errors import InputError, KeyPath, blaming, nearest

Samples = Mapping[str, SampleSettings]


@dataclass(frozen=True, eq=False)
class NuisanceParameter:
    """One nuisance parameter. A systematic that is `split` has several."""

    name: str
    declared: str
    """The systematic's name in the config."""
    settings: Systematic
    samples: list[str]
    categories: Bools
    factors: dict[str, Floats]
    """For the samples that have a `norm`: the factors on the yield at +1σ and −1σ."""
    variations: Variations

    @property
    def is_free(self) -> bool:
        return self.settings.norm == "free"

    @property
    def key(self) -> KeyPath:
        return ("significance", "systematics", self.declared)

    def is_optimised(self, independent_events: bool = False) -> bool:
        """By default not an estimate of an uncertainty: cancelling it leaves the real one."""
        given = self.settings.optimise
        return not (self.settings.weights or independent_events) if given is None else given

    def part(self, name: str, samples: list[str], categories: Bools) -> "NuisanceParameter":
        variations = {
            label: {sample: own[sample] for sample in samples}
            for label, own in self.variations.items()
        }
        factors = {sample: self.factors[sample] for sample in samples if sample in self.factors}
        return NuisanceParameter(
            name, self.declared, self.settings, samples, categories, factors, variations
        )


def nuisance_parameters(
    systematics: Mapping[str, Systematic],
    samples: Samples,
    categories: Mapping[str, Category],
    finder: VariationFinder,
) -> list[NuisanceParameter]:
    parameters: dict[str, NuisanceParameter] = {}
    subtractions = {name: own for name, own in samples.items() if isinstance(own, Subtraction)}
    samples = {name: own for name, own in samples.items() if name not in subtractions}
    for name, settings in systematics.items():
        with blaming("significance", "systematics", name):
            affected = _affected(name, settings, samples)
            parents = {sample: [sample] for sample in affected} | {
                sample: followed
                for sample, own in subtractions.items()
                if (followed := _followed(own, settings, affected))
            }
            whole = NuisanceParameter(
                name,
                name,
                settings,
                list(parents),
                _categories(name, settings, list(categories)),
                _factors(name, settings, samples, affected),
                finder.variations(name, settings, list(parents)),
            )
            for part in _parts(whole, parents, samples, categories):
                if part.name in parameters or (part.name != name and part.name in systematics):
                    raise InputError(f"two parameters would be called {part.name!r}. Rename one.")
                parameters[part.name] = part
    return list(parameters.values())


def _followed(subtraction: Subtraction, systematic: Systematic, affected: list[str]) -> list[str]:
    """What is subtracted varies with its simulation, and with the factor on the fakes."""
    other_data = any(each.reads_other_tables for each in systematic.sides.values())
    parents = [subtraction.source] if other_data else [subtraction.source, subtraction.taken_from]
    return [each for each in parents if each in affected]


def _parts(
    whole: NuisanceParameter,
    parents: Mapping[str, list[str]],
    samples: Samples,
    categories: Mapping[str, Category],
) -> Iterator[NuisanceParameter]:
    """A sample takes the factors of its `parents`, each in the part that holds that parent."""
    processes: dict[str, dict[str, list[str]]] = {}
    for sample, own in parents.items():
        for each in own:
            ending = f"_{samples[each].group or each}" if "process" in whole.settings.split else ""
            processes.setdefault(ending, {}).setdefault(sample, []).append(each)
    regions = {"": whole.categories}
    if "category" in whole.settings.split:
        units = zip(categories, np.eye(len(categories), dtype=bool), whole.categories, strict=True)
        regions = {f"_{name}": unit for name, unit, inside in units if inside}
    for (process, members), (region, inside) in product(processes.items(), regions.items()):
        factors = {
            sample: np.prod(norms, axis=0)
            for sample, own in members.items()
            if (norms := [whole.factors[each] for each in own if each in whole.factors])
        }
        part = whole.part(whole.name + process + region, list(members), inside)
        yield replace(part, factors=factors)


def _categories(name: str, systematic: Systematic, known: Sequence[str]) -> Bools:
    inside = np.zeros(len(known), dtype=bool)
    for pattern in systematic.categories or ["*"]:
        if not any(matches := [fnmatchcase(each, pattern) for each in known]):
            message = f"{pattern!r} matches no category.{nearest(pattern, known)}"
            raise InputError(message, at=("significance", "systematics", name, "categories"))
        inside |= matches
    return inside


def _factors(
    name: str, systematic: Systematic, samples: Samples, affected: list[str]
) -> dict[str, Floats]:
    norm, at = systematic.norm, ("significance", "systematics", name, "norm")
    if norm is None or norm == "free":
        return {}
    if not isinstance(norm, dict):
        return dict.fromkeys(affected, _up_and_down(norm))
    patterns: dict[str, str] = {}
    for pattern in norm:
        if not (own := [each for each in _matching(pattern, samples, at) if each in affected]):
            raise InputError(f"{pattern!r} matches none of this systematic's `samples`.", at=at)
        for sample in own:
            if norm[other := patterns.setdefault(sample, pattern)] != norm[pattern]:
                raise InputError(f"{sample!r} matches both {other!r} and {pattern!r}.", at=at)
    return {sample: _up_and_down(norm[pattern]) for sample, pattern in patterns.items()}


def _up_and_down(norm: float | Asymmetric) -> Floats:
    up, down = (norm.up, norm.down) if isinstance(norm, Asymmetric) else (norm, -norm)
    return np.array([1 + up, 1 + down])


def _affected(name: str, systematic: Systematic, samples: Samples) -> list[str]:
    at = ("significance", "systematics", name)
    files = [side.files for side in systematic.sides.values() if side.files]
    with_files = [sample for each in files if isinstance(each, dict) for sample in each]
    patterns, key = systematic.samples or with_files or ["*"], "samples"
    if isinstance(systematic.norm, dict) and not (systematic.samples or systematic.has_shape):
        patterns, key = list(systematic.norm), "norm"
    matched = {sample for pattern in patterns for sample in _matching(pattern, samples, (*at, key))}
    affected = [sample for sample in samples if sample in matched]
    for each in files:
        if isinstance(each, dict) and (odd := set(each) ^ matched):
            message = f"`files` must list exactly the systematic's samples, but see {min(odd)!r}."
            raise InputError(message + nearest(min(odd), samples))
    friends = [each.files for side in systematic.sides.values() for each in side.friends or ()]
    several = len({tuple(samples[sample].files) for sample in affected}) > 1
    if several and any(each and isinstance(each, list) for each in files + friends):
        cure = "" if any(friends) else ", or write `files: {SAMPLE: [...]}`"
        raise InputError(
            f"one list of `files` cannot stand for {', '.join(affected)}. Name one sample "
            f"under `samples`{cure}."
        )
    return affected


def _matching(pattern: str, samples: Samples, at: KeyPath) -> list[str]:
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
    raise InputError(message, at=at)
