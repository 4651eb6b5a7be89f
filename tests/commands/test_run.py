import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support import REPOSITORY, invoke, invoke_json, toy_analysis


def summary(folder, stage):
    return json.loads((folder / stage / "summary.json").read_text())


def run_public(shared, name, out, *options):
    where = f"data.dir={shared / 'data' / name}"
    config = REPOSITORY / f"configs/{name}.yaml"
    invoke("run", config, "-o", out, "--no-plots", "--set", where, *options)
    return summary(out, "split")["samples"], summary(out, "roc")["models"]


def test_the_demo_gives_every_fixed_name(demo):
    out = demo / "results/demo"
    fixed = {
        "validate": {"overtrained", "ks_p_signal", "ks_p_background"},
        "roc": {"auc", "auc_error"},
        "significance": {"expected_z", "expected_p", "counting"},
    }
    for stage, names in fixed.items():
        stored = summary(out, stage)
        assert all(names <= model.keys() for model in stored["models"].values())
        assert stored["provenance"]["versions"]["xgboost"]
        assert stored["provenance"]["inputs"]["top"][0][0] == "top.parquet"
        assert invoke_json(stage, demo / "demo.yaml") == stored
    assert summary(out, "validate")["models"]["auto"]["overtrained"] is False
    auto = summary(out, "significance")["models"]["auto"]
    assert auto.get("observed_z") is None
    assert auto["counting"]["cut"] == np.median(auto["counting"]["fold_cuts"])
    assert auto["expected_z"] > summary(out, "significance")["models"]["fisher"]["expected_z"]


def test_cms_h4l(shared, tmp_path):
    samples, models = run_public(shared, "cms_h4l", tmp_path)
    assert samples["higgs"]["sum_weights"] == pytest.approx(2.92, abs=0.005)
    assert samples["ZZ"]["sum_weights"] == pytest.approx(95.2, abs=0.05)
    assert "data" not in samples
    assert (pd.read_parquet(tmp_path / "split/events.parquet")["sample"] == "data").sum() == 90
    assert models["auto"]["auc"] > 0.99


def test_atlas_monoz(shared, tmp_path):
    samples, models = run_public(shared, "atlas_monoz", tmp_path, "--model", "bdt")
    yields = [sample["sum_weights"] for sample in samples.values()]
    assert yields == pytest.approx([50.41, 83.89, 33.91, 49.36, 80.72], abs=0.005)
    # A depth-3 BDT made by hand gave 0.807 ± 0.004 and Z = 4.5 ± 0.1.
    assert models["bdt"]["auc"] == pytest.approx(0.807, abs=0.012)
    z = summary(tmp_path, "significance")["models"]["bdt"]["expected_z"]
    assert z == pytest.approx(4.5, abs=0.3)


@pytest.mark.parametrize(
    ("name", "tuned_xgboost"),
    [
        ("higgsml", 0.9222),
        pytest.param("magic", 0.9369, marks=pytest.mark.slow),
        pytest.param("uci_higgs", 0.7995, marks=pytest.mark.slow),
    ],
)
def test_auto_is_as_good_as_tuned_xgboost(shared, tmp_path, name, tuned_xgboost):
    assert run_public(shared, name, tmp_path)[1]["auto"]["auc"] >= tuned_xgboost


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("significance.systematics.a={samples: bgk, norm: 0.1}", "'bkg'"),
        ("significance.systematics.a={up: {weight: 'w *'}}", "systematics.a.up"),
        ("significance.systematics.a={up: {columns: {x0: x0_up}}}", "'x0_up'"),
        ("significance.systematics.a={up: {columns: {x0: x1}}}", "its variation 'x1'"),
        ("validation.flat=mas", "'mass'"),
        ("validation.required=[fold]", "'folds'"),
        ("significance.categories.sr={selection: 'mas > 120'}", "'mass'"),
    ],
)
def test_a_mistake_in_a_later_stage_costs_no_training(tmp_path, setting, words):
    config = toy_analysis(tmp_path, n=200)
    assert words in invoke("run", config, "--set", setting, expect=2).stderr
    assert not (tmp_path / "out/models").exists()


def test_a_missing_file_is_named_with_its_line_and_only_debug_shows_a_traceback(tmp_path):
    config = toy_analysis(tmp_path, n=10)
    shutil.move(tmp_path / "bkg.parquet", tmp_path / "bkg2.parquet")
    line = config.read_text().splitlines().index("      files: bkg.parquet") + 1
    failed = invoke("run", config, expect=2)
    assert failed.stdout == ""
    assert failed.stderr.startswith(f"error: {config}:{line}: ")
    assert "'bkg2.parquet'" in failed.stderr
    assert "Traceback" in invoke("run", config, "--debug", expect=2).stderr
