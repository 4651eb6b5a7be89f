"""A model for each interval of a variable, joined into one scorer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints, blocks
from hepclass.config.model_base import Bins, matching
from hepclass.config.models import TrainedSettings
from hepclass.data.events import Events
from hepclass.errors import InputError, prefixed
from hepclass.learners.record import FitRecord, gain_shares
from hepclass.learners.registry import is_multiclass
from hepclass.learners.weights import Classes, classes_of
from hepclass.metrics.weights import effective_count
from hepclass.predictors.composite import Mixture, PerBin, Pipeline, bin_of
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.steps import Select
from hepclass.recipe import Recipe

Fit: TypeAlias = Callable[[TrainedSettings, Events, Ints, Ints], tuple[FoldScorer, FitRecord]]

_FEWEST_EVENTS = 10


class Binned(NamedTuple):
    """Which bin each event is in, or −1."""

    bins: Bins
    edges: Floats32
    """As the model sees the variable: without its offset."""
    offset: float
    bin: Ints


def binned(bins: Bins, events: Events, recipe: Recipe | None) -> Binned:
    offset = recipe.offsets.get(bins.variable, 0) if recipe else 0
    edges = (np.array(bins.edges) - offset).astype(np.float32)
    if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError("per_bin: the edges must differ within their first seven digits.")
    values = events.with_features([bins.variable]).features
    index = np.empty(len(events), np.int16)
    for rows in blocks(len(events), 2**16):
        index[rows] = bin_of(values[rows][:, 0], edges)
    return Binned(bins, edges, offset, index)


def fit_per_bin(
    fit: Fit,
    settings: TrainedSettings,
    events: Events,
    parts: tuple[Ints, Ints],
    place: Binned,
    recipe: Recipe | None,
) -> tuple[FoldScorer, FitRecord]:
    """`parts` are the training and the validation rows. No decorrelation is fitted here.

    Each model learns the likelihood ratio within its bin. The classes' shares in that bin turn it
    into the ratio for all events, so that a score means the same in every bin.
    """
    names, variable = events.feature_names, place.bins.variable
    inputs = matching(settings.features or ["*"], names)
    if recipe and variable not in recipe.features:
        inputs = [name for name in inputs if name != variable]
    classes = classes_of(events.samples, multiclass=is_multiclass(settings))
    yields = _class_yields(events, parts[0], classes, place)
    plain = settings.model_copy(update={"per_bin": None, "decorrelate": None})
    scorers, records = [], []
    for index, label in enumerate(place.bins.labels):
        rows = (part[place.bin[part] == index] for part in parts)
        with prefixed(f"in the bin {label}"):
            scorer, record = fit(plain, events.with_features(inputs), *rows)
        scorers.append(scorer)
        records.append(record)
    select = Select(len(names), np.array([names.index(name) for name in inputs]))
    scorer = _joined(scorers, select, names.index(variable), place.edges, yields)
    return scorer, _record(dict(zip(place.bins.labels, records, strict=True)))


def _class_yields(events: Events, rows: Ints, classes: Classes, place: Binned) -> Floats:
    """Bins by classes. Each must have enough training events."""
    label, index = classes.of_sample[events.sample[rows]], place.bin[rows]
    yields = np.empty((len(place.bins.labels), len(classes.names)))
    scarce = []
    for own, kind in np.ndindex(yields.shape):
        weight = events.weight[rows[(index == own) & (label == kind)]]
        yields[own, kind] = weight.sum()
        if (count := effective_count(weight)) < _FEWEST_EVENTS:
            scarce.append(f"{place.bins.labels[own]} has {count:.2g} of {classes.names[kind]}")
    if scarce:
        raise InputError(
            f"per_bin needs {_FEWEST_EVENTS} effective training events of each class in each bin, "
            f"but {', and '.join(scarce)}. Remove an edge, so that bins merge or the range shrinks."
        )
    return yields


def _joined(
    scorers: Sequence[FoldScorer], select: Select, column: int, edges: Floats32, yields: Floats
) -> FoldScorer:
    priors = np.log(yields / yields.sum(axis=0))
    if mixtures := [each.predictor for each in scorers if isinstance(each.predictor, Mixture)]:
        members = [each.predictor for each in mixtures]
        slopes = np.array([each.scale for each in mixtures])
        intercepts = np.array([each.offsets for each in mixtures]) + priors
    else:
        members = [each.predictor for each in scorers]
        slopes = np.array([each.slope for each in scorers])
        intercepts = np.array([[each.intercept] for each in scorers]) + np.diff(priors)
    if select.n_outputs < select.n_inputs:
        members = [Pipeline((select,), member) for member in members]
    predictor = PerBin(column, edges, tuple(members), slopes, intercepts)
    if not mixtures:
        return FoldScorer(predictor)
    signal, total = mixtures[0].signal, yields.sum(axis=0)
    shares = total / np.where(signal, total[signal].sum(), total[~signal].sum())
    return FoldScorer(Mixture(predictor, np.zeros(len(signal)), shares, signal))


def _record(by_bin: dict[str, FitRecord]) -> FitRecord:
    records = list(by_bin.values())
    common = [note for note in records[0].notes if all(note in each.notes for each in records)]
    names = list(dict.fromkeys(name for each in records for name in each.gain))
    notes = (f"{at}: {n}" for at, own in by_bin.items() for n in own.notes if n not in common)
    return FitRecord(
        notes=[*common, *notes],
        negative_weights=next(filter(None, (each.negative_weights for each in records)), None),
        refitted=any(each.refitted for each in records),
        classes=records[0].classes,
        curves=[
            curve.model_copy(update={"name": f"{at}: {curve.name}"})
            for at, own in by_bin.items()
            for curve in own.curves
        ],
        gain=gain_shares(
            names, [sum(each.gain.get(name, 0) for each in records) for name in names]
        ),
        coefficients={
            f"{at}: {name}": value
            for at, own in by_bin.items()
            for name, value in own.coefficients.items()
        },
        feature_choices=[
            choice.model_copy(update={"bin": at})
            for at, own in by_bin.items()
            for choice in own.feature_choices
        ],
        cuts=[f"{at}: {line}" for at, own in by_bin.items() for line in own.cuts],
    )
