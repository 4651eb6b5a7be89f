"""A predictor's SHAP values, term by term: exact for trees and linear ones, else sampled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeGuard

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.commands.explain.covers import recounted_covers
from hepclass.commands.explain.sampled_shap import sampled_shap
from hepclass.commands.explain.tree_shap import tree_shap
from hepclass.export.ensembles import Term, terms
from hepclass.learners.task import Part, Transformed, in_memory
from hepclass.metrics.weights import effective_count
from hepclass.predictors.base import Predictor
from hepclass.predictors.composite import PerBin, Pipeline
from hepclass.predictors.network import Network
from hepclass.predictors.origins import COLUMN_STEPS, origins
from hepclass.predictors.trees import Trees


class Attribution(NamedTuple):
    """`base` plus the sum of `values` over the features is the margin."""

    values: Floats
    """Events by features by outputs."""
    base: Floats
    """Events by outputs."""
    noise: Floats
    """Half the difference of the values from two halves of the references. 0 where exact."""

    def scaled(self, slope: float, intercept: Floats | float) -> "Attribution":
        return Attribution(slope * self.values, slope * self.base + intercept, slope * self.noise)


@dataclass(frozen=True)
class Batch:
    """Events of one fold and, for a model per bin, of one bin."""

    x: Floats32
    weight: Floats
    """With equal sums for signal and background, like the references."""
    references: Floats32
    orders: list[Ints]
    training: Callable[[], Part]
    """The fold's training events. Only trees that have no covers need them."""
    bin: int = 0
    threads: int = 1

    @property
    def is_ample(self) -> bool:
        """Whether the events give a better mean than the references do."""
        return effective_count(self.weight) > len(self.references)


def column_terms(predictor: Predictor) -> Iterator[Term]:
    """The terms of a predictor. Steps that mix features stay inside a term's own predictor."""
    for steps, inner, weight in terms(predictor):
        plain = tuple(takewhile(lambda step: isinstance(step, COLUMN_STEPS), steps))
        rest = steps[len(plain) :]
        yield Term(plain, Pipeline(rest, inner) if rest else inner, weight)


def attribute(predictor: Predictor, batch: Batch) -> Attribution:
    if isinstance(predictor, PerBin):
        own = attribute(predictor.members[batch.bin], batch)
        return own.scaled(predictor.slopes[batch.bin], predictor.intercepts[batch.bin])
    shape = (*batch.x.shape, predictor.n_outputs)
    total = Attribution(np.zeros(shape), np.zeros(shape[::2]), np.zeros(shape))
    for term in column_terms(predictor):
        own = _attribute_term(term, batch)
        for summed, part in zip(total, own, strict=True):
            summed[:] += term.weight * part
    return total


def is_linear(predictor: Predictor) -> TypeGuard[Network]:
    return isinstance(predictor, Network) and len(predictor.layers) == 1


def _attribute_term(term: Term, batch: Batch) -> Attribution:
    steps, inner, _ = term
    x = Transformed(batch.x, steps)[:]
    if isinstance(inner, Trees):
        if not len(cover := inner.cover):
            part = batch.training()
            seen = in_memory(Transformed(part.features, steps))
            cover = recounted_covers(inner, seen, part.weight)
        by_column, base = tree_shap(inner, cover, x, batch.threads)
    elif is_linear(inner):
        layer, references = inner.layers[0], Transformed(batch.references, steps)[:]
        population, weight = (x, batch.weight) if batch.is_ample else (references, None)
        mean = np.average(population.astype(np.float64), axis=0, weights=weight)
        by_column, base = (x - mean)[:, :, None] * layer.weights, mean @ layer.weights + layer.bias
    else:
        return _sampled(term, x, batch)
    # A category's indicators, or a feature and its flag, are added up.
    values = np.zeros((*batch.x.shape, inner.n_outputs))
    for column, feature in enumerate(origins(steps, batch.x.shape[1])):
        values[:, feature] += by_column[:, column]
    return Attribution(values, base, np.zeros(()))


def _sampled(term: Term, x: Floats32, batch: Batch) -> Attribution:
    references = Transformed(batch.references, term.steps)[:]
    origin = origins(term.steps, batch.x.shape[1])
    halves = []
    for half in (slice(0, None, 2), slice(1, None, 2)):
        values, base = sampled_shap(
            term.predictor, x, references[half], batch.orders[half], origin, batch.threads
        )
        # Against the whole population, each feature's values average to 0. What they average to
        # here is the error of having few references, so it goes into the base value.
        if batch.is_ample:
            mean = np.average(values, axis=0, weights=batch.weight)
            values, base = values - mean, base + mean.sum(axis=0)
        halves.append((values, base))
    (first, first_base), (second, second_base) = halves
    return Attribution((first + second) / 2, (first_base + second_base) / 2, (first - second) / 2)
