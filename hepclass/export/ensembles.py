"""A fold's scorer as sums of plain trees on the features, for TMVA and XGBoost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.export.exported_model import ExportedModel, UnsupportedError
from hepclass.export.splits import plain_tree, raw_splits, with_sentinels
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import Blend, LogOdds, Mixture, Pipeline
from hepclass.predictors.discriminant import Discriminant
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Tree, Trees

MOST_ADDED_NODES = 2_000_000


class Term(NamedTuple):
    """A part of a blend, with all the preprocessing that leads to it."""

    steps: tuple[Step, ...]
    predictor: Predictor
    weight: float


def terms(predictor: Predictor, steps: tuple[Step, ...] = (), weight: float = 1) -> Iterator[Term]:
    """A predictor as a weighted sum of terms, with blends and pipelines unpacked."""
    match predictor:
        case Pipeline():
            yield from terms(predictor.predictor, steps + predictor.steps, weight)
        case Blend():
            for member, share in zip(predictor.members, predictor.weights, strict=True):
                yield from terms(member, steps, weight * float(share))
        case _:
            yield Term(steps, predictor, weight)


@dataclass(frozen=True)
class Ensemble:
    """For each output, equally many trees with one value per node.

    With `votes`, the sums are shares of a vote. Otherwise they are margins, whose sigmoid is the
    score or whose softmax is the class scores.
    """

    trees: list[list[Tree]]
    votes: bool
    formula: str | None
    """The score from `output`, the votes or class scores. None if the sigmoid is the score."""

    def in_rounds(self) -> Iterator[tuple[int, Tree]]:
        """(output, tree) pairs, one boosting round after another, as both libraries store them."""
        for trees in zip(*self.trees, strict=True):
            yield from enumerate(trees)


def ensemble(exported: ExportedModel, scorer: FoldScorer, *, nan: bool) -> Ensemble:
    if scorer.decorrelation is not None:
        raise UnsupportedError("it cannot hold the decorrelation. Use --format cpp or onnx.")
    if isinstance(scorer.predictor, Discriminant):
        raise UnsupportedError("it cannot hold a discriminant's layer. Use --format cpp.")
    if exported.model.per_bin:
        raise UnsupportedError("it cannot hold a model for each bin. Use --format cpp or onnx.")
    mixture = scorer.predictor if isinstance(scorer.predictor, Mixture) else None
    parts = list(terms(mixture.predictor if mixture else scorer.predictor))
    steps, only, weight = parts[0]
    if len(parts) == 1 and isinstance(only, LogOdds):
        votes = list(terms(only.predictor, steps))
        trees = _plain_trees(exported, votes, np.zeros(only.n_outputs), nan=nan)
        return Ensemble(trees, True, _vote_formula(scorer, only, weight))
    scale, shift = (
        (mixture.scale, mixture.offsets) if mixture else (scorer.slope, [scorer.intercept])
    )
    scaled = [part._replace(weight=part.weight * scale) for part in parts]
    trees = _plain_trees(exported, scaled, np.array(shift), nan=nan)
    if mixture is None:
        return Ensemble(trees, False, None)
    likelihoods = [f"{share} * output[{index}]" for index, share in enumerate(mixture.shares)]
    return Ensemble(trees, False, _calibrated(scorer, _ratio(mixture, likelihoods)))


def _plain_trees(
    exported: ExportedModel, parts: Sequence[Term], shift: Floats, *, nan: bool
) -> list[list[Tree]]:
    sentinels = {
        index: exported.finite_sentinels[index].tolist() for index in exported.sometimes_missing
    }
    spare = MOST_ADDED_NODES
    outputs: list[list[Tree]] = [[] for _ in shift]
    for steps, trees, weight in parts:
        if not isinstance(trees, Trees):
            raise UnsupportedError(
                "that format holds only a sum of trees. Try --format cpp or onnx."
            )
        shift = shift + weight * trees.base
        for tree in map(trees.tree, range(trees.n_trees)):
            splits = {
                node: with_sentinels(split, sentinels)
                for node, split in raw_splits(tree, steps).items()
            }
            plain = plain_tree(tree, splits, nan=nan, most_nodes=len(tree.left) + spare)
            spare -= len(plain.left) - len(tree.left)
            for output in np.flatnonzero(plain.value.any(axis=0)):
                outputs[output].append(replace(plain, value=weight * plain.value[:, output]))
    rounds = max(map(len, outputs)) or 1
    for own, constant in zip(outputs, shift, strict=True):
        own.extend([_zero_tree()] * (rounds - len(own)))
        own[0] = replace(own[0], value=own[0].value + constant)
    return outputs


def _zero_tree() -> Tree:
    none = np.array([-1])
    return Tree(none, np.zeros(1, np.float32), np.zeros(1, bool), none, none, np.zeros(1))


def _vote_formula(scorer: FoldScorer, link: LogOdds, weight: float) -> str:
    def clipped(output: str) -> str:
        return f"min(max({output}, 0.0), 1.0)"

    if not isinstance(mixture := scorer.predictor, Mixture):
        odds = f"({clipped('output')} + {link.floor}) / ({1 + link.floor} - {clipped('output')})"
        return _calibrated(replace(scorer, slope=scorer.slope * weight), odds)
    power = mixture.scale * weight
    likelihoods = [
        f"{share * exp(offset)} * pow({clipped(f'output[{index}]')} + {link.floor}, {power})"
        for index, (share, offset) in enumerate(zip(mixture.shares, mixture.offsets, strict=True))
    ]
    return _calibrated(scorer, _ratio(mixture, likelihoods))


def _ratio(mixture: Mixture, likelihoods: Sequence[str]) -> str:
    signal, background = (
        " + ".join(likelihoods[index] for index in np.flatnonzero(side).tolist())
        for side in (mixture.signal, ~mixture.signal)
    )
    return f"({signal}) / ({background})"


def _calibrated(scorer: FoldScorer, odds: str) -> str:
    """The formula of the score. It is valid in C++, and in Python after `from math import *`."""
    return f"1 / (1 + exp({-scorer.intercept} - {scorer.slope} * log({odds})))"
