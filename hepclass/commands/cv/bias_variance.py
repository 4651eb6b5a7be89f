"""The bias–variance decomposition of a model's squared error, from bootstrap retrainings."""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.cv.summary import BiasVariance
from hepclass.data.events import Events
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.search.cross_validate import FitPool, Refit, scores
from hepclass.learners.search.partition import redrawn
from hepclass.metrics.sampling import subsample
from hepclass.metrics.weights import balanced

MOST_TEST_EVENTS = 50_000


def decompose(predictions: Floats, signal: Bools, weight: Floats) -> BiasVariance:
    """E(y − f)² = (y − E f)² + Var f, averaged over events with both classes weighing the same.

    `predictions` is retrainings by events. The first term is bias² plus the irreducible noise,
    which labels alone cannot tell apart. Var f divides by B − 1, so both terms are unbiased.

    >>> print(decompose(np.array([[0.5, 0.0], [1.0, 0.0]]), np.array([True, False]), np.ones(2)))
    bootstraps=2 test_events=2 squared_error=0.0625 bias_and_noise=0.0 variance=0.0625
    """
    even = balanced(signal, weight)
    squared_error = float(((predictions - signal) ** 2).mean(axis=0) @ even)
    variance = float(predictions.var(axis=0, ddof=1) @ even)
    return BiasVariance(
        bootstraps=len(predictions),
        test_events=len(signal),
        squared_error=squared_error,
        bias_and_noise=squared_error - variance,
        variance=variance,
    )


def bias_and_variance(pool: FitPool, refit: Refit, bootstraps: int, label: str) -> BiasVariance:
    """Retrain on bootstrap replicas of one fold's training events, and score its test events."""
    events = pool.events.get()
    test = refit.partition.rows(events, refit.fold).test
    signal, random = events.signal[test], np.random.default_rng(pool.options.seed)
    some = subsample([signal, ~signal], events.weight[test], size=MOST_TEST_EVENTS, rng=random)
    tasks = [(refit, test[some.rows], replica) for replica in range(bootstraps)]
    return decompose(np.array(pool.map(_retrain, tasks, label)), signal[some.rows], some.weight)


def _retrain(events: Events, options: FitOptions, task: tuple[Refit, Ints, int]) -> Floats:
    refit, test, replica = task
    rows = refit.partition.rows(events, refit.fold)
    random = np.random.default_rng([options.seed, replica])
    train, validation = (redrawn(events, part, random) for part in (rows.train, rows.validation))
    drawn = events.take(np.concatenate([train, validation]))
    parts = np.split(np.arange(len(drawn)), [len(train)])
    own = replace(options, seed=int(random.integers(2**31)))
    fit = fit_fold(refit.settings, drawn, parts[0], parts[1], options=own)
    return scores(fit.scorer, refit.settings, events.take(test), options.threads)
