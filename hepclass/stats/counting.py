"""A counting experiment whose cuts are never chosen on the events that they are quoted on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, ratio
from hepclass.config.significance import SignificanceSettings
from hepclass.stats import merit
from hepclass.stats.binning import well_populated
from hepclass.stats.inference import symmetrised
from hepclass.stats.layout import Layout, Tally
from hepclass.stats.regions import Rows
from hepclass.stats.shifts import Shift
from hepclass.stats.smoothed_model import Noise, SmoothedModel
from hepclass.stats.sparse import Counts
from hepclass.stats.tails import binomial_z
from hepclass.stats.templates import Templates, Varied

# About how often the fit counts the variance of a noisy variation.
_NOISE_FACTOR = 4.0


class Scan(NamedTuple):
    """Yields and the figure of merit at increasing cuts."""

    cuts: Floats
    signal: Floats
    background: Floats
    background_error: Floats
    effective_events: Floats
    merit: Floats
    """NaN without a positive signal and background."""
    allowed: Bools


def figure_of_merit(s: Floats, b: Floats, sigma: Floats, settings: SignificanceSettings) -> Floats:
    formulas: dict[str, Callable[[], Floats]] = {
        "asimov": lambda: merit.asimov_z(s, b, sigma),
        "asimov_stat": lambda: merit.asimov_z(s, b),
        "z_bi": lambda: np.array(list(map(binomial_z, s + b, b, sigma))),
        "q": lambda: merit.q_significance(s, b),
        "ams": lambda: merit.ams(s, b, settings.b_reg),
        "punzi": lambda: merit.punzi(s, b, settings.punzi_sigma),
        "s_over_sqrt_b": lambda: merit.s_over_sqrt_b(s, b),
        "s_over_sqrt_s_plus_b": lambda: merit.s_over_sqrt_s_plus_b(s, b),
    }
    return formulas[settings.figure_of_merit]()


def scan(
    templates: Templates,
    settings: SignificanceSettings,
    *,
    cuts: Floats,
    folds: Bools,
    scales: tuple[float, float] = (1.0, 1.0),
) -> Scan:
    """Some of the layout's cuts on some folds, whose yields and variances `scales` multiply."""
    places = np.searchsorted(templates.layout.cuts, cuts)

    def passing(above: Floats) -> Floats:
        return np.asarray(folds @ above)[..., places]

    tails = Counts(*map(passing, templates.tails_above(folds)))
    bare = replace(templates, systematics=())
    model = bare.likelihood(lambda tally: passing(tally.above), tails, [])
    s, b, variance = model.signal_yield, model.background, model.background_variance
    yield_scale, variance_scale = scales
    error = np.zeros(len(cuts))
    for each in templates.systematics:
        changes = (each.factors - 1) * ~model.signal @ model.nominal
        for at, side in enumerate(each.shifts or ()):
            changes[at] += passing(side.sums.above[0])
            # A variation that looks small by chance must not attract the cut.
            noise = passing(side.noise.above[0]) / 2
            error += templates.smoothing * _NOISE_FACTOR * variance_scale * noise
        error += np.square(yield_scale * symmetrised(changes))
    error = np.sqrt(error + (model.constraint != "none") * variance_scale * variance)
    positive = (s > 0) & (b > 0)
    values = np.full(len(cuts), np.nan)
    values[positive] = figure_of_merit(
        yield_scale * s[positive], yield_scale * b[positive], error[positive], settings
    )
    effective = ratio(b**2 * (b > 0), variance)
    allowed = positive & well_populated(b, variance, settings.min_effective_events)
    return Scan(cuts, yield_scale * s, yield_scale * b, error, effective, values, allowed)


def choose_cuts(templates: Templates, settings: SignificanceSettings) -> list[float]:
    """For each quoted fold, the best allowed cut on its choosing folds; −∞ if none is allowed."""
    layout, cuts = templates.layout, []
    scales = (layout.folding.yield_scale, layout.folding.variance_scale)
    for candidates, folds in zip(layout.candidates, layout.folding.choosing, strict=True):
        tried = scan(templates, settings, cuts=candidates, folds=folds, scales=scales)
        merits = np.where(tried.allowed, tried.merit, -np.inf)
        cuts.append(float(candidates[merits.argmax()]) if tried.allowed.any() else -np.inf)
    return cuts


def counted(tally: Tally, layout: Layout, cuts: Sequence[float]) -> Floats:
    """(processes, bins): what passes each fold's cut as one bin, then each control region."""
    return np.column_stack([_passing(tally.above, layout, cuts), tally.control])


def _passing(above: Floats, layout: Layout, cuts: Sequence[float]) -> Floats:
    places = np.searchsorted(layout.cuts, cuts)
    return np.asarray(above[:, list(layout.folding.quoted), places].sum(axis=1))


def counting_model(templates: Templates, cuts: Sequence[float]) -> tuple[SmoothedModel, Bools]:
    """The model, and which of the bins of `counted` it uses."""
    layout = templates.layout
    above = templates.tails_above(layout.folding.is_quoted)
    padding = ((0, 0), (0, len(layout.controls)))
    tails = Counts(*(np.pad(_passing(each, layout, cuts)[:, None], padding) for each in above))
    signal, passing = layout.processes.signal, _passing(templates.total.above, layout, cuts)
    roles = np.array([~signal, signal])

    def by_process(systematic: Varied, tally: Tally) -> Floats:
        """The processes share what passes the cuts in proportion to their yields."""
        sizes = roles * systematic.processes * np.maximum(passing, 1e-100)
        shares = ratio(sizes, sizes.sum(axis=1, keepdims=True))
        return np.column_stack([_passing(tally.above, layout, cuts) @ shares, tally.control])

    shifts = [
        each.shifts and np.array([by_process(each, side.sums) for side in each.shifts])
        for each in templates.systematics
    ]
    raw = templates.likelihood(lambda tally: counted(tally, layout, cuts), tails, shifts)
    # Control regions matter only for what they say about a nuisance parameter.
    used = (raw.background > 0) & bool(raw.free or raw.nuisances)
    used[0] = True

    def noise_of(systematic: Varied, side: Shift) -> Noise:
        return Noise(by_process(systematic, side.noise)[:, used])

    regions = [slice(index, index + 1) for index in range(used.sum())]
    smoothed = templates.smoothed(raw.in_bins(used), noise_of, regions)
    # One count has no shape that could reveal a variation which looks small by chance.
    # So its raw error counts once more.
    unknown = {
        each.name: smoothed.unknown[each.name]
        + sum(noise_of(each, side).covariance(~signal, signal=False) for side in each.shifts) / 2
        for each in templates.systematics
        if each.shifts and each.name in smoothed.unknown
    }
    return replace(smoothed, unknown=unknown), used


def passes(rows: Rows, layout: Layout, cuts: Sequence[float]) -> Bools:
    """Which events are quoted, in a signal region, and pass their own fold's cut."""
    by_fold = np.full(layout.folding.n_folds, np.nan)
    by_fold[list(layout.folding.quoted)] = cuts
    return np.asarray(layout.in_signal_region(rows) & (rows.score >= by_fold[rows.fold]))
