"""How far are the quoted limits from the true ones, from the switch to formulae upwards?

Each case is a random model with data between −2σ and +2σ. Models without auxiliary measurements
are checked against sums over all counts, which share no code with hepclass, and the others against
60,000 or more toys.

    python -m benchmarks.limits [CASES_PER_KIND [FIRST_SEED]]
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import optimize, special, stats

from benchmarks.fitting import random_model
from benchmarks.processes import on_all_cores
from hepclass.arrays import Floats
from hepclass.engine.executor import Executor
from hepclass.stats.inference import BAND_SIGMAS, discovery, upper_limits
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.limits import MEDIAN, limit_count, limits_from_toys, quoted_limits
from hepclass.stats.toy_limits import toy_count
from hepclass.stats.toys import ToySource

Random = np.random.Generator
QUANTILES, TOYS = special.ndtr(BAND_SIGMAS), 60_000


def plain_model(s: Sequence[float], b: Sequence[float], *, free: bool = False) -> Likelihood:
    nominal, signal = np.array([s, b], dtype=float), np.array([True, False])
    factors = (FreeNorm("k", ~signal),) if free else ()
    return Likelihood(("s", "b"), signal, nominal, nominal, factors, constraint="none")


def _with_simulation(model: Likelihood, effective_events: float) -> Likelihood:
    return replace(model, variance=model.nominal**2 / effective_events, constraint="poisson")


def _norms(random: Random) -> Likelihood:
    sizes = np.diag(random.uniform(0.02, 0.25, 2))
    nuisances = tuple(
        Nuisance(name, np.array([1 + size, 1 - size]), np.zeros((2, 2, 1)))
        for name, size in zip(("efficiency", "cross section"), sizes, strict=True)
    )
    return replace(_with_simulation(plain_model([1], [30]), 3000), nuisances=nuisances)


def _many_bins(random: Random) -> Likelihood:
    bins = int(random.integers(4, 20))
    model = plain_model(random.uniform(0.2, 1, bins).tolist(), random.uniform(2, 9, bins).tolist())
    return _with_simulation(model, 10 ** random.uniform(1, 2))


def _shapes(random: Random) -> Likelihood:
    return random_model(
        int(random.integers(2**30)),
        int(random.integers(2, 9)),
        systematics=int(random.integers(1, 6)),
        free=bool(random.random() < 0.3),
        constraint="poisson" if random.random() < 0.7 else "gaussian",
    )


KINDS: dict[str, Callable[[Random], Likelihood]] = {
    "One bin": lambda r: plain_model([1], [30]),
    "Two bins": lambda r: plain_model([1, 10 ** r.uniform(-2, 0)], [30, r.uniform(5, 40)]),
    "Control region": lambda r: plain_model([1, 0], [30, 30 * 10 ** r.uniform(-0.3, 1)], free=True),
    "One bin, MC statistics": lambda r: _with_simulation(
        plain_model([1], [30]), 10 ** r.uniform(1, 5)
    ),
    "One bin, systematics": _norms,
    "4 to 19 bins, MC statistics": _many_bins,
    "2 to 8 bins, shapes": _shapes,
}


def _best_fit(model: Likelihood, n: Floats, mu: float | None) -> Floats:
    """Each row's expectation, for a model of at most one free factor, at this μ or the best."""
    s, b = model.signal_yield, model.background

    def root(slope: Callable[[Floats], Floats], high: float) -> Floats:
        x, step = np.full((len(n), 1), high / 2), high / 4
        for _ in range(45):
            x, step = x + step * np.sign(slope(x))[:, None], step / 2
        return x

    if not model.free:
        best = (
            root(lambda x: (n / (x * s + b) - 1) @ s, 10 * b.sum() / s.sum()) if mu is None else mu
        )
        return np.asarray(best * s + b + 0 * n)
    if mu is None:
        # The second bin measures the background alone.
        null = _best_fit(model, n, 0.0)
        return np.where(n[:, :1] > null[:, :1], n, null)
    return np.asarray(mu * s + b * root(lambda k: (n / (mu * s + k * b) - 1) @ b, 10))


