"""A paper's worth of systematics, against scripts that fill the same templates.

    python -m benchmarks.systematics [--parts column model cabinetry large] [--rounds N]

The search has 11 files, 8 categories, and weight and column systematics, each up and down.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import uproot
import yaml

from benchmarks.processes import DATA, Timed, print_header, print_row, timed, typical

PROCESSES = ["signal", *(f"background{index}" for index in range(10))]
FEATURES, CATEGORIES, SIDES = [f"x{index}" for index in range(10)], 8, {"up": 1, "down": -1}
HEPCLASS = (sys.executable, "-m", "hepclass")
_BASKET_ENTRIES = 50_000
COLUMN = {"type": "column", "score": "x0"}
TREES = {"type": "xgboost", "max_depth": 6, "n_estimators": 200, "early_stopping_rounds": None}


def _events(process: int, start: int, n: int, weights: int, columns: int) -> dict[str, Any]:
    random, fixed = np.random.default_rng([process, start]), np.random.default_rng(1)
    means = np.linspace(1.2, 0.1, len(FEATURES)) * (1 if process == 0 else -0.05 * process)
    x = random.standard_normal((len(FEATURES), n), np.float32) + means[:, None].astype("f4")
    table = dict(zip(FEATURES, x, strict=True)) | {
        "event": np.arange(start, start + n),
        "channel": random.integers(CATEGORIES, size=n, dtype=np.int32),
        "weight": random.uniform(0.5, 1.5, n).astype(np.float32),
    }
    for k in range(weights):
        size, slope = fixed.normal(0, 0.01, (2, len(PROCESSES)))[:, process].astype(np.float32)
        change = size + slope * x[k % 3] + np.float32(0.002) * (table["channel"] % (2 + k % 5))
        table |= {f"w{k}_{side}": (1 + sign * change).astype("f4") for side, sign in SIDES.items()}
    for k in range(columns):
        shift = np.float32(fixed.normal(0, 0.02)) * (1 + np.float32(0.3) * x[1 + k % 9])
        table |= {f"x0_c{k}_{side}": x[0] + sign * shift for side, sign in SIDES.items()}
    return table


def write_search(
    folder: Path, events: int, weights: int, columns: int, model: dict[str, Any]
) -> Path:
    each = events // len(PROCESSES)
    for process, name in enumerate(PROCESSES):
        if (path := folder / f"{name}.root").exists():
            continue
        # The largest case is 25 GB, which would take long to compress.
        packing = uproot.ZLIB(1) if events < 5_000_000 else None
        with uproot.recreate(path, compression=packing) as file:
            for start in range(0, each, _BASKET_ENTRIES):
                table = _events(
                    process, start, min(_BASKET_ENTRIES, each - start), weights, columns
                )
                if not start:
                    file.mktree("Events", {key: values.dtype for key, values in table.items()})
                file["Events"].extend(table)
    systematics = {f"w{k}": {s: {"weight": f"w{k}_{s}"} for s in SIDES} for k in range(weights)}
    systematics |= {
        f"c{k}": {s: {"columns": {"x0": f"x0_c{k}_{s}"}} for s in SIDES} for k in range(columns)
    }
    samples = {
        name: {"role": name.rstrip("0123456789"), "files": f"{name}.root", "scale": size / each}
        for name, size in zip(PROCESSES, [300, *[2000] * 10], strict=True)
    }
    categories = {
        f"channel{index}": {"selection": f"channel == {index}"} for index in range(CATEGORIES)
    }
    config = {
        "output": "out",
        "data": {
            "weight": "weight",
            "event_id": "event",
            "selection": "x0 > -2.5",
            "samples": samples,
        },
        "features": FEATURES,
        "models": {"m": model},
        "significance": {
            "method": "asymptotic",
            "categories": categories,
            "systematics": systematics,
        },
    }
    (folder / "search.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "search.yaml"


def trained(events: int, weights: int, columns: int, model: dict[str, Any]) -> Path:
    folder = DATA / f"search-{events}-{weights}-{columns}"
    folder.mkdir(parents=True, exist_ok=True)
    arguments = json.dumps([str(folder), events, weights, columns, model])
    timed(sys.executable, "-m", "benchmarks.systematics", "--write", arguments)
    timed(*HEPCLASS, "train", folder / "search.yaml")
    return folder / "search.yaml"


def significance(config: Path, *options: str, fresh: bool = True) -> Timed:
    state = config.with_name("out") / ".hepclass"
    shutil.rmtree(config.with_name("out") / "significance", ignore_errors=True)
    if fresh:
        shutil.rmtree(state / "variations", ignore_errors=True)
    return timed(*HEPCLASS, "significance", config, "--no-plots", "--json", *options)


def edges_of(run: Timed, config: Path) -> Path:
    edges = [each["edges"] for each in run.json["models"]["m"]["regions"].values()]
    config.with_name("edges.json").write_text(json.dumps(edges))
    return config.with_name("edges.json")


def script(config: Path, edges: Path, *booster: Path) -> Timed:
    filled = config.with_name("filled.npz")
    return timed(sys.executable, "-m", "benchmarks.fill_script", config, edges, filled, *booster)


def largest_difference(run: Timed, config: Path) -> float:
    """Between the script's templates of the total background and our raw ones, in events."""
    with np.load(config.with_name("filled.npz")) as file:
        filled = dict(zip(file["names"], file["yields"], strict=True))
    return max(
        np.abs(
            sum(filled[f"{p} {name} {side}"] - filled[p] for p in PROCESSES[1:]) - each[side]["raw"]
        ).max()
        for name, each in run.json["models"]["m"]["variations"].items()
        for side in SIDES
    )


