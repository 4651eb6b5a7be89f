"""Pseudo-experiments. They run in seeded batches, so no result depends on who runs which."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats, blocks, concatenated
from hepclass.engine.executor import Executor
from hepclass.stats.fitting import Fit, FitError, fit_many
from hepclass.stats.inference import Discovery
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.tails import z_from_log_p

# Arrays of this many counts keep NumPy, which releases the GIL, busier than Python.
_BATCH_COUNTS = 50_000
_MOST_FAILURES = 0.01


@dataclass(frozen=True)
class ToySource:
    """Where toys run and what seeds them."""

    seed: int
    executor: Executor


class Toys(NamedTuple):
    """Per toy: q0 (NaN if a fit failed), and ln [L(background fit)/L(generating fit)]."""

    q0: Floats
    log_weight: Floats


class ToyP(NamedTuple):
    """A p-value from toys, as its Z and that number's standard error."""

    z: float
    z_error: float
    q0: float


def draw(model: Likelihood, expected: Dataset, n: int, seed: tuple[int, ...]) -> Dataset:
    """Counts and auxiliary measurements, all redrawn: the frequentist unconditional ensemble."""
    # One stream each, so that adding a systematic changes no toy's counts.
    counts, simulated, alpha = np.random.default_rng(seed).spawn(3)
    shape = (n, expected.counts.shape[1])
    if model.constraint == "gaussian":
        auxiliary = simulated.normal(expected.simulated, np.sqrt(model.tau), shape)
    else:
        auxiliary = simulated.poisson(expected.simulated, shape).astype(np.float64)
    return Dataset(
        counts.poisson(expected.counts, shape).astype(np.float64),
        auxiliary,
        expected.alpha + alpha.standard_normal((len(model.nuisances), n)).T,
    )


def toy_q0(model: Likelihood, data: Dataset, null_start: Floats, best_start: Floats) -> Floats:
    """q0 of many data sets. Only those whose likelihood rises with μ at 0 need a second fit."""
    null = fit_many(model, data, np.tile(null_start, (len(data.counts), 1)), float_mu=False)
    q0 = 0 * null.deviance
    excess = np.flatnonzero(null.gradient[:, 0] < 0)
    if excess.size:
        start = np.tile(best_start, (len(excess), 1)) if best_start[0] else null.theta[excess]
        best = fit_many(model, data.take(excess), start, float_mu=True)
        q0[excess] = np.maximum(null.deviance[excess] - best.deviance, 0)
    return q0


def _batch(model: Likelihood, source: Fit, null: Fit, task: tuple[int, tuple[int, ...]]) -> Toys:
    data = draw(model, source.at.expected, *task)
    log_weight = model.deviance(data, source.at.expected) - model.deviance(data, null.at.expected)
    return Toys(toy_q0(model, data, null.theta, source.theta), log_weight / 2)


def batch_size(bins: int) -> int:
    return int(np.clip(_BATCH_COUNTS // bins, 200, 2500))


def batches(n: int, seed: int, source: Fit) -> list[tuple[int, tuple[int, ...]]]:
    """Each batch's size and seed. Toys with and without signal are independent."""
    size = batch_size(source.at.expected.counts.size)
    return [
        (block.stop - block.start, (seed, int(source.mu > 0), index))
        for index, block in enumerate(blocks(n, size))
    ]


def run_toys(model: Likelihood, source: Fit, null: Fit, n: int, toys: ToySource) -> Toys:
    """`n` toys drawn from the fit `source`."""
    done = toys.executor.map(partial(_batch, model, source, null), batches(n, toys.seed, source))
    result = concatenated(done)
    check_failures(result.q0)
    return result


def check_failures(statistic: Floats) -> None:
    """Raise if too many toys have a NaN for their test statistic."""
    if (failed := int(np.isnan(statistic).sum())) > _MOST_FAILURES * len(statistic):
        raise FitError(f"the fits of {failed} of {len(statistic)} toys did not converge")


def at_least(q0: Floats, threshold: float) -> Floats:
    """1 for each toy as extreme as `threshold`. Equal counts tie, and a failed fit counts too."""
    return np.asarray(~(q0 < threshold - 1e-4), dtype=np.float64)


def z_with_error(log_p: float, spread: float, n: int) -> tuple[float, float]:
    """Z and δZ = δp/φ(Z), for a p that is the mean of `n` toys with this relative spread."""
    log_p = min(log_p, math.log(0.5))
    z = z_from_log_p(log_p)
    return z, math.exp(log_p + z * z / 2) * math.sqrt(2 * math.pi) * spread / math.sqrt(n)


def importance_p(
    model: Likelihood, fits: Discovery, n: int, source: ToySource, *, median: bool
) -> ToyP:
    """P(q0 ≥ its value in `fits` | background), or at the median q0 of the fit with signal.

    Toys are drawn with the fitted signal, so that half of them pass however small p is, and each
    is weighted back to the background-only fit by its likelihood ratio (importance sampling).
    """
    toys = run_toys(model, fits.best, fits.null, n, source)

    def at(threshold: float) -> ToyP:
        passing = at_least(toys.q0, threshold)
        if threshold <= 0 or not passing.any():
            return ToyP(0.0, 0.0, threshold)
        log_p = float(special.logsumexp(toys.log_weight, b=passing)) - math.log(n)
        relative = np.exp(np.where(passing > 0, toys.log_weight - log_p, -np.inf))
        return ToyP(*z_with_error(log_p, float(relative.std()), n), threshold)

    if not median:
        return at(fits.q0)
    ranks = 0.5 + np.array([-0.5, 0.0, 0.5]) / math.sqrt(n)
    low, middle, high = map(at, np.nanquantile(toys.q0, ranks, method="lower"))
    return middle._replace(z_error=math.hypot(middle.z_error, (high.z - low.z) / 2))
