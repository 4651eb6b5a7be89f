"""Timed commands and repeated studies. Imports are light: a child's peak memory starts at ours."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HEPCLASS = Path(sys.executable).with_name("hepclass")
DATA = Path(os.environ.get("HEPCLASS_BENCH_DATA", "results/benchmarks")).absolute()


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    stdout: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout.strip().rpartition("RESULT ")[2])


def timed(*command: object) -> Timed:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} failed:\n{err.read()}")
        return Timed(seconds, usage.ru_maxrss / 1024, out.read())


def typical(runs: Sequence[Timed]) -> Timed:
    """The median time and memory."""
    return Timed(median(r.seconds for r in runs), median(r.megabytes for r in runs), runs[0].stdout)


def on_all_cores(study: Callable[[Any], Any], cases: Iterable[Any]) -> list[Any]:
    """For work that is not timed. Each case has its own seed, so the cores change no number."""
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(n_jobs=-1)(map(delayed(study), cases))


def sample(kind: str, n_events: int, n_features: int = 28) -> Path:
    """The config of a generated sample, which is written once."""
    config = DATA / f"{kind}-{n_events}-{n_features}" / "analysis.yaml"
    if not config.exists():
        timed(sys.executable, "-m", "benchmarks.samples", config.parent, kind, n_events, n_features)
    return config


def fresh_folder() -> tempfile.TemporaryDirectory[str]:
    DATA.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=DATA)


def print_header(*columns: str) -> None:
    print()
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
