"""The collision events and the simulated events of the control categories."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.blinding import visible_data
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.scored import (
    categories_of,
    class_scores_by_key,
    sample_chunks,
    scoring_models,
)
from hepclass.arrays import Floats, Floats32, Ints
from hepclass.commands.validate.study import Simulation
from hepclass.errors import HepclassError
from hepclass.metrics.sampling import event_labels
from hepclass.predictors.model import Model


class ControlEvents(NamedTuple):
    """The visible collision events, and which events each model puts in which category."""

    features: dict[str, Floats32]
    weight: Floats
    event: Ints | None
    score: dict[str, Floats]
    """By model, like the two fields below."""
    category: dict[str, Ints]
    simulated_category: dict[str, Ints]


def control_events(simulation: Simulation) -> ControlEvents:
    analysis = simulation.analysis
    models = scoring_models(analysis)
    chunks = [
        (index, chunk)
        for index, sample in enumerate(analysis.split.blind_samples)
        for chunk in visible_data(analysis, sample, models, unblind=False)
    ]

    def joined(parts: Iterable[Any], *shape: int, dtype: type = np.float64) -> Any:
        return np.concatenate([np.empty((0, *shape), dtype), *parts])

    names, data = analysis.split.recipe.features, [chunk for _, chunk in chunks]
    features = joined((each.events.features for each in data), len(names), dtype=np.float32)
    sample = np.repeat([index for index, _ in chunks], [len(each.events) for each in data])
    identity = joined((each.events.identity for each in data), dtype=np.uint64)
    spectators = {  # One may be the variable of `per_bin`.
        name: joined(each.events.spectators[name] for each in data)
        for name in simulation.spectators
    }
    return ControlEvents(
        features=spectators | dict(zip(names, features.T, strict=True)),
        weight=joined(each.events.weight for each in data),
        event=event_labels(sample, identity) if analysis.config.data.event_id else None,
        score={name: joined(each.score[name] for each in data) for name in simulation.studies},
        category={
            name: joined((each.category[name].index for each in data), dtype=np.int16)
            for name in simulation.studies
        },
        simulated_category=_simulated_categories(simulation, models),
    )


def _simulated_categories(simulation: Simulation, models: Mapping[str, Model]) -> dict[str, Ints]:
    """The samples are read again, because a category may select on any raw column."""
    analysis, events, studies = simulation.analysis, simulation.events, simulation.studies
    scores = {
        name: studies[name].score if name in studies else score_rows(analysis, model, events)
        for name, model in models.items()
    }
    by_key = class_scores_by_key(analysis, models, categories_of(analysis).class_scores, events)
    names = list(analysis.split.recipe.features)
    index: dict[str, Ints] = {model: np.full(len(events), -1, np.int16) for model in scores}
    for place, info in enumerate(events.samples):
        rows = np.flatnonzero(events.sample == place)
        categories = categories_of(analysis, info.name)
        agreement = Agreement.of(analysis, info.name)
        for chunk in sample_chunks(analysis, info.name, categories):
            own, rows = rows[: len(chunk)], rows[len(chunk) :]
            if not np.array_equal(events.identity[own], chunk.identity):
                raise HepclassError(f"the files of {info.name!r} changed while they were read.")
            known = {model: score[own] for model, score in scores.items()}
            by_class = {key: values[own] for key, values in by_key.items()}
            allowed = agreement.allowed(
                categories, chunk.columns, chunk.features, names, chunk.fold
            )
            assigned = categories.by_model(chunk.columns, known, by_class, allowed=allowed)
            for model, each in assigned.items():
                index[model][own] = each.index
    return index
