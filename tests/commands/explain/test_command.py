"""`hepclass explain` on whole analyses."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import logit

from tests.learners.toys import QUICK
from tests.stored.test_output_folders import extracted
from tests.support import THREE_WAY, invoke, invoke_json, results_in, rewrite, toy_analysis

BDT = {"type": "xgboost", "n_estimators": 15, "max_depth": 3, "subsample": 0.7}
FEW = {"explain": {"events": 300, "references": 4}, "split": {"folds": 2}}


def explained(config, *arguments):
    invoke("train", config, *arguments)
    return invoke_json("explain", config, "--no-plots", *arguments)


def values_of(config, name):
    """Each explained event, beside the score that `train` gave it."""
    files = (config.parent / f"out/{folder}/{name}.parquet" for folder in ("explain", "scores"))
    values, scores = map(pd.read_parquet, files)
    return values.merge(scores[["sample", "entry", "score"]], validate="one_to_one")


def totals(table):
    return table.base + table.filter(like="shap:").sum(axis=1)


def test_every_type_adds_up_to_its_out_of_fold_score(tmp_path):
    models = {kind: {"type": kind, **settings} for kind, settings in QUICK.items()}
    models["copied"] = {"type": "column", "score": "x0"}
    config = toy_analysis(tmp_path, n=500, models=models, **FEW | {"split": THREE_WAY})
    summary = explained(config)
    assert (list(summary["models"]), summary["skipped"]) == (list(QUICK), ["copied"])
    for name, model in summary["models"].items():
        table = values_of(config, name)
        assert len(table) == model["events"] > 150
        np.testing.assert_allclose(totals(table), logit(table.score), atol=1e-6, err_msg=name)
        assert next(iter(model["features"])) == "x0", name
    assert "no features" in invoke("explain", config, "--model", "copied", expect=2).stderr


def test_an_exported_fold_gives_the_same_values_in_xgboost(tmp_path):
    config = toy_analysis(tmp_path, models={"bdt": BDT}, **FEW)
    assert explained(config)["models"]["bdt"]["references"] is None
    invoke(
        "export", tmp_path / "out/models/bdt.hepclass", "--format", "xgboost", "-o", tmp_path / "e"
    )
    files = sorted((tmp_path / "e").glob("*fold*.json"))
    for (_, table), file in zip(values_of(config, "bdt").groupby("fold"), files, strict=True):
        matrix = xgboost.DMatrix(table.filter(like="feature:").to_numpy())
        own = xgboost.Booster(model_file=file).predict(matrix, pred_contribs=True)
        np.testing.assert_allclose(table.filter(like="shap:"), own[:, :-1], atol=1e-5)


def test_a_released_model_gets_the_values_of_one_with_covers(tmp_path):
    config = extracted(tmp_path, 1)
    assert explained(config)["models"]["bdt"]["recounted_covers"]
    assert not explained(config, "-o", tmp_path / "new")["models"]["bdt"]["recounted_covers"]
    old, new = (pd.read_parquet(tmp_path / f"{out}/explain/bdt.parquet") for out in ("out", "new"))
    np.testing.assert_allclose(totals(old), old.margin, atol=1e-9)
    if np.allclose(old.margin, new.margin, atol=1e-6):  # Other XGBoosts grow other trees.
        np.testing.assert_allclose(old.filter(like="shap:"), new.filter(like="shap:"), atol=1e-5)


def test_classes_bins_and_decorrelation(tmp_path):
    roles = {"sig": "signal", "bkg": "background", "top": "background"}
    samples = {n: {"role": r, "files": f"{n}.parquet", "class": n} for n, r in roles.items()}
    models = {
        "classes": BDT,
        "binned": BDT | {"per_bin": {"mass": [105, 125, 145]}, "keep_features": 2},
        "flat": {"type": "fisher", "decorrelate": "mass", "per_bin": {"side": [-9, 0, 9]}},
    }
    sections = FEW | {"spectators": ["mass", {"side": "x2"}]}
    config = toy_analysis(tmp_path, n=1000, data={"samples": samples}, models=models, **sections)
    rewrite(tmp_path, "top", 1000, shift=0, seed=5, x1=lambda c: c["x1"] + 2)
    results = explained(config)["models"]
    assert all(model["largest_residual"] < 1e-9 for model in results.values())
    assert results["flat"]["decorrelated"]
    leading = {name: next(iter(own)) for name, own in results["classes"]["classes"].items()}
    assert (leading["sig"], leading["top"]) == ("x0", "x1")
    for own in results["binned"]["bins"].values():
        assert [name for name, each in own.items() if each["mean_abs"]] == ["x0", "x1"]
    assert values_of(config, "binned")["feature:mass"].between(105, 145).all()

    by_class = pd.read_parquet(tmp_path / "out/explain/classes/binned.parquet")
    odds = by_class.assign(odds=np.exp(totals(by_class))).pivot_table(
        "odds", ["sample", "entry"], "class", observed=True
    )
    scores = pd.read_parquet(tmp_path / "out/scores/binned.parquet").set_index(["sample", "entry"])
    np.testing.assert_allclose(odds.top / odds.sum(axis=1), scores.score_top[odds.index], atol=1e-9)


def test_copies_are_ranked_as_a_group_with_signed_weights(tmp_path):
    """The net signal is N(1.5, 1) in x0: its negative events only take a bump away."""
    features = ["x0", {"copy": "x0 + 0.01 * x2"}, "x1"]
    models = {"line": {"type": "logistic", "C": 0.1}}
    config = toy_analysis(tmp_path, n=4000, features=features, models=models)
    sign = np.resize([1, 1, 1, 1, 1, 1, -1, 1], 4000)
    bump = np.resize([0, 0, 0, 0, 0, 0, 3, 3], 4000)
    rewrite(tmp_path, "sig", 4000, shift=1.5, seed=1, x0=lambda c: c["x0"] + bump, w=lambda _: sign)
    first, second = explained(config)["models"]["line"]["groups"]
    assert (sorted(first["features"]), second["features"]) == (["copy", "x0"], ["x1"])
    true = 1.5 * np.abs(np.random.default_rng(0).normal(0.75, 1, 10**5)).mean()
    assert first["mean_abs"] == pytest.approx(true, rel=0.1)


def test_the_report_shows_it_while_it_is_current(tmp_path):
    plots = {"pdf": False, "dpi": 50}
    config = toy_analysis(tmp_path, n=400, plots=plots, split={"folds": 2})

    def reported(*arguments):
        invoke("run", config, "--no-plots", *arguments)
        return "SHAP ranking" in (tmp_path / "out/report.html").read_text()

    assert not reported()
    invoke("explain", config, "--events", 200)
    first = results_in(tmp_path / "out/explain")
    assert {f"plots/fisher_{kind}.png" for kind in ("ranking", "beeswarm", "dependence")} < {*first}
    assert reported()
    assert not reported("--set", "models.fisher.degree=2")
    assert reported("--set", "explain={in_run: true, events: 200}", "--threads", 2)
    assert results_in(tmp_path / "out/explain")["fisher.parquet"] == first["fisher.parquet"]