def compare(label: str, pairs: list[tuple[Timed, Timed]], note: str = "") -> None:
    ours, theirs = (typical(each) for each in zip(*pairs, strict=True))
    times = (f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (ours, theirs))
    print_row([label, *times, f"{theirs.seconds / ours.seconds:.2f}×", note])


def with_a_column(rounds: int) -> None:
    config, pairs = trained(1_000_000, 100, 20, COLUMN), []
    for _ in range(rounds):
        ours = significance(config)
        pairs.append((ours, script(config, edges_of(ours, config))))
    compare(
        "`column` model; bare fill",
        pairs,
        f"templates within {largest_difference(ours, config):.0e} events",
    )
    plain = ("--set", "significance.discriminant=score")
    whole = significance(config, *plain)
    changed = significance(
        config, *plain, "--set", "significance.systematics.w0.up.weight=w1_up", fresh=False
    )
    compare("One systematic changed; all of them", [(changed, whole)])


def with_a_model(rounds: int) -> None:
    config = trained(1_000_000, 100, 20, TREES)
    exported = config.with_name("exported")
    shutil.rmtree(exported, ignore_errors=True)
    timed(
        *HEPCLASS,
        "export",
        config.with_name("out") / "models/m.hepclass",
        "--format",
        "xgboost",
        "-o",
        exported,
    )
    edges = edges_of(significance(config, "--set", "significance.discriminant=score"), config)
    booster = min(exported.glob("*.json"))
    pairs = [(significance(config), script(config, edges, booster)) for _ in range(rounds)]
    kind = pairs[0][0].json["models"]["m"]["discriminant"]["kind"]
    compare("200 trees of depth 6; fill with XGBoost", pairs, f"the discriminant is a {kind}")


def with_cabinetry(_: int) -> None:
    config = trained(110_000, 8, 2, COLUMN)
    few = ("--set", "significance.bin_signal_fraction=0.25", "--set", "significance.smoothing=none")
    ours = significance(
        config,
        *few,
        "--set",
        "significance.discriminant=score",
        "--set",
        "significance.mc_statistics=gaussian",
    )
    with tempfile.TemporaryDirectory() as folder:
        theirs = timed(
            sys.executable,
            "-m",
            "benchmarks.cabinetry_script",
            config,
            edges_of(ours, config),
            folder,
        )
    note = f"Z {ours.json['models']['m']['expected_z']:.3f} and {theirs.json['z']:.3f}"
    compare("110,000 events, 10 systematics; cabinetry", [(ours, theirs)], note)


def large(_: int) -> None:
    config = trained(10_000_000, 280, 20, COLUMN)
    run = significance(config)
    print_row(
        [
            "10 million events, 300 systematics",
            f"{run.seconds:.1f} s, {run.megabytes:.0f} MB",
            "",
            "",
            "",
        ]
    )


def main() -> None:
    parts = {
        "column": with_a_column,
        "model": with_a_model,
        "cabinetry": with_cabinetry,
        "large": large,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:  # In a process of its own, since a child's peak memory starts from ours.
        folder, *arguments = json.loads(options.write)
        write_search(Path(folder), *arguments)
        return
    print_header("`significance --no-plots`; the peer", "hepclass", "Peer", "Speed", "")
    for name in options.parts:
        parts[name](options.rounds)


if __name__ == "__main__":
    main()
