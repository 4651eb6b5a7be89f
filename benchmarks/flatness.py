"""Flat efficiencies beside hep_ml's flatness losses: one model each, from the same files.

Times are of whole processes on one thread. The rest is measured on 400,000 new events. A cut that
is not flat gains AUC from the variables themselves. "AUC if flat" takes that gain away: it ranks
each score among those of the flat class in its own cell. By the generator's likelihood ratio,
no exactly flat cut has an AUC above 0.873 on the Dalitz plane, or above 0.860 with the time too.
hep_ml trades AUC for flatness through `fl_coefficient`, so it runs with several. "Unevenness" is
the RMS difference of the cells' efficiencies from their mean, over five cuts. Counting noise alone
gives 0.6% on a plane, and 0.7% with the time.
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
from hepclass.metrics.roc import auc

DECAY = ["pt1", "pt2", "pt3", "flight", "vertex", "isolation"]
# The generator, the features, the flat variables, the flat class, and the cells along each.
TOYS = {
    "Dalitz plane": (shapes.dalitz, DECAY, ["m12", "m13"], "signal", 6),
    "Dalitz plane and time": (shapes.dalitz, DECAY, ["m12", "m13", "time"], "signal", 4),
    "Mass and pT": (
        shapes.jets,
        ["tau21", "split", "width", "tracks"],
        ["mass", "pt"],
        "background",
        6,
    ),
}
ROLES = ("background", "signal")


def drawn(generator, n: int, seed: int) -> list[pd.DataFrame]:
    rng = np.random.default_rng(seed)
    tables = [pd.DataFrame(generator(rng, n // 2, signal=role == "signal")) for role in ROLES]
    return [each.assign(event=rng.integers(2**62, size=len(each))) for each in tables]


def rank_in_cell(values: np.ndarray, cell: np.ndarray, reference: np.ndarray) -> np.ndarray:
    rank = np.empty(len(values))
    for own in (cell == each for each in np.unique(cell)):
        known = np.sort(values[own & reference])
        rank[own] = np.searchsorted(known, values[own]) / (len(known) + 1)
    return rank


def cells(tables: list[pd.DataFrame], flat: int, variables: list[str], parts: int) -> np.ndarray:
    """Cells with equal shares of the flat class: each variable divides those before it."""
    events, label = pd.concat(tables), np.repeat([0, 1], [len(each) for each in tables])
    cell = np.zeros(len(events), int)
    for name in variables:
        rank = rank_in_cell(events[name].to_numpy(), cell, label == flat)
        cell = cell * parts + (rank * parts).astype(int)
    return cell


def quality(scores: list[np.ndarray], flat: int, cell: np.ndarray) -> list[str]:
    score, label = np.concatenate(scores), np.repeat([0, 1], [len(each) for each in scores])
    ranked = rank_in_cell(score, cell, label == flat)
    row = [f"{auc(each, label == 1, np.ones(len(label))):.4f}" for each in (score, ranked)]
    passed = scores[flat][:, None] > np.quantile(scores[flat], [0.1, 0.3, 0.5, 0.7, 0.9])
    by_cell = 100 * pd.DataFrame(passed).groupby(cell[label == flat]).mean()
    ranges = (f"{by_cell[cut].min():.1f}–{by_cell[cut].max():.1f}" for cut in (2, 4))
    return [*row, f"{np.sqrt(by_cell.var(ddof=0).mean()):.2f}%", *ranges]


def compare(name: str, n: int, folder: Path, types: list[str], peers: list[str]) -> None:
    generator, features, variables, role, parts = TOYS[name]
    for each, table in zip(ROLES, drawn(generator, n, 0), strict=True):
        table.to_parquet(folder / f"{each}.parquet")
    fresh, flat = drawn(generator, 400_000, 1), ROLES.index(role)
    cell, asked = cells(fresh, flat, variables, parts), {"variables": variables, "class": role}
    for label in types:
        model = (
            {"type": "xgboost"} if label == "not flat" else {"type": label, "decorrelate": asked}
        )
        config = {
            "data": {
                "event_id": "event",
                "samples": {each: {"role": each, "files": f"{each}.parquet"} for each in ROLES},
            },
            "features": features,
            "spectators": variables,
            "split": {"train": 0.79, "validation": 0.2, "test": 0.01},
            "models": {"m": model},
        }
        (folder / "a.yaml").write_text(yaml.safe_dump(config))
        out = folder / label
        run = timed(
            sys.executable, "-m", "hepclass", "train", folder / "a.yaml", "-o", out, "--threads=1"
        )
        scores = list(map(hepclass.load(out / "models/m.hepclass", threads=1).predict, fresh))
        print_row([name, f"hepclass, {label}", f"{run.seconds:.1f}", *quality(scores, flat, cell)])
    for setup in peers:
        names = (",".join(each) for each in (variables, features))
        job = ["flat", folder, setup, flat, *names]
        run = timed(sys.executable, "-m", "benchmarks.hep_ml_script", *job)
        peer = pickle.loads((folder / "hep_ml.pickle").read_bytes())
        scores = list(map(peer.decision_function, fresh))
        print_row(
            [
                name,
                f"hep_ml, {setup}",
                f"{run.seconds:.1f}",
                *quality(scores, flat, cell),
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=50_000)
    parser.add_argument("--toys", nargs="*", choices=TOYS, default=list(TOYS))
    parser.add_argument("--types", nargs="*", default=["not flat", "xgboost", "auto"])
    peers = ["Bin:3:1.3", "Bin:5:1.3", "Bin:15:2", "Bin:30:2"]
    parser.add_argument("--peers", nargs="*", default=peers, help="LOSS:FL_COEFFICIENT:POWER")
    options = parser.parse_args()
    print_header(
        "Toy",
        "Method",
        "Seconds",
        "AUC",
        "AUC if flat",
        "Unevenness",
        "Kept by a 50% cut",
        "By a 10% cut",
    )
    for name in options.toys:
        with fresh_folder() as folder:
            compare(name, options.events, Path(folder), options.types, options.peers)


if __name__ == "__main__":
    main()
