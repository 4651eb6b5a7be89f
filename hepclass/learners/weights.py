"""Training weights, derived from physics weights here and nowhere else."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, ratio
from hepclass.data.events import Events, SampleInfo
from hepclass.errors import InputError
from hepclass.learners.task import Part
from hepclass.metrics.weights import effective_count, has_both_classes

Balance: TypeAlias = Literal["classes", "samples"]


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes that a model tells apart. With two, they are background and signal."""

    names: tuple[str, ...]
    signal: Bools
    of_sample: Ints


def classes_of(samples: tuple[SampleInfo, ...], *, multiclass: bool) -> Classes:
    """A sample that names no class is in the class of its role."""
    roles: dict[str, str] = {}
    for sample in samples:
        name = sample.class_name or sample.role
        if sample.role != "data" and roles.setdefault(name, sample.role) != sample.role:
            raise InputError(f"Class {name!r} holds both signal and background samples.")
    if not multiclass or len(roles) <= 2:
        labels = np.array([sample.role == "signal" for sample in samples], np.int8)
        return Classes(("background", "signal"), np.array([False, True]), labels)
    names = tuple(sorted(roles))
    index = {name: position for position, name in enumerate(names)}
    labels = np.array([index.get(s.class_name or s.role, 0) for s in samples], np.int16)
    return Classes(names, np.array([roles[name] == "signal" for name in names]), labels)


def balanced_weights(weight: Floats | Floats32, label: Ints) -> Floats:
    """Give each class the same sum, and all events a mean magnitude of 1. Signs are kept.

    A class with no positive sum gets zeros.

    >>> balanced_weights(np.array([3e-7, 1e7, 1e7, 1e7]), np.array([1, 0, 0, 0])).round(3)
    array([2.   , 0.667, 0.667, 0.667])
    """
    sums = np.bincount(label, weight)
    scaled: Floats = ratio(1, sums)[label]
    scaled *= weight
    if scaled.any():
        scaled *= np.count_nonzero(scaled) / np.abs(scaled).sum()
    return scaled


def rebalanced(part: Part, weight: Floats | Floats32) -> Part:
    return part.with_weight(balanced_weights(weight, part.label))


def training_part(events: Events, rows: Ints, classes: Classes, balance: Balance) -> Part:
    """The events to train on. Every class must have a positive yield among them."""
    sums = np.bincount(
        classes.of_sample[events.sample[rows]], events.weight[rows], len(classes.names)
    )
    for name, total in zip(classes.names, sums, strict=True):
        if not total > 0:
            raise InputError(
                f"The training events of class {name!r} have a sum of weights of {total:g}. "
                "Training needs a positive sum: check the selection and weights, or add events."
            )
    return _part(events, rows, classes, balance)


def validation_part(events: Events, rows: Ints, classes: Classes, balance: Balance) -> Part:
    """The events to stop and choose on: none, unless both signal and background are there."""
    part = _part(events, rows, classes, balance)
    usable = has_both_classes(classes.signal[part.label], part.weight.astype(np.float64))
    return part if usable else part.take(slice(0))


def _part(events: Events, rows: Ints, classes: Classes, balance: Balance) -> Part:
    sample, weight = events.sample[rows], events.weight[rows]
    if balance == "samples":
        sums = np.bincount(sample, weight, len(events.samples))
        equal = ratio(1, sums)
        signal = classes.signal[classes.of_sample]
        weight = weight * np.where(signal, equal, 1)[sample]
    unweighted = Part(events.features, rows, classes.of_sample[sample], np.empty(0, np.float32))
    return rebalanced(unweighted, weight)


def effective_size(part: Part) -> float:
    """The size of an unweighted, balanced sample that would be as precise."""
    return effective_count(part.weight.astype(np.float64))


def in_event_units(part: Part) -> Part:
    """Weights that sum to the effective size, so that a penalty weighs the same in any sample."""
    return part.with_weight(
        part.weight * float(effective_size(part) / part.weight.sum(dtype=float))
    )
