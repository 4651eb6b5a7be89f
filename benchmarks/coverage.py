"""Is the quoted significance honest? Thousands of analyses of a toy whose truth is known.

S = 30 and B = 5000 are unit Gaussians 2.2σ apart. Each repetition redraws the simulation, chooses
cuts and bins as `hepclass significance` does, and compares the quoted asymptotic Z with the true Z
of that selection (exact yields, expected Σw²). It then tests background-only pseudo-data, drawn
from the exact yields, against that repetition's simulation.

The second table is of whole analyses of background alone, from `benchmarks/analyses.py`.

    python -m benchmarks.coverage [REPETITIONS [ROW...]]
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from benchmarks import analyses
from hepclass.arrays import Floats
from hepclass.config.significance import SignificanceSettings
from hepclass.stats.binning import DEFAULT_RULE
from hepclass.stats.counting import choose_cuts, counting_model
from hepclass.stats.inference import discovery, simulation_error
from hepclass.stats.layout import Processes, k_folds
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.merit import asimov_z
from hepclass.stats.methods import choose_method, exact_z
from hepclass.stats.regions import Binning, Rows
from hepclass.stats.templates import Templates, make_templates
from hepclass.stats.toys import toy_q0

SIGNAL, BACKGROUND, SEPARATION = 30.0, 5000.0, 2.2
FOLDS, PSEUDO_DATA = 5, 200
PROCESSES = Processes(("signal", "background"), np.array([True, False]), np.arange(2)[:, None])


TREES = {"type": "xgboost", "max_depth": 3, "n_estimators": 30}
ANALYSES: dict[str, Callable[[np.random.Generator], analyses.Toy]] = {
    "noisy signal-like variation": lambda random: analyses.noisy_variation(
        random, alpha=random.normal(), nominal=100_000
    ),
    "noisy shift": lambda random: analyses.noisy_variation(
        random, signal_like=0, shift=0.04, alpha=random.normal(), nominal=100_000
    ),
    "sparse background": analyses.sparse_background,
    "sparse background, lower and wider": partial(analyses.sparse_background, mean=-2, width=1.5),
    "sidebands with trees": partial(analyses.sidebands, model=TREES),
    "one sideband and a weak dependence": partial(analyses.sidebands, upper=True, resolution=4000),
    "sidebands and the best of 3 candidates": partial(
        analyses.sidebands, candidates=3, choice="best"
    ),
    "3 like candidates": analyses.twin_candidates,
}


class Outcome(NamedTuple):
    """One analysis of one simulation."""

    quoted: float
    error: float
    true: float
    above_2: float
    above_3: float


def simulate(n: int, negative: float, random: np.random.Generator) -> Templates:
    """`n` events of each class, of which a share have the opposite weight."""
    sample = np.repeat([0, 1], n)
    score = random.normal(np.where(sample == 0, SEPARATION, 0.0))
    size = np.where(sample == 0, SIGNAL, BACKGROUND) / (n * (1 - 2 * negative))
    weight = np.where(random.random(2 * n) < negative, -size, size)
    fold = random.integers(FOLDS, size=2 * n)
    rows = Rows(sample, weight, score, score, np.zeros(2 * n, dtype=np.int16), fold)
    return make_templates(
        rows, PROCESSES, k_folds(FOLDS), binnings=[Binning("all")], rule=DEFAULT_RULE
    )


def judge(
    model: Likelihood, shares: Floats, n: int, negative: float, random: np.random.Generator
) -> Outcome:
    """`shares` are the exact fractions of signal and of background in the model's bins."""
    s, b = SIGNAL * shares[0], BACKGROUND * shares[1]
    variance = b * BACKGROUND / (n * (1 - 2 * negative) ** 2)
    true = float(np.linalg.norm(asimov_z(s, b, np.sqrt(variance))))
    fits = discovery(model, model.asimov(1.0))
    counts = random.poisson(b, (PSEUDO_DATA, len(b))).astype(np.float64)
    if choose_method(model) == "exact":
        z = np.array([exact_z(model, count) for count in counts[:, 0]])
    else:
        data = Dataset(counts, np.tile(model.tau, (PSEUDO_DATA, 1)), np.zeros((PSEUDO_DATA, 0)))
        z = np.sqrt(toy_q0(model, data, np.zeros(1), np.zeros(1)))
    rates = (float(np.mean(z > sigma)) for sigma in (2, 3))
    return Outcome(fits.z, simulation_error(model, fits), true, *rates)


def repetition(n: int, negative: float, seed: int) -> tuple[Outcome, Outcome]:
    """The counting and the binned result of one simulation."""
    random = np.random.default_rng([seed, n, round(100 * negative)])
    templates = simulate(n, negative, random)
    means = np.array([[SEPARATION], [0.0]])
    cuts = choose_cuts(templates, SignificanceSettings())
    counted = special.ndtr(means - cuts).mean(axis=1, keepdims=True)
    binned = -np.diff(special.ndtr(means - templates.layout.regions[0].edges))
    return (
        judge(counting_model(templates, cuts)[0].likelihood(), counted, n, negative, random),
        judge(templates.raw_binned(), binned, n, negative, random),
    )


def study(n: int, negative: float, repetitions: int) -> Floats:
    """(counting and binned, the fields of `Outcome`, repetitions)"""
    return np.array(list(map(partial(repetition, n, negative), range(repetitions)))).transpose(
        1, 2, 0
    )


def _mean(values: Floats, spec: str) -> str:
    return f"{values.mean():{spec}} ± {values.std() / np.sqrt(len(values)):{spec.lstrip('+')}}"


def _whole_analyses(repetitions: int, names: Sequence[str]) -> None:
    print("| Analysis | Refused | Expected Z | 2σ | 3σ | 2σ, counting | 3σ, counting |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        expected, *observed = analyses.study(name, ANALYSES[name], repetitions)
        given = ~np.isnan(expected)
        rates = (_mean(z[given] > sigma, ".2%") for z in observed for sigma in (2, 3))
        row = [name, f"{1 - given.mean():.1%}", f"{expected[given].mean():.2f}", *rates]
        print(f"| {' | '.join(row)} |", flush=True)


def main(arguments: Sequence[str] = ()) -> None:
    repetitions = int(arguments[0]) if arguments else 2000
    print(f"{repetitions} repetitions a row. Nominal rates: 2.28% at 2σ, 0.135% at 3σ.\n")
    if not arguments[1:]:
        _selections(repetitions)
        print()
    _whole_analyses(repetitions, arguments[1:] or list(ANALYSES))


def _selections(repetitions: int) -> None:
    print("| Events | Negative | Result | True Z | Quoted/true − 1 | Spread/error | 2σ | 3σ |")
    print("|---|---|---|---|---|---|---|---|")
    for n in (2000, 10_000):
        for negative in (0.0, 0.15):
            results = study(n, negative, repetitions)
            for name, result in zip(("counting", "binned"), results, strict=True):
                quoted, error, true, above_2, above_3 = result
                print(
                    f"| {n} | {negative:.0%} | {name} | {true.mean():.3f} "
                    f"| {_mean((quoted - true) / true.mean(), '+.1%')} "
                    f"| {(quoted - true).std() / error.mean():.2f} "
                    f"| {_mean(above_2, '.2%')} | {_mean(above_3, '.3%')} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
