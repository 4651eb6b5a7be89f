"""Preprocessing for the learners that need finite inputs of one size, from training events only."""

from itertools import combinations_with_replacement, groupby
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from hepclass.arrays import Floats, Floats32
from hepclass.config.smooth_models import BasisSettings, Scaling
from hepclass.errors import InputError
from hepclass.expressions.missing import declaration
from hepclass.learners.task import Learnt, Task, in_memory, row_blocks
from hepclass.predictors.base import Step
from hepclass.predictors.network import Network
from hepclass.predictors.steps import Gaussianise, Impute, Polynomial, Standardise

_MOST_VALUES = 1 << 21
_FEWEST_EVENTS = 20_000
_KNOTS = 64
_MOST_TERMS = 2000
# The difference of two larger values may not fit in float32.
_LARGEST_VALUE = np.finfo(np.float32).max / 2


class ScaledTask(NamedTuple):
    """The task as seen through the steps."""

    task: Task
    steps: list[Step]

    def finished(self, learnt: Learnt) -> Learnt:
        """A model of the scaled inputs, behind the steps. A linear one records its coefficients.

        With several classes, those are the mean of the signal classes' less that of the others.
        """
        if isinstance(network := learnt.predictor, Network) and len(network.layers) == 1:
            weights, signal = network.layers[0].weights, self.task.signal_classes
            if self.task.n_outputs > 1:
                weights = weights[:, signal].mean(axis=1) - weights[:, ~signal].mean(axis=1)
            by_name = zip(self.task.names, weights.ravel().tolist(), strict=True)
            learnt = learnt.noting(coefficients=dict(by_name))
        return learnt.after(self.steps)


def scaled(task: Task, scaling: Scaling) -> ScaledTask:
    """Scale the features, put missing values at the centre, and flag them."""
    steps: list[Step] = []
    if scaling == "gaussian":
        drawn = task.train.draws(_sample_size(task), task.random("scaling"))
        x = in_memory(task.train.take(drawn).features)
        knots, values = zip(*(gaussian_map(column) for column in x.T), strict=True)
        steps.append(Gaussianise(np.array(knots), np.array(values)))
        centre = np.zeros(len(task.names), np.float32)
    else:
        _refuse_huge_values(task)
        x, standard = _standardisation(task)
        steps += [standard] if scaling == "standard" else []
        centre = np.zeros_like(standard.mean) if steps else standard.mean
    flagged = distinct_missing_patterns(x)
    steps.append(Impute(centre, np.array(flagged)))
    names = [*task.names, *(f"{task.names[column]} is missing" for column in flagged)]
    return ScaledTask(task.through(steps, names), steps)


def in_basis(task: Task, settings: BasisSettings) -> ScaledTask:
    """Scaled features and, with a degree above 1, their standardised products."""
    task, steps = scaled(task, settings.scaling)
    width, degree = len(task.names), settings.degree
    if degree == 1:
        return ScaledTask(task, steps)
    if (count := comb(width + degree, degree) - 1) > _MOST_TERMS:
        raise InputError(
            f"Degree {degree} in {width} inputs makes {count:,} terms, and {_MOST_TERMS:,} is the "
            "most. Lower the degree, or give the model fewer features."
        )
    terms = [
        term
        for order in range(1, degree + 1)
        for term in combinations_with_replacement(range(width), order)
    ]
    products = Polynomial(width, np.array([t + (-1,) * (degree - len(t)) for t in terms]))
    task = task.through([products], [_term_name(term, task.names) for term in terms])
    if settings.scaling == "none":
        return ScaledTask(task, [*steps, products])
    standard = _standardisation(task)[1]
    return ScaledTask(task.through([standard], task.names), [*steps, products, standard])


def _refuse_huge_values(task: Task) -> None:
    for features in (task.train.features, task.validation.features):
        for x in (features[rows] for rows in row_blocks(features)):
            if (huge := np.abs(x) > _LARGEST_VALUE).any():
                row, column = np.argwhere(huge)[0]
                name, value = task.names[column], float(str(x[row, column]))
                declared = task.recipe.missing if task.recipe else []
                advice = declaration(declared, {f"feature:{name}": [value, -value]})
                raise InputError(
                    f"the feature {name!r} takes the value {value:g}, which is too large for this "
                    f"model. If it stands for a missing value, declare `{advice}` under `data`."
                )


def _term_name(term: tuple[int, ...], names: tuple[str, ...]) -> str:
    powers = [(names[column], len(list(repeats))) for column, repeats in groupby(term)]
    return " * ".join(name if power == 1 else f"{name}^{power}" for name, power in powers)


def _sample_size(task: Task) -> int:
    return min(len(task.train), max(_FEWEST_EVENTS, _MOST_VALUES // len(task.names)))


def _standardisation(task: Task) -> tuple[Floats32, Standardise]:
    """Moments use the weights' magnitudes: with signs, a variance can come out negative."""
    part = task.train.thinned(_sample_size(task), task.random("scaling"))
    x, weight = in_memory(part.features), np.abs(part.weight)
    mean, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
    for at, column in enumerate(x.T):
        if (known := ~np.isnan(column)).any():
            values = column[known].astype(np.float64)
            mean[at] = np.average(values, weights=weight[known])
            if values.min() < values.max():
                scale[at] = np.average((values - mean[at]) ** 2, weights=weight[known]) ** 0.5
    return x, Standardise(mean.astype(np.float32), scale.astype(np.float32))


def gaussian_map(column: Floats32) -> tuple[Floats32, Floats]:
    """Knots evenly spaced in the Gaussian. Tied values go to the middle of their ranks."""
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        return np.zeros(_KNOTS, np.float32), np.zeros(_KNOTS)
    reach = -ndtri(0.5 / len(values))
    ranks = ndtr(np.linspace(-reach, reach, _KNOTS)) * len(values)
    knots = np.unique(values[ranks.astype(np.intp)])
    middle = (np.searchsorted(values, knots) + np.searchsorted(values, knots, "right")) / 2
    spare = (0, _KNOTS - len(knots))
    return np.pad(knots, spare, "edge"), np.pad(ndtri(middle / len(values)), spare, "edge")


def distinct_missing_patterns(x: Floats32) -> list[int]:
    """One column for each group of features that go missing together."""
    first: dict[bytes, int] = {}
    for at, missing in enumerate(np.isnan(x).T):
        if missing.any() and not missing.all():
            first.setdefault(np.packbits(missing).tobytes(), at)
    return list(first.values())
