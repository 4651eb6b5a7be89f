"""Mass scans: one parametrised model against a dedicated analysis for each mass.

    python -m benchmarks.scans [--parts sensitivity time global peak] [--only FAMILY] [--quick]

`sensitivity` compares the quoted expected Z, and the true one: that of the same bins on large new
samples. `time` runs 20 masses, and 5 for the memory. `global_p.py` has the other two parts.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.families import FAMILIES, Family
from benchmarks.processes import Timed, fresh_folder, on_all_cores, print_header, print_row, timed

PARTS = ("time", "sensitivity", "global", "peak")
SIZES, NEW_SIZES = (20_000, 200_000), (50_000, 1_000_000)
MANY_MASSES = tuple(range(300, 1251, 50))


def command(name: str, config: Path, *options: str) -> Timed:
    return timed(sys.executable, "-m", "hepclass", name, config, "--json", *options)


def quoted(config: Path) -> Any:
    from benchmarks.global_p import analysed

    return analysed(config, unblind=False)["auto"]


def true_z(family: Family, mass: int, config: Path, result: Any) -> float:
    from benchmarks.global_p import bins_of

    sums = []
    for table in map(family.table, (2, 2), NEW_SIZES, (mass, None)):
        bins = bins_of(config.parent / "out" / config.stem, result, table)
        sums.append(np.bincount(bins, table["weight"].to_numpy()))
    s, b = sums
    return float(np.sqrt(2 * np.sum((s + b) * np.log1p(s / b) - s)))


def scanned(folder: Path, name: str) -> Any:
    """The fourth mass is not trained on."""
    family = FAMILIES[name]
    family.write(folder / name, family.masses, SIZES, seed=1)
    config = family.scan_config(folder / name / "scan.yaml", family.masses, family.masses[3])
    return quoted(config)["signals"]


def against_dedicated(folder: Path, point: tuple[str, int, Any]) -> list[object]:
    name, mass, in_scan = point
    family, folder = FAMILIES[name], folder / name
    own = family.config(folder / f"only{mass}.yaml", {mass: {}})
    results = {own: quoted(own), folder / "scan.yaml": in_scan}
    z = [each["expected_z"] for each in results.values()]
    true = [true_z(family, mass, *each) for each in results.items()]
    ratios = [f"{of_scan / alone:.1%}" for alone, of_scan in (z, true)]
    return [name, mass, "no" if mass == family.masses[3] else "yes", f"{z[0]:.2f}", *ratios]


def sensitivity(names: list[str], folder: Path, *, quick: bool) -> None:
    points = [
        (name, mass, scan[f"X{mass}"])
        for name, scan in zip(names, on_all_cores(partial(scanned, folder), names), strict=True)
        for mass in FAMILIES[name].masses[:: 3 if quick else 1]
    ]
    print_header("Family", "Point", "Trained", "Dedicated Z", "Scan's quoted Z", "Its true Z")
    for row in on_all_cores(partial(against_dedicated, folder), points):
        print_row(row)


def time_and_memory(name: str, folder: Path, *, quick: bool) -> None:
    """The dedicated analyses take alike, so a few stand for all 20. A scan runs in three steps."""
    family = FAMILIES[name]
    family.write(folder, MANY_MASSES, SIZES, seed=1)
    tried = MANY_MASSES[3::12] if quick else MANY_MASSES[2::5]
    alone = [command("run", family.config(folder / f"only{m}.yaml", {m: {}})) for m in tried]
    total = len(MANY_MASSES) * np.mean([each.seconds for each in alone])
    for masses in (MANY_MASSES[2::4], MANY_MASSES):
        config = family.scan_config(folder / f"scan{len(masses)}.yaml", masses)
        steps = [command(step, config) for step in ("train", "significance", "run")]
        seconds, dedicated = sum(each.seconds for each in steps), total * len(masses) / 20
        times = f"{dedicated:.0f} s", f"{seconds:.0f} s", f"{seconds / dedicated:.0%}"
        print_row([name, len(masses), *times, *(f"{each.megabytes:.0f}" for each in steps)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", choices=FAMILIES)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if "time" in options.parts:  # First, since a child's peak memory starts from ours.
        memory = ("MB of `train`", "`significance`", "The rest")
        print_header("Family", "Points", "Dedicated", "Scan", "Ratio", *memory)
        for name in [options.only] if options.only else ["resonance", "cascade"]:
            with fresh_folder() as folder:
                time_and_memory(name, Path(folder), quick=options.quick)
    if "sensitivity" in options.parts:
        with fresh_folder() as folder:
            names = [options.only] if options.only else list(FAMILIES)
            sensitivity(names, Path(folder), quick=options.quick)
    from benchmarks import global_p

    if "global" in options.parts:
        global_p.of_binned_scans(options.only, quick=options.quick)
    if "peak" in options.parts:
        global_p.of_scanned_peaks(quick=options.quick)


if __name__ == "__main__":
    main()
