"""`hepclass reweight` beside hep_ml's GBReweighter, from the same files to written weights.

hepclass always fits three folds, and checks the overlap and the agreement. hep_ml, with its default
settings, fits one model or three folds, and checks nothing. Neither draws plots. Each method runs
once as a whole process, and then in this one for each seed, all on one thread. The distances are
to the true signal, on new events, as means over the seeds.
"""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

import hepclass
from benchmarks import hep_ml_script, shapes
from benchmarks.processes import fresh_folder, print_header, print_row, timed
from benchmarks.shapes import CONTROL_VARIABLES
from hepclass.commands.reweight.plan import planned
from hepclass.commands.reweight.stage import STAGE
from hepclass.commands.stages import open_analysis
from hepclass.engine.progress import Progress
from hepclass.metrics.ks import ks_test
from hepclass.metrics.ranking import rank
from hepclass.metrics.weights import effective_count

METHODS = {
    "hepclass": "hepclass, three folds",
    "one": "`GBReweighter`, one model",
    "folds": "`FoldingReweighter` of it, three folds",
}
NAMES = ",".join(CONTROL_VARIABLES)
CONFIG = {
    "output": "out",
    "data": {
        "samples": {
            "mc": {"role": "background", "files": "mc.parquet"},
            "data": {"role": "signal", "files": "data.parquet", "from_data": True, "weight": "w"},
        }
    },
    "features": CONTROL_VARIABLES,
}


def write_samples(folder: Path, n: int, seed: int = 0) -> Path:
    rng = np.random.default_rng([seed, n])
    pd.DataFrame(shapes.control_channel(rng, n // 2, data=False)).to_parquet(folder / "mc.parquet")
    pd.DataFrame(shapes.sweighted(rng, n // 2)).to_parquet(folder / "data.parquet")
    (folder / "a.yaml").write_text(yaml.safe_dump(CONFIG))
    return folder / "a.yaml"


def quality(simulation: pd.DataFrame, truth: pd.DataFrame, weight: np.ndarray) -> list[float]:
    """Over the variables, and two products that need their correlations."""
    texts, ones = [*CONTROL_VARIABLES, "vertex * tracks", "isolation * eta"], np.ones(len(truth))
    distances = [
        ks_test(
            rank(simulation.eval(text).to_numpy(), weight), rank(truth.eval(text).to_numpy(), ones)
        ).distance
        for text in texts
    ]
    return [np.mean(distances), max(distances), effective_count(weight) / len(weight)]


def cells(mean: float, largest: float, kept: float) -> list[str]:
    return [f"{mean:.4f}", f"{largest:.4f}", f"{kept:.0%}"]


def as_process(method: str, folder: Path) -> float:
    command = ["benchmarks.hep_ml_script", "reweight", folder, method, NAMES]
    if method == "hepclass":
        options = ["-o", folder / "process", "--threads=1", "--no-plots"]
        command = ["hepclass", "reweight", folder / "a.yaml", *options]
    return timed(sys.executable, "-m", *command).seconds


def in_process(method: str, folder: Path, fresh: pd.DataFrame) -> tuple[float, np.ndarray]:
    """The seconds, and the weights of new events."""
    start = time.perf_counter()
    if method != "hepclass":
        peer = hep_ml_script.reweight(folder, method, NAMES)
        return time.perf_counter() - start, peer.predict_weights(fresh[CONTROL_VARIABLES])
    with open_analysis(folder / "a.yaml", threads=1, progress=Progress(quiet=True)) as analysis:
        planned(analysis).result(STAGE)
    seconds = time.perf_counter() - start
    model = hepclass.load(folder / "out/reweight/reweight.hepclass", threads=1)
    return seconds, np.exp(model.log_ratio(fresh))


@threadpool_limits.wrap(1)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[10_000, 200_000])
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=3)
    options, rng = parser.parse_args(), np.random.default_rng(1)
    fresh = [pd.DataFrame(shapes.control_channel(rng, 400_000, data=x)) for x in (False, True)]
    times = ("Process, s", "Without start-up, s")
    print_header("Events", "Method", *times, "Mean KS", "Largest KS", "Effective events")
    print_row(["", "None", "", "", *cells(*quality(*fresh, np.ones(len(fresh[0]))))])
    for n, method in product(options.events, options.methods):
        seconds, found = [], []
        for seed in range(options.seeds):
            with fresh_folder() as place:
                write_samples(Path(place), n, seed)
                if not seed:
                    whole = as_process(method, Path(place))
                own, weight = in_process(method, Path(place), fresh[0])
            seconds.append(own)
            found.append(quality(*fresh, weight))
        times = (f"{whole:.1f}", f"{min(seconds):.2f}")
        print_row([f"{n:,}", METHODS[method], *times, *cells(*np.mean(found, axis=0))])


if __name__ == "__main__":
    main()
