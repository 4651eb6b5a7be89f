"""The likelihood fit and the toys against pyhf.

python -m benchmarks.fitting [BACKEND]

The backend is `jax`, which is pyhf's fastest, or `numpy`.
"""

import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyhf
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from hepclass.config.significance import Constraint
from hepclass.engine.executor import Executor
from hepclass.stats.inference import discovery, upper_limits
from hepclass.stats.likelihood import FreeNorm, Likelihood, Nuisance
from hepclass.stats.toys import ToySource, run_toys
from hepclass.stats.workspace import workspace

Value = TypeVar("Value")


def random_model(
    seed: int,
    bins: int,
    *,
    backgrounds: int = 2,
    systematics: int = 4,
    free: bool = False,
    constraint: Constraint = "poisson",
) -> Likelihood:
    """A rising signal over falling backgrounds, with asymmetric norm and shape systematics."""
    random = np.random.default_rng(seed)
    x, rows = (np.arange(bins) + 0.5) / bins, 1 + backgrounds
    sizes = random.uniform(50, 300, (backgrounds, 1))
    falling = sizes * np.exp(-random.uniform(2, 5, (backgrounds, 1)) * x)
    nominal = np.vstack([random.uniform(30, 70) * x**2 / bins, falling])
    nuisances = []
    for index in range(systematics):
        hit = np.append(random.random(rows - 1) < 0.6, True)
        change = hit * random.uniform(0.03, 0.2, (2, rows)) * [[1], [-1]]
        if index % 2:
            shifts = change[:, :, None] * nominal * (x - random.random())
            nuisances.append(Nuisance(f"shape{index}", np.ones((2, rows)), shifts))
        else:
            nuisances.append(Nuisance(f"norm{index}", 1 + change, np.zeros((2, rows, bins))))
    return Likelihood(
        processes=tuple(f"process{row}" for row in range(rows)),
        signal=np.arange(rows) == 0,
        nominal=nominal,
        variance=nominal * random.uniform(0.02, 0.3, (rows, 1)),
        free=(FreeNorm("scale", np.arange(rows) == 1),) if free else (),
        nuisances=tuple(nuisances),
        constraint=constraint,
    )


def pyhf_z(pdf: Any, data: Any) -> float:
    start = (pdf.config.suggested_init(), pdf.config.suggested_bounds())
    q0 = pyhf.infer.test_statistics.q0(0.0, data, pdf, *start, pdf.config.suggested_fixed())
    return float(np.sqrt(q0))


def _timed(function: Callable[[], Value]) -> tuple[float, Value]:
    with threadpool_limits(1, user_api="blas"):  # As in the commands. JAX has its own threads.
        start = time.perf_counter()
        value = function()
        return time.perf_counter() - start, value


def _pyhf_limits(pdf: Any, observed: Any) -> list[float]:
    """Observed, then the five expected. pyhf's own search fails with JAX."""

    @cache
    def excesses(mu: float) -> list[float]:
        cls, bands = pyhf.infer.hypotest(mu, observed, pdf, return_expected_set=True)
        return [float(each) - 0.05 for each in (cls, *bands)]

    def limit(curve: int) -> float:
        return float(brentq(lambda mu: excesses(mu)[curve], 0.02, 5.0, rtol=1e-4))

    return [limit(curve) for curve in range(6)]


def _compare(label: str, model: Likelihood) -> None:
    data = model.asimov(1.0)
    space = pyhf.Workspace(workspace(model, {"region": slice(None)}, data.counts[0]))
    pdf = space.model()
    observed = space.data(pdf)

    def ours() -> tuple[float, float]:
        fits = discovery(model, data)
        return fits.z, upper_limits(model, data, fits).observed

    def theirs() -> tuple[float, float]:
        return pyhf_z(pdf, observed), _pyhf_limits(pdf, observed)[0]

    (our_time, (z, limit)), (their_time, (their_z, their_limit)) = _timed(ours), _timed(theirs)
    print(
        f"| {label}: Z and limit with bands | {our_time * 1e3:.0f} ms | {their_time:.1f} s "
        f"| {their_time / our_time:.0f}× | ΔZ = {z - their_z:.0e}, "
        f"limit {limit / their_limit - 1:+.2%} |"
    )
    null = discovery(model, data).null
    source = ToySource(1, Executor(1))
    our_time = _timed(lambda: run_toys(model, null, null, 10_000, source))[0] / 10_000
    parameters = np.array(pdf.config.suggested_init())
    parameters[pdf.config.poi_index] = 0
    toys = pdf.make_pdf(pyhf.tensorlib.astensor(parameters)).sample((20,))
    their_time = _timed(lambda: [pyhf_z(pdf, toy) for toy in toys])[0] / len(toys)
    print(
        f"| {label}: one toy, one thread | {our_time * 1e6:.0f} µs | {their_time * 1e3:.0f} ms "
        f"| {their_time / our_time:.0f}× | |"
    )


def _many_systematics() -> None:
    """Z alone, the quickest of five fits. That leaves out any compiling."""
    model = random_model(3, 60, backgrounds=10, systematics=120, constraint="gaussian")
    space = pyhf.Workspace(workspace(model, {"region": slice(None)}, model.asimov(1.0).counts[0]))
    observed = space.data(pdf := space.model())
    their_time, their_z = min(_timed(lambda: pyhf_z(pdf, observed)) for _ in range(5))
    our_time, z = min(_timed(lambda: discovery(model, model.asimov(1.0)).z) for _ in range(5))
    print(
        f"| 60 bins, 11 processes, 120 systematics: Z | {our_time * 1e3:.0f} ms "
        f"| {their_time:.2f} s | {their_time / our_time:.1f}× | ΔZ = {z - their_z:.0e} |"
    )


def main() -> None:
    pyhf.set_backend(backend := next(iter(sys.argv[1:]), "jax"))
    print("| 20 bins | hepclass | pyhf | Ratio | Agreement |\n|---|---|---|---|---|")
    _compare("MC statistics", random_model(1, 20, backgrounds=1, systematics=0))
    _compare("2 backgrounds, 4 systematics", random_model(2, 20))
    _compare("the same, Gaussian MC statistics", random_model(2, 20, constraint="gaussian"))
    if backend != "numpy":  # Without gradients it would take hours.
        _many_systematics()


if __name__ == "__main__":
    main()
