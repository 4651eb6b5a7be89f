"""Events read afresh from the inputs, scored by each model and put into categories."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hepclass.analysis.categories import Assigned, Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.models.trained import load_model
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Columns, Floats, Ints
from hepclass.config.schema import COLUMN_SCORE_PREFIX
from hepclass.config.systematics import Variation
from hepclass.data.selected import Selected
from hepclass.data.selection import stream_sample
from hepclass.errors import InputError, blaming, nearest
from hepclass.predictors.model import Model


class ScoredChunk(NamedTuple):
    """A chunk of one sample's selected events, with scores and categories by model name."""

    events: Selected
    score: dict[str, Floats]
    category: dict[str, Assigned]

    def take(self, rows: Ints) -> "ScoredChunk":
        return ScoredChunk(
            self.events.take(rows),
            {model: score[rows] for model, score in self.score.items()},
            {
                model: Assigned(each.index[rows], each.overlapping[rows])
                for model, each in self.category.items()
            },
        )


def scoring_models(analysis: Analysis) -> dict[str, Model]:
    """The chosen models, and any others that have a say in which rows are blind."""
    names = dict.fromkeys([*analysis.model_names, *blinding_models(analysis)])
    return {name: load_model(analysis, name) for name in names}


def assigned_by_model(
    analysis: Analysis, categories: Categories, columns: Columns, scores: Mapping[str, Floats]
) -> dict[str, Assigned]:
    """`scores` are those of `scoring_models`."""
    return categories.by_model(columns, scores, agreed=bool(blinding_models(analysis)))


def categories_of(analysis: Analysis, sample: str | None = None) -> Categories:
    """The analysis's categories, with the common aliases or those of one sample."""
    split = analysis.split
    recipe = split.recipe if sample is None else split.recipes[sample]
    with blaming("significance", "categories"):
        return Categories(analysis.config.significance.categories, recipe)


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
    chunks = stream_sample(
        data,
        sample,
        recipe,
        analysis.executor,
        scale=analysis.split.scale(sample),
        variation=variation,
        extra=sorted(categories.columns.union(extra)),
        defaulted=categories.defaulted,
    )
    for chunk in chunks:
        events = subset.of(chunk) if subset else chunk
        if len(events):
            scores = chunk_scores(analysis, models, events)
            yield ScoredChunk(
                events, scores, assigned_by_model(analysis, categories, events.columns, scores)
            )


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
