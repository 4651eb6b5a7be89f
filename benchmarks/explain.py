"""SHAP values, `keep_features` and efficiencies, against XGBoost, shap and scikit-learn.

Run: python -m benchmarks.explain [values] [features] [commands] [--sizes N ...]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from sklearn.feature_selection import RFE
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks import copies, generators
from benchmarks.processes import HEPCLASS, fresh_folder, print_header, print_row, sample, timed
from hepclass.commands.explain.attribution import Batch, attribute
from hepclass.commands.explain.tree_shap import tree_shap
from hepclass.learners.booster import grown_trees
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.trees import Trees

BDT = {"max_depth": 3, "learning_rate": 0.2, "n_estimators": 150}


def cpu_time(compute: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return compute(), time.process_time() - start


def trees_against_libraries() -> None:
    import shap

    print_header("Trees, one thread", "ms/event", "Times slower", "Largest difference")
    made = generators.edges(30_000, 28, seed=1)
    x = made.features[:512]
    for depth in (3, 6):
        parameters = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": depth}
        matrix = xgboost.DMatrix(made.features, made.signal)
        booster = xgboost.train(parameters | {"eta": 0.1, "nthread": 1}, matrix, 400)
        trees = Trees.of(grown_trees(booster, 400, 28, 1).trees, width=28)
        tree_shap(trees, trees.cover, x[:1])
        (ours, _), seconds = cpu_time(partial(tree_shap, trees, trees.cover, x))
        print_row([f"hepclass, 400 of depth {depth}", f"{1e3 * seconds / len(x):.3f}", 1, ""])
        peers = {
            "`pred_contribs`": partial(booster.predict, xgboost.DMatrix(x), pred_contribs=True),
            "shap's `TreeExplainer`": partial(shap.TreeExplainer(booster).shap_values, x),
        }
        for name, compute in peers.items():
            values, own = cpu_time(compute)
            difference = np.abs(values[:, :28] - ours[:, :, 0]).max()
            print_row(
                [name, f"{1e3 * own / len(x):.3f}", f"{own / seconds:.0f}", f"{difference:.0e}"]
            )


def network_against_shap() -> None:
    """Errors are relative to values from 1,000 references. Both sides get 32."""
    import shap
    from sklearn.neural_network import MLPClassifier

    made, random = generators.smooth(30_000, 28, seed=1), np.random.default_rng(1)
    x = ((made.features - made.features.mean(axis=0)) / made.features.std(axis=0))[:20_000]
    fitted = MLPClassifier((128, 64), early_stopping=True, n_iter_no_change=2, random_state=1)
    fitted.fit(x, made.signal[:20_000])
    network = Network(tuple(map(Layer, fitted.coefs_, fitted.intercepts_)))

    def margin(rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)
        for layer, bias in zip(fitted.coefs_[:-1], fitted.intercepts_, strict=False):
            rows = np.maximum(rows @ layer + bias, 0)
        return (rows @ fitted.coefs_[-1] + fitted.intercepts_[-1])[:, 0]

    def ours(events: np.ndarray, references: np.ndarray) -> np.ndarray:
        orders = [random.permutation(28) for _ in references]
        batch = Batch(events, np.ones(len(events)), references, orders, training=list)
        return attribute(network, batch).values[:100, :, 0]

    true, references = ours(x[:100], x[1000:2000]), x[2000:2032]
    permutations = shap.PermutationExplainer(margin, references, seed=1)
    permutations(x[:2], silent=True)
    kernel = shap.KernelExplainer(margin, references)
    methods = {
        "hepclass": (1000, lambda: ours(x[:1000], references)),
        "shap's `PermutationExplainer`": (100, lambda: permutations(x[:100], silent=True).values),
        "the same, with one order": (
            100,
            lambda: permutations(x[:100], max_evals=57, silent=True).values,
        ),
        "shap's `KernelExplainer`": (100, lambda: kernel.shap_values(x[:100], silent=True)),
    }
    print_header("A 128-64 network, one thread", "ms/event", "RMS error")
    for name, (events, compute) in methods.items():
        values, seconds = cpu_time(compute)
        error = np.linalg.norm(values - true) / np.linalg.norm(true)
        print_row([name, f"{1e3 * seconds / events:.2f}", f"{error:.1%}"])


def values(_: list[int]) -> None:
    with threadpool_limits(1):
        trees_against_libraries()
        network_against_shap()


def with_library(folder: Path, choose: Callable[..., np.ndarray]) -> float:
    """The AUC of five folds, each on the features that `choose` picks on its training events."""
    frame = pd.concat([pd.read_parquet(folder / f"{r}.parquet") for r in ("background", "signal")])
    weight, x = frame.pop("w").to_numpy(), frame.to_numpy()
    label, score = np.arange(len(x)) >= len(x) // 2, np.empty(len(x))
    model = xgboost.XGBClassifier(**BDT, n_jobs=1, importance_type="total_gain")
    for train, test in KFold(5, shuffle=True, random_state=1).split(x):
        kept = choose(model, x[train], label[train], np.abs(weight[train]))
        model.fit(x[train][:, kept], label[train], sample_weight=np.abs(weight[train]))
        score[test] = model.predict_proba(x[test][:, kept])[:, 1]
    return roc_auc_score(label, score, sample_weight=weight)


def by_shap(model: Any, x: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    booster = model.fit(x, label, sample_weight=weight).get_booster()
    sizes = np.abs(booster.predict(xgboost.DMatrix(x[::20]), pred_contribs=True)).mean(axis=0)
    return np.argsort(-sizes[:-1])[:6]


def by_elimination(model: Any, x: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return RFE(model, n_features_to_select=6).fit(x, label, sample_weight=weight).support_


def features(_: list[int]) -> None:
    """20,000 events. The libraries only get the first toys, which have no negative weights."""
    columns = ("The right N", "`keep_features: N`", "`auto`", "Top N by SHAP", "`RFE`")
    print_header("AUC, one thread", "N", *columns)
    for kind, (_toy, count) in copies.TOYS.items():
        choices = {"right": {"features": "x*"}, "given": {"keep_features": count}}
        choices["auto"] = {"keep_features": "auto"}
        models = {name: {"type": "xgboost", **BDT, **own} for name, own in choices.items()}
        with fresh_folder() as folder:
            config = copies.write_toy(Path(folder), kind, 20_000, 1, models)
            options = (config, "--threads", 1, "--no-plots", "--json")
            timed(HEPCLASS, "split", *options)
            seconds = {
                name: timed(HEPCLASS, "train", *options, "--model", name).seconds for name in models
            }
            found = timed(HEPCLASS, "roc", *options).json["models"]
            cells = [f"{found[name]['auc']:.4f} in {seconds[name]:.1f} s" for name in models]
            for choose in (by_shap, by_elimination) if kind in ("shifts", "shapes") else ():
                area, own = cpu_time(partial(with_library, Path(folder), choose))
                cells.append(f"{area:.4f} in {own:.1f} s")
            print_row([kind, count, *cells, "", ""][:7])


def commands(sizes: list[int]) -> None:
    """With `auto`, 28 features and five folds, plots included."""
    against = "validation.efficiency.against=[x0, [x0, x1]]"
    steps = {
        "`split`": ["split"],
        "`train`": ["train"],
        "`explain`": ["explain"],
        "`roc`": ["roc"],
        "`roc` with a profile and a map": ["roc", "--set", against],
        "`train` with `keep_features: 12`": [
            "train",
            "--set",
            "models.auto={type: auto, keep_features: 12}",
        ],
    }
    for size in sizes:
        print_header(f"{size:,} *smooth* events", "Seconds")
        with fresh_folder() as folder:
            for name, (command, *options) in steps.items():
                run = timed(HEPCLASS, command, sample("smooth", size), "-o", folder, *options)
                print_row([name, f"{run.seconds:.1f}"])


def main() -> None:
    parts = {part.__name__: part for part in (values, features, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 1_000_000])
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.sizes)


if __name__ == "__main__":
    main()
