"""The spectra of a peak analysis."""

import math

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.spectrum_panel import spectrum_panel
from hepclass.metrics.histograms import Binned
from hepclass.render.figure import Axis, Color, Figure
from hepclass.stats.peaks.bins import between_rounded_values, edges_around

_COLORS: dict[str, Color] = {
    "Fit": "data",
    "Fit of the sidebands": "data",
    "Signal": "signal",
    "With the expected signal": "signal",
    "Background": "neutral",
}


def spectra(tests: PeakTests) -> Figure:
    experiment, regions = tests.experiment, tests.experiment.reader.regions
    fit = tests.observed.best if tests.observed else tests.sidebands.best
    span, resolution = regions.range[1] - regions.range[0], experiment.peak.shape.resolution
    fine = np.linspace(experiment.edges[0], experiment.edges[-1], 601)
    signal, templates, smooth = (
        each[0] / np.diff(fine) for each in fit.model.rebinned(fine).components(fit.theta)
    )
    panels = []
    for c, rows in enumerate(experiment.by_category(experiment.data)):
        curves: dict[str, Floats] = {}
        background = smooth[c] + templates[:, c].sum(axis=0)
        if tests.observed:
            curves = {"Fit": background + fit.mu * signal[c], "Signal": fit.mu * signal[c]}
            curves["Background"] = background
        else:
            curves["Fit of the sidebands"] = background
            if experiment.signal_is_known:
                curves["With the expected signal"] = background + signal[c]
        curves |= dict(zip(experiment.reader.samples("background"), templates[:, c], strict=True))
        step = max(span / 100, resolution * (1 if math.sqrt(len(rows.mass)) > 20 else 1.5))
        edges = edges_around(regions.range, regions.window, step, step)
        edges = between_rounded_values(edges, experiment.sidebands.mass)
        counts = experiment.counts(edges)[c]
        if not tests.observed:
            counts[~experiment.visible(edges)] = math.nan
        panels.append(
            spectrum_panel(
                Axis(feature=regions.observable),
                edges,
                Binned(counts, counts),
                fit.model.rebinned(edges).expected(fit.theta)[0, c],
                (fine[1:] + fine[:-1]) / 2,
                curves,
                title=f"{experiment.model}, category {c + 1}",
                colors=_COLORS,
            )
        )
    caption = "The data in each category of the score, the fit and its pulls."
    name = f"peak_{experiment.model}"
    return Figure(name, panels, caption=caption, section="Peak", data=True)
