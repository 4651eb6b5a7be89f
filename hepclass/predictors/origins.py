"""Which feature each preprocessed column comes from."""

from collections.abc import Iterable

import numpy as np

from hepclass.arrays import Ints
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import Blend, LogOdds, Mixture, Pipeline
from hepclass.predictors.steps import Gaussianise, Impute, OneHot, Select, Standardise

# Each output of these steps depends on one input.
COLUMN_STEPS = (Select, Standardise, Gaussianise, Impute, OneHot)


def origins(steps: Iterable[Step], width: int) -> Ints:
    """For each output of some `COLUMN_STEPS`, the one of `width` features that it is made from.

    >>> origins([Select(3, np.array([2, 0])), Impute(np.zeros(2), np.array([0]))], 3).tolist()
    [2, 0, 2]
    """
    origin = np.arange(width)
    for step in steps:
        match step:
            case Select():
                origin = origin[step.columns]
            case Impute():
                origin = np.concatenate([origin, origin[step.flagged]])
            case OneHot():
                origin = origin[np.concatenate([step.passed, step.columns])]
    return origin


def inputs_read(predictor: Predictor) -> Ints:
    """Without the inputs that `keep_features`, or every member of a blend, leaves out."""
    match predictor:
        case Pipeline(steps=(Select() as first, *_)):
            return np.unique(first.columns)
        case Mixture() | LogOdds():
            return inputs_read(predictor.predictor)
        case Blend():
            return np.unique(np.concatenate([inputs_read(each) for each in predictor.members]))
    return np.arange(predictor.n_inputs)
