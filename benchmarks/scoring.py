"""`predict` and the tree kernel against each library's own scoring, and `apply` against a script.

Run as `python -m benchmarks.scoring [--threads N] [--events N] [--parts predict kernel apply]`.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestClassifier

import hepclass
from benchmarks.generators import Generated, edges, smooth
from benchmarks.processes import HEPCLASS, fresh_folder, print_header, print_row, sample, timed
from hepclass.arrays import Floats32
from hepclass.engine.resources import default_threads
from hepclass.learners.booster import xgboost_tree
from hepclass.learners.scikit import plain_tree
from hepclass.predictors.model import Model
from hepclass.predictors.model_file import save_model
from hepclass.predictors.scorer import FoldScorer, sigmoid
from hepclass.predictors.trees import Trees
from hepclass.recipe import Recipe

_REPEATS = 3
_TRAINING_EVENTS = 50_000
_SCORED_EVENTS = 200_000
_SLOPE, _INTERCEPT = 0.9, 0.1
_PARTS = ("predict", "kernel", "apply")


def boosted(training: Generated, depth: int, threads: int) -> tuple[xgboost.Booster, Trees]:
    settings = {"max_depth": depth, "eta": 0.1, "base_score": 0.5, "nthread": threads}
    data = xgboost.QuantileDMatrix(training.features, training.signal, nthread=threads)
    booster = xgboost.train({"objective": "binary:logistic", **settings}, data, 400)
    dump = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    trees = [xgboost_tree(nodes, 0, 1) for nodes in dump]
    return booster, Trees.of(trees, width=training.features.shape[1], base=[0])


def forest(training: Generated, threads: int) -> tuple[RandomForestClassifier, Trees]:
    fitted = RandomForestClassifier(100, n_jobs=threads, random_state=0)
    fitted.fit(training.features, training.signal)
    trees = [plain_tree(each, each.tree_.value[:, 0, 1:] / 100) for each in fitted]
    return fitted, Trees.of(trees, width=training.features.shape[1], base=[0])


def seconds(compute: Callable[[], object]) -> float:
    start = time.perf_counter()
    compute()
    return time.perf_counter() - start


def compare(
    label: str, peer: Callable[[Floats32], Floats32], trees: Trees, x: Floats32, threads: int
) -> None:
    ours = partial(trees.margins, x, threads=threads)
    difference = np.abs(ours()[:, 0] - peer(x)).max()
    runs = [(seconds(partial(peer, x)), seconds(ours)) for _ in range(_REPEATS)]
    theirs, own = (median(each) / len(x) * 1e6 for each in zip(*runs, strict=True))
    print_row([label, f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.1f}×", f"{difference:.0e}"])


def print_kernel(generate: Callable[..., Generated], threads: int) -> None:
    training, x = generate(_TRAINING_EVENTS), generate(_SCORED_EVENTS, seed=1).features
    title = f"{generate.__name__}, {threads} threads"
    print_header(title, "Library, µs/event", "hepclass", "Ratio", "Largest difference")
    for depth in (3, 6, 8, 10):
        booster, trees = boosted(training, depth, threads)
        peer = partial(booster.inplace_predict, predict_type="margin")
        compare(f"XGBoost, 400 trees of depth {depth}", peer, trees, x, threads)
    fitted, trees = forest(training, threads)
    label = "scikit-learn, 100 full trees"
    compare(label, lambda events: fitted.predict_proba(events)[:, 1], trees, x, threads)


def save_folds(trees: Trees, training: Generated, path: Path) -> list[str]:
    """A calibrated model of five folds, each with arrays of its own. Returns the features."""
    names = [f"x{index}" for index in range(trees.width)]
    recipe = Recipe(features={name: name for name in names}, event_id=["event"])
    folds = (FoldScorer(trees, _SLOPE, _INTERCEPT),) * 5
    save_model(Model("bdt", "xgboost", recipe, folds), path, training.features[:16])
    return names


def print_predict(n_events: int, threads: int) -> None:
    """The call that users make. XGBoost has one model, and gets the same kind of table."""
    training, x = smooth(_TRAINING_EVENTS), smooth(n_events, seed=1).features
    booster, trees = boosted(training, 6, threads)
    with fresh_folder() as folder:
        names = save_folds(trees, training, Path(folder, "bdt.hepclass"))
        model = hepclass.load(Path(folder, "bdt.hepclass"), threads=threads)
    ids = {"event": np.arange(n_events) + 10**10}
    columns = dict(zip(names, x.T.copy(), strict=True))
    frame, with_ids = pd.DataFrame(columns), pd.DataFrame(columns | ids)
    calls = {
        "2-D array": (partial(booster.inplace_predict, x), partial(model.predict, x, extra=ids)),
        # XGBoost takes no dict. It is given the array, and the stacking is not counted.
        "dict of arrays": (
            partial(booster.inplace_predict, x),
            partial(model.predict, columns | ids),
        ),
        "DataFrame": (partial(booster.inplace_predict, frame), partial(model.predict, with_ids)),
    }
    margin = booster.inplace_predict(x, predict_type="margin").astype(float)
    expected = sigmoid(_SLOPE * margin + _INTERCEPT)
    title = f"{n_events:,} events × 28, 400 trees of depth 6, {threads} threads"
    print_header(title, "inplace_predict, s", "predict, s", "Ratio", "Largest difference")
    for label, (peer, ours) in calls.items():
        difference = np.abs(ours() - expected).max()
        runs = [(seconds(peer), seconds(ours)) for _ in range(_REPEATS)]
        theirs, own = (median(each) for each in zip(*runs, strict=True))
        print_row(
            [label, f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.1f}×", f"{difference:.0e}"]
        )


def print_file_to_file(n_events: int, threads: int) -> None:
    """The script has one model. `apply` holds five, and routes each event by its id."""
    inputs = [sample("smooth", n_events).with_name(name) for name in ("sig.root", "bkg.root")]
    training = smooth(_TRAINING_EVENTS)
    booster, trees = boosted(training, 6, threads)
    with fresh_folder() as name:
        theirs, ours = Path(name, "bdt.ubj"), Path(name, "bdt.hepclass")
        booster.save_model(theirs)
        save_folds(trees, training, ours)
        script = (
            sys.executable,
            "-m",
            "benchmarks.scoring_script",
            theirs,
            f"{name}/a.root",
            threads,
        )
        apply = HEPCLASS, "apply", "-o", f"{name}/b.root", "--threads", threads, ours
        runs = [(timed(*script, *inputs), timed(*apply, *inputs)) for _ in range(_REPEATS)]
    peer, own = (median(run.seconds for run in each) for each in zip(*runs, strict=True))
    print_header("ROOT to ROOT", "uproot + XGBoost, s", "hepclass apply, s", "Ratio")
    label = f"{n_events:,} events × 28, 400 trees of depth 6, {threads} threads"
    print_row([label, f"{peer:.2f}", f"{own:.2f}", f"{peer / own:.1f}×"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--events", type=int, default=1_000_000, help="For predict and apply.")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    if "predict" in options.parts:
        print_predict(options.events, options.threads)
    for generate in (smooth, edges) if "kernel" in options.parts else ():
        print_kernel(generate, options.threads)
    if "apply" in options.parts:
        print_file_to_file(options.events, options.threads)


if __name__ == "__main__":
    main()
