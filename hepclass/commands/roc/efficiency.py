"""Each process's efficiency at the working points, against one variable or as a map of two."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.trained import load_scores
from hepclass.analysis.simulated import tested_events
from hepclass.arrays import Bools, Floats, Ints, group_by_key
from hepclass.commands.roc.summary import EfficiencyProfile, ModelRoc
from hepclass.config.schema import COLUMN_SCORE_PREFIX
from hepclass.data.events import Events
from hepclass.engine.output import Staging
from hepclass.errors import require_known
from hepclass.learners.task import in_memory
from hepclass.metrics.efficiency import Efficiencies, efficiencies, passing_sums
from hepclass.metrics.histograms import even_edges
from hepclass.render.numeric_csv import numeric_csv

_BINS = {1: 12, 2: 8}
_EVENTS_FOR_EDGES = 20_000


class ScoreCut(NamedTuple):
    label: str
    threshold: float
    shown: bool


class Process(NamedTuple):
    name: str
    role: str
    samples: Bools
    whole: bool
    """Whether it is all of its role."""


@dataclass(frozen=True)
class BinnedEfficiency:
    """One model against one or two variables. With two, the bins of the second change fastest."""

    model: str
    edges: dict[str, Floats]
    cuts: list[ScoreCut]
    processes: list[tuple[Process, Efficiencies]]
    """The signals and then the backgrounds, each with the largest yield first."""

    @property
    def central(self) -> int:
        """The cut that stands for the others, where only one is shown."""
        shown = [at for at, cut in enumerate(self.cuts) if cut.shown]
        return shown[len(shown) // 2]

    def profile(self) -> EfficiencyProfile:
        ((variable, edges),) = self.edges.items()
        at, by_name = self.central, {process.name: own for process, own in self.processes}
        return EfficiencyProfile(
            model=self.model,
            variable=variable,
            cut=self.cuts[at].label,
            edges=edges.tolist(),
            efficiency={name: own.efficiency[:, at].tolist() for name, own in by_name.items()},
            error={name: own.shown_error[:, at].tolist() for name, own in by_name.items()},
        )


def variable_sets(analysis: Analysis) -> list[list[str]]:
    """What is asked for, or else each spectator."""
    settings, recipe = analysis.config.validation.efficiency, analysis.split.recipe
    spectators = [name for name in recipe.spectators if not name.startswith(COLUMN_SCORE_PREFIX)]
    known = [*spectators, *recipe.features]
    for name in settings.variables:
        message = f"{name!r} is neither a spectator nor a feature."
        require_known(name, known, message, at=("validation", "efficiency"))
    sets = settings.against or [[name] for name in (*spectators, *settings.bins)]
    return [list(names) for names in dict.fromkeys(map(tuple, sets))]


def events_with(analysis: Analysis, sets: Sequence[list[str]]) -> Events:
    """The tested events, with these variables."""
    names, spectators = dict.fromkeys(chain(*sets)), analysis.split.recipe.spectators
    features = [name for name in names if name not in spectators]
    return tested_events(analysis, features, [name for name in names if name in spectators])


def _score_cuts(result: ModelRoc, given: Sequence[float]) -> list[ScoreCut]:
    """The user's own cuts, and the working points that can be reached."""
    cuts = [ScoreCut(f"score ≥ {cut:.8g}", cut, True) for cut in given]
    kinds = {"signal": result.at_signal_efficiency, "background": result.at_background_efficiency}
    for role, points in kinds.items():
        shown = not cuts
        cuts += [
            ScoreCut(f"keeps {100 * point.target:g}% of {role}", point.threshold, shown)
            for point in points
            if point.threshold is not None
        ]
    return cuts


def sweight_warnings(analysis: Analysis) -> Iterator[str]:
    for name in analysis.config.validation.efficiency.variables:
        for sample in analysis.split.sweighted(name):
            yield (
                f"The efficiency against {name!r} leaves out {sample!r}: its weights are sWeights "
                "made from that variable, and those are not valid in bins of it."
            )


def binned_efficiencies(
    analysis: Analysis,
    sets: Sequence[list[str]],
    events: Events,
    event: Ints | None,
    results: Mapping[str, ModelRoc],
) -> list[BinnedEfficiency]:
    given = analysis.config.validation.efficiency.cuts
    models = {
        name: (load_scores(analysis, name), _score_cuts(result, given))
        for name, result in results.items()
        if sets
    }
    return [each for names in sets for each in _against(analysis, names, events, event, models)]


