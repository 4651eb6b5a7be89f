"""What each way to shape a model costs, as whole commands with their plots.

The events are decays in a Dalitz plane with two backgrounds. Four of the ten features are
`Jet_pt[:4]`. Models are `auto` with `effort: fast`, in five folds.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks import shapes
from benchmarks.flatness import DECAY
from benchmarks.processes import fresh_folder, print_header, print_row, timed

MODELS = {
    "plain": {},
    "flat_in_2": {"decorrelate": {"variables": ["m12", "m13"], "class": "signal"}},
    "flat_in_3": {"decorrelate": {"variables": ["m12", "m13", "time"], "class": "signal"}},
    "per_bin": {"per_bin": {"time": [0, 0.3, 0.7, 1.5, 50]}},
}
SAMPLES = {
    "signal": {"role": "signal", "yield": 300},
    "quiet": {"role": "background", "yield": 20_000},
    "busy": {"role": "background", "yield": 10_000},
}
CONFIG = {
    "output": "out",
    "data": {
        "event_id": "event",
        "samples": {name: {"files": f"{name}.parquet", **own} for name, own in SAMPLES.items()},
    },
    "features": [*DECAY, "Jet_pt[:4]"],
    "spectators": ["m12", "m13", "time"],
    "models": {name: {"type": "auto", "effort": "fast"} | own for name, own in MODELS.items()},
    "reweight": {"simulation": "quiet", "target": "busy", "variables": DECAY},
}
CONTROL_REGIONS = {
    "categories": {
        "main": {"selection": "score_signal > max(score_quiet, score_busy)"},
        "quiet": {"selection": "score_quiet > score_busy", "control": True},
        "busy": {"selection": "1", "control": True, "observable": "score_busy"},
    },
    "systematics": {name: {"samples": name, "norm": "free"} for name in ("quiet", "busy")},
}


def write_samples(folder: Path, n: int) -> None:
    rng = np.random.default_rng(0)
    for name in SAMPLES:
        columns = shapes.dalitz(rng, n // (2 if name == "signal" else 4), signal=name == "signal")
        size = len(columns["time"])
        columns["isolation"] -= 0.5 * (name == "busy")
        ends = np.append(0, rng.poisson(3 if name == "busy" else 1.5, size).cumsum())
        columns["Jet_pt"] = pa.ListArray.from_arrays(ends, 20 + rng.exponential(30, ends[-1]))
        columns["event"] = rng.integers(2**62, size=size)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")


def measure(folder: Path, n: int, threads: int) -> None:
    write_samples(folder, n)
    plain, classes = folder / "a.yaml", folder / "classes.yaml"
    plain.write_text(yaml.safe_dump(CONFIG))
    by_class = {"output": "classes", "significance": CONTROL_REGIONS}
    by_class |= {"models": {"classes": CONFIG["models"]["plain"]}}
    classes.write_text(yaml.safe_dump(CONFIG | by_class, sort_keys=False))
    named = [f"--set=data.samples.{name}.class={name}" for name in SAMPLES]
    steps = {"`split`, with `Jet_pt[:4]`": ["split", plain]}
    for name in MODELS:
        model, scored = folder / f"out/models/{name}.hepclass", folder / f"{name}_scores.parquet"
        steps[f"`train`, {name}"] = ["train", plain, "--model", name]
        files = (folder / f"{each}.parquet" for each in SAMPLES)
        steps[f"`apply`, {name}"] = ["apply", model, *files, "-o", scored]
    steps["`train`, three classes"] = ["train", classes, *named]
    steps["`significance`, regions by class score"] = ["significance", classes, *named]
    steps["`reweight`, half of the events"] = ["reweight", plain]
    for label, arguments in steps.items():
        run = timed(sys.executable, "-m", "hepclass", *arguments, "--threads", threads)
        print_row([f"{n:,}", label, f"{run.seconds:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print_header("Events", "Command", "Seconds")
    for n in options.events:
        with fresh_folder() as folder:
            measure(Path(folder), n, options.threads)


if __name__ == "__main__":
    main()
