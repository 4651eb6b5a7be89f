"""Mass scans: one parametrised model against a dedicated analysis for each mass.

    python -m benchmarks.scans [--parts sensitivity time global peak] [--only FAMILY] [--quick]

`sensitivity` compares the quoted expected Z, on the same events. `time` runs 20 masses, and 5 for
the memory. `global` redraws the simulation and the pseudo-data, and analyses them unblinded;
`peak` does so for a scanned peak.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import stats

from benchmarks.families import FAMILIES, Family, peak_scan
from benchmarks.processes import Timed, fresh_folder, print_header, print_row, timed

SIZES = (20_000, 200_000)
FEW_MASSES, LEFT_OUT = (300, 400, 500, 600, 700, 800, 1000, 1200), 600
MANY_MASSES = tuple(range(300, 1251, 50))
TREES = {"type": "xgboost", "n_estimators": 40, "max_depth": 4, "learning_rate": 0.3}


def command(name: str, config: Path, *options: str) -> Timed:
    return timed(sys.executable, "-m", "hepclass", name, config, "--json", *options)


def scan_config(family: Family, path: Path, masses: Any, left_out: int = 0, **more: Any) -> Path:
    signals = {m: {"parameters": {"mX": m}, "train": m != left_out} for m in masses}
    return family.config(path, signals, **more)


def quoted(config: Path) -> Any:
    command("train", config, "--no-plots")
    return command("significance", config, "--no-plots").json["models"]["auto"]


def sensitivity(name: str, folder: Path, *, quick: bool) -> None:
    family = FAMILIES[name]
    family.write(folder, FEW_MASSES, SIZES, seed=1)
    scan = quoted(scan_config(family, folder / "scan.yaml", FEW_MASSES, LEFT_OUT))["signals"]
    for mass in FEW_MASSES[::3] if quick else FEW_MASSES:
        alone = quoted(family.config(folder / f"only{mass}.yaml", {mass: {}}))["expected_z"]
        z, trained = scan[f"X{mass}"]["expected_z"], "no" if mass == LEFT_OUT else "yes"
        print_row([name, mass, trained, f"{alone:.2f}", f"{z:.2f}", f"{z / alone:.1%}"])


def time_and_memory(name: str, folder: Path, *, quick: bool) -> None:
    """The dedicated analyses take alike, so a few stand for all 20."""
    family = FAMILIES[name]
    family.write(folder, MANY_MASSES, SIZES, seed=1)
    tried = MANY_MASSES[10:11] if quick else MANY_MASSES[2::5]
    alone = [command("run", family.config(folder / f"only{m}.yaml", {m: {}})) for m in tried]
    total = len(MANY_MASSES) * np.mean([each.seconds for each in alone])
    scan, memory = command("run", scan_config(family, folder / "20.yaml", MANY_MASSES)), []
    for masses in [] if quick else [MANY_MASSES[2::4], MANY_MASSES]:
        config = scan_config(family, folder / f"memory{len(masses)}.yaml", masses)
        stages = (command(stage, config, "--no-plots") for stage in ("train", "significance"))
        memory.append(" and ".join(f"{each.megabytes:.0f}" for each in stages))
    times = (f"{total:.0f} s", f"{scan.seconds:.0f} s", f"{scan.seconds / total:.0%}")
    print_row([name, *times, " → ".join(memory)])


def pseudo_experiment(family: Family, folder: Path, seed: int, injected: int = 0) -> Any:
    """A tenth of the usual background, with a signal of about 5σ if one is `injected`."""
    masses, random = range(400, 701, 50), np.random.default_rng(seed)
    family = family._replace(background=family.background / 10)
    family.write(folder, masses, (2000, 30_000), seed)
    pool = family.table(10**6 + seed, 400_000, None)
    data = pool.take(np.repeat(np.arange(len(pool)), random.poisson(pool["weight"].to_numpy())))
    pq.write_table(
        data.drop_columns("event").append_column("event", [range(len(data))]),
        folder / "data0.parquet",
    )
    n = random.poisson(0.6 * family.signal(injected)) if injected else 1
    pq.write_table(
        family.table(10**6 + seed, n, injected or 500)[: n * bool(injected)],
        folder / "data1.parquet",
    )
    config = scan_config(
        family,
        folder / "scan.yaml",
        masses,
        samples={"data": {"role": "data", "files": "data?.parquet"}},
        split={"folds": 2},
        models={"bdt": TREES},
        significance={"method": "asymptotic"},
    )
    return unblinded(config)


def unblinded(config: Path) -> Any:
    from benchmarks.analyses import Silent
    from hepclass.commands.stages import open_analysis
    from hepclass.commands.train.work import train

    with open_analysis(config, unblind=True, threads=1, progress=Silent(quiet=True)) as analysis:
        train(analysis)
        return json.loads(analysis.summary("significance").model_dump_json())["models"]["bdt"]


def global_p(name: str, folder: Path, *, quick: bool) -> None:
    family, count = FAMILIES[name], 40 if quick else 200
    null = [pseudo_experiment(family, folder, seed) for seed in range(count)]
    p, local = np.array([(each["scan"]["global_p"], each["observed_p"]) for each in null]).T
    # A scan without any excess has p = 1, so flatness is tested below one half.
    flat = stats.kstest(2 * p[p < 0.5], "uniform").pvalue
    rates = [f"{np.mean(each < level):.1%}" for each in (p, local) for level in (0.5, 0.1)]
    found = [pseudo_experiment(family, folder, seed, 550)["scan"] for seed in range(count // 10)]
    hits = f"{sum(each['headline'] == 'X550' for each in found)} of {len(found)}"
    print_row([name, count, *rates[:2], f"{flat:.2f}", rates[3], hits])


def peak_global_p(folder: Path, *, quick: bool) -> None:
    """A coarse scan with asymptotic formulae, so that many experiments are affordable."""
    settings = {
        "peak": {"observable": "m", "range": [100, 200], "scan_step": 2, "score_categories": 1},
        "significance": {"method": "asymptotic"},
    }
    count, p = 30 if quick else 200, []
    for seed in range(count):
        scan = unblinded(peak_scan(folder, seed, **settings)).get("scan")
        p += [scan["global_p"]] if scan else []
    rates = [f"{np.mean(np.array(p) < level):.1%}" for level in (0.5, 0.1)]
    print_header("Experiments", "Refused", "Global p < 0.5", "< 0.1")
    print_row([count, count - len(p), *rates])


PARTS = {
    "sensitivity": (sensitivity, ["Mass", "Trained", "Dedicated Z", "Scan's Z", "Ratio"]),
    "time": (
        time_and_memory,
        ["20 analyses", "Scan", "Ratio", "MB of `train` and `significance`, 5 → 20 points"],
    ),
    "global": (
        global_p,
        ["Experiments", "Global p < 0.5", "< 0.1", "KS p", "Local p < 0.1", "Signal located"],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "peak"], default=[*PARTS, "peak"])
    parser.add_argument("--only", choices=FAMILIES)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for measure, columns in (PARTS[part] for part in options.parts if part in PARTS):
        print_header("Family", *columns)
        for name in [options.only] if options.only else FAMILIES:
            with fresh_folder() as folder:
                measure(name, Path(folder), quick=options.quick)
    if "peak" in options.parts:
        with fresh_folder() as folder:
            peak_global_p(Path(folder), quick=options.quick)


if __name__ == "__main__":
    main()
