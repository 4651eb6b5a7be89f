"""`keep_features`: near-copies must not fool it, and it must look at no test event."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import hepclass
from benchmarks.copies import write_toy
from hepclass.config.tree_models import XGBoostSettings
from hepclass.learners.fit import FitOptions, fit_fold
from tests.learners.toys import QUICK, TEST, TRAIN, area, quick_fit
from tests.support import THREE_WAY, invoke, invoke_json, toy_analysis

BDT = {"type": "xgboost", "max_depth": 3, "learning_rate": 0.3, "n_estimators": 60}


@pytest.mark.parametrize("kind", ["shifts", "shapes", "signed"])
def test_it_matches_the_right_features(tmp_path, kind):
    models = {"right": BDT | {"features": "x*"}, "six": BDT | {"keep_features": 6}}
    config = write_toy(tmp_path, kind, 24_000, 7, models | {"any": BDT | {"keep_features": "auto"}})
    options = (config, "--set", "split.folds=2", "--no-plots")
    kept = invoke_json("train", *options)["kept_features"]
    areas = {name: each["auc"] for name, each in invoke_json("roc", *options)["models"].items()}
    assert min(areas["six"], areas["any"]) > areas["right"] - 0.002
    assert {"x3", "x4", "x5"} <= set(kept["six"]["agreed"])
    assert all(6 <= len(names) <= 8 for names in kept["any"]["by_fold"])
    curve = {size["features"]: size for size in kept["six"]["curve"]}
    assert curve[2]["lost"] > 0.02
    assert abs(curve[6]["lost"]) < 0.005
    assert curve[6]["auc"] == pytest.approx(areas["six"], abs=0.005 + 3 * curve[6]["auc_error"])


def chosen(folder, kind, n, model):
    config = write_toy(folder, kind, n, 3, {"m": model | {"keep_features": "auto"}})
    summary = invoke_json("train", config, "--set", f"split={THREE_WAY}", "--no-plots")
    return set(summary["kept_features"]["m"]["agreed"])


def test_auto_keeps_features_that_act_through_many_faint_products(tmp_path):
    kept = chosen(tmp_path, "smooth", 24_000, BDT)
    assert {f"x{index}" for index in range(16)} <= kept
    assert len(kept) <= 18


def test_auto_keeps_azimuths_and_a_narrow_peak(tmp_path):
    kept = chosen(tmp_path, "dileptons", 24_000, BDT)
    assert {"xphi1", "xphi2", "xmass", "xjets", "xtag"} <= kept
    assert kept & {"xeta", "theta"}
    assert len(kept) <= 11


def test_auto_keeps_weak_features_that_were_unlucky_in_training(tmp_path):
    kept = chosen(tmp_path, "hundred", 16_000, {"type": "fisher"})
    assert sum(name.startswith("x") for name in kept) >= 95


@pytest.mark.parametrize("kind", QUICK)
def test_every_type_trains_on_the_kept_features_alone(kind):
    fitted = quick_fit(kind, TRAIN, keep_features=2)
    (choice,) = fitted.record.feature_choices
    x = TEST.features[:200].copy()
    x[:, [TEST.feature_names.index(name) for name in choice.ranking[2:]]] = 7
    np.testing.assert_array_equal(
        fitted.scorer.margin(x), fitted.scorer.margin(TEST.features[:200])
    )
    assert area(fitted, TEST) > 0.72


def test_only_training_events_choose():
    train, validation = np.arange(0, len(TRAIN), 2), np.arange(1, len(TRAIN), 4)
    spoilt = TRAIN.features.copy()
    spoilt[1::2] = spoilt[1::2, ::-1]
    settings, options = XGBoostSettings(n_estimators=5, keep_features="auto"), FitOptions(seed=1)
    first, second = (
        fit_fold(settings, events, train, validation, options=options).record.feature_choices[0]
        for events in (TRAIN, replace(TRAIN, features=spoilt))
    )
    assert (first.ranking, first.kept) == (second.ranking, second.kept)
    assert first.curve != second.curve


def test_settings_may_name_features_that_go(tmp_path):
    limits = {"monotone_constraints": {"x*": 1}, "interaction_constraints": [["x1", "x2"]]}
    members = {"a": {"type": "fisher", "features": "x1"}, "b": BDT | {"categorical": "bit"}}
    models = {
        "bdt": BDT | limits | {"categorical": "bit", "keep_features": 1},
        "both": {"type": "blend", "members": members, "keep_features": 1},
    }
    features = ["x2", "x1", {"bit": "x2 > 0"}, "x0"]
    config = toy_analysis(tmp_path, n=600, features=features, models=models, split=THREE_WAY)
    assert "All folds kept the same 1 of 4" in invoke("train", config).stdout
    assert (tmp_path / "out/train/plots/auc_by_size.png").exists()
    events, model = pd.read_parquet(tmp_path / "obs.parquet"), tmp_path / "out/models/bdt.hepclass"
    invoke("export", model, "--format", "onnx", "-o", tmp_path / "onnx")
    session = onnxruntime.InferenceSession(next((tmp_path / "onnx").glob("*.onnx")))
    x = events.assign(bit=events.x2 > 0)[["x2", "x1", "bit", "x0"]].to_numpy(np.float32)
    exported = session.run(["score"], {session.get_inputs()[0].name: x})[0]
    np.testing.assert_allclose(exported.ravel(), hepclass.load(model).predict(events), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("{type: fisher, keep_features: 4}", "only 3 features"),
        ("{type: fisher, keep_features: [x0]}", "To name them, use features"),
        ("{type: fisher, keep_features: 0}", "from 1, or auto"),
        ("{type: column, score: x0, keep_features: 1}", "has no meaning"),
        (
            "{type: blend, members: [{type: mlp, keep_features: 1}, {type: knn}]}",
            "the blend itself",
        ),
    ],
)
def test_what_has_no_meaning_is_refused(tmp_path, model, cause):
    done = invoke(
        "train", toy_analysis(tmp_path, n=200), "--set", f"models.fisher={model}", expect=2
    )
    assert cause in " ".join(done.stderr.split())
