"""Moving preprocessing into the trees, for formats that hold nothing but trees."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from hepclass.export.exported_model import UnsupportedError
from hepclass.predictors import steps
from hepclass.predictors.base import Step
from hepclass.predictors.trees import Tree

LOWEST = float(np.finfo(np.float32).min)
# Programs built with -ffast-math treat anything smaller as zero.
TINY = float(np.finfo(np.float32).tiny)


class Split(NamedTuple):
    """A test of one feature. The side that events go to changes at each of the sorted `cuts`."""

    feature: int
    cuts: tuple[float, ...]
    starts_left: bool
    missing_left: bool

    def goes_left(self, value: float) -> bool:
        return self.starts_left != bool(bisect_right(self.cuts, value) % 2)

    def sending(self, value: float, *, left: bool) -> "Split":
        """The same, except that exactly this value goes to the given side."""
        if self.goes_left(value) == left:
            return self
        with np.errstate(over="ignore"):
            above = float(np.nextafter(np.float32(value), np.float32(inf))) if value else TINY
        return self._replace(cuts=tuple(sorted(set(self.cuts) ^ {value, above})))


@lru_cache(maxsize=2**14)
def _unscaled(cut: float, mean: float, scale: float) -> float:
    """The least x for which (x − mean) / scale ≥ cut, with every step rounded to float32."""
    if (mean, scale) == (0, 1) or not isfinite(cut):
        return cut
    guess, margin = cut * scale + mean, 1e-5 * (abs(cut * scale) + abs(mean)) + TINY
    low, high = (np.float32(np.clip(guess + each, LOWEST, -LOWEST)) for each in (-margin, margin))
    with np.errstate(over="ignore"):
        while low < (middle := low / 2 + high / 2) < high:
            passes = (middle - np.float32(mean)) / np.float32(scale) >= np.float32(cut)
            low, high = (low, middle) if passes else (middle, high)
    return float(high)


def _before(step: Step, split: Split) -> Split:
    """The split on a step's input that is equivalent to `split` on its output."""
    at = split.feature
    match step:
        case steps.Select():
            return split._replace(feature=int(step.columns[at]))
        case steps.Impute() if at < step.n_inputs:
            return split._replace(missing_left=split.goes_left(float(step.fill[at])))
        case steps.Impute():
            flagged = int(step.flagged[at - step.n_inputs])
            return Split(flagged, (), split.goes_left(0), split.goes_left(1))
        case steps.Standardise():
            scaling = float(step.mean[at]), float(step.scale[at])
            return split._replace(cuts=tuple(_unscaled(cut, *scaling) for cut in split.cuts))
        case steps.Polynomial() if step.terms.shape[1] == 1:
            if (column := int(step.terms[at, 0])) >= 0:
                return split._replace(feature=column)
            return Split(0, (), split.goes_left(1), split.goes_left(1))
        case steps.OneHot():
            indicator = at - (step.n_outputs - len(step.columns))
            if indicator < 0:
                return split._replace(feature=int(step.passed[at]))
            others = Split(int(step.columns[indicator]), (), split.goes_left(0), split.goes_left(0))
            return others.sending(float(step.categories[indicator]), left=split.goes_left(1))
    raise UnsupportedError("its trees work on transformed features. Use --format cpp or onnx.")


def raw_splits(tree: Tree, preprocessing: Sequence[Step]) -> dict[int, Split]:
    """The splits by node, as tests of the features before preprocessing."""
    nodes = zip(
        tree.feature.tolist(), tree.threshold.tolist(), tree.missing_left.tolist(), strict=True
    )
    splits = {}
    for node, (feature, threshold, missing_left) in enumerate(nodes):
        if feature >= 0:
            splits[node] = Split(feature, (threshold,), True, missing_left)
            for step in reversed(preprocessing):
                splits[node] = _before(step, splits[node])
    return splits


def with_sentinels(split: Split, sentinels: Mapping[int, Iterable[float]]) -> Split:
    for sentinel in sentinels.get(split.feature, ()):
        split = split.sending(sentinel, left=split.missing_left)
    return split


class _Range(NamedTuple):
    """The values of a feature that can reach a node: low ≤ x < high, and perhaps NaN."""

    low: float
    high: float
    nan: bool


def _divide(split: Split, reach: _Range) -> bool | tuple[float, bool]:
    """The next threshold and whether NaN goes left; or, if all go one way, whether it is left."""
    if reach.low >= reach.high:
        return split.missing_left
    left = split.goes_left(reach.low)
    cuts = split.cuts[bisect_right(split.cuts, reach.low) : bisect_left(split.cuts, reach.high)]
    if cuts:
        return cuts[0], left == split.missing_left
    return (reach.low, True) if reach.nan and left != split.missing_left else left


def plain_tree(tree: Tree, splits: Mapping[int, Split], *, nan: bool, most_nodes: int) -> Tree:
    """The tree with one threshold in each node, in breadth-first order.

    A split with several cuts needs copies of the branches below it. Each copy is pruned to what
    its events can reach. `nan` says whether the format can be given NaN at all.
    """
    everything, left, right = _Range(LOWEST, inf, nan), tree.left.tolist(), tree.right.tolist()
    rows: list[tuple[int, float, bool, int, int]] = []
    queue: deque[tuple[int, dict[int, _Range]]] = deque([(0, {})])
    while queue:
        node, ranges = queue.popleft()
        if split := splits.get(node):
            reach = ranges.get(split.feature, everything)
            division = _divide(split, reach)
            if isinstance(division, bool):
                queue.appendleft((left[node] if division else right[node], ranges))
                continue
            cut, nan_left = division
            rows.append((split.feature, cut, nan_left, len(rows) + len(queue) + 1, node))
            below = _Range(reach.low, cut, reach.nan and nan_left)
            above = _Range(cut, reach.high, reach.nan and not nan_left)
            queue.extend((node, ranges | {split.feature: side}) for side in (below, above))
        else:
            rows.append((-1, 0.0, False, -1, node))
        if len(rows) > most_nodes:
            raise UnsupportedError(
                "building its sentinels and categories into the trees would make them too large. "
                "Use --format cpp or onnx, or for xgboost --missing-as nan."
            )
    feature, threshold, missing_left, first, origin = map(np.array, zip(*rows, strict=True))
    second = np.where(first < 0, -1, first + 1)
    # Covers no longer add up once a branch is copied or pruned.
    cover = tree.cover if np.array_equal(origin, np.arange(len(left))) else None
    cuts = threshold.astype(np.float32)
    return Tree(feature, cuts, missing_left, first, second, tree.value[origin], cover)
