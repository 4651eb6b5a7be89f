"""Events read afresh from the inputs, scored by each model and put into categories."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.categories import Assigned, Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.models.class_scores import class_scores_of, used_class_scores
from hepclass.analysis.models.scores import inputs_of, score_rows
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.models.trained import load_model
from hepclass.analysis.scan import read_sample
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Floats, Ints
from hepclass.config.models import ColumnSettings
from hepclass.config.schema import COLUMN_SCORE_PREFIX
from hepclass.config.systematics import Variation
from hepclass.data.events import Events
from hepclass.data.selected import Selected
from hepclass.errors import InputError, blaming, require_known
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
    """The chosen models, and any others whose scores decide which rows are blind."""
    names = dict.fromkeys([*analysis.model_names, *blinding_models(analysis)])
    require_class_scores(analysis)
    return {name: load_model(analysis, name) for name in names}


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


def categories_of(analysis: Analysis, sample: str | None = None) -> Categories:
    """The analysis's categories, with the common aliases or those of one sample."""
    split = analysis.split
    recipe = split.recipe if sample is None else split.recipes[sample]
    with blaming("significance", "categories"):
        return Categories.of(analysis.config, recipe)


def sample_chunks(
    analysis: Analysis,
    sample: str,
    categories: Categories,
    variation: Variation | None = None,
    extra: Iterable[str] = (),
    deduplicate: bool = True,
) -> Iterator[Selected]:
    """A sample's selected events, with the columns that its categories read."""
    data = analysis.config.data
    return read_sample(
        analysis,
        data if deduplicate else data.with_sample(sample, deduplicate=False),
        sample,
        analysis.split.recipes[sample],
        scale=analysis.split.scale(sample),
        variation=variation,
        extra=categories.columns.union(extra),
        defaulted=categories.defaulted,
    )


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
    categories, agreement = categories_of(analysis, sample), Agreement.of(analysis, sample)
    names = list(analysis.split.recipe.features)
    for chunk in sample_chunks(analysis, sample, categories, variation, extra, deduplicate):
        events = subset.of(chunk) if subset else chunk
        if len(events):
            scores = {name: score_rows(analysis, model, events) for name, model in models.items()}
            by_key = class_scores_by_key(analysis, models, categories.class_scores, events)
            allowed = agreement.allowed(
                categories, events.columns, events.features, names, events.fold
            )
            assigned = categories.by_model(events.columns, scores, by_key, allowed=allowed)
            yield ScoredChunk(events, scores, assigned, by_key)


def class_scores_by_key(
    analysis: Analysis, models: Mapping[str, Model], names: Sequence[str], events: Selected | Events
) -> dict[str, Floats]:
    """For events with all the analysis's features and spectators."""
    by_key: dict[str, Floats] = {}
    for model in models.values() if names else ():
        x = inputs_of(analysis, model, events)
        by_key |= class_scores_of(model, names, x, events.fold, analysis.executor.threads)
    return by_key


def checked_spectators(analysis: Analysis) -> list[str]:
    stored = analysis.split.recipe.spectators
    names = [name for name in stored if not name.startswith(COLUMN_SCORE_PREFIX)]
    for name in analysis.config.validation.flat:
        at = ("validation", "flat")
        require_known(name, names, f"{name!r} is not among the spectators.", at)
        analysis.split.refuse_sweight_variable(name, "be checked for flatness", at, "background")
    return names
