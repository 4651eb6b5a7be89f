"""Training one model for all points of a scan.

The background has no parameters, so each of its events is paired with several of the points.
Every point then has the same background and the same total weight, and the parameters alone say
nothing about the class: at each point, the margin estimates that point's own likelihood ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, Matrix, ratio, take_rows
from hepclass.config.model_base import matching
from hepclass.config.models import TrainedSettings
from hepclass.config.points import Point
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.folds import mix
from hepclass.learners.calibration import Affine, calibrate
from hepclass.learners.record import FitRecord
from hepclass.learners.task import HeldOut
from hepclass.predictors.parametrised import Parametrised, positions, spline_system
from hepclass.predictors.scorer import FoldScorer

PARAMETER_PREFIX = "parameter:"
_SALT = np.uint64(0x2545F4914F6CDD1D)
# The most points that a background event trains at, and the rows beyond which it gets fewer.
_MOST_PAIRS, _AMPLE_ROWS = 4, 2_000_000
_MOST_ALIGNING_EVENTS, _FEWEST_VALUES = 50_000, 20
# A feature is aligned if its signal moves by more than this many widths, and standard errors.
_SHARES = np.linspace(0.05, 0.95, 90)
_MOVING, _MOVING_ERRORS = 0.25, 8.0
_COPY = " (not aligned)"
# A second copy of a feature would count twice in a distance, or escape a setting that names it.
_WITHOUT_COPIES = ("fisher", "logistic", "linear", "svm", "knn", "blend")
_BY_FEATURE = ("keep_features", "monotone_constraints", "interaction_constraints")


@dataclass(frozen=True)
class _WithPoints:
    """Some `rows` of the features, aligned for their `point`; then `copies`; then its values."""

    matrix: Matrix
    rows: Ints | None
    point: Ints
    values: Floats32
    centres: Floats32
    widths: Floats32
    copies: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.point), self.centres.shape[1] + len(self.copies) + self.values.shape[1]

    def __getitem__(self, rows: Any, /) -> Floats32:
        point, n = self.point[rows], self.centres.shape[1]
        x = take_rows(self.matrix, rows if self.rows is None else self.rows[rows])[:, :n]
        aligned = (x - self.centres.take(point, axis=0)) / self.widths.take(point, axis=0)
        return np.hstack([aligned, x.take(self.copies, axis=1), self.values.take(point, axis=0)])


def with_parameters(events: Events, points: Sequence[Point]) -> Events:
    """The parameters as further features, with equal weight for each hypothesis.

    A background event gets the trained point that its identity picks.
    """
    if not points:
        return events
    place = {sample: at for at, point in enumerate(points) for sample in point.samples}
    of_sample = np.array([place.get(info.name, -1) for info in events.samples], np.int16)
    trained = np.flatnonzero([point.trained for point in points]).astype(np.int16)
    drawn = trained[mix(events.identity ^ _SALT) % np.uint64(len(trained))]
    point = np.where(events.signal, of_sample[events.sample], drawn)
    sums = np.bincount(point, events.weight * (events.signal & events.trainable), len(points))
    for each in (points[at] for at in trained.tolist() if not sums[at] > 0):
        raise InputError(
            f"the signal at {each.label} has no positive sum of weights to train on. Check its "
            "selection, or give it `train: false`.",
            at=("data", "samples", each.samples[0]),
        )
    values = np.array([list(each.values.values()) for each in points], np.float32)
    zeros, none = np.zeros((len(points), len(events.feature_names)), np.float32), np.arange(0)
    return replace(
        events,
        feature_names=(*events.feature_names, *(PARAMETER_PREFIX + n for n in points[0].values)),
        features=_WithPoints(events.features, None, point, values, zeros, zeros + 1, none),
        weight=np.where(events.signal, events.weight * ratio(1, sums)[point], events.weight),
    )


def count_pairs(background_events: int, points: int) -> int:
    """The number of points that each background event trains at."""
    return max(1, min(_AMPLE_ROWS // max(background_events, 1), points, _MOST_PAIRS))


def is_parameter(names: Sequence[str]) -> Bools:
    return np.array([name.startswith(PARAMETER_PREFIX) for name in names], dtype=bool)


def count_parameters(events: Events) -> int:
    return int(is_parameter(events.feature_names).sum())


@dataclass(frozen=True, eq=False)
class PairedEvents:
    """One fold's events as a learner sees them, with the rows that it trains and validates on."""

    events: Events
    train: Ints
    validation: Ints
    points: Floats
    features: _WithPoints

    def scorer(self, pooled: FoldScorer, held_out: HeldOut) -> FoldScorer:
        """Each point is calibrated on its own held-out events, around the common calibration."""
        common, maps = Affine(pooled.slope, np.array([pooled.intercept])), []
        point = self.features.point[held_out.part.rows]
        for at in range(len(self.points)):
            own = point == at
            maps.append(calibrate(held_out.margins[own], held_out.part.take(own), common))
        slopes, intercepts = np.array([(each.slope, each.intercepts[0]) for each in maps]).T
        centres, widths = self.features.centres.astype(float), self.features.widths.astype(float)
        tables = centres, widths, slopes, intercepts, self.features.copies
        scales = _is_logarithmic(self.points), _straightest(self.points, centres, widths)
        return FoldScorer(Parametrised(pooled.predictor, self.points, *tables, *scales))

    def described(self, record: FitRecord) -> FitRecord:
        """A copy's gain goes to its feature. Cuts and coefficients are for the aligned values."""
        gain = dict.fromkeys((name.removesuffix(_COPY) for name in record.gain), 0.0)
        for name, share in record.gain.items():
            gain[name.removesuffix(_COPY)] += share
        moving = (self.features.widths != 1).any(axis=0) & bool(record.cuts or record.coefficients)
        names = ", ".join(self.events.feature_names[at] for at in np.flatnonzero(moving))
        notes = [f"The model sees {names} in widths of the signal, from its centre."] * bool(names)
        return record.model_copy(update={"gain": gain, "notes": [*record.notes, *notes]})


