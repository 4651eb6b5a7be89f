"""Models trained and exported by the real commands, against the file that `apply` writes."""

import numpy as np
import pandas as pd
import pytest

from hepclass.commands.export.summary import ExportSummary
from hepclass.commands.export.work import export
from hepclass.metrics.roc import auc
from tests.export import runtimes
from tests.export.runtimes import TOLERANCE
from tests.support import (
    gaussian_columns,
    invoke,
    invoke_json,
    toy_analysis,
    write_parquet,
)

FEW_TREES = {"n_estimators": 30, "max_depth": 3}
TREE_MODELS = {
    "bdt": {"type": "xgboost", **FEW_TREES, "categorical": ["jets"]},
    "tree": {"type": "tree"},
    "bagging": {"type": "bagging", "n_estimators": 10},
    "forest": {"type": "random_forest", "n_estimators": 20},
    "ada": {"type": "adaboost", "n_estimators": 20},
    "boosting": {"type": "gradient_boosting"},
}
SMOOTH_MODELS = {
    **{name: {"type": name} for name in ["auto", "mlp", "fisher", "logistic", "linear"]},
    "flat": {"type": "xgboost", **FEW_TREES, "decorrelate": "mass"},
    "flat_tree": {"type": "tree", "max_depth": 2, "decorrelate": "mass"},
    "flat_mlp": {"type": "mlp", "decorrelate": "mass"},
}
RUNTIMES = {
    "onnx": runtimes.in_onnxruntime,
    "xgboost": runtimes.in_xgboost,
    "tmva": runtimes.by_tmva_rules,
}


def trained(folder, models, units=(1, 1)):
    """The events of both samples, with the columns that `apply` gives them."""
    features = ["x0", "x1", "x2", "jets"]
    config = toy_analysis(
        folder, data={"missing": [-999]}, models=models, features=features, split={"folds": 3}
    )
    for name, shift, seed in [("sig", 1.0, 1), ("bkg", 0, 2), ("obs", 0, 3)]:
        columns = gaussian_columns(1500, shift=shift, seed=seed)
        columns["jets"] = np.random.default_rng(seed).poisson(1 + shift, 1500)
        columns["x1"][columns["jets"] == 0] = -999
        columns["x2"][seed + 10] = -999  # Too rare to be among evenly spaced probe events.
        columns["x0"] *= units[0]
        columns["x2"][columns["x2"] != -999] *= units[1]
        write_parquet(folder / f"{name}.parquet", columns)
    invoke("train", config, "--threads", 1, "--no-plots")
    paths = [folder / f"out/models/{name}.hepclass" for name in models]
    inputs, kept = [folder / "sig.parquet", folder / "bkg.parquet"], "x?,jets,mass,event"
    invoke("apply", *paths, *inputs, "-o", folder / "scores.parquet", "--keep", kept)
    return pd.read_parquet(folder / "scores.parquet")


def cpp_case(summary, events):
    inputs = events[[*summary.features, *summary.spectator, "event", "fold"]]
    return summary, inputs.assign(score=events[summary.model])


def test_train_export_and_apply_agree(tmp_path):
    others = {"ada": TREE_MODELS["ada"], "fisher": SMOOTH_MODELS["fisher"]}
    events = trained(tmp_path, {"bdt": TREE_MODELS["bdt"], **others}, units=(1e-10, 1e10))
    model, out = tmp_path / "out/models/bdt.hepclass", tmp_path / "exported"

    summary = ExportSummary(**invoke_json("export", model, "--format", "cpp", "-o", out))
    (found,) = runtimes.in_cpp(tmp_path, [cpp_case(summary, events)])
    np.testing.assert_allclose(found, events.bdt, **TOLERANCE)

    refusal = invoke("export", model, "--format", "tmva", "-o", out, expect=2)
    assert "training events lack x1, x2" in refusal.stderr
    printed = invoke("export", model, "--format", "tmva", "-o", out, "--missing-as", -999).stdout
    for words in [
        "bdt_fold2.xml",
        "(1 + output) / 2",
        "fold = floor(3 u)",
        "-999 for a missing x1",
    ]:
        assert words in " ".join(printed.split())

    for name, run in RUNTIMES.items():
        summary = export(model, name, out, missing_as=-999)
        np.testing.assert_allclose(run(summary, events), events.bdt, **TOLERANCE, err_msg=name)

    for name, form in [*(("ada", form) for form in RUNTIMES), ("fisher", "onnx")]:
        assert auc(events[name].to_numpy(), events.index < 1500, np.ones(3000)) > 0.78
        summary = export(model.with_stem(name), form, out, missing_as=-999)
        np.testing.assert_allclose(RUNTIMES[form](summary, events), events[name], **TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("units", [(1, 1), (1e-10, 1e10), (1e10, 1e-10)])
def test_every_learner_exports(tmp_path, units):
    kernels = {"svm": {"type": "svm"}}
    events = trained(tmp_path, TREE_MODELS | SMOOTH_MODELS | kernels, units)
    cases = []
    for name in TREE_MODELS | SMOOTH_MODELS | kernels:
        model = tmp_path / f"out/models/{name}.hepclass"
        cases.append(cpp_case(export(model, "cpp", tmp_path / "exported"), events))
        for form in RUNTIMES if name in TREE_MODELS else ["onnx"] * (name not in kernels):
            summary = export(model, form, tmp_path / "exported", missing_as=-999)
            for table, scores in [(events, name), (runtimes.read_probes(summary), "score")]:
                found = RUNTIMES[form](summary, table)
                np.testing.assert_allclose(
                    found, table[scores], **TOLERANCE, err_msg=f"{name} {form}"
                )
    found = runtimes.in_cpp(tmp_path, cases, "-O2", "-march=native")
    for (summary, table), scores in zip(cases, found, strict=True):
        np.testing.assert_allclose(scores, table.score, **TOLERANCE, err_msg=summary.model)
