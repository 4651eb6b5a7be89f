"""Plain background-only toys: the p that they give, and whether the formula's p is flat."""

import math

import numpy as np
from scipy import special

from hepclass.arrays import Bools, Floats, concatenated
from hepclass.commands.significance.summary import ToyCheck
from hepclass.stats.inference import prefit_error
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.methods import Method, Significance
from hepclass.stats.tails import z_from_log_p
from hepclass.stats.toys import ToySource, at_least, batches, draw, run_toys

_TAIL_SIGMAS = (1, 2, 3)
_BINS = 20


def check_null(
    model: Likelihood, result: Significance, n: int, source: ToySource, *, observed: bool = False
) -> ToyCheck:
    """Draw toys from the background-only fit of `result`, and compare them with its q0."""
    null = result.fits.null
    q0 = run_toys(model, null, null, n, source).q0
    z = np.sqrt(q0[~np.isnan(q0)])
    spread = np.random.default_rng(source.seed).random(n)
    tasks = batches(n, source.seed, null)
    counts = draw(model, null.at.expected, *tasks[0]).counts
    # Every deficit has q0 = 0: that tie stands for all p above 1/2.
    p = np.where(z > 0, special.ndtr(-z), 0.5 + spread[: len(z)] / 2)
    flat = asymptotic = flatness(p, largest_tie(counts, q0[: len(counts)] > 0) / 2)
    tested: Method = "asymptotic"
    if result.method == "exact" and model.constraint != "gaussian":
        toys = concatenated(draw(model, null.at.expected, *task) for task in tasks)
        tested, p = "exact", randomised_exact_p(model, toys, spread)
        flat = flatness(p)
    elif result.method != "asymptotic" and len(z) > 1:
        tested, p = "toys", ranked_p(z, spread)
        flat = flatness(p, effective=len(z) / 4)
    passing = int(at_least(q0, result.q0).sum())
    share = passing / n if passing else math.nan
    # Clopper and Pearson's 95% bound, which is about 3/n when no toy passes.
    bound = float(special.betaincinv(passing + 1, n - passing, 0.95)) if passing < n else 1.0
    return ToyCheck(
        n=n,
        against="observed" if observed else "expected",
        q0=result.q0,
        passing=passing,
        failed_fits=n - len(z),
        p=share,
        p_error=math.sqrt(share * (1 - share) / n),
        z=max(z_from_log_p(math.log(share)), 0.0) if passing else math.nan,
        p_upper_bound=bound,
        z_lower_bound=max(z_from_log_p(math.log(bound)), 0.0),
        p_tested=tested,
        p_histogram=np.histogram(p, _BINS, (0, 1))[0].tolist(),
        flatness_p=flat,
        asymptotic_flatness_p=asymptotic,
        tail_rates={str(sigma): float(np.mean(z >= sigma)) for sigma in _TAIL_SIGMAS},
    )


def randomised_exact_p(model: Likelihood, toys: Dataset, spread: Floats) -> Floats:
    """Each toy's exact p with its tie broken: P(N > n) + u·P(N = n), for a uniform u.

    A toy's own auxiliary measurements give its background. For a Poisson count with or without MC
    statistics this is exactly uniform; systematics are added to the variance as in Z_Bi.
    """
    n, nominal = toys.counts[:, 0], model.background[0]
    theta = np.column_stack([np.zeros_like(n), toys.alpha])
    unmeasured = model.without_mc_statistics()
    b = unmeasured.evaluate(theta, toys).expected.counts[:, 0]
    tau, systematic = model.tau[0], (prefit_error(unmeasured)[0] / nominal) ** 2
    if tau == 0 and systematic == 0:
        at_least_n = np.where(n > 0, special.gammainc(np.maximum(n, 1), b), 1.0)
        return np.asarray(spread * at_least_n + (1 - spread) * special.gammainc(n + 1, b))
    # One Poisson count m of the same relative error as all the constraints together.
    measured = toys.simulated[:, 0] / tau if tau else 1.0
    size = 1 / (systematic + (1 / tau if tau else 0.0))
    m, share = size * measured * b / nominal, nominal / (nominal + size)
    # At a fixed total n + m, one more event in n is one fewer in m.
    at_least_n = np.where(n > 0, special.betainc(np.maximum(n, 1), m + 1, share), 1.0)
    above_n = np.where(m > 0, special.betainc(n + 1, np.maximum(m, 1e-300), share), 0.0)
    return np.asarray(spread * at_least_n + (1 - spread) * above_n)


def ranked_p(statistic: Floats, spread: Floats) -> Floats:
    """The p of each toy in one half, from its rank in the other half, with ties broken."""
    half = len(statistic) // 2
    reference = np.sort(statistic[half:])
    below, up_to = (
        np.searchsorted(reference, statistic[:half], side) for side in ("left", "right")
    )
    return np.asarray(1 - (below + spread[:half] * (up_to - below + 1)) / (len(reference) + 1))


def largest_tie(counts: Floats, excess: Bools) -> float:
    """The largest share of toys with the same counts and an excess: p's largest discrete step."""
    repeats = np.unique(counts[excess], axis=0, return_counts=True)[1]
    return float((repeats.max(initial=1) - 1) / len(counts))


def flatness(p: Floats, allowance: float = 0.0, *, effective: float | None = None) -> float:
    """The Kolmogorov test of uniformity, with `allowance` taken off the distance.

    `effective` replaces the number of values when their reference is itself a sample.

    >>> flatness((np.arange(100) + 0.5) / 100), flatness(np.linspace(0, 0.5, 100)) < 1e-9
    (1.0, True)
    """
    n = len(p)
    distance = np.abs(np.sort(p) - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    return float(special.kolmogorov(math.sqrt(effective or n) * max(distance - allowance, 0.0)))
