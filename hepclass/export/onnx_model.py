"""Each fold's scorer as an ONNX graph."""

import json
from collections.abc import Callable
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Floats
from hepclass.export.exported_model import ExportContent, ExportedModel, UnsupportedError
from hepclass.export.onnx_graph import Graph, Tensor
from hepclass.predictors import steps
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import Blend, LogOdds, Mixture, PerBin, Pipeline
from hepclass.predictors.decorrelation import GridDecorrelation
from hepclass.predictors.discriminant import Discriminant
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.network import Network
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Trees

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "silu": "Sigmoid"}


def contents(exported: ExportedModel) -> list[ExportContent]:
    metadata = {
        "features": json.dumps(exported.recipe.recipe.inputs),
        "classes": json.dumps(exported.model.classes),
    }
    return [
        ExportContent(
            _graph(exported, scorer).serialised(exported.name, metadata | {"fold": str(index)}),
            "the output `score`",
        )
        for index, scorer in enumerate(exported.model.folds)
    ]


def _graph(exported: ExportedModel, scorer: FoldScorer) -> Graph:
    graph = Graph()
    x = graph.input("features", np.float32, len(exported.inputs))
    x = _without_sentinels(x, exported.sentinel_table)
    infinite = x.compare("IsInf").cast(np.float32).op("ReduceMax", axes=[1]).compare("Greater", 0)
    classes = None
    if isinstance(mixture := scorer.predictor, Mixture):
        z = _margins(mixture.predictor, x) * mixture.scale + mixture.offsets
        classes = (z - _log_sum_exp(z)).op("Exp").replaced(infinite, np.nan)
        z += np.log(mixture.shares)
        sides = (z.columns(np.flatnonzero(side)) for side in (mixture.signal, ~mixture.signal))
        raw = _log_sum_exp(next(sides)) - _log_sum_exp(next(sides))
    else:
        raw = _margins(scorer.predictor, x)
    margin = (raw * scorer.slope + scorer.intercept).replaced(infinite, np.nan).columns(0)
    if scorer.decorrelation is not None:
        shape = [scorer.n_spectators] if scorer.n_spectators > 1 else []
        spectator = graph.input("spectator", np.float64, *shape)
        spectator = _without_sentinels(spectator, exported.spectator_sentinels)
        margin = _decorrelated(scorer.decorrelation.grid, margin, spectator)
    graph.output("score", (margin.op("Neg").op("Exp") + 1).op("Reciprocal"))
    if scorer.decorrelation is None:
        graph.output("log_ratio", margin)
    if classes is not None:
        graph.output("class_scores", classes, scorer.n_classes)
    return graph


def _without_sentinels(x: Tensor, sentinels: NDArray[Any]) -> Tensor:
    for sentinel in sentinels:
        x = x.replaced(x.compare("Equal", sentinel), np.nan)
    return x


def _log_sum_exp(z: Tensor) -> Tensor:
    return z.op("ReduceLogSumExp", axes=[1])


def _margins(predictor: Predictor, x: Tensor) -> Tensor:
    """Events by outputs, in float64."""
    match predictor:
        case Pipeline():
            return _margins(predictor.predictor, reduce(_transformed, predictor.steps, x))
        case LogOdds():
            p = _margins(predictor.predictor, x).clipped(0, 1)
            complement = p.op("Neg") + 1 + predictor.floor if predictor.n_outputs == 1 else 1
            return ((p + predictor.floor) / complement).op("Log")
        case Blend():
            pairs = zip(predictor.members, predictor.weights, strict=True)
            weighted = [_margins(member, x) * float(weight) for member, weight in pairs]
            return reduce(add, weighted)
        case PerBin():
            return _per_bin(predictor, x)
        case Trees():
            return _trees(predictor, x)
        case Network():
            return _network(predictor, x)
        case Discriminant():
            raise UnsupportedError("a discriminant's layer is not supported. Use --format cpp.")
        case KernelMachine():
            raise UnsupportedError("support vector machines are not supported. Use --format cpp.")
    raise UnsupportedError("nearest neighbours need the training events. Use `hepclass apply`.")


def _network(network: Network, x: Tensor) -> Tensor:
    *hidden, last = network.layers
    for layer in hidden:
        summed = x @ layer.weights + layer.bias
        x = summed.op(_ACTIVATIONS[network.activation])
        x = x * summed if network.activation == "silu" else x
    return x.cast(np.float64) @ last.weights + last.bias


def _trees(trees: Trees, x: Tensor) -> Tensor:
    members = [trees.tree(index) for index in range(trees.n_trees)]
    tree = np.repeat(np.arange(trees.n_trees), np.diff(trees.starts))
    node, split = np.arange(len(tree)) - trees.starts[tree], trees.feature >= 0
    parts = _coarse_and_fine(trees)
    # A leaf needs an entry even if it adds nothing; its other zeros are left out.
    listed = (parts != 0) | (np.arange(parts.shape[1]) == 0)
    leaf, output = np.nonzero(listed & ~split[:, None])
    total = x.graph.apply(
        "TreeEnsembleRegressor",
        [x],
        np.float32,
        domain="ai.onnx.ml",
        n_targets=parts.shape[1],
        nodes_treeids=tree.tolist(),
        nodes_nodeids=node.tolist(),
        nodes_modes=np.where(split, "BRANCH_LT", "LEAF").tolist(),
        nodes_featureids=trees.feature.clip(0).tolist(),
        nodes_values=trees.threshold.tolist(),
        nodes_missing_value_tracks_true=trees.missing_left.astype(int).tolist(),
        nodes_truenodeids=np.concatenate([each.left for each in members]).clip(0).tolist(),
        nodes_falsenodeids=np.concatenate([each.right for each in members]).clip(0).tolist(),
        target_treeids=tree[leaf].tolist(),
        target_nodeids=node[leaf].tolist(),
        target_ids=output.tolist(),
        target_weights=parts[leaf, output].tolist(),
    ).cast(np.float64)
    coarse = np.arange(trees.n_outputs)
    return total.columns(coarse) + total.columns(coarse + trees.n_outputs) + trees.base


