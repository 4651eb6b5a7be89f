"""Features, and groups of correlated ones, in the order of their mean |SHAP value|."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from hepclass.arrays import Bools, Floats32, Ints
from hepclass.commands.explain.summary import FeatureGroup, MeanShap
from hepclass.commands.explain.values import Explained
from hepclass.metrics.inputs import correlations
from hepclass.metrics.ranking import rank
from hepclass.metrics.weights import error_of_sum

_FEWEST_CORRELATED_EVENTS = 20


def ranking(
    explained: Explained, names: Sequence[str], *, output: int = 0, where: Bools | bool = True
) -> dict[str, MeanShap]:
    means = [_mean_size(explained, [column], output, where) for column in range(len(names))]
    return dict(sorted(zip(names, means, strict=True), key=lambda each: -each[1].mean_abs))


def _mean_size(
    explained: Explained, columns: list[int] | Bools, output: int = 0, where: Bools | bool = True
) -> MeanShap:
    shap = explained.shap
    values, noise = (each[:, columns, output].sum(axis=1) for each in (shap.values, shap.noise))
    size, weight, signal = np.abs(values), explained.balanced(where), explained.signal
    of_signal, of_background = (explained.balanced(where & s) @ size for s in (signal, ~signal))
    deviation = size - np.where(signal, of_signal, of_background)
    return MeanShap(
        mean_abs=weight @ size,
        error=math.hypot(
            error_of_sum(weight * deviation, explained.event),
            # The events of one fold share their references.
            error_of_sum(weight * np.sign(values) * noise, explained.fold),
        ),
        signal=of_signal,
        background=of_background,
    )


def grouped(explained: Explained, names: Sequence[str], threshold: float) -> list[FeatureGroup]:
    label = _clusters(explained, threshold)
    strongest = np.argsort(-(explained.balanced() @ np.abs(explained.values)), kind="stable")
    groups = [
        FeatureGroup(
            features=[names[at] for at in strongest if label[at] == group],
            **dict(_mean_size(explained, label == group)),
        )
        for group in np.unique(label)
    ]
    return sorted(groups, key=lambda group: -group.mean_abs)


def _clusters(explained: Explained, threshold: float) -> Ints:
    """Correlations are taken within signal and within background.

    In their mixture, any two features that separate well would seem correlated.
    """
    if (width := explained.x.shape[1]) == 1:
        return np.zeros(1, np.intp)
    total, count = np.zeros((2, width, width))
    for side in (explained.signal, ~explained.signal):
        x, weight = explained.x[side], explained.weight[side]
        if len(x) >= _FEWEST_CORRELATED_EVENTS:
            found = correlations(np.column_stack([percentiles(each) for each in x.T]), weight)
            known = np.isfinite(x).astype(np.float64)
            measured = np.isfinite(found) & (known.T @ known >= _FEWEST_CORRELATED_EVENTS)
            total += np.where(measured, np.abs(found), 0)
            count += measured
    distance = (1 - total / count.clip(min=1))[np.triu_indices(width, 1)]
    return np.asarray(fcluster(linkage(distance, "complete"), 1 - threshold + 1e-9, "distance"))


def percentiles(values: Floats32) -> Floats32:
    """The share of the events below each value, with ties counting half. NaN stays NaN.

    >>> percentiles(np.float32([5, np.nan, 1])).tolist()
    [0.75, nan, 0.25]
    """
    shares = np.full(len(values), np.nan, np.float32)
    if (known := np.isfinite(values)).any():
        own = values[known].astype(np.float64)
        shares[known] = 1 - rank(own, np.ones(len(own))).share_above(own)
    return shares