def _against(
    analysis: Analysis,
    names: list[str],
    events: Events,
    event: Ints | None,
    models: Mapping[str, tuple[Floats, list[ScoreCut]]],
) -> Iterator[BinnedEfficiency]:
    """`models` has each one's scores and cuts. Events outside the bins are left out."""
    given, edges = analysis.config.validation.efficiency.bins, {}
    index, inside = events.sample.astype(np.intp), np.ones(len(events), bool)
    for name in names:
        values = _values(analysis, events, name)
        edges[name] = own = _edges(values, events.signal, given.get(name, _BINS[len(names)]))
        index = index * (len(own) - 1) + np.searchsorted(own[1:-1], values, side="right")
        inside &= (values >= own[0]) & (values <= own[-1])
    shape = (len(events.samples), prod(len(own) - 1 for own in edges.values()))
    # sWeights are not valid in bins of the variable that they were made from.
    invalid = {sample for name in names for sample in analysis.split.sweighted(name)}
    usable = np.array([info.name not in invalid for info in events.samples])
    processes = [each for each in _processes(events) if usable[each.samples].all()]
    weight = events.weight * inside
    for model, (score, cuts) in models.items():
        if cuts and processes and inside.any():
            thresholds = np.array([cut.threshold for cut in cuts])
            sums = passing_sums(score, weight, thresholds, index, prod(shape), event)
            sums = sums.reshape(3, *shape, -1)
            found = [(each, efficiencies(sums[:, each.samples].sum(axis=1))) for each in processes]
            yield BinnedEfficiency(model, edges, cuts, found)


def _values(analysis: Analysis, events: Events, name: str) -> Floats:
    if name in events.spectators:
        return events.spectators[name]
    stored = in_memory(events.with_features([name]).features, np.float64)
    return np.asarray(stored[:, 0] + analysis.split.recipe.offsets.get(name, 0))


def _edges(values: Floats, signal: Bools, bins: int | Sequence[float]) -> Floats:
    """Equal bins over the bulk of the signal and the background, however rare one of them is."""
    if not isinstance(bins, int):
        return np.array(bins)
    sides = [own for side in (signal, ~signal) if len(own := values[side & np.isfinite(values)])]
    some = [own[np.linspace(0, len(own) - 1, _EVENTS_FOR_EDGES, dtype=np.intp)] for own in sides]
    edges = even_edges(np.concatenate([[], *some]), bins)
    if edges[0] % 1 == 0.5:  # Around integers
        return edges
    unit = 10 ** np.floor(np.log10((edges[1] - edges[0]) / 2))
    return np.linspace(
        unit * np.floor(edges[0] / unit), unit * np.ceil(edges[-1] / unit), len(edges)
    )


def _processes(events: Events) -> Iterator[Process]:
    yields = np.bincount(events.sample, events.weight, len(events.samples))
    for role in ("signal", "background"):
        groups = np.array([info.group if info.role == role else "" for info in events.samples])
        names = sorted(set(groups.tolist()) - {""}, key=lambda n: (-yields[groups == n].sum(), n))
        if names[1:]:
            yield Process(f"all {role}", role, groups != "", whole=True)
        yield from (Process(name, role, groups == name, not names[1:]) for name in names)


def write_tables(staging: Staging, results: Sequence[BinnedEfficiency]) -> None:
    for (model, n), own in group_by_key(((r.model, len(r.edges)), r) for r in results).items():
        folder = "efficiency" if n == 1 else "efficiency_maps"
        staging.write_text(f"roc/{folder}/{model}.csv", _as_csv(own))


def _as_csv(results: Sequence[BinnedEfficiency]) -> str:
    """One model's results, which all have the same number of variables."""
    axes = [""] if len(results[0].edges) == 1 else ["x_", "y_"]
    blocks = {}
    for result in results:
        cells = np.array(list(product(*map(pairwise, result.edges.values()))))
        for (process, found), (at, cut) in product(result.processes, enumerate(result.cuts)):
            numbers = [np.full(len(cells), cut.threshold), cells.reshape(len(cells), -1)]
            labels = (*result.edges, process.role, process.name, cut.label)
            blocks[labels] = np.column_stack([*numbers, *(each[:, at] for each in found)])
    columns = [f"{axis}variable" for axis in axes] + ["role", "process", "cut", "threshold"]
    columns += [f"{axis}{end}" for axis in axes for end in ("low", "high")]
    return numeric_csv([*columns, *Efficiencies._fields], blocks)
