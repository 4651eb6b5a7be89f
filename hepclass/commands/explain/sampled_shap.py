"""SHAP values of any predictor, from random orders of its features.

An unknown feature takes its value from a reference event. Starting at the reference, the features
change to the event's values one by one, and each is credited with the change in the margin
(Štrumbelj and Kononenko, Knowl. Inf. Syst. 41 (2014) 647). Each order is also walked backwards,
which is exact where features interact in pairs (Mitchell et al., JMLR 23 (2022) 43).
"""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints, blocks
from hepclass.engine.executor import thread_map
from hepclass.predictors.base import Predictor

_BLOCK_VALUES = 1 << 18


def sampled_shap(
    predictor: Predictor,
    x: Floats32,
    references: Floats32,
    orders: Sequence[Ints],
    origin: Ints,
    threads: int = 1,
) -> tuple[Floats, Floats]:
    """The values as events by features by outputs, and the base value of each output.

    Each reference has its order of the features. Column i of `x` belongs to feature `origin[i]`.
    """
    values = np.zeros((len(x), len(orders[0]), predictor.n_outputs))
    used = [order[np.isin(order, origin)] for order in orders]
    steps = np.arange(len(used[0]) + 1)[:, None]
    known = [np.argsort(order)[np.searchsorted(np.sort(order), origin)] < steps for order in used]

    def fill(rows: slice) -> None:
        for reference, order, first in zip(references, used, known, strict=True):
            mixed = np.where(np.stack([first, ~first]), x[rows, None, None], reference)
            margins = predictor.margins(mixed.reshape(-1, x.shape[1]))
            changes = np.diff(margins.reshape(*mixed.shape[:3], -1), axis=2)
            values[rows, order] += changes[:, 0] - changes[:, 1]

    size = min(_BLOCK_VALUES // (2 * known[0].size), len(x) // threads)
    thread_map(fill, blocks(len(x), max(1, size)), threads)
    return values / (2 * len(references)), predictor.margins(references).mean(axis=0)
