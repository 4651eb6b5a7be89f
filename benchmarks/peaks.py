"""Is the significance of a peak honest? Whole analyses of toys, from files to the observed Z.

Every toy has a feature that follows the mass, three that give it away together, and events with
several candidates. Each repetition redraws the simulation and the data.

    python -m benchmarks.peaks [REPETITIONS [ROW...]]
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import analyses
from benchmarks.analyses import FISHER, Random, Toy
from benchmarks.processes import print_header, print_row
from hepclass.analysis.fit_plan import make_plan
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.significance.peak.work import experiments
from hepclass.commands.significance.refusals import RefusalError
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train
from hepclass.stats.fitting import FitError

PEAK = {"observable": "mass", "range": [5000, 5600]}
INDEPENDENT = ("x", "y")
FEATURES = (*INDEPENDENT, "follower", "pt1", "pt2", "opening")
TREES = {"type": "xgboost", "max_depth": 4, "n_estimators": 30, "learning_rate": 0.3}


def candidates(
    random: Random, n: int, *, signal: bool, separation: float, drift: float = 0, tail: float = 0
) -> dict[str, Any]:
    """With a `drift`, x moves by that many σ for each σ of the background's mass."""
    if signal:
        mass = random.normal(5280, 15, n) - random.exponential(40, n) * (random.random(n) < tail)
    else:
        mass = 5000 - 500 * np.log1p(np.expm1(-600 / 500) * random.random(n))
    pt1, pt2 = random.lognormal(8, 0.4, (2, n))
    return {
        "mass": mass,
        "x": random.normal(separation * signal + drift * (mass - 5280) / 170, 1),
        "y": random.normal(0, 0.6 if signal else 1, n),
        "follower": random.normal(mass, 40),
        "pt1": pt1,
        "pt2": pt2,
        "opening": mass / np.sqrt(pt1 * pt2),
    }


def peak_toy(
    random: Random,
    *,
    background: int = 10_000,
    signal: float = 100,
    injected: float = 0,
    separation: float = 1.5,
    model: dict[str, Any] = TREES,
    choice: str = "random",
    features: tuple[str, ...] = FEATURES,
    **shape: float,
) -> Toy:
    """A fifth of the background's events have a second candidate, nearly a copy of the first."""
    draw = partial(candidates, random, separation=separation, **shape)
    first = draw(n := random.poisson(background), signal=False)
    second = {name: v[: n // 5] * random.normal(1, 1e-4, n // 5) for name, v in first.items()}
    peak = draw(extra := random.poisson(injected * signal), signal=True)
    data = {name: np.concatenate([first[name], second[name], peak[name]]) for name in first}
    data["event"] = np.r_[np.arange(n), np.arange(n // 5), n + np.arange(extra)]
    samples = {"s": {"role": "signal", "yield": signal}, "data": {"role": "data"}}
    tables = {"s": draw(3000, signal=True), "data": data}
    return Toy(tables, samples, {"candidates": choice}, model, features)


class PeakOutcome(NamedTuple):
    """NaN if the analysis was refused, or a fit failed."""

    expected: float
    observed: float
    mu: float
    pull: float


def analyse(toy: Toy, **peak: Any) -> PeakOutcome:
    """As `hepclass significance --unblind`, without limits, tables and plots."""
    options = {"threads": 1, "unblind": True, "progress": analyses.Silent(quiet=True)}
    with (
        tempfile.TemporaryDirectory() as folder,
        open_analysis(toy.write(Path(folder), peak=PEAK | peak), **options) as analysis,
    ):
        train(analysis)
        tests = PeakTests(experiments(analysis, make_plan(analysis))[0])
        try:
            mu, (low, high) = tests.observed.best.mu, tests.observed.interval
            pull = (mu - 1) / (mu - low if mu > 1 else high - mu)
            return PeakOutcome(tests.expected.z, tests.z(tests.observed)[0], mu, pull)
        except (RefusalError, FitError):
            return PeakOutcome(*[np.nan] * 4)


Study = Callable[[Random], Toy]
BACKGROUND_ALONE: dict[str, Study] = {
    "trees": peak_toy,
    "a weak drift, best candidate": partial(peak_toy, drift=0.17, choice="best", model=FISHER),
    "few events": partial(peak_toy, background=600, signal=8, separation=2.5, model=FISHER),
}
INJECTED: dict[str, Study] = {
    "injected, with a tail": partial(peak_toy, injected=1, signal=150, tail=0.15, model=FISHER),
}
COMPARED: dict[str, Study] = {
    "all features": peak_toy,
    "independent features": partial(peak_toy, features=INDEPENDENT),
}


def _study(name: str, make: Study, repetitions: int) -> tuple[str, np.ndarray]:
    results = analyses.study(name, make, repetitions, analyse)
    given = ~np.isnan(results[0])
    return f"{1 - given.mean():.1%}", results[:, given]


def _mean(values: np.ndarray, spec: str) -> str:
    return f"{values.mean():{spec}} ± {values.std() / np.sqrt(len(values)):{spec}}"


def main(arguments: Sequence[str] = ()) -> None:
    repetitions, names = int(arguments[0]) if arguments else 1000, arguments[1:]

    def chosen(studies: dict[str, Study]) -> list[tuple[str, Study]]:
        return [each for each in studies.items() if each[0] in names or not names]

    print(f"{repetitions} repetitions a row. Nominal rates: 2.28% at 2σ, 0.135% at 3σ.")
    print_header("Background alone", "No result", "2σ", "3σ")
    for name, make in chosen(BACKGROUND_ALONE):
        refused, (_, z, _, _) = _study(name, make, repetitions)
        print_row([name, refused, _mean(z > 2, ".2%"), _mean(z > 3, ".2%")])
    print_header("Signal at μ = 1", "No result", "μ", "Pull", "Pull's width")
    for name, make in chosen(INJECTED):
        refused, (_, _, mu, pull) = _study(name, make, repetitions)
        print_row([name, refused, _mean(mu, ".3f"), _mean(pull, ".2f"), f"{pull.std():.2f}"])
    print_header("Given", "No result", "Expected Z")
    for name, make in chosen(COMPARED):
        refused, (z, *_) = _study(name, make, min(repetitions, 50))
        print_row([name, refused, _mean(z, ".2f")])


if __name__ == "__main__":
    main(sys.argv[1:])
