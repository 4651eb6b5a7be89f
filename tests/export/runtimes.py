"""Running exports as their users would, on events whose scores come from `apply`."""

import math
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import csv

import hepclass
from hepclass.folds import FoldRule
from hepclass.predictors import steps
from hepclass.predictors.composite import Blend, LogOdds, Mixture, Pipeline
from hepclass.predictors.model_file import save_model
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Trees
from hepclass.recipe import Recipe
from tests.predictors import builders

TOLERANCE = {"rtol": 0, "atol": 1e-5}
NAMES = list("abcd")
RECIPE = Recipe(
    features={name: name for name in NAMES},
    spectators={"mass": "mass"},
    missing=[-999, 0.25],  # One lies among the thresholds.
    event_id=["run", "event"],
    rule=FoldRule(n_folds=3, seed=7),
)


def forest(rng, outputs=1):
    members = [builders.random_tree(rng, 12, outputs=outputs) for _ in range(5)]
    for tree in members:
        tree.value[:] = rng.choice([0, 0.07, 0.2], tree.value.shape)
    return LogOdds(Trees.of(members, width=4, base=np.zeros(outputs)))


def encoded(rng):
    """Trees behind each step that can be built into them."""
    prepared = (
        steps.Select(4, [3, 0, 1]),
        steps.OneHot(3, [1, 1, 1], [0.0, 0.5, -0.5]),
        steps.Impute([0.1, -0.3, 0, 0, 0], [0]),
    )
    members = [builders.random_tree(rng, 15, width=6) for _ in range(6)]
    return Pipeline(prepared, Trees.of(members, width=6, base=[0.2]))


MORE = {
    "forest": forest,
    "encoded": encoded,
    "tree_blend": lambda rng: Blend((builders.trees(rng), encoded(rng)), [0.6, -0.3]),
    "class_forest": lambda rng: Mixture(
        forest(rng, 3), [0.1, 0, -0.2], [1, 0.4, 0.6], [True, False, False], 0.8
    ),
}
TREE_KINDS = ["trees", "mixture", *MORE]
SMOOTH_KINDS = ["linear", "relu", "tanh", "logistic", "silu", "blend", "decorrelated"]
SMOOTH_KINDS += builders.SHAPED_KINDS


def saved(folder, kind, *, recipe=RECIPE, complete=False, **fields):
    """The path of a random model. With `complete`, no feature was missing in its training."""
    rng = np.random.default_rng(1)
    if kind in MORE:
        folds = tuple(FoldScorer(MORE[kind](rng), 0.7, 0.1) for _ in range(recipe.rule.n_models))
        classes = ("higgs", "top", "zz") if kind == "class_forest" else ()
        model = builders.Model(kind, kind, recipe, folds, classes=classes)
    elif kind in builders.SHAPED_KINDS:
        model = builders.shaped_model(kind, recipe=recipe)
    else:
        model = builders.model(kind, recipe=recipe, **fields)
    x = builders.features(rng, 60)
    x[np.isin(x, RECIPE.missing)] = np.nan
    spectator = rng.normal(size=(60, 3) if kind == "grid" else 60)
    save_model(model, folder / f"{kind}.hepclass", np.nan_to_num(x) if complete else x, spectator)
    return folder / f"{kind}.hepclass"


def read_probes(summary):
    options = csv.ConvertOptions(column_types=dict.fromkeys(summary.features, "float32"))
    return csv.read_csv(summary.probes, convert_options=options).to_pandas()


def applied(model_path, summary, *, missing=(np.nan, -999, 0.25)):
    """The export's probes and 2000 more events, with the folds and scores of `apply`."""
    rng = np.random.default_rng(2)
    x = builders.features(rng, 2000)
    x[:300] = (x[:300] * 2).round() / 2  # The categories of the one-hot steps.
    x[300:350] *= 2000  # Beyond the sentinel.
    x[np.isnan(x)] = rng.choice(missing, np.isnan(x).sum())
    events = pd.DataFrame(x, columns=NAMES).assign(run=1, event=rng.integers(2**62, size=len(x)))
    probes = read_probes(summary)
    for name in summary.spectator:
        events[name] = rng.choice([np.nan, -999, -1, 1.5, *rng.normal(size=20)], len(x))
    events = pd.concat([probes.drop(columns=["fold", "score"]), events], ignore_index=True)
    model = hepclass.load(model_path)
    events["score"], events["fold"] = model.predict(events), model.folds(events)
    np.testing.assert_equal(
        events[["fold", "score"]][: len(probes)].values, probes[["fold", "score"]].values
    )
    return events


