"""Collision data against simulation. Only events of control categories ever leave this module."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hepclass.analysis.blinding import visible_data
from hepclass.analysis.context import Analysis
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.scored import ScoredChunk, assigned_by_model, categories_of, scoring_models
from hepclass.arrays import Bools, Floats, Floats32, Ints
from hepclass.commands.validate import input_plots as plots
from hepclass.commands.validate.study import (
    Drawn,
    Outcome,
    Study,
    departure,
    listed,
    passed,
    skipped,
    warned,
)
from hepclass.commands.validate.summary import Check, ControlRegion, Departure
from hepclass.data.events import Events
from hepclass.data.selection import stream_sample
from hepclass.errors import HepclassError
from hepclass.metrics.agreement import shape_agreement
from hepclass.metrics.effects import Effect, one_sided_p
from hepclass.metrics.histograms import Binned, even_edges, histogram
from hepclass.metrics.sampling import event_labels
from hepclass.metrics.weights import pick, variance_of_sum
from hepclass.predictors.model import Model
from hepclass.render.figure import Panel

_PLOTTED = 3


class ControlData(NamedTuple):
    """The collision events of the control categories."""

    feature_names: tuple[str, ...]
    features: Floats32
    weight: Floats
    event: Ints | None


@dataclass(frozen=True)
class Observed:
    """The control data, with one model's view of them and of the simulation."""

    events: ControlData
    score: Floats
    data_in: dict[str, Bools]
    """By control category, a mask of the collision events."""
    simulation_in: dict[str, Bools]


def observe(analysis: Analysis, studies: Mapping[str, Study]) -> dict[str, Observed]:
    """By model. It is empty unless there are collision data and control categories."""
    controls = {
        name: place
        for place, (name, category) in enumerate(analysis.config.significance.categories.items())
        if category.control
    }
    if not (controls and analysis.split.blind_samples):
        return {}
    models = scoring_models(analysis)
    simulated = _simulated_categories(analysis, studies, models)
    samples = analysis.split.blind_samples
    chunks = [
        (index, chunk)
        for index, sample in enumerate(samples)
        for chunk in visible_data(analysis, sample, models, unblind=False)
    ]

    def joined(column: Callable[[ScoredChunk], Any], *shape: int, dtype: type = np.float64) -> Any:
        return np.concatenate([np.empty((0, *shape), dtype), *(column(c) for _, c in chunks)])

    names = tuple(analysis.split.recipe.features)
    sample = np.repeat([index for index, _ in chunks], [len(c.events) for _, c in chunks])
    identity = joined(lambda chunk: chunk.events.identity, dtype=np.uint64)
    data = ControlData(
        names,
        joined(lambda chunk: chunk.events.features, len(names), dtype=np.float32),
        joined(lambda chunk: chunk.events.weight),
        event_labels(sample, identity) if analysis.config.data.event_id else None,
    )

    def observed(model: str) -> Observed:
        index = joined(lambda chunk: chunk.category[model].index, dtype=np.int16)
        return Observed(
            data,
            joined(lambda chunk: chunk.score[model]),
            {name: index == place for name, place in controls.items()},
            {name: simulated[model] == place for name, place in controls.items()},
        )

    return {model: observed(model) for model in studies}


def _simulated_categories(
    analysis: Analysis, studies: Mapping[str, Study], models: Mapping[str, Model]
) -> dict[str, Ints]:
    """Selections may read any raw column, so the samples are read again; most scores are known."""
    events = next(iter(studies.values())).simulation.events
    variables = (events.features, events.feature_names, events.fold, events.spectators)
    scores = {
        name: studies[name].score if name in studies else score_rows(analysis, model, *variables)
        for name, model in models.items()
    }
    index: dict[str, Ints] = {model: np.full(len(events), -1, np.int16) for model in scores}
    for place, info in enumerate(events.samples):
        rows, recipe = np.flatnonzero(events.sample == place), analysis.split.recipes[info.name]
        categories, data = categories_of(analysis, info.name), analysis.config.data
        for chunk in stream_sample(
            data,
            info.name,
            recipe,
            analysis.executor,
            scale=1,
            extra=categories.columns,
            defaulted=categories.defaulted,
        ):
            own, rows = rows[: len(chunk)], rows[len(chunk) :]
            if not np.array_equal(events.identity[own], chunk.identity):
                raise HepclassError(f"the files of {info.name!r} changed while they were read.")
            known = {model: score[own] for model, score in scores.items()}
            for model, each in assigned_by_model(
                analysis, categories, chunk.columns, known
            ).items():
                index[model][own] = each.index
    return index


