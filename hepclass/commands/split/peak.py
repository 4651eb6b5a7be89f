"""Before a `peak` analysis is split: its window, its sidebands' cut, and its safe features."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.peak_regions import PeakRegions, shaping_variables
from hepclass.arrays import Bools, Floats
from hepclass.config.model_base import matching
from hepclass.config.peak import PeakSettings
from hepclass.data.recipes import Recipes
from hepclass.data.selection import Selector, selected_chunks
from hepclass.data.sources import Source
from hepclass.data.tally import StreamSubsample
from hepclass.errors import InputError
from hepclass.stats.peaks.mass_dependence import (
    FEWEST_ROWS,
    Dependency,
    MassSample,
    following_features,
    hottest_window,
    rough_score,
)
from hepclass.stats.peaks.simulation import core, default_window, tail_ends

_FEWEST_EVENTS = 20


def settle_peak(
    analysis: Analysis,
    peak: PeakSettings,
    recipes: Recipes,
    sources: Mapping[str, Sequence[Source]],
) -> tuple[Recipes, PeakRegions]:
    """The recipes with the cut of the sideband samples. They depend on no blind row."""
    data, names = analysis.config.data, list(recipes.common.features)
    unread = recipes.common.spectators.keys() - {*names, peak.observable}
    names += (spectators := [n for n in shaping_variables(analysis.config) if n in unread])

    def read(samples: list[str], wanted: Callable[[Floats], Bools]) -> tuple[MassSample, Floats]:
        """An even share of the rows, in random order, and their weights."""
        kept = StreamSubsample(2 + len(names))
        for name in samples:
            selector = Selector(recipes.by_sample[name], weights=data.weight_factors(name))
            for chunk in selected_chunks(data, name, sources[name], selector, analysis.executor):
                rows = np.flatnonzero(wanted(mass := chunk.spectators[peak.observable]))
                if not data.samples[name].simulated:  # One row an event, for independent tests.
                    rows = rows[np.sort(np.unique(chunk.identity[rows], return_index=True)[1])]
                own = (each.astype(np.float32) for each in (mass, chunk.weight))
                more = (chunk.spectators[each].astype(np.float32) for each in spectators)
                kept.add([*own, *chunk.feature_columns, *more], rows)
        matrix = np.random.default_rng(0).permutation(kept.matrix()).astype(np.float64)
        return MassSample(matrix[:, 2:], matrix[:, 0]), matrix[:, 1]

    made = [name for name, own in data.samples.items() if own.from_data]
    every = [name for name, own in data.samples.items() if own.role == "signal"]
    signals = [
        read(samples, lambda mass: (mass >= peak.range[0]) & (mass < peak.range[1]))
        for samples in [point.samples for point in data.points] or [every]
    ]
    places = [f"at {point.name}, " for point in data.points] or [""]
    around = [
        _regions(peak, signal.mass, weight, place)
        for (signal, weight), place in zip(signals, places, strict=True)
    ]
    in_windows = [
        signal.take(own.in_window(signal.mass))
        for (signal, _), own in zip(signals, around, strict=True)
    ]
    regions = around[0]
    if data.points:
        cores = [core(signal.mass, weight) for signal, weight in signals]
        regions = regions.model_copy(update={"window": peak.range, "cores": cores})
        mass = f"({recipes.common.spectators[regions.observable]})"
        recipes = _with_cut(
            recipes, made, f"{mass} >= {peak.range[0]!r} && {mass} < {peak.range[1]!r}"
        )
        sidebands = read(made, regions.in_range)[0]
        in_windows = [in_windows[at] for at in sorted({0, len(cores) // 2, len(cores) - 1})]
    else:
        for name, own in data.samples.items():
            if own.simulated and own.role == "background":
                sample, weight = read([name], regions.in_range)
                if weight.sum() > 0:
                    ends = regions.tail_ends + tail_ends(
                        sample.mass, weight, peak.range, regions.window
                    )
                    regions = regions.model_copy(update={"tail_ends": (min(ends), max(ends))})
        recipes = _with_cut(recipes, made, _sideband_cut(recipes, regions, peak.train_sidebands))
        sidebands = read(made, lambda mass: regions.beyond_tails(mass, peak.train_sidebands))[0]
    if len(sidebands.mass) < FEWEST_ROWS:
        raise InputError(
            f"the sidebands to train on have {len(sidebands.mass)} events, too few to test the "
            f"features. The window is {regions.window[0]:g} to {regions.window[1]:g}. Widen the "
            "range, or loosen the selection.",
            at=("peak", "range"),
        )
    checked = matching(peak.checked_features, names, at=("peak", "checked_features"))
    tested = [index for index, name in enumerate(names) if name not in checked]
    left_out: dict[str, Dependency] = {}
    for signal in in_windows:
        rest = _without_hottest(sidebands, signal, regions) if data.points else sidebands
        background, peaking = (MassSample(x[:, tested], m) for x, m in (rest, signal))
        found = following_features(background, peaking, [names[index] for index in tested])
        left_out = {names[tested[index]]: how for index, how in found.items()} | left_out
    return recipes, regions.model_copy(update={"left_out": left_out})


def _without_hottest(data: MassSample, signal: MassSample, regions: PeakRegions) -> MassSample:
    low, high = hottest_window(rough_score(data, signal), data.mass, regions.cores)
    return data.take((data.mass < low) | (data.mass >= high))


def _regions(peak: PeakSettings, mass: Floats, weight: Floats, place: str) -> PeakRegions:
    """`place` begins the messages: it names a scan's point."""
    (low, high), name = peak.range, peak.observable
    if len(mass) < _FEWEST_EVENTS or weight.sum() <= 0:
        raise InputError(
            f"{place}the signal has {len(mass)} events with {name} from {low:g} to {high:g}, too "
            "few to give its shape. Are the range and the observable in the same unit?",
            at=("peak", "range"),
        )
    mean, width = core(mass, weight)
    if width <= 0:
        raise InputError(
            f"{place}{name} is {mean:g} in most signal events. Use the reconstructed mass.",
            at=("peak", "observable"),
        )
    window = peak.window or default_window(mass, weight)
    if not low < window[0] < window[1] < high:
        raise InputError(
            f"{place}the signal's peak, at {mean:.6g} with a width of {width:.3g}, reaches the "
            "edge of the range. Widen the range, so that there is a sideband on each side.",
            at=("peak", "range"),
        )
    ends = tail_ends(mass, weight, peak.range, window)
    regions = PeakRegions(observable=name, range=peak.range, window=window, tail_ends=ends)
    if not window[0] <= mean - width < mean + width <= window[1]:
        raise InputError(
            f"the signal's peak, at {mean:.6g} with a width of {width:.3g}, is not inside the "
            "window. Correct `window`, or remove it.",
            at=("peak", "window"),
        )
    return regions


def _sideband_cut(recipes: Recipes, regions: PeakRegions, sides: str) -> str:
    mass = f"({recipes.common.spectators[regions.observable]})"
    (low, high), (start, end) = regions.range, regions.window
    lower, upper = (f"({mass} >= {a!r} && {mass} < {b!r})" for a, b in ((low, start), (end, high)))
    return {"lower": lower, "upper": upper, "both": f"{lower} || {upper}"}[sides]


def _with_cut(recipes: Recipes, samples: Sequence[str], cut: str) -> Recipes:
    own = recipes.by_sample
    cut_ones = {
        n: own[n].model_copy(update={"selection": [*own[n].selection, cut]}) for n in samples
    }
    return recipes._replace(by_sample=own | cut_ones)
