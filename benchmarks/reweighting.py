"""`hepclass reweight` beside hep_ml's GBReweighter, from the same files to written weights.

Times are of whole processes on one thread. The distances are to the true signal, on new events.
"""

import argparse
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import hepclass
from benchmarks import shapes
from benchmarks.processes import fresh_folder, print_header, print_row, timed
from benchmarks.shapes import CONTROL_VARIABLES
from hepclass.metrics.ks import ks_test
from hepclass.metrics.ranking import rank
from hepclass.metrics.weights import effective_count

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


def write_samples(folder: Path, n: int) -> Path:
    rng = np.random.default_rng(0)
    pd.DataFrame(shapes.control_channel(rng, n // 2, data=False)).to_parquet(folder / "mc.parquet")
    pd.DataFrame(shapes.sweighted(rng, n // 2)).to_parquet(folder / "data.parquet")
    (folder / "a.yaml").write_text(yaml.safe_dump(CONFIG))
    return folder / "a.yaml"


def quality(simulation: pd.DataFrame, truth: pd.DataFrame, weight: np.ndarray) -> list[str]:
    """Over the variables, and two products that need their correlations."""
    texts, ones = [*CONTROL_VARIABLES, "vertex * tracks", "isolation * eta"], np.ones(len(truth))
    distances = [
        ks_test(
            rank(simulation.eval(text).to_numpy(), weight), rank(truth.eval(text).to_numpy(), ones)
        ).distance
        for text in texts
    ]
    kept = effective_count(weight) / len(weight)
    return [f"{np.mean(distances):.4f}", f"{max(distances):.4f}", f"{kept:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[10_000, 200_000, 1_000_000])
    parser.add_argument(
        "--peers", nargs="*", choices=["defaults", "subsampled"], default=["defaults", "subsampled"]
    )
    options, rng = parser.parse_args(), np.random.default_rng(1)
    fresh = [pd.DataFrame(shapes.control_channel(rng, 400_000, data=x)) for x in (False, True)]
    print_header("Events", "Method", "Seconds", "Mean KS", "Largest KS", "Effective events")
    print_row(["", "None", "", *quality(*fresh, np.ones(len(fresh[0])))])
    for n in options.events:
        with fresh_folder() as place:
            folder, start = Path(place), [sys.executable, "-m"]
            run = timed(
                *start,
                "hepclass",
                "reweight",
                write_samples(folder, n),
                "--threads=1",
                "--no-plots",
            )
            model = hepclass.load(folder / "out/reweight/reweight.hepclass", threads=1)
            weight = np.exp(model.log_ratio(fresh[0]))
            print_row(
                [f"{n:,}", "hepclass, three folds", f"{run.seconds:.1f}", *quality(*fresh, weight)]
            )
            for peer in options.peers:
                run = timed(
                    *start,
                    "benchmarks.hep_ml_script",
                    "reweight",
                    folder,
                    peer,
                    ",".join(CONTROL_VARIABLES),
                )
                model = pickle.loads((folder / "hep_ml.pickle").read_bytes())
                weight = model.predict_weights(fresh[0][CONTROL_VARIABLES])
                print_row(
                    [
                        f"{n:,}",
                        f"hep_ml, {peer}, one model",
                        f"{run.seconds:.1f}",
                        *quality(*fresh, weight),
                    ]
                )


if __name__ == "__main__":
    main()
