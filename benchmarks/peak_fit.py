"""`hepclass fit` against RooFit, on a million events in a ROOT file.

RooFit starts near the answer and makes one fit. hepclass also finds the peak, and fits the
background alone for Z. `make test-root` installs ROOT.

    python -m benchmarks.peak_fit [BACKEND...]
"""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import uproot
from scipy import stats

from benchmarks.processes import HEPCLASS, fresh_folder, print_header, print_row, timed
from hepclass.config.peak import BackgroundChoice
from hepclass.stats.peaks.search import PeakSearch

LIMITS = (5000.0, 5600.0)
PEAKS = {"gaussian": stats.norm(5280, 15), "crystal_ball": stats.crystalball(1.5, 4, 5280, 15)}


def _masses(signal: str) -> np.ndarray:
    random = np.random.default_rng(1)
    smooth = stats.truncexpon.rvs(600 / 500, 5000, 500, 900_000, random_state=random)
    mass = np.append(PEAKS[signal].rvs(100_000, random_state=random), smooth)
    return random.permutation(mass[mass > LIMITS[0]])


def main(backends: Sequence[str] = ()) -> None:
    prefix = Path(os.environ.get("ROOT_PREFIX", ".root")).absolute()
    if not prefix.is_dir():
        print("RooFit is not measured: `make test-root` installs ROOT.")
        return
    script = [
        "micromamba",
        "run",
        "-p",
        prefix,
        "python",
        Path(__file__).with_name("roofit_script.py"),
    ]
    print_header("Signal", "Program", "Fit (s)", "Whole command (s)", "Yield")
    for signal in PEAKS:
        mass = _masses(signal)
        with fresh_folder() as folder:
            with uproot.recreate(path := Path(folder, "masses.root")) as file:
                file.mktree("Events", {"mass": "f8"}).extend({"mass": mass})
            options = ["--range", *LIMITS, "--signal", signal, "--no-plots", "--json", "-o", folder]
            ours = timed(HEPCLASS, "fit", path, "--observable", "mass", *options)
            start, weight = time.perf_counter(), np.ones(len(mass))
            PeakSearch(mass, weight, LIMITS, signal, BackgroundChoice("exponential", 1)).run()
            times = f"{time.perf_counter() - start:.2f}", f"{ours.seconds:.2f}"
            found = f"{ours.json['signal_yield']:.0f} ± {ours.json['signal_yield_error']:.0f}"
            print_row([signal, "hepclass", *times, found])
            for backend in backends or ("cpu", "codegen"):
                peer = timed(*script, path, signal, backend)
                times = f"{peer.json['fit']:.2f}", f"{peer.seconds:.2f}"
                found = f"{peer.json['yield']:.0f} ± {peer.json['error']:.0f}"
                print_row([signal, f"RooFit, {backend}", *times, found])


if __name__ == "__main__":
    main(sys.argv[1:])
