"""Fitting the table that makes one class's efficiency flat in some spectators."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from hepclass.arrays import Bools, Floats, Ints, concatenated
from hepclass.config.model_base import DecorrelateSettings
from hepclass.data.events import Events, MatrixView
from hepclass.errors import InputError, require_known
from hepclass.folds import mix
from hepclass.learners.flattening import (
    FEWEST_EVENTS,
    RAMP,
    Margins,
    Trial,
    fit_flattening,
    fit_flattening_per_bin,
)
from hepclass.learners.per_bin import Binned
from hepclass.metrics.ks import ks_test
from hepclass.metrics.ranking import rank
from hepclass.metrics.roc import auc_with_error
from hepclass.metrics.weights import effective_count
from hepclass.predictors.decorrelation import Decorrelation
from hepclass.predictors.scorer import FoldScorer

_EVENTS_PER_KNOT = 150
_MOST_KNOTS = 80
_EVENTS_BEYOND_QUANTILE = 8
_LEVEL_STEP = 0.5
_OUTERMOST_LEVEL = 8.0
_MOST_EVENTS = 400_000
_HARMLESS_OVERTRAINING = 0.05
_HARMLESS_SHIFT = 0.02
_PLENTY = 30_000
_COPIES = 3


def decorrelated(
    scorer: FoldScorer,
    given: str | DecorrelateSettings,
    events: Events,
    parts: tuple[Ints, Ints],
    *,
    retrain: Callable[[Ints], FoldScorer],
    place: Binned | None = None,
    threads: int = 1,
) -> FoldScorer:
    """The scorer with a table. `parts` are the training and the validation rows.

    A plain name gets the table of `fit_decorrelation`, so that it keeps giving the same models.
    `retrain` gives the same kind of model from fewer training rows.
    """
    settings, (train, validation) = DecorrelateSettings.of(given), parts
    for name in settings.variables:
        require_known(name, events.spectators, f"decorrelate: {name!r} is not a spectator.")
    members = (events.signal == (settings.role == "signal")) & (events.weight != 0)

    def tried(model: FoldScorer, seen: Ints, unseen: Ints, inside: Bools) -> Trial:
        seen, unseen = seen[inside[seen]], unseen[inside[unseen]]
        stride = -(-len(seen) // _MOST_EVENTS) or 1
        own = (
            _margins(model, settings, events, rows[::stride], threads) for rows in (seen, unseen)
        )
        return Trial(*own)

    @cache
    def copies() -> list[tuple[FoldScorer, Ints, Ints]]:
        part = mix(events.identity[train]) % np.uint64(_COPIES)
        splits = [(train[part != each], train[part == each]) for each in range(_COPIES)]
        with suppress(InputError):  # There are too few events to spare any.
            return [(retrain(seen), seen, unseen) for seen, unseen in splits]
        return []

    def evidence(inside: Bools, where: str = "") -> tuple[Margins, list[Trial]]:
        own = tried(scorer, train, validation, inside)
        _require_enough(concatenated(own), settings, where)
        if _shift_is_harmless(own):
            return concatenated(own), []
        if effective_count(own.unseen.weight) > _PLENTY:
            return own.unseen, []
        trials = [tried(*each, inside) for each in copies()]
        if trials and all(_count(each.seen) >= FEWEST_EVENTS for each in (own, *trials)):
            return own.seen, [own, *trials]
        return concatenated(own), []

    if place:
        labels = enumerate(place.bins.labels)
        bins = [evidence(members & (place.bin == i), f" in the bin {label}") for i, label in labels]
        edges = place.edges.astype(np.float64) + place.offset
        return replace(scorer, decorrelation=fit_flattening_per_bin(bins, edges))
    if isinstance(given, str):
        own = tried(scorer, train, validation, members)
        margin, spectators, weight = own.unseen if _differ(own) else concatenated(own)
        return replace(scorer, decorrelation=fit_decorrelation(margin, spectators[:, 0], weight))
    return replace(scorer, decorrelation=fit_flattening(*evidence(members)))


def _margins(
    scorer: FoldScorer, settings: DecorrelateSettings, events: Events, rows: Ints, threads: int
) -> Margins:
    margin = scorer.margin(MatrixView(events.features, rows=rows), threads=threads)
    spectators = np.column_stack([events.spectators[name][rows] for name in settings.variables])
    return Margins(margin, spectators, events.weight[rows])


def _differ(trial: Trial) -> bool:
    if not trial.unseen.weight.sum() > 0:
        return False
    test = ks_test(*(rank(each.margin, each.weight) for each in (trial.unseen, trial.seen)))
    return test.distance > _HARMLESS_OVERTRAINING and test.p < 0.01


def _shift_is_harmless(trial: Trial) -> bool:
    """Whether unseen events surely rank as the seen ones do, to within 2%."""
    if not all(each.weight.sum() > 0 for each in trial):
        return False
    whole = concatenated(trial)
    unseen = np.arange(len(whole.weight)) >= len(trial.seen.weight)
    area = auc_with_error(whole.margin, unseen, whole.weight)
    return abs(area.value - 0.5) + 2 * area.error < _HARMLESS_SHIFT


def _count(events: Margins) -> float:
    return effective_count(events.weight[np.isfinite(events.spectators).all(axis=1)])


def _require_enough(events: Margins, settings: DecorrelateSettings, where: str) -> None:
    if (count := _count(events)) < FEWEST_EVENTS:
        raise InputError(
            f"decorrelate needs {FEWEST_EVENTS} effective {settings.role} events with a value of "
            f"{' and '.join(settings.variables)}, but has {count:.2g}{where}."
        )


def fit_decorrelation(margin: Floats, spectator: Floats, weight: Floats) -> Decorrelation:
    """A table that makes these background events' efficiency flat in the spectator at every cut.

    The margin's trend is fitted first, as a broken line, so that a steep one does not leak into
    the quantiles. Each quantile of the residual then comes from a window around its knot, which
    widens in the tails until enough events lie beyond the quantile.
    """
    known = np.isfinite(spectator)
    count = effective_count(weight[known])
    if count < 2:
        raise InputError("decorrelate needs background events that have a value of the spectator.")
    reach = np.clip(np.log(count / _EVENTS_BEYOND_QUANTILE), _LEVEL_STEP, _OUTERMOST_LEVEL)
    side = int(reach / _LEVEL_STEP)
    levels = np.linspace(-side * _LEVEL_STEP, side * _LEVEL_STEP, 2 * side + 1, dtype=np.float64)
    unknown = ~known if effective_count(weight[~known]) >= 2 else known
    missing = _quantiles(margin[unknown], weight[unknown], levels)

    order = np.flatnonzero(known)[np.argsort(spectator[known], kind="stable")]
    margin, spectator, weight = margin[order], spectator[order], weight[order]
    position = np.cumsum(np.abs(weight)) / np.abs(weight).sum()
    intervals = int(np.clip(count / _EVENTS_PER_KNOT, 1, _MOST_KNOTS))
    shares = np.linspace(0, 1, intervals + 1).clip(0.1 / intervals, 1 - 0.1 / intervals)
    knots = np.unique(spectator[np.searchsorted(position, shares)])
    trend = _broken_line(knots, spectator, margin, np.abs(weight))
    residual = margin - np.interp(spectator, knots, trend)

    needed = _EVENTS_BEYOND_QUANTILE / expit(-np.abs(levels)) / count
    widths = 2 ** np.ceil(np.log2(np.maximum(needed * intervals, 1))) / intervals
    table = np.empty((len(knots), len(levels)))
    for row, knot in enumerate(knots):
        tied = slice(*(np.searchsorted(spectator, knot, side) for side in ("left", "right")))
        for width in np.unique(widths):
            near = _window(position, tied, width, weight)
            table[row, widths == width] = _quantiles(
                residual[near], weight[near], levels[widths == width]
            )
    ramp = RAMP * levels
    return Decorrelation(knots, levels, np.sort(table) + trend[:, None] + ramp, missing + ramp)


def _window(position: Floats, tied: slice, width: float, weight: Floats) -> slice:
    """The share `width` of the events around those at a knot, and never fewer than those."""
    centre = position[tied].mean()
    if width >= 1:
        return slice(None)
    start, stop = np.searchsorted(position, [centre - width / 2, centre + width / 2])
    near = slice(min(start, tied.start), max(stop, tied.stop))
    return near if weight[near].sum() > 0 else _window(position, tied, 2 * width, weight)


def _quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    return rank(values, weight).cut_for(expit(-levels))


def _broken_line(knots: Floats, x: Floats, y: Floats, weight: Floats) -> Floats:
    """The values at the knots of the least-squares line through y(x)."""
    size = len(knots)
    fraction, left = np.modf(np.interp(x, knots, np.arange(size)))
    ends = np.column_stack([left, np.minimum(left + 1, size - 1)]).astype(np.intp)
    hats = np.column_stack([1 - fraction, fraction])
    normal = np.zeros((size, size))
    products = weight[:, None, None] * hats[:, :, None] * hats[:, None, :]
    np.add.at(normal, (ends[:, :, None], ends[:, None, :]), products)
    moments = np.bincount(ends.ravel(), ((weight * y)[:, None] * hats).ravel(), size)
    return np.asarray(np.linalg.lstsq(normal, moments)[0])
