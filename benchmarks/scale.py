"""Every command and model type through the command line, at several sizes, on the edges sample."""

import argparse
from pathlib import Path

from benchmarks.processes import (
    HEPCLASS,
    Timed,
    fresh_folder,
    print_header,
    print_row,
    sample,
    timed,
)

TYPES = (
    "fisher logistic linear mlp svm knn tree bagging random_forest adaboost gradient_boosting "
    "xgboost blend auto"
)


def cell(run: Timed) -> str:
    return f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"


def commands(config: Path, model: str, *options: str) -> dict[str, Timed]:
    with fresh_folder() as out:
        common = [config, "-o", out, f"--set=models.m={{{model}}}", *options]
        stages = ("split", "train", "validate", "roc", "significance", "report")
        runs = {stage: timed(HEPCLASS, stage, *common) for stage in stages}
        stored, events = f"{out}/models/m.hepclass", config.parent.glob("*.root")
        runs["apply"] = timed(HEPCLASS, "apply", stored, *events, "-o", f"{out}/applied")
        runs["export"] = timed(HEPCLASS, "export", stored, "--format=cpp", "-o", f"{out}/m.h")
    return runs


def print_commands(sizes: list[int]) -> None:
    columns = [commands(sample("edges", n), "type: auto") for n in sizes]
    print_header("Command, with `auto`", *(f"{n:,} events" for n in sizes))
    for name in columns[0]:
        print_row([f"`{name}`", *(cell(column[name]) for column in columns)])


def print_models(sizes: list[int], types: list[str]) -> None:
    print_header("`train`, one fold's work", *(f"{n:,} events" for n in sizes))
    with fresh_folder() as out:
        for kind in types:
            print_row([f"`{kind}`", *(one_fit(kind, n, f"{out}/{n}") for n in sizes)])


def one_fit(kind: str, n: int, out: str) -> str:
    """A three-way split with the shares that each of five folds has."""
    split = "--set=split={train: 0.68, validation: 0.12, test: 0.2}"
    common = [sample("edges", n), "-o", out, split, f"--set=models.m={{type: {kind}}}"]
    timed(HEPCLASS, "split", *common)
    run = timed(HEPCLASS, "train", *common)
    roc = timed(HEPCLASS, "roc", *common, "--json", "--no-plots").json
    return f"{cell(run)}, AUC {roc['models']['m']['auc']:.3f}"


def print_capped(n: int) -> None:
    """XGBoost from external memory. Run it in a cgroup to have the cap enforced as well."""
    print_header("`run --memory 2GB`, `xgboost`", f"{n:,} events")
    with fresh_folder() as out:
        model = "--set=models.m={type: xgboost, n_estimators: 20, max_depth: 6}"
        run = timed(HEPCLASS, "run", sample("edges", n), "-o", out, model, "--memory=2GB")
    print_row(["20 trees of depth 6", cell(run)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["commands", "models", "capped"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--types", nargs="+", default=TYPES.split())
    options = parser.parse_args()
    if "commands" in options.tables:
        print_commands(options.sizes)
    if "models" in options.tables:  # Several types would take an hour on the largest sample.
        print_models(options.sizes[:2], options.types)
    if "capped" in options.tables:
        print_capped(max(options.sizes))


if __name__ == "__main__":
    main()
