"""Reading ROOT files, and all of `split`, against a plain uproot loop over the same branches.

    python -m benchmarks.reading [EVENTS [THREADS]]

Each side runs in a process of its own, so that imports and peak memory count.
"""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.processes import (
    HEPCLASS,
    Timed,
    fresh_folder,
    print_header,
    print_row,
    timed,
    typical,
)

_REPEATS = 3
_LOOP = """
import sys, uproot
for arrays in uproot.iterate(sys.argv[1] + "/*.root:Events", library="np"):
    pass
"""
_READ = """
import sys
from hepclass.data.readers import open_source, pieces
from hepclass.data.sources import find_sources
from hepclass.engine.executor import Executor
sources, executor = find_sources([sys.argv[1] + "/*.root"]), Executor(int(sys.argv[2]))
names = open_source(sources[0]).names
for chunk in executor.map(lambda piece: piece.load(), pieces(sources, names, executor)):
    pass
"""


class Case(NamedTuple):
    events: int
    features: int = 28
    files: int = 2
    basket: int = 100_000
    compression: str = "ZLIB"


def write_case(case: Case, folder: Path) -> None:
    """Signal and background files, and `reading.yaml` for them."""
    import numpy as np
    import uproot

    random = np.random.default_rng(1)
    types: dict[str, Any] = {f"x{index}": np.float32 for index in range(case.features)}
    each = case.events // case.files
    for number in range(case.files):
        path = folder / f"{'sb'[number % 2]}{number}.root"
        with uproot.recreate(path, compression=getattr(uproot, case.compression)(1)) as file:
            tree = file.mktree("Events", types | {"w": np.float32, "event": np.int64})
            for start in range(0, each, case.basket):
                n = min(case.basket, each - start)
                columns = {name: random.standard_normal(n, np.float32) for name in types}
                ids = np.arange(n) + number * each + start
                tree.extend(columns | {"w": random.random(n, np.float32), "event": ids})
    samples = {
        "s": {"role": "signal", "files": "s*.root", "yield": 10},
        "b": {"role": "background", "files": "b*.root", "scale": 0.01},
    }
    data = {"weight": "w", "event_id": "event", "samples": samples}
    (folder / "reading.yaml").write_text(json.dumps({"data": data, "features": "x*"}))


def compare(folder: Path, threads: int) -> list[Timed]:
    """The median costs of the loop, of our readers and of `split`."""
    scripts = [[sys.executable, "-c", script, folder, threads] for script in (_LOOP, _READ)]
    split = [HEPCLASS, "split", folder / "reading.yaml", "--threads", threads]
    runs = []
    for _ in range(_REPEATS):
        with fresh_folder() as output:
            runs.append([timed(*command) for command in (*scripts, [*split, "-o", output])])
    return [typical(each) for each in zip(*runs, strict=True)]


def main(arguments: Sequence[str] = ()) -> None:
    events = int(arguments[0]) if arguments else 10_000_000
    threads = int(arguments[1]) if arguments[1:] else 2
    cases = [
        Case(events),
        Case(events // 10),
        Case(events, basket=8000),
        Case(events, compression="LZ4"),
        Case(events // 10, files=max(2, events // 5000)),
        Case(events // 50, features=500),
    ]
    print(f"Wall time and peak memory, with {threads} threads.")
    print_header("Events × features", "Files", "Baskets", "uproot loop", "Readers", "All of split")
    for case in cases:
        with fresh_folder() as folder:
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
                pool.submit(write_case, case, Path(folder)).result()
            costs = compare(Path(folder), threads)
        basket = f"{min(case.basket, case.events // case.files):,} entries, {case.compression}"
        cells = [f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in costs]
        print_row([f"{case.events:,} × {case.features}", f"{case.files:,}", basket, *cells])


if __name__ == "__main__":
    main(sys.argv[1:])