def by_fold(summary, events, evaluate):
    """Scores from `evaluate(file, features, rows)`, with each event sent to its own fold's file."""
    scores = np.full(len(events), np.nan)
    for file in summary.files:
        own = ((events.fold == file.fold) | (file.fold is None)).to_numpy()
        x = events[own][list(summary.features)].to_numpy(np.float32)
        scores[own] = evaluate(file, x, events[own])
    return scores


def mapped(file, outputs):
    """The scores by the formula that the export states."""
    formula = compile(file.score, "formula", "eval")
    return [eval(formula, {**vars(math), "output": output}) for output in outputs.tolist()]


def in_onnxruntime(summary, events, output="score", column=None):
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def evaluate(file, x, rows):
        onnx.checker.check_model(file.path, full_check=True)
        inputs = {"features": x}
        if names := list(summary.spectator):
            inputs["spectator"] = rows[names if len(names) > 1 else names[0]].to_numpy()
        (result,) = onnxruntime.InferenceSession(file.path, options).run([output], inputs)
        return result if column is None else result[:, column]

    return by_fold(summary, events, evaluate)


def in_xgboost(summary, events):
    import xgboost

    def evaluate(file, x, _):
        booster = xgboost.Booster({"nthread": 1}, model_file=file.path)
        outputs = booster.predict(xgboost.DMatrix(x, nthread=1))
        np.testing.assert_allclose(booster.inplace_predict(x), outputs, atol=1e-6)
        return mapped(file, outputs)

    return by_fold(summary, events, evaluate)


def by_tmva_rules(summary, events):
    """Walks the XML as MethodBDT does, for machines without ROOT."""

    def responses(node, x):
        if not len(node):
            return np.full(len(x), np.float32(node.get("res")), float)
        right = x[:, int(node.get("IVar"))] >= np.float32(node.get("Cut"))
        out = np.empty(len(x))
        for child in node:
            goes = right == (child.get("pos") == "r")
            out[goes] = responses(child, x[goes])
        return out

    def evaluate(file, x, _):
        setup = ET.parse(file.path)
        each = np.array([responses(tree[0], x) for tree in setup.find("Weights")])
        if setup.find(".//Info[@name='AnalysisType']").get("value") == "Multiclass":
            odds = np.exp(each.reshape(-1, len(setup.find("Classes")), len(x)).sum(axis=0))
            return mapped(file, (odds / odds.sum(axis=0)).T)
        boosted = setup.find(".//Option[@name='BoostType']").text == "Grad"
        return mapped(file, np.tanh(each.sum(axis=0)) if boosted else each.mean(axis=0))

    return by_fold(summary, events, evaluate)


def run_cpp(folder, headers, body, *flags):
    """What a program with this `main` prints. It must compile without a warning."""
    includes = "".join(f'#include "{Path(header).resolve()}"\n' for header in headers)
    system = "".join(f"#include <{name}>\n" for name in ("cstdio", "vector"))
    (folder / "main.cpp").write_text(f"{includes}{system}int main() {{\n{body}\n}}\n")
    strict = ["-std=c++11", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", *flags]
    subprocess.run(["g++", *strict, "main.cpp", "-o", "main"], cwd=folder, check=True)
    return subprocess.run(["./main"], cwd=folder, check=True, capture_output=True, text=True).stdout


def in_cpp(folder, cases, *flags):
    """The scores of each (summary, events), by the call that the summary gives."""
    blocks = []
    for index, (summary, events) in enumerate(cases):
        inputs = events.drop(columns=["fold", "score"])
        floats = dict.fromkeys(inputs.select_dtypes(np.float32), float)
        inputs.astype(floats).to_records(index=False).tofile(folder / f"{index}.bin")
        fields = "".join(
            f"{'double' if inputs[name].dtype.kind == 'f' else 'long long'} {name};"
            for name in inputs
        )
        function, arguments = summary.files[0].score.split("(")
        call = f"{function}(e.{arguments.replace(', ', ', e.')}"
        blocks.append(
            f'{{ struct {{ {fields} }} e; std::FILE* in = std::fopen("{index}.bin", "rb");\n'
            f'while (std::fread(&e, sizeof e, 1, in)) std::printf("%.17g ", {call});\n'
            'std::fclose(in); std::puts(""); }'
        )
    printed = run_cpp(
        folder, [summary.files[0].path for summary, _ in cases], "\n".join(blocks), *flags
    )
    return [np.array(line.split(), float) for line in printed.splitlines()]
