"""One fold's fit: from events to a calibrated scorer."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Ints
from hepclass.config.model_base import DecorrelateSettings
from hepclass.config.models import ColumnSettings, ModelSettings, TrainedSettings
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.learners.calibration import Affine, calibrate, expected_map
from hepclass.learners.decorrelation import decorrelated
from hepclass.learners.parameters import count_parameters, paired
from hepclass.learners.per_bin import binned, fit_per_bin
from hepclass.learners.planing import planed
from hepclass.learners.record import FitRecord
from hepclass.learners.registry import is_multiclass, learn
from hepclass.learners.task import HeldOut, Learnt, Part, Task
from hepclass.learners.weights import Balance, classes_of, training_part, validation_part
from hepclass.predictors.base import Predictor
from hepclass.predictors.composite import Mixture
from hepclass.predictors.scorer import FoldScorer
from hepclass.recipe import Recipe

_MOST_CALIBRATION_EVENTS = 150_000


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """How to fit. The result does not depend on `threads`."""

    seed: int
    threads: int = 1
    refit: bool = False
    """Whether the model may also train on the validation events, once it has stopped."""
    balance: Balance = "classes"
    scratch: Path | None = None
    """Where XGBoost keeps its pages when memory is short."""
    recipe: Recipe | None = None


class FittedFold(NamedTuple):
    scorer: FoldScorer
    record: FitRecord


def fit_fold(
    settings: ModelSettings,
    events: Events,
    train_rows: Ints,
    validation_rows: Ints,
    *,
    options: FitOptions,
) -> FittedFold:
    """Train on some rows, and stop, choose and calibrate on others. No other row is looked at."""
    if isinstance(settings, ColumnSettings):
        raise InputError("A column model keeps its own values: there is nothing to train.")
    # Decorrelation compares the training events with events that the model has not seen.
    options = replace(options, refit=options.refit and not settings.decorrelate)
    section = settings.decorrelate
    plane_in = section.variables if isinstance(section, DecorrelateSettings) else []
    fit = partial(_fit, options=options, plane_in=plane_in)
    place = settings.bins and binned(settings.bins, events, options.recipe)

    def trained(rows: Ints) -> FittedFold:
        parts = rows, validation_rows
        if place:
            return FittedFold(*fit_per_bin(fit, settings, events, parts, place, options.recipe))
        return fit(settings, events, *parts)

    fitted = trained(train_rows)
    if settings.decorrelate is None:
        return fitted
    scorer = decorrelated(
        fitted.scorer,
        settings.decorrelate,
        events,
        (train_rows, validation_rows),
        retrain=lambda rows: trained(rows).scorer,
        place=place,
        threads=options.threads,
    )
    return fitted._replace(scorer=scorer)


def _fit(
    settings: TrainedSettings,
    events: Events,
    train_rows: Ints,
    validation_rows: Ints,
    *,
    options: FitOptions,
    plane_in: list[str],
) -> FittedFold:
    classes = classes_of(events.samples, multiclass=is_multiclass(settings))
    if plane_in and len(classes.names) == 2:  # Class scores must stay probabilities.
        events = planed(events, plane_in, train_rows, validation_rows)
    scan, balance = None, options.balance
    if count_parameters(events):
        scan, balance = paired(events, train_rows, validation_rows, settings), "classes"
        events, train_rows, validation_rows = scan.events, scan.train, scan.validation
    task = Task(
        train=training_part(events, train_rows, classes, balance),
        validation=validation_part(events, validation_rows, classes, balance),
        names=events.feature_names,
        signal_classes=classes.signal,
        identity=events.identity,
        seed=options.seed % 2**31,
        threads=options.threads,
        refit=options.refit,
        scratch=options.scratch,
        recipe=options.recipe,
    )
    if settings.keep_features:
        from hepclass.learners.elimination.choice import learn_on_fewer  # It imports XGBoost.

        # With several classes too, the features are chosen for the score.
        train = task.train if task.n_outputs == 1 else _physics_part(task.train, task, events)
        learnt = learn_on_fewer(settings, task, train, _physics_part(task.validation, task, events))
    else:
        learnt = learn(settings, task)
    _require_varying(learnt.predictor, task, settings.type)
    scorer, held_out = _calibrated(learnt, task, events)
    if scan:
        scorer = scan.scorer(scorer, held_out)
        learnt = replace(learnt, record=scan.described(learnt.record))
    notes = []
    if not len(task.validation) and not learnt.record.refitted:
        notes.append(
            "The validation events lack signal or background, so they neither stopped the "
            "training nor calibrated the score."
        )
    if len(classes_of(events.samples, multiclass=True).names) > task.n_classes:
        notes.append(f"This {settings.type} model tells signal from background, not the classes.")
    names = list(classes.names) if task.n_outputs > 1 else []
    return FittedFold(scorer, learnt.noting(*notes, classes=names).record)


def _require_varying(predictor: Predictor, task: Task, kind: str) -> None:
    for size in (512, len(task.train)):
        spread = task.train.take(slice(None, None, max(1, len(task.train) // size)))
        margins = predictor.margins(spread.features, threads=task.threads)
        if np.ptp(margins - margins[:, :1] if task.n_outputs > 1 else margins, axis=0).max() > 1e-9:
            return
    raise InputError(
        f"The {kind} model came out constant: it gives every event the same score. Check that its "
        "features vary, and that its penalties and limits on leaves suit the number of events."
    )


def _physics_part(part: Part, task: Task, events: Events) -> Part:
    """Signal against background, with physics weights: that is what the score is about."""
    signal = task.signal_classes[part.label].astype(np.int8)
    weight = events.weight[part.rows] * (1 if part.inflation is None else part.inflation)
    scale = np.bincount(signal, np.abs(weight))[signal]
    return replace(part, label=signal, weight=(weight / scale).astype(np.float32))


def _calibrated(learnt: Learnt, task: Task, events: Events) -> tuple[FoldScorer, HeldOut]:
    """With the events that it was calibrated on, and the predictor's margins for them."""
    enough = task.validation.thinned(_MOST_CALIBRATION_EVENTS, task.random("calibration"))
    held_out = learnt.held_out_on(replace(task, validation=enough))
    predictor, expected = learnt.predictor, expected_map(learnt, task)
    if task.n_outputs > 1:
        by_class = calibrate(held_out.margins, held_out.part, expected)
        predictor = _mixture(predictor, by_class, task, events)
        held_out = HeldOut(held_out.part, predictor.mixed(held_out.margins))
        expected = Affine(1.0, np.zeros(1))
    held_out = held_out._replace(part=_physics_part(held_out.part, task, events))
    fitted = calibrate(held_out.margins, held_out.part, expected)
    return FoldScorer(predictor, fitted.slope, float(fitted.intercepts[0])), held_out


def _mixture(predictor: Predictor, fitted: Affine, task: Task, events: Events) -> Mixture:
    """The classes were balanced in training, so their margins need no correction for priors."""
    signal = task.signal_classes
    yields = np.bincount(task.train.label, events.weight[task.train.rows], task.n_classes)
    shares = yields / np.where(signal, yields[signal].sum(), yields[~signal].sum())
    return Mixture(predictor, fitted.intercepts, shares, signal, fitted.slope)
