"""Events read afresh from the inputs, scored by each model and put into categories."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hepclass.analysis.categories import Assigned, Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.models.class_scores import class_scores_of, used_class_scores
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.models.trained import load_model
from hepclass.analysis.scan import PointAnalysis, read_sample
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Columns, Floats, Ints
from hepclass.config.models import ColumnSettings
from hepclass.config.schema import COLUMN_SCORE_PREFIX
from hepclass.config.systematics import Variation
from hepclass.data.events import Events, model_inputs
from hepclass.data.selected import Selected
from hepclass.errors import InputError, blaming, nearest
from hepclass.predictors.model import Model


class ScoredChunk(NamedTuple):
    """A chunk of one sample's selected events, with scores and categories by model name."""

    events: Selected
    score: dict[str, Floats]
    category: dict[str, Assigned]
    class_scores: dict[str, Floats]
    """Those that the categories or the fit use, by key."""

    def take(self, rows: Ints) -> "ScoredChunk":
        return ScoredChunk(
            self.events.take(rows),
            {model: score[rows] for model, score in self.score.items()},
            {
                model: Assigned(each.index[rows], each.overlapping[rows])
                for model, each in self.category.items()
            },
            {key: values[rows] for key, values in self.class_scores.items()},
        )


def scoring_models(analysis: Analysis) -> dict[str, Model]:
    """The chosen models, and any others that have a say in which rows are blind."""
    names = dict.fromkeys([*analysis.model_names, *blinding_models(analysis)])
    require_class_scores(analysis)
    models = {name: load_model(analysis, name) for name in names}
    if isinstance(analysis, PointAnalysis):  # A row is blind if it is so at any point.
        for name, point in product(blinding_models(analysis), analysis.scan):
            if point != analysis.point:
                key = f"{name} at {point.label}"
                models[key] = replace(load_model(analysis, name, point), name=key)
    return models


def require_class_scores(analysis: Analysis) -> None:
    if not (used := used_class_scores(analysis.config, analysis.split.recipe)):
        return
    from hepclass.learners.registry import is_multiclass  # Slow to import.

    for name in [*analysis.model_names, *blinding_models(analysis)]:
        settings = analysis.config.models[name]
        if isinstance(settings, ColumnSettings) or not is_multiclass(settings):
            raise InputError(
                f"the `significance` section uses {used[0]!r}, but this {settings.type} model has "
                "no class scores. Give it a multiclass type, such as auto, or remove it.",
                at=("models", name),
            )


def assigned_by_model(
    analysis: Analysis,
    categories: Categories,
    columns: Columns,
    scores: Mapping[str, Floats],
    by_key: Mapping[str, Floats],
) -> dict[str, Assigned]:
    """`scores` are those of `scoring_models`."""
    return categories.by_model(columns, scores, by_key, agreed=bool(blinding_models(analysis)))


def categories_of(analysis: Analysis, sample: str | None = None) -> Categories:
    """The analysis's categories, with the common aliases or those of one sample."""
    split = analysis.split
    recipe = split.recipe if sample is None else split.recipes[sample]
    with blaming("significance", "categories"):
        return Categories.of(analysis.config, recipe)


def scored_chunks(
    analysis: Analysis,
    sample: str,
    models: Mapping[str, Model],
    *,
    variation: Variation | None = None,
    subset: Subset | None = None,
    extra: Iterable[str] = (),
    deduplicate: bool = True,
) -> Iterator[ScoredChunk]:
    """One pass over a sample for all models, optionally over a `subset` only.

    Under a variation, selection and categories are those of the varied values, and each event is
    scored by its nominal fold's model. Collision data come whole: read them with `visible_data`.
    """
    recipe, categories = analysis.split.recipes[sample], categories_of(analysis, sample)
    data = analysis.config.data
    if not deduplicate:
        data = data.with_sample(sample, deduplicate=False)
    chunks = read_sample(
        analysis,
        data,
        sample,
        recipe,
        scale=analysis.split.scale(sample),
        variation=variation,
        extra=sorted(categories.columns.union(extra)),
        defaulted=categories.defaulted,
    )
    for chunk in chunks:
        events = subset.of(chunk) if subset else chunk
        if len(events):
            scores = chunk_scores(analysis, models, events)
            by_key = class_scores_by_key(analysis, models, categories.class_scores, events)
            assigned = assigned_by_model(analysis, categories, events.columns, scores, by_key)
            yield ScoredChunk(events, scores, assigned, by_key)


def class_scores_by_key(
    analysis: Analysis, models: Mapping[str, Model], names: Sequence[str], events: Selected | Events
) -> dict[str, Floats]:
    """For events with all the analysis's features and spectators."""
    known, threads = list(analysis.split.recipe.features), analysis.executor.threads
    by_key: dict[str, Floats] = {}
    for model in models.values() if names else ():
        x = model_inputs(events.features, known, events.spectators, list(model.recipe.features))
        by_key |= class_scores_of(model, names, x, events.fold, threads)
    return by_key


def chunk_scores(
    analysis: Analysis, models: Mapping[str, Model], events: Selected
) -> dict[str, Floats]:
    variables = (events.features, list(analysis.split.recipe.features), events.fold)
    return {
        name: score_rows(analysis, model, *variables, events.spectators)
        for name, model in models.items()
    }


def checked_spectators(analysis: Analysis) -> list[str]:
    stored = analysis.split.recipe.spectators
    names = [name for name in stored if not name.startswith(COLUMN_SCORE_PREFIX)]
    for name in analysis.config.validation.flat:
        if name not in names:
            message = f"{name!r} is not among the spectators.{nearest(name, names)}"
            raise InputError(message, at=("validation", "flat"))
        analysis.split.refuse_sweight_variable(
            name, "be checked for flatness", ("validation", "flat"), "background"
        )
    return names
