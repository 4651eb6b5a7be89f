"""SHAP values for a seeded subsample of test events, each from the fold that never saw it."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.memory_plan import fit_options
from hepclass.analysis.models.trained import model_summary
from hepclass.analysis.simulated import to_test_part
from hepclass.arrays import Bools, Floats, Floats32, Ints, blocks, ratio
from hepclass.commands.explain.attribution import Attribution, Batch, attribute
from hepclass.commands.explain.budget import Budget, budget_for
from hepclass.data.events import Events
from hepclass.learners.task import Part
from hepclass.learners.weights import classes_of, training_part, validation_part
from hepclass.metrics.ranking import rank
from hepclass.metrics.sampling import subsample
from hepclass.predictors.composite import Mixture, bin_of
from hepclass.predictors.model import Model

_MOST_RECOUNTED_EVENTS = 100_000


@dataclass(frozen=True)
class Explained:
    """Arrays by event. A model without bins has all its events in bin 0."""

    rows: Ints
    """Among the tested events."""
    x: Floats32
    signal: Bools
    weight: Floats
    """Physics weights, raised to stand for all the tested events."""
    event: Ints | None
    fold: Ints
    bin: Ints
    margin: Floats
    shap: Attribution
    """Output 0 is the margin. Each class of a multiclass model follows, less their mean."""
    budget: Budget

    @property
    def values(self) -> Floats:
        return self.shap.values[:, :, 0]

    def balanced(self, where: Bools | bool = True) -> Floats:
        """Weights for some events that sum to 1, with half for each side that has a yield."""
        side, weight = self.signal.astype(np.intp), self.weight * where
        yields = np.bincount(side, weight, 2)
        return weight * ratio(1, yields * np.count_nonzero(yields > 0))[side]


def explain_model(analysis: Analysis, model: Model, simulation: Events) -> Explained:
    simulation = simulation.with_features(list(model.recipe.features))
    budget = budget_for(model.folds[0].predictor, analysis.config.explain)
    random = np.random.default_rng(analysis.config.seed)
    explained = _drawn(model, to_test_part(analysis, simulation), budget, random)
    for index, scorer in enumerate(model.folds):
        training = cache(partial(_training_events, analysis, model, simulation, index))
        in_fold = model.recipe.rule.model_of(explained.fold) == index
        for place in np.unique(explained.bin[in_fold]).tolist():
            in_bin = explained.bin == place
            rows, weight = np.flatnonzero(in_bin & in_fold), explained.balanced(in_bin)
            batch = Batch(
                x=explained.x[rows],
                weight=explained.balanced(in_bin & in_fold)[rows],
                references=explained.x[_references(explained, in_bin, weight, random)],
                orders=[random.permutation(explained.x.shape[1]) for _ in range(budget.references)],
                training=training,
                bin=place,
                threads=analysis.executor.threads,
            )
            outputs = [attribute(scorer.predictor, batch).scaled(scorer.slope, scorer.intercept)]
            if isinstance(scorer.predictor, Mixture):
                outputs.append(_by_class(scorer.predictor, batch))
            for whole, *parts in zip(explained.shap, *outputs, strict=True):
                whole[rows] = np.concatenate(parts, axis=-1)
    return explained


def _drawn(model: Model, events: Events, budget: Budget, random: np.random.Generator) -> Explained:
    """Equally many events of each side in each bin, where there are enough."""
    place = np.zeros(len(events), np.intp)
    if bins := model.per_bin:
        for block in blocks(len(events), 1 << 16):
            place[block] = bin_of(events.features[block][:, bins.column], bins.edges)
    groups = [
        (place == index) & (events.signal == side)
        for index in range(place.max() + 1)
        for side in (True, False)
    ]
    rows, weight = subsample(
        groups, events.weight, size=budget.events, rng=random, event=events.event_labels()
    )
    x, fold = events.features[rows], events.fold[rows]
    shape = (*x.shape, 1 + len(model.classes))
    return Explained(
        rows=rows,
        x=x,
        signal=events.signal[rows],
        weight=weight,
        event=events.event_labels(rows),
        fold=fold,
        bin=place[rows],
        margin=model.margin(x, fold),
        shap=Attribution(np.zeros(shape), np.zeros(shape[::2]), np.zeros(shape)),
        budget=budget,
    )


def _references(
    explained: Explained, in_bin: Bools, weight: Floats, random: np.random.Generator
) -> Ints:
    """Events at even quantiles of the margin. They all count alike, even with signed weights."""
    weight = weight if weight.any() else np.ones(len(weight))
    ranking = rank(explained.margin, weight, where=in_bin)
    count = explained.budget.references
    reached = np.maximum.accumulate(np.cumsum(ranking.share))
    at = np.searchsorted(reached, (np.arange(count) + random.random(count)) / count)
    return ranking.rows.take(at, mode="clip")


def _by_class(mixture: Mixture, batch: Batch) -> Attribution:
    """What is common to all classes changes no score, so it is taken out."""
    classes = attribute(mixture.predictor, batch).scaled(mixture.scale, mixture.offsets)
    return Attribution(*(each - each.mean(axis=-1, keepdims=True) for each in classes))


def _training_events(analysis: Analysis, model: Model, events: Events, fold: int) -> Part:
    """A fold's training events with their training weights, as `train` had them."""
    parts = model.recipe.rule.parts(fold, events.fold, events.validation)
    train, validation = (np.flatnonzero(part & events.trainable) for part in parts[:2])
    classes = classes_of(events.samples, multiclass=bool(model.classes))
    options = fit_options(analysis, fold, 1)
    part = training_part(events, train, classes, options.balance)
    if model_summary(analysis, model.name).folds[fold].record.refitted:
        part = part.joined(validation_part(events, validation, classes, options.balance))
    return part.thinned(_MOST_RECOUNTED_EVENTS, np.random.default_rng(options.seed))
