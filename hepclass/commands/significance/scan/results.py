"""The results against the parameters: cross-sections, excluded ranges and the global p."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.arrays import Floats, ratio
from hepclass.commands.significance.scan_summary import Exclusion, ScannedSignal, ScanResult
from hepclass.commands.significance.summary import Hypothesis
from hepclass.config.points import Point
from hepclass.stats.tails import p_from_z
from hepclass.stats.trials import Trials

_EVIDENCE = 3.0


def height(result: Hypothesis) -> list[float]:
    """The point where this is largest is the scan's headline."""
    return list(np.nan_to_num([result.observed_z or 0.0, result.expected_z], nan=-1))


def scan_result(
    points: dict[str, ScannedSignal],
    results: Mapping[str, Hypothesis],
    tested: Sequence[str],
    correlation: Floats | None,
    seed: int,
    *,
    on_mu: bool = True,
) -> ScanResult:
    """`correlation` is between the points that are `tested`: those whose fit succeeded."""
    axes = _axes(list(points.values()))
    unblinded = any(each.observed_z is not None for each in results.values())
    headline = max(results, key=lambda name: height(results[name]))
    found: dict[str, Any] = {"trials_factor": math.nan, "expected_global_z": math.nan}
    if correlation is not None:
        trials = Trials(correlation, seed)
        best = max(results[name].expected_z for name in tested)
        found["trials_factor"] = trials.global_p(_EVIDENCE).p / p_from_z(_EVIDENCE)
        found["expected_global_z"] = trials.global_p(best).z if on_mu else math.nan
        if (z := results[headline].observed_z) is not None and not math.isnan(z):
            keys = ("global_p", "global_z", "global_method")
            found |= dict(zip(keys, trials.global_p(z), strict=True))
    scale = 1.0 if on_mu else math.nan  # A limit on the yield excludes no theory.
    expected = [scale * each.expected_limits[2] for each in points.values()]
    observed = [scale * (each.observed_limit or math.nan) for each in points.values()]
    rows = [] if correlation is None else correlation.round(4).tolist()
    return ScanResult(
        axes=axes,
        points=points,
        limit_on="mu" if on_mu else "signal_yield",
        headline=headline,
        expected_excluded=_exclusion(points, axes, expected),
        excluded=_exclusion(points, axes, observed) if unblinded else None,
        correlation=dict(zip(tested, rows, strict=True)),
        **found,
    )


def scanned_signal(
    analysis: Analysis, point: Point, result: Hypothesis, cut_efficiency: float
) -> ScannedSignal:
    data, limit = analysis.config.data, result.limit
    # Samples of one luminosity are processes that add up. Others are periods of the same process.
    periods: dict[float, float] = defaultdict(float)
    for own in (data.samples[name] for name in point.samples):
        periods[own.luminosity or data.luminosity or 1.0] += own.cross_section or math.nan
    produced = sum(luminosity * each for luminosity, each in periods.items())
    selected = sum(analysis.split.samples[name].sum_weights for name in point.samples)
    known, seen = not math.isnan(produced), result.observed_limit
    return ScannedSignal(
        parameters=point.values,
        trained=point.trained,
        cross_section=produced / sum(periods) if known else None,
        selection_efficiency=selected / produced if known else None,
        cut_efficiency=cut_efficiency,
        expected_limits=limit.bands if limit else [math.nan] * 5,
        observed_limit=seen.limit if seen else None,
        limit_method=limit.method if limit else None,
    )


def _axes(points: Sequence[ScannedSignal]) -> list[str]:
    names = list(points[0].parameters)
    values = np.array([list(each.parameters.values()) for each in points])
    spread = np.ptp(values, axis=0)
    if np.linalg.matrix_rank(ratio(values - values[0], spread), tol=1e-6) > 1:
        return names
    return [names[int(np.argmax(spread > 0))]]


def _exclusion(
    points: Mapping[str, ScannedSignal], axes: Sequence[str], limits: Sequence[float]
) -> Exclusion:
    names = [name for name, limit in zip(points, limits, strict=True) if limit < 1]
    x = [each.parameters[axes[0]] for each in points.values()]
    return Exclusion(points=names, ranges=[] if axes[1:] else excluded_ranges(x, limits))


def excluded_ranges(x: Sequence[float], limits: Sequence[float]) -> list[tuple[float, float]]:
    """Where the limit is below 1. A range ends at the last point that has a limit.

    >>> excluded_ranges([1, 2, 3, 4, 5], [0.1, 0.5, 2, math.nan, 0.3])
    [(1.0, 2.5), (5.0, 5.0)]
    """

    def end(inside: int, beyond: int) -> float:
        if not (0 <= beyond < len(x) and 1 <= limits[beyond] < math.inf and limits[inside] > 0):
            return float(x[inside])
        share = math.log(limits[inside]) / math.log(limits[inside] / limits[beyond])
        return x[inside] + share * (x[beyond] - x[inside])

    runs = (list(run) for below, run in groupby(range(len(x)), lambda i: limits[i] < 1) if below)
    return [(end(run[0], run[0] - 1), end(run[-1], run[-1] + 1)) for run in runs]