def check_data(
    study: Study, observed: Observed | None, *, plot_inputs: bool
) -> Outcome[dict[str, ControlRegion]]:
    if observed is None:
        return Outcome(skipped("It takes collision data and a category with `control: true`."), {})
    regions, panels = {}, []
    for name in observed.data_in:
        regions[name], own = _compare(study, observed, name, plot_inputs=plot_inputs)
        panels += own
    return Outcome(_verdict(study, regions), regions, panels)


def _compare(
    study: Study, observed: Observed, category: str, *, plot_inputs: bool
) -> tuple[ControlRegion, list[Panel]]:
    simulation, events, data = study.simulation, study.events, observed.events
    inside = observed.simulation_in[category] & simulation.tested & ~events.signal
    rows = np.flatnonzero(observed.data_in[category])
    drawn = simulation.draw(inside, "control")
    columns = [study.score[drawn.rows], *events.features[drawn.rows].T]
    edges = [even_edges(each, int(np.clip(math.sqrt(len(rows)) / 2, 5, 20))) for each in columns]
    counts = _data_histograms(observed, events.feature_names, rows, edges)
    effects = [
        shape_agreement(count, histogram(values, drawn.weight, own, drawn.event))
        for values, own, count in zip(columns, edges, counts, strict=True)
    ]
    judged = {column: effect for column, effect in enumerate(effects) if column and effect}
    worst_first = sorted(judged, key=lambda column: (judged[column].p, -judged[column].size))
    region = ControlRegion(
        observed=float(data.weight[rows].sum()),
        expected=float(events.weight.sum(where=inside)),
        expected_error=math.sqrt(
            variance_of_sum(events.weight[inside], pick(simulation.event, inside))
        ),
        score=departure(effects[0]) if effects[0] else None,
        inputs={events.feature_names[i - 1]: departure(judged[i]) for i in worst_first},
    )
    if not (region.observed > 0 and drawn.weight.sum() > 0):
        return region, []
    shown = [0, *worst_first[: simulation.most_plotted(_PLOTTED) if plot_inputs else 0]]
    return region, [
        plots.control_panel(
            events.feature_names[i - 1] if i else None,
            title=category if i else f"{category}: {study.model.name}",
            edges=edges[i],
            data=counts[i],
            simulated=_by_group(events, drawn, columns[i], edges[i]),
            effect=effects[i],
        )
        for i in shown
    ]


def _data_histograms(
    observed: Observed, features: tuple[str, ...], rows: Ints, edges: list[Floats]
) -> list[Binned]:
    """Of the score and then each feature."""
    data = observed.events
    columns: list[Floats | Floats32] = [
        observed.score,
        *(data.features[:, data.feature_names.index(f)] for f in features),
    ]
    return [
        histogram(values[rows], data.weight[rows], own, pick(data.event, rows))
        for values, own in zip(columns, edges, strict=True)
    ]


def _by_group(
    events: Events, drawn: Drawn, values: Floats | Floats32, edges: Floats
) -> dict[str, Binned]:
    groups = [info.group for info in events.samples]
    group = np.array([groups.index(name) for name in groups])[events.sample[drawn.rows]]
    return {
        groups[index]: histogram(values[own], drawn.weight[own], edges, pick(drawn.event, own))
        for index in np.unique(group)
        for own in [group == index]
    }


def _verdict(study: Study, regions: dict[str, ControlRegion]) -> Check:
    simulation, tolerance = study.simulation, study.simulation.settings.tolerance.data
    shapes: list[tuple[str, Departure]] = [
        (f"{variable} in {name}", shape)
        for name, region in regions.items()
        for variable, shape in [("the score", region.score), *region.inputs.items()]
        if shape is not None
    ]
    # Among many comparisons, some have a small p by chance.
    mismodelled = [
        f"{label} (by {shape.size:.0%})"
        for label, shape in shapes
        if simulation.matters(Effect(shape.size, shape.p * len(shapes)), tolerance)
    ]
    if mismodelled:
        verdict = f"Data and simulation differ in the shape of {listed(mismodelled)}."
        return simulation.problem("data", verdict)
    misnormalised = [
        f"{name} has {region.observed:,.0f} events for {region.expected:,.1f} expected"
        for name, region in regions.items()
        if simulation.matters(_normalisation(region), tolerance)
    ]
    if misnormalised:
        return warned(f"No shape is found to differ, but {listed(misnormalised)}.")
    if not shapes:
        return skipped("Too few events in the control categories to compare shapes.")
    return passed(
        f"Data and simulation agree in {listed(list(regions))}, within errors or {tolerance:.0%}."
    )


def _normalisation(region: ControlRegion) -> Effect:
    excess, larger = abs(region.observed - region.expected), max(region.observed, region.expected)
    if larger <= 0:
        return Effect(0.0, 1.0)
    error = math.sqrt(larger + region.expected_error**2)
    return Effect(excess / larger, 2 * one_sided_p(excess, error))
