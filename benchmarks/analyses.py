"""Whole analyses of toys whose truth is known, from files to the observed Z, in one process.

Each repetition redraws the simulation and the data, and runs `split`, `train` and the binned fit
and counting of `significance`.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks.processes import on_all_cores
from hepclass.analysis.collector import Collector
from hepclass.analysis.fit_plan import Case, make_plan
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.experiments import Experiments
from hepclass.commands.significance.hypotest import Fitter, Observation
from hepclass.commands.significance.models import prepare
from hepclass.commands.significance.sidebands import Sidebands
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train as train_models
from hepclass.engine.progress import Progress
from hepclass.stats import counting
from hepclass.stats.toys import ToySource

Random = np.random.Generator
WINDOW = "abs(mass - 5280) < 50"
FISHER = {"type": "fisher"}


@dataclass
class Toy:
    """Tables by name, and the config that analyses them with the model `m`."""

    tables: dict[str, dict[str, Any]]
    samples: dict[str, dict[str, Any]]
    significance: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=lambda: {"type": "column", "score": "x"})
    features: tuple[str, ...] = ("x",)
    spectators: tuple[str, ...] = ()

    def write(self, folder: Path, **sections: Any) -> Path:
        for name, columns in self.tables.items():
            ids = {"event": np.arange(len(next(iter(columns.values()))))}
            table, path = pa.table(ids | columns), folder / f"{name}.parquet"
            pq.write_table(table, path, compression="none", use_dictionary=False)
        samples = {name: {"files": f"{name}.parquet"} | s for name, s in self.samples.items()}
        config = {
            "output": "out",
            "data": {"event_id": "event", "samples": samples},
            "features": list(self.features),
            "spectators": list(self.spectators),
            "models": {"m": self.model},
            "significance": self.significance,
        }
        (folder / "toy.yaml").write_text(yaml.safe_dump(config | sections, sort_keys=False))
        return folder / "toy.yaml"


def _gaussian(random: Random, n: int, mean: float = 0.0, width: float = 1.0) -> dict[str, Any]:
    return {"x": random.normal(mean, width, n)}


def noisy_variation(
    random: Random,
    *,
    varied: int = 20_000,
    signal_like: float = 0.006,
    shift: float = 0.0,
    alpha: float = 0.0,
    nominal: int = 300_000,
) -> Toy:
    """100 signal events over 8,000, and another generator. Nature lies at `alpha`.

    Below 0 a signal-like part is left out, since it could only make a deficit.
    """

    def generated(n: int, share: float) -> dict[str, Any]:
        x = random.normal(share * shift, 1, n) + 2 * (random.random(n) < share * signal_like)
        return {"x": x, "w": np.full(n, 1 / max(n, 1))}

    tables = {
        "s": _gaussian(random, 40_000, 2),
        "b": generated(nominal, 0),
        "other": generated(varied, 1),
        "data": generated(random.poisson(8000), alpha),
    }
    samples = {
        "s": {"role": "signal", "yield": 100},
        "b": {"role": "background", "weight": "w", "scale": 8000},
        "data": {"role": "data"},
    }
    generator = {"samples": "b", "up": {"files": "other.parquet"}}
    return Toy(tables, samples, {"systematics": {"generator": generator}})


def sparse_background(
    random: Random, *, heavy: int = 150, mean: float = 0.0, width: float = 1.0
) -> Toy:
    """50 signal events over 5,000 that are well simulated, and 4,000 that are not."""
    data = [
        _gaussian(random, random.poisson(5000)),
        _gaussian(random, random.poisson(4000), mean, width),
    ]
    tables = {
        "s": _gaussian(random, 20_000, 2),
        "light": _gaussian(random, 100_000),
        "heavy": _gaussian(random, random.poisson(heavy), mean, width),
        "data": {"x": np.concatenate([each["x"] for each in data])},
    }
    samples = {
        "s": {"role": "signal", "yield": 50},
        "light": {"role": "background", "yield": 5000},
        "heavy": {"role": "background", "scale": 4000 / heavy},
        "data": {"role": "data"},
    }
    return Toy(tables, samples)


def spectrum(
    random: Random, events: int, *, signal: bool = False, candidates: int = 1, resolution: float = 0
) -> dict[str, Any]:
    """A flat mass spectrum, or a peak. With a `resolution`, y follows the mass."""
    n = events * candidates
    mass = random.normal(5280, 15, n) if signal else random.uniform(5030, 5530, n)
    y = random.normal(0, 1, n) + ((mass - 5280) / resolution if resolution else 0.5 * signal)
    x = random.normal(1.5 * signal, 1, n)
    return {"mass": mass, "x": x, "y": y, "event": np.arange(n) // candidates}


def sidebands(
    random: Random,
    *,
    candidates: int = 1,
    choice: str = "random",
    resolution: float = 0,
    upper: bool = False,
    model: dict[str, Any] = FISHER,
    events: int = 20_000,
) -> Toy:
    """A model trained against the sidebands, which are then scaled to the window."""
    tables = {
        "s": spectrum(random, 5000, signal=True, resolution=resolution),
        "data": spectrum(
            random,
            random.poisson(events / candidates),
            candidates=candidates,
            resolution=resolution,
        ),
    }
    outside = {"selection": "mass >= 5330", "scale": 0.5}
    outside = outside if upper else {"selection": f"!({WINDOW})", "scale": 0.25}
    samples = {
        "s": {"role": "signal", "selection": WINDOW, "yield": 100},
        "sb": {"role": "background", "files": "data.parquet", "from_data": True} | outside,
        "data": {"role": "data", "selection": WINDOW},
    }
    return Toy(tables, samples, {"candidates": choice}, model, ("x", "y"), ("mass",))


def twin_candidates(random: Random, *, copies: int = 3) -> Toy:
    """Every event has several rows that are nearly alike, in the simulation and in the data."""

    def rows(n: int, mean: float) -> dict[str, Any]:
        x = np.repeat(random.normal(mean, 1, n), copies) + random.normal(0, 0.05, n * copies)
        return {"x": x, "event": np.repeat(np.arange(n), copies)}

    tables = {"s": rows(5000, 2), "b": rows(30_000, 0), "data": rows(random.poisson(5000), 0)}
    samples = {
        "s": {"role": "signal", "yield": 50 * copies},
        "b": {"role": "background", "yield": 5000 * copies},
        "data": {"role": "data"},
    }
    return Toy(tables, samples)


class Outcome(NamedTuple):
    """NaN if the analysis was refused."""

    expected: float
    observed: float
    observed_counting: float


@contextmanager
def experiments_of(toy: Toy) -> Iterator[tuple[Collector, Experiments | None]]:
    """Train, and fill the templates with the data unblinded. None if the analysis is refused."""
    options = {"threads": 1, "unblind": True, "progress": Silent(quiet=True)}
    with (
        tempfile.TemporaryDirectory() as folder,
        open_analysis(toy.write(Path(folder)), **options) as analysis,
    ):
        train_models(analysis)
        collector = Collector(analysis, make_plan(analysis))
        yield collector, prepare(collector, Sidebands(collector)).experiments.get(Case("m", None))


def analyse(toy: Toy) -> Outcome:
    """As `hepclass significance --unblind`, without limits, tables and plots."""
    with experiments_of(toy) as (collector, experiments):
        if experiments is None:
            return Outcome(np.nan, np.nan, np.nan)
        fit, experiment = BinnedFit(experiments.headline), experiments.on_score
        fitter = Fitter(ToySource(1, collector.analysis.executor), False)
        binned = fitter.test("the binned fit", fit.model, fit.observed).quoted
        templates = experiment.templates
        cuts = counting.choose_cuts(templates, experiment.plan.settings)
        model, used = counting.counting_model(templates, cuts)
        counts = counting.counted(experiment.data, templates.layout, cuts)[0, used]
        seen = Observation(model.likelihood(counts), counts)
        counted = fitter.test("counting", model.likelihood(), seen).quoted
    return Outcome(binned.expected_z, binned.observed_z, counted.observed_z)


class Silent(Progress):
    def warn(self, message: str) -> None:
        """The same warnings would come thousands of times."""


def study(
    name: str,
    make: Callable[[Random], Toy],
    repetitions: int,
    run: Callable[[Toy], tuple[float, ...]] = analyse,
) -> np.ndarray:
    """(the fields of `Outcome`, repetitions)"""
    seeds = (np.random.default_rng([seed, *name.encode()]) for seed in range(repetitions))
    return np.array(on_all_cores(lambda random: tuple(run(make(random))), seeds), np.float64).T
