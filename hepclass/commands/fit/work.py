"""`fit`: read one spectrum, find its peak, and save the result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.fit.reading import SpectrumReader
from hepclass.commands.fit.request import FitRequest
from hepclass.commands.fit.summary import FitSummary, FittedValue
from hepclass.commands.fit.sweights import require_writable, write_sweights
from hepclass.commands.fit.tables import view
from hepclass.commands.spectrum_panel import spectrum_panel
from hepclass.commands.standalone import save_result
from hepclass.config.peak import BackgroundChoice, background_choice
from hepclass.data.sources import Source
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from hepclass.metrics.histograms import Binned
from hepclass.render.figure import Axis, Figure
from hepclass.stats.peaks.bins import between_rounded_values, goodness
from hepclass.stats.peaks.search import EVIDENT, FoundPeak, PeakSearch, require_inside
from hepclass.stats.peaks.shapes import TAILS
from hepclass.stats.peaks.unbinned import BACKGROUND_YIELD, SIGNAL_YIELD, SpectrumFit
from hepclass.stats.tails import p_from_z

_POOR_FIT = 0.01
# The scan for a peak needs a bin for each of its widths.
_MOST_WIDTHS = 2000


def fit(
    request: FitRequest,
    sources: Sequence[Source],
    executor: Executor,
    output: Path,
    sweights: Path | None = None,
    *,
    plots: bool = True,
) -> FitSummary:
    _check_range(request)
    background = _background(request)
    reader = SpectrumReader(request, sources, executor)
    if sweights:
        require_writable(sweights, reader)
    x, weight = reader.events()
    search = PeakSearch(
        x, weight, request.limits, request.signal, background, request.mean, request.width
    )
    found = search.run()
    edges, seen = _histogram(search, found.fit)
    summary = _summary(request, search, found, edges, seen)
    if sweights:
        if found.global_z <= EVIDENT:
            raise InputError(
                f"sWeights need a clear peak, and this one has a global Z of {found.global_z:.1f}. "
                "Run without --sweights to see the fit."
            )
        written = write_sweights(sweights, reader, search, found.fit)
        summary = summary.model_copy(update={"sweights": written})
    summary.warnings.extend(_warnings(summary, found))
    figures = [_figure(request, found.fit, edges, seen)] if plots else []
    settings = asdict(request) | {"selection": request.selection or []}
    return save_result(output, "fit", summary, view(summary), figures, settings, sources)


def _check_range(request: FitRequest) -> None:
    (low, high), width = request.limits, request.width
    if not -math.inf < low < high < math.inf:
        raise InputError("--range takes two finite numbers, the lower first.")
    if width is not None and not 4 < (high - low) / max(width, 1e-300) < _MOST_WIDTHS:
        raise InputError(
            f"--width {width:g} does not suit the range, which must be from 4 to "
            f"{_MOST_WIDTHS} times as wide. Are both in the same unit?"
        )
    if request.mean is not None:
        require_inside(request.mean, width or (high - low) / _MOST_WIDTHS, request.limits)


def _background(request: FitRequest) -> BackgroundChoice:
    try:
        choice = background_choice(request.background)
    except ValueError as error:
        raise InputError(f"--background: {error}.") from error
    if choice.family == "power_law" and request.limits[0] <= 0:
        raise InputError("a power law needs a --range above 0.")
    return choice


def _histogram(search: PeakSearch, fit: SpectrumFit) -> tuple[Floats, Binned]:
    low, high = search.limits
    resolving = 2 * (high - low) / fit.model.peak(fit.values).resolution
    bins = int(np.clip(min(resolving, 2 * math.sqrt(len(search.x))), 20, 100))
    edges = between_rounded_values(np.linspace(low, high, bins + 1), search.x)
    terms = (None,) if (search.weight == 1).all() else (search.weight, search.weight**2)
    sums = [np.histogram(search.x, edges, weights=each)[0].astype(np.float64) for each in terms]
    return edges, Binned(sums[0], sums[-1])


def _summary(
    request: FitRequest, search: PeakSearch, found: FoundPeak, edges: Floats, seen: Binned
) -> FitSummary:
    return FitSummary(
        observable=request.observable,
        range=request.limits,
        events=len(search.x),
        sum_weights=search.weight.sum(),
        signal=request.signal,
        background=str(found.fit.model.background),
        background_functions=list(map(str, found.functions)),
        signal_yield=found.fit.values[SIGNAL_YIELD],
        signal_yield_error=found.yield_error,
        z=found.z,
        p=p_from_z(found.z),
        global_z=found.global_z,
        global_p=p_from_z(found.global_z),
        floating=[name for name in ("mean", "width") if getattr(request, name) is None],
        parameters=dict(_parameters(found)),
        goodness=goodness(seen, np.add(*found.fit.expected(edges)), len(found.free)),
    )


def _parameters(found: FoundPeak) -> Iterator[tuple[str, FittedValue]]:
    """In the units that physicists quote, where those differ from the fit's."""
    values, model = found.fit.values, found.fit.model
    low, high = model.limits
    for name, value in values.items():
        label, slopes = name, {name: 1.0}
        if name == "gamma":
            slopes = {name: values["width"], "width": value}
        elif name == "c1" and str(model.background) == "exponential":
            label, slopes = "slope", {name: 2 / (high - low)}
        elif name == "c1" and str(model.background) == "power_law":
            label, slopes = "exponent", {name: 2 / math.log(high / low)}
        change = np.array([slopes.get(each, 0.0) for each in found.free])
        error = math.sqrt(change @ found.covariance @ change) if name in found.free else None
        error = found.yield_error if name == SIGNAL_YIELD else error
        yield label, FittedValue(value=value * slopes[name], error=error)


def _warnings(summary: FitSummary, found: FoundPeak) -> Iterator[str]:
    if summary.goodness.p < _POOR_FIT:
        yield (
            f"The fit describes the data poorly (p = {summary.goodness.p:.2g}), so the yield and Z "
            "may be wrong. Look at the pulls, and try another --signal, or --background auto. If "
            "there are several peaks, narrow --range to one of them."
        )
    if found.global_z <= EVIDENT and summary.floating:
        yield "There is no clear peak. The yield of the largest excess is too high on average."
    if found.global_z <= EVIDENT and TAILS[found.fit.model.shape or "gaussian"]:
        yield "The peak is too weak to fit its tails, so they were fixed at usual values."
    if summary.sweights:
        names = dict.fromkeys([summary.observable, *summary.sweights.not_valid_for])
        yield (
            f"The sWeights are not valid for {', '.join(names)}, or anything else that follows "
            f"{summary.observable}. Do not train on these, or plot them with the weights."
        )


def _figure(request: FitRequest, fit: SpectrumFit, edges: Floats, seen: Binned) -> Figure:
    grid = np.linspace(*request.limits, 1000)
    peak, smooth = fit.model.components(grid, fit.values)
    parts = {
        "Signal": fit.values[SIGNAL_YIELD] * peak,
        "Background": fit.values[BACKGROUND_YIELD] * smooth,
    }
    curves = {"Fit": parts["Signal"] + parts["Background"]} | parts
    expected = np.add(*fit.expected(edges))
    panel = spectrum_panel(Axis(request.observable), edges, seen, expected, grid, curves)
    return Figure("spectrum", [panel], caption="The data, the fit and its pulls.", data=True)
