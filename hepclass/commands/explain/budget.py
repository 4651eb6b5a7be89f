"""How many events and references a model can afford. Nothing is timed, so the result repeats."""

from typing import NamedTuple

import numpy as np

from hepclass.commands.explain.attribution import column_terms, is_linear
from hepclass.config.explain import ExplainSettings
from hepclass.export.ensembles import Term, terms
from hepclass.predictors.base import Predictor
from hepclass.predictors.composite import LogOdds, Mixture, PerBin
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.neighbours import Neighbours
from hepclass.predictors.network import Network
from hepclass.predictors.origins import origins
from hepclass.predictors.trees import Trees

# All costs are rough nanoseconds on one core.
_BUDGET = 3e9
_PER_NODE = 1.5
_EVENTS = (30, 5000)
_REFERENCES = (4, 32)
# References are given up before the events fall below this.
_AMPLE_EVENTS = 300


class Budget(NamedTuple):
    events: int
    references: int
    exact: bool
    """Whether no term of the margin needs the references."""
    recounted: bool
    """Whether some trees have no covers."""


def budget_for(predictor: Predictor, settings: ExplainSettings) -> Budget:
    explained = _terms(predictor)
    if isinstance(predictor, Mixture):  # Each class is explained too.
        explained += _terms(predictor.predictor)
    trees = [term.predictor for term in explained if isinstance(term.predictor, Trees)]
    per_event = _PER_NODE * sum(len(each.feature) for each in trees)
    per_reference = sum(
        2 * (len(set(origins(steps, predictor.n_inputs))) + 1) * _scoring_cost(inner)
        for steps, inner, _ in explained
        if not (isinstance(inner, Trees) or is_linear(inner))
    )
    references = int(np.clip(_BUDGET / _AMPLE_EVENTS / max(per_reference, 1), *_REFERENCES))
    references = settings.references or references - references % 2
    events = int(np.clip(_BUDGET / (1 + per_event + references * per_reference), *_EVENTS))
    recounted = any(not len(each.cover) for each in trees)
    return Budget(settings.events or events, references, not per_reference, recounted)


def _terms(predictor: Predictor) -> list[Term]:
    if isinstance(predictor, PerBin):
        predictor = max(predictor.members, key=_scoring_cost)
    return list(column_terms(predictor))


def _scoring_cost(predictor: Predictor) -> float:
    return sum(
        5.0 * sum(step.n_outputs for step in steps) + inner.n_inputs + _own_cost(inner)
        for steps, inner, _ in terms(predictor)
    )


def _own_cost(predictor: Predictor) -> float:
    match predictor:
        case Trees():
            splits = len(predictor.feature) / predictor.n_trees / 2
            each = 0.5 * predictor.n_outputs + min(splits, 255) / 100 + 5 * np.log1p(splits / 255)
            return float(3 * predictor.width + predictor.n_trees * each)
        case Network():
            return sum(layer.weights.size / 40 + len(layer.bias) / 3 for layer in predictor.layers)
        case KernelMachine():
            return len(predictor.vectors) * (4 + predictor.n_inputs / 8)
        case Neighbours():
            return len(predictor.points) * (2 + predictor.n_inputs / 30) + 150 * predictor.k
        case LogOdds() | Mixture():
            return 20 * predictor.predictor.n_outputs + _scoring_cost(predictor.predictor)
        case PerBin():
            return max(map(_scoring_cost, predictor.members))
    raise TypeError(f"no cost is known for {type(predictor).__name__}")
