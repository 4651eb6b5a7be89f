"""Which values a search tries. Every proposal follows from the seed and the earlier outcomes."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from pydantic import JsonValue

from hepclass.config.search import Range, SearchSettings, Values
from hepclass.errors import InputError

# Tries a batch of values, and gives the loss of each: NaN for a failure.
Losses: TypeAlias = Callable[[list[Values]], Sequence[float]]

_LARGEST_GRID = 10_000
# TPE learns between batches. Their size is fixed, so that the thread count changes no proposal.
_TPE_BATCH = 2


def explore(search: SearchSettings, seed: int, losses: Losses) -> None:
    if search.method == "tpe":
        _tpe(search, seed, losses)
    else:
        losses(_grid(search) if search.method == "grid" else _random(search, seed))


def grid_values(dimension: list[JsonValue] | Range) -> list[JsonValue]:
    """A list as it is, or evenly spaced values of a range.

    >>> grid_values(Range(low=0.01, high=1.0, log=True, points=3))
    [0.01, 0.1, 1.0]
    >>> grid_values(Range(low=2, high=4))
    [2, 3, 4]
    """
    if not isinstance(dimension, Range):
        return dimension
    spaced = np.geomspace if dimension.log else np.linspace
    points = spaced(dimension.low, dimension.high, dimension.points).tolist()
    return list(dict.fromkeys(_tidy(point, dimension) for point in points))


def _tidy(value: float, limits: Range) -> int | float:
    """The value as a user would write it, so that the settings written out are those tried."""
    short = round(value) if limits.integer else float(f"{value:.4g}")
    return min(max(short, limits.low), limits.high)


def _grid(search: SearchSettings) -> list[Values]:
    axes = [grid_values(dimension) for dimension in search.space.values()]
    if (size := math.prod(map(len, axes))) > _LARGEST_GRID:
        raise InputError(f"A grid of {size} trials is too large: use `method: random` or `tpe`.")
    return [dict(zip(search.space, values, strict=True)) for values in itertools.product(*axes)]


def _random(search: SearchSettings, seed: int) -> list[Values]:
    """Distinct draws; fewer than asked for only when the space has no more."""
    random = np.random.default_rng(seed)
    drawn: dict[str, Values] = {}
    for _ in range(100 * search.trials):
        values = {name: _draw(dimension, random) for name, dimension in search.space.items()}
        drawn[repr(values)] = values
        if len(drawn) == search.trials:
            break
    return list(drawn.values())


def _draw(dimension: list[JsonValue] | Range, random: np.random.Generator) -> JsonValue:
    if not isinstance(dimension, Range):
        return dimension[int(random.integers(len(dimension)))]
    half = 0.5 if dimension.integer else 0.0  # The ends are then as likely as their neighbours.
    ends = np.array([dimension.low - half, dimension.high + half])
    value = math.exp(random.uniform(*np.log(ends))) if dimension.log else random.uniform(*ends)
    return _tidy(value, dimension)


def _tpe(search: SearchSettings, seed: int, losses: Losses) -> None:
    """Optuna's tree-structured Parzen estimator, started on a third of the trials at random."""
    try:
        import optuna
    except ImportError:
        raise InputError("`method: tpe` needs Optuna: pip install 'hepclass[search]'.") from None

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    at_random = max(_TPE_BATCH, min(10, search.trials // 3))
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=at_random)
    study = optuna.create_study(sampler=sampler)
    starts = [0, *range(at_random, search.trials, _TPE_BATCH), search.trials]
    for start, stop in itertools.pairwise(starts):
        trials = [study.ask() for _ in range(stop - start)]
        batch = [
            {name: _suggest(trial, name, dimension) for name, dimension in search.space.items()}
            for trial in trials
        ]
        for trial, loss in zip(trials, losses(batch), strict=True):
            study.tell(trial, math.inf if math.isnan(loss) else loss)


def _suggest(trial: Any, name: str, dimension: list[JsonValue] | Range) -> JsonValue:
    if not isinstance(dimension, Range):  # By position, since a value may itself be a list.
        return dimension[int(trial.suggest_categorical(name, range(len(dimension))))]
    suggest = trial.suggest_int if dimension.integer else trial.suggest_float
    return _tidy(suggest(name, dimension.low, dimension.high, log=dimension.log), dimension)
