"""`ftest` on the background spectrum of a spectator. Blind data are never read."""

import math
from dataclasses import asdict

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import trained_models
from hepclass.analysis.models.trained import load_scores
from hepclass.analysis.simulated import simulated_events, tested_events
from hepclass.arrays import Floats, Ints
from hepclass.commands.ftest.plots import FitInput
from hepclass.commands.ftest.request import OrderRule, Spectrum
from hepclass.commands.ftest.selection import select_order
from hepclass.commands.ftest.stage import STAGE
from hepclass.commands.ftest.summary import FTestSummary
from hepclass.commands.ftest.tables import view
from hepclass.config.schema import column_score_name
from hepclass.data.events import Events
from hepclass.engine.output import Staging
from hepclass.errors import InputError, nearest
from hepclass.metrics.histograms import Binned, even_edges
from hepclass.render.figure import Axis
from hepclass.render.saved_plots import save_outputs
from hepclass.stats.binning import DEFAULT_RULE, bin_index, histogram, well_populated
from hepclass.stats.ftest import DataPoints


def ftest_spectrum(analysis: Analysis, spectrum: Spectrum, rule: OrderRule) -> FTestSummary:
    _check(analysis, spectrum)
    name = _spectator(analysis, spectrum.spectator)
    models = {} if spectrum.cut is None else trained_models(analysis)
    options = asdict(spectrum) | asdict(rule) | {"spectator": name}
    key = analysis.key(STAGE, models, options, _y_title(analysis, name))
    key = key._replace(settings=key.settings | {"ftest": options | {"models": models}})

    def compute(staging: Staging) -> FTestSummary:
        summary, figures = select_order(_fit_input(analysis, name, spectrum), rule)
        save_outputs(staging, "ftest", view(summary), figures)
        return summary

    return analysis.result(STAGE, key, compute)


def _spectator(analysis: Analysis, name: str | None) -> str:
    scores = {column_score_name(model) for model in analysis.config.models}
    known = [each for each in analysis.split.recipe.spectators if each not in scores]
    if name is None and len(known) == 1:
        return known[0]
    if name is None or name not in known:
        asked = "" if name is None else f", not {name!r}"
        hint = nearest(name or "", known) or " It lists none."
        raise InputError(f"--spectator must name one of the config's `spectators`{asked}.{hint}")
    return name


def _check(analysis: Analysis, spectrum: Spectrum) -> None:
    if spectrum.limits and not -np.inf < spectrum.limits[0] < spectrum.limits[1] < np.inf:
        raise InputError("--range takes two finite numbers, the lower first.")
    if analysis.config.peak and analysis.config.data.points:
        raise InputError("a scanned peak has no sidebands to test: its whole range is blind.")
    if spectrum.cut is not None and analysis.config.data.points:
        raise InputError("--cut is not possible in a scan, where each point has its own scores.")
    if spectrum.cut is not None and len(analysis.model_names) > 1:
        raise InputError(f"--cut needs one --model: {', '.join(analysis.model_names)}.")


def _background(analysis: Analysis, name: str, cut: float | None) -> Events:
    if cut is None:
        events = simulated_events(analysis, (), [name]).get()
        used = ~events.signal
    else:
        events = tested_events(analysis, spectators=[name])
        used = ~events.signal & (load_scores(analysis, analysis.model_names[0]) >= cut)
    if analysis.config.peak:  # The sidebands already hold the simulated backgrounds.
        samples = analysis.config.data.samples
        used &= np.array([samples[info.name].from_data for info in events.samples])[events.sample]
    return events.take(np.flatnonzero(used))


def _fit_input(analysis: Analysis, name: str, spectrum: Spectrum) -> FitInput:
    analysis.split.refuse_sweight_variable(name, "be fitted", (), "background")
    events = _background(analysis, name, spectrum.cut)
    values, event = events.spectators[name], events.event_labels()

    def filled(edges: Floats) -> tuple[Ints, Binned]:
        index = bin_index(values, edges)
        return index, histogram(index, events.weight, len(edges) - 1, event=event)

    limits, peak = spectrum.limits, analysis.split.peak
    even = np.linspace(*limits, spectrum.bins + 1) if limits else even_edges(values, spectrum.bins)
    stretches = [even]
    if peak and name == peak.observable:  # No bin may reach into the window, which is empty.
        sides = (peak.range[0], peak.window[0]), (peak.window[1], peak.range[1])
        step, ends = even[1] - even[0], np.clip(sides, even[0], even[-1])
        stretches = [np.linspace(a, b, 1 + math.ceil((b - a) / step)) for a, b in ends if a < b]
    parts = [merged_edges(each, filled(each)[1]) for each in stretches]
    low, high = (np.concatenate([[], *(e[s] for e in parts)]) for s in (np.s_[:-1], np.s_[1:]))
    if len(low) < 3:
        raise InputError(
            f"the background in {name} from {even[0]:g} to {even[-1]:g} fills only "
            f"{len(low)} bins with {DEFAULT_RULE.min_effective_events:g} effective events "
            "each, and the test needs 3. Widen --range, or loosen --cut."
        )
    index, sums = filled(edges := np.union1d(low, high))
    total, variance = (each[np.isin(edges[:-1], low)] for each in sums)
    width, merged = high - low, sum(len(each) - 1 for each in stretches) - len(low)
    points = DataPoints(low + width / 2, total / width, np.sqrt(variance) / width, width / 2)
    note = (
        f"y is the background yield per unit of {name}, with the statistical error of its sample, "
        f"in {len(width)} bins from {edges[0]:g} to {edges[-1]:g}; {merged} sparse "
        f"bins were merged. {np.sum(index < 0):,} of {len(index):,} events are in no bin."
    )
    after = "" if spectrum.cut is None else f" with {analysis.model_names[0]} ≥ {spectrum.cut:g}"
    axes = Axis(feature=name), Axis(_y_title(analysis, name), limits=(0, None))
    return FitInput(f"the background in {name}{after}", points, *axes, simulated=True, notes=[note])


def _y_title(analysis: Analysis, name: str) -> str:
    axis = analysis.config.plots.axes.get(name)
    return f"Events / {axis.unit}" if axis and axis.unit else f"Events per unit of {name}"


def merged_edges(edges: Floats, bins: Binned) -> Floats:
    """Join bins, from below, until each has enough effective events for a Gaussian error.

    >>> counts = np.array([20.0, 4.0, 0.0, 9.0, 15.0, 3.0])
    >>> merged_edges(np.arange(7.0), Binned(counts, counts)).tolist()
    [0.0, 1.0, 4.0, 6.0]
    """

    def enough(start: int, stop: int) -> bool:
        total, variance = (each[start:stop].sum(keepdims=True) for each in bins)
        return bool(well_populated(total, variance, DEFAULT_RULE.min_effective_events)[0])

    kept, last = [0], len(edges) - 1
    for stop in range(1, len(edges)):
        if enough(kept[-1], stop):
            kept.append(stop)
    while kept and not enough(kept[-1], last):
        kept.pop()
    return edges[[*kept, last]]
