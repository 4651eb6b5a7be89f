"""Which feature each preprocessed column comes from."""

from collections.abc import Iterable

import numpy as np

from hepclass.arrays import Ints
from hepclass.predictors.base import Step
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