def summed_limits(model: Likelihood, counts: Floats, guesses: Sequence[float]) -> list[float]:
    """The observed limit and the bands, from a sum over all counts of one or two bins."""
    s, b = model.signal_yield, model.background
    ranges = (np.arange(max(int(x - 8 * x**0.5), 0), x + 14 * x**0.5 + 10) for x in b)
    n = np.column_stack([each.ravel() for each in np.meshgrid(*ranges)])
    seen = np.flatnonzero((n == counts).all(axis=1))[0]
    best, null = _best_fit(model, n, None), _best_fit(model, counts[None], 0.0)
    without = stats.poisson.pmf(n, null).prod(axis=1)
    best_mu = (best[:, 0] - (best[:, 1] * b[0] / b[1] if model.free else b[0])) / s[0]

    @cache
    def cls(mu: float) -> Floats:
        held = _best_fit(model, n, mu)
        q = (special.xlogy(n, best) - special.xlogy(n, held) + held - best).sum(axis=1)
        q[best_mu > mu] = 0
        order = np.argsort(-q)
        typical = order[np.searchsorted(np.cumsum(without[order]), QUANTILES)]
        passing = q >= q[[seen, *typical], None] - 1e-9
        observed, expected = (
            passing @ stats.poisson.pmf(n, truth).prod(axis=1)
            for truth in (held[seen], _best_fit(model, null, mu))
        )
        return np.asarray(np.append(observed[0], expected[1:]) / (passing @ without))

    return [
        optimize.brentq(lambda mu, i=i: np.log(cls(mu)[i] / 0.05), 0.8 * x, 1.3 * x, rtol=5e-4)
        for i, x in enumerate(guesses)
    ]


def case(kind: str, number: int) -> dict[str, object]:
    """The observed limit and the bands: quoted, asymptotic and true."""
    random = np.random.default_rng([list(KINDS).index(kind), number])
    model = KINDS[kind](random)
    # Half of the cases lie just above the switch. Sums over two large counts would take too long.
    highest = 100 if kind in ("Two bins", "Control region") else 3000
    count = 26 * ((35 if number % 2 else highest) / 26) ** random.random()
    for _ in range(3):
        fits = discovery(model, model.asimov(0))
        median = upper_limits(model, model.asimov(0), fits).expected[MEDIAN]
        model = model.scaled(count / limit_count(model, fits.null, median))
    median = upper_limits(model, model.asimov(0), discovery(model, model.asimov(0))).observed
    counts = _data(model, median, random.uniform(-2, 2), random)
    data = model.dataset(counts)
    fits = discovery(model, data)
    asymptotic = upper_limits(model, data, fits)
    method, quoted = quoted_limits(model, data, fits, asymptotic, ToySource(0, Executor(1)))
    plain = [asymptotic.observed, *asymptotic.expected]
    if model.constraint == "none":
        true = summed_limits(model, counts, plain)
    else:
        sources = (ToySource(seed + 1, Executor(1)) for seed in range(-(-TOYS // toy_count(model))))
        runs = (limits_from_toys(model, data, fits, asymptotic, each) for each in sources)
        true = np.mean([[each.observed, *each.expected] for each in runs], axis=0).tolist()
    found = {"quoted": [quoted.observed, *quoted.expected], "asymptotic": plain, "true": true}
    return {"method": method, **found}


def _data(model: Likelihood, median: float, sigma: float, random: Random) -> Floats:
    """Poisson counts, moved along the signal until it is `sigma` standard deviations from 0."""
    s, b = model.signal_yield, model.background
    counts = random.poisson(b)
    fitted = (counts - b) @ (s / b) / (s @ (s / b))
    return np.asarray((counts + (sigma * median / 2.2 - fitted) * s).round().clip(0))


def main(arguments: Sequence[str]) -> None:
    cases = int(arguments[0]) if arguments else 20
    first = int(arguments[1]) if arguments[1:] else 100
    print("The worst of quoted/true − 1, with that of the asymptotic formulae in brackets.\n")
    print("| Model | Cases | By toys | Observed | Median | ±1σ | ±2σ |\n" + "|---" * 7 + "|")
    for kind in KINDS:
        rows = on_all_cores(partial(case, kind), range(first, first + cases))
        quoted, plain, true = (
            np.array([row[name] for row in rows]) for name in ("quoted", "asymptotic", "true")
        )
        worst = (
            [max((x / true - 1)[:, columns].ravel(), key=abs) for x in (quoted, plain)]
            for columns in ([0], [3], [2, 4], [1, 5])
        )
        cells = " | ".join(f"{ours:+.1%} ({theirs:+.0%})" for ours, theirs in worst)
        by_toys = sum(row["method"] == "toys" for row in rows)
        print(f"| {kind} | {len(rows)} | {by_toys} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