def _coarse_and_fine(trees: Trees) -> Floats:
    """Each leaf value as a coarse and a fine part, since ONNX sums trees in float32.

    Sums of the first part are exact and the second part is tiny, so together they keep about twelve
    digits. A vote near 1 and a steep decorrelation table need more than float32's seven.
    """
    largest_sum = np.maximum.reduceat(np.abs(trees.value).max(axis=1), trees.starts[:-1]).sum()
    grid = 2.0 ** (np.frexp(largest_sum)[1] - 23)
    coarse = np.round(trees.value / grid) * grid
    return np.hstack([coarse, trees.value - coarse])


def _transformed(x: Tensor, step: Step) -> Tensor:
    match step:
        case steps.Select():
            return x.columns(step.columns)
        case steps.Standardise():
            return (x - step.mean) / step.scale
        case steps.Gaussianise():
            return _gaussianised(step, x)
        case steps.Impute():
            missing = x.is_nan()
            filled = x.replaced(missing, step.fill)
            return (
                filled.concatenated(missing.columns(step.flagged)) if len(step.flagged) else filled
            )
        case steps.OneHot():
            indicators = x.columns(step.columns).compare("Equal", step.categories)
            return x.columns(step.passed).concatenated(indicators)
        case steps.Polynomial():
            factors = [x.columns(columns.clip(0)) for columns in step.terms.T]
            ones = [x.graph.constant(columns < 0) for columns in step.terms.T]
            return reduce(mul, [f.replaced(one, 1) for f, one in zip(factors, ones, strict=True)])
    raise UnsupportedError(f"the preprocessing step {type(step).__name__} is not supported.")


def _search_sorted(
    edge: Callable[[Tensor], Tensor], x: Tensor, first: Tensor, count: int
) -> Tensor:
    """By bisection, the last of `count` indices from `first` with edge ≤ x; else `first`."""
    found, last = first, first + (count - 1)
    for bit in reversed(range((count - 1).bit_length())):
        trial = found + (1 << bit)
        trial = trial.replaced(trial.compare("Greater", last), last)
        found = found.replaced(edge(trial).compare("LessOrEqual", x), trial)
    return found


def _gaussianised(step: steps.Gaussianise, x: Tensor) -> Tensor:
    knots, values, slopes = (
        x.graph.constant(table.ravel()) for table in (step.knots, step.values, step.slopes)
    )
    count = step.knots.shape[1]
    clipped = x.clipped(step.knots[:, 0], step.knots[:, -1])
    first = x.graph.constant(np.arange(step.n_inputs) * count, np.int64)
    knot = _search_sorted(knots.__getitem__, clipped, first, count)
    return values[knot] + (clipped - knots[knot]) * slopes[knot]


def _per_bin(bins: PerBin, x: Tensor) -> Tensor:
    value, parts = x.columns([bins.column]), zip(bins.members, bins.slopes, strict=True)
    margins = x.graph.constant(np.nan, np.float64)
    for place, (member, slope) in enumerate(parts):
        own = _margins(member, x) * slope + bins.intercepts[place]
        margins = margins.replaced(value.compare("GreaterOrEqual", bins.edges[place]), own)
    return margins.replaced(value.compare("GreaterOrEqual", bins.edges[-1]), np.nan)


def _corners(table: GridDecorrelation, spectator: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The nodes of the grid around each event, with their shares."""
    constant = spectator.graph.constant
    corners = [(constant(0, np.int64), constant(1, np.float64))]
    for axis, own in enumerate(table.axes):
        value = spectator.columns(axis) if len(table.axes) > 1 else spectator
        knots, widths = constant(own), constant(np.append(np.diff(own), 1))
        missing, clipped = value.is_nan(), value.clipped(own[0], own[-1])
        below = _search_sorted(knots.__getitem__, clipped, constant(0, np.int64), len(own))
        fraction = ((clipped - knots[below]) / widths[below]).replaced(missing, 0)
        ends = [
            (below.replaced(missing, len(own)), fraction.op("Neg") + 1),
            (below + 1, fraction),
        ]
        corners = [
            (node * (len(own) + 1) + end, share * part)
            for end, part in ends
            for node, share in corners
        ]
    return corners


def _decorrelated(table: GridDecorrelation, margin: Tensor, spectator: Tensor) -> Tensor:
    constant, n_levels = margin.graph.constant, len(table.levels)
    quantiles, levels = constant(table.quantiles.ravel()), constant(table.levels)
    corners = [(node * n_levels, share) for node, share in _corners(table, spectator)]
    first = constant(0, np.int64)

    def quantile(level: Tensor) -> Tensor:
        return reduce(add, [quantiles[row + level] * share for row, share in corners])

    lower = _search_sorted(quantile, margin, first, n_levels)
    upper = (lower + 1).clipped(0, n_levels - 1)
    start = quantile(lower)
    run = quantile(upper) - start
    in_tail = run.compare("LessOrEqual", 0).compare("Or", margin.compare("Less", start))
    slope = ((levels[upper] - levels[lower]) / run).replaced(in_tail, 1)
    return levels[lower] + slope * (margin - start)