def paired(
    events: Events, train: Ints, validation: Ints, settings: TrainedSettings
) -> PairedEvents:
    """`events` are `with_parameters`."""
    names, n = events.feature_names, len(events.feature_names) - count_parameters(events)
    samples = events.sample[train]
    firsts = train[np.unique(samples, return_index=True)[1]]
    firsts = firsts[events.signal[firsts]]
    if not len(firsts):
        raise InputError("No signal is among the training events. Check the selection.")
    points, place = np.unique(events.features[firsts][:, n:], axis=0, return_inverse=True)
    of_sample = np.full(len(events.samples), -1, np.int16)
    of_sample[events.sample[firsts]] = place.ravel()
    count, points = len(points), points.astype(np.float64)
    pairs = count_pairs(int(np.count_nonzero(~events.signal[train])), count)

    def repeated(rows: Ints) -> tuple[Ints, Ints]:
        """An event's points are spread evenly, so that one is near any other point."""
        signal = rows[of_sample[events.sample[rows]] >= 0]
        rest = rows[~events.signal[rows]]
        first = (mix(events.identity[rest] ^ _SALT) % np.uint64(count)).astype(np.int16)
        others = [(first + step * count // pairs) % count for step in range(pairs)]
        point = np.concatenate([of_sample[events.sample[signal]], *others])
        rows = np.concatenate([signal, *[rest] * pairs])
        order = np.argsort(rows, kind="stable")
        return rows[order], point[order]

    parts = repeated(train), repeated(validation)
    rows, point = map(np.concatenate, zip(*parts, strict=True))
    centres, widths = _alignment(events, [train[of_sample[samples] == at] for at in range(count)])
    labels = [names.index(name) for name in matching(settings.categorical, names[:n])]
    centres[:, labels], widths[:, labels] = 0, 1
    # Alignment moves what stood still: a peak of the background, or a part of the signal.
    plain = settings.type in _WITHOUT_COPIES or any(getattr(settings, k, 0) for k in _BY_FEATURE)
    copies = np.flatnonzero((widths != 1).any(axis=0) & (not plain))
    values = positions(points, points, _is_logarithmic(points)).astype(np.float32)
    features = _WithPoints(events.features, rows, point, values, centres, widths, copies)
    names = (*names[:n], *(names[at] + _COPY for at in copies), *names[n:])
    seen = replace(events.take(rows), feature_names=names, features=features)
    places = np.split(np.arange(len(rows), dtype=rows.dtype), [len(parts[0][0])])
    return PairedEvents(seen, places[0], places[1], points, features)


def _is_logarithmic(points: Floats) -> Bools:
    """Whether the logarithms of a parameter's values are spaced more evenly than they are.

    >>> _is_logarithmic(np.array([[1.0, 100.0], [10.0, 200.0], [50.0, 300.0]])).tolist()
    [True, False]
    """

    def unevenness(values: Floats) -> float:
        return float(np.diff(values).std() / np.ptp(values))

    columns = map(np.unique, points.T)
    return np.array(
        [len(x) > 2 and x[0] > 0 and unevenness(np.log(x)) < unevenness(x) for x in columns]
    )


def _straightest(points: Floats, centres: Floats, widths: Floats) -> Bools:
    """`Parametrised.curves`: the scales on which the other points predict each point best.

    Straight lines, powers, logarithms and exponentials are then exact, however coarse the grid.
    """
    table, count = np.hstack([centres, widths]), len(points)
    best, curves = np.full(table.shape[1], np.inf), np.zeros((table.shape[1], points.shape[1] + 1))
    for scale in product(*([False, True][: 1 + (x.min() > 0)] for x in points.T)):
        system = spline_system(positions(points, points, np.array(scale)), power=3)
        inverse = np.linalg.pinv(system, 1e-12)[:count, :count]
        # What a spline misses at a point that it lacks (Rippa, 1999), unless the rest cannot tell.
        misses = ratio(inverse, (np.diag(inverse) * (np.diag(inverse) > 1e-6))[:, None])
        with np.errstate(invalid="ignore", divide="ignore"):
            for logged, miss in enumerate([misses @ table, misses @ np.log(table) * table]):
                error = np.abs(miss / np.tile(widths, 2)).sum(axis=0)
                better = error < best
                best[better], curves[better] = error[better], (*scale, logged)
    return curves.astype(bool)


def _alignment(events: Events, signals: Sequence[Ints]) -> tuple[Floats32, Floats32]:
    """By point and feature, the signal's centre and width; 0 and 1 if a feature stays in place."""
    n = len(events.feature_names) - count_parameters(events)
    quantiles = np.full((len(_SHARES), len(signals), n), np.nan)
    errors = np.zeros((len(signals), n))
    for at, every in enumerate(signals):
        rows = every[:: -(-len(every) // _MOST_ALIGNING_EVENTS)]
        size = np.abs(events.weight[rows])
        for column, x in enumerate(events.features[rows].T[:n]):
            order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
            values, sums = x[order], np.cumsum(size[order])
            if np.count_nonzero(np.diff(values)) >= _FEWEST_VALUES and sums[-1] > 0:
                places = np.searchsorted(sums, sums[-1] * _SHARES)
                quantiles[:, at, column] = values[places]
                errors[at, column] = np.linalg.norm(size[order]) / sums[-1]
    # Means of quantiles, since a single one jumps about in a gap between two peaks.
    low, middle, high = (each.mean(axis=0) for each in np.split(quantiles, 3))
    centres, widths = middle, high - low
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = np.abs(centres - np.median(centres, axis=0)) / widths
        stretch = np.abs(np.log(widths / np.median(widths, axis=0)))
        moves = np.maximum(shift, stretch) > np.maximum(_MOVING, _MOVING_ERRORS * errors)
    aligned = moves.any(axis=0) & (widths > 0).all(axis=0)
    centres, widths = np.where(aligned, centres, 0), np.where(aligned, widths, 1)
    return centres.astype(np.float32), widths.astype(np.float32)
