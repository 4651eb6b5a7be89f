"""The weighted confusion matrix, with errors."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.metrics.weights import error_of_sum, pick


class Confusion(NamedTuple):
    """Rows are true classes and columns assigned ones. A class with no yield has a row of NaN."""

    fraction: Floats
    error: Floats


def confusion_matrix(
    truth: Ints, assigned: Ints, weight: Floats, *, classes: int, event: Ints | None = None
) -> Confusion:
    """The weighted share of each true class that is assigned to each class.

    >>> truth, assigned = np.array([0, 0, 1]), np.array([0, 1, 1])
    >>> confusion_matrix(truth, assigned, np.array([3.0, 1.0, 5.0]), classes=2).fraction.tolist()
    [[0.75, 0.25], [0.0, 1.0]]
    """
    fraction, error = np.full((2, classes, classes), np.nan)
    for row in range(classes):
        members = truth == row
        if not (total := weight.sum(where=members)) > 0:
            continue
        share, own = weight[members] / total, assigned[members]
        fraction[row] = np.bincount(own, share, classes)
        for column in range(classes):
            residual = share * ((own == column) - fraction[row, column])
            error[row, column] = error_of_sum(residual, pick(event, members))
    return Confusion(fraction, error)
