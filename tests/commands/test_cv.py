import json
import math
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import ndtr
from sklearn.metrics import log_loss, roc_auc_score

from hepclass.commands.train.work import train
from hepclass.errors import InputError
from hepclass.render.figure import load_figures
from tests.support import (
    SCRIPT,
    THREE_WAY,
    gaussian_columns,
    invoke,
    invoke_json,
    run,
    toy_analysis,
    write_parquet,
)

LEAVES = {"type": "tree", "search": {"min_samples_leaf": [1, 10, 100]}}


def panels(config, name):
    figures = load_figures((config.parent / "out/cv/figures.json").read_bytes())
    return next(figure for figure in figures if figure.name == name).panels


def spoil(config, model, fold):
    """Give the signal events of one fold other features, keeping their ids."""
    scores = pd.read_parquet(config.parent / f"out/scores/{model}.parquet")
    events = pd.read_parquet(config.parent / "sig.parquet")
    inside = scores.entry[(scores["sample"] == "sig") & (scores.fold == fold)]
    events.loc[inside, ["x0", "x1"]] = [-3.0, 3.0]
    events.to_parquet(config.parent / "sig.parquet")


def test_the_command_gives_the_metrics_of_the_folds_that_train_makes(tmp_path):
    models = {"fisher": {"type": "fisher"}, "old": {"type": "column", "score": "x0"}}
    config = toy_analysis(tmp_path, models=models)
    found = invoke_json("cv", config, "--no-plots")["models"]
    assert not (tmp_path / "out/models").exists()
    run(train, config)
    for name in models:
        folds = [
            each
            for _, each in pd.read_parquet(tmp_path / f"out/scores/{name}.parquet").groupby("fold")
        ]
        areas = [
            roc_auc_score(f["sample"] == "sig", f.score, sample_weight=f.weight) for f in folds
        ]
        assert found[name]["auc_mean"] == pytest.approx(np.mean(areas), abs=1e-9)
        assert found[name]["auc_std"] == pytest.approx(np.std(areas, ddof=1), abs=1e-9)
    first = pd.read_parquet(tmp_path / "out/scores/fisher.parquet").query("fold == 0")
    even = first.weight / first.groupby("sample", observed=True).weight.transform("sum")
    expected = log_loss(first["sample"] == "sig", first.score, sample_weight=even)
    assert found["fisher"]["folds"][0]["log_loss"] == pytest.approx(expected)
    assert found["fisher"]["error_mean"] == pytest.approx(ndtr(-0.75), abs=0.02)
    assert found["old"]["log_loss_mean"] is None


def test_expected_z_is_for_the_full_yields_whatever_the_number_of_folds(tmp_path):
    config = toy_analysis(tmp_path, n=30_000, shift=0.5)
    ideal = 20 / math.sqrt(500) * math.exp(0.5**2 / 2)  # √∫ s²/b for two unit Gaussians
    for folds in (2, 4):
        result = run("cv", config, f"cv.folds={folds}").models["fisher"]
        assert len(result.folds) == folds
        assert result.expected_z_mean == pytest.approx(ideal, rel=0.07)


def test_the_test_part_of_a_three_way_split_is_never_touched(tmp_path):
    config = toy_analysis(tmp_path, n=600, split=THREE_WAY, models={"tree": LEAVES})
    config.write_text(config.read_text().replace("yield:", "scale:"))
    asked = ("cv.folds=3", "cv.learning_curve=true", "cv.bias_variance=true", "cv.bootstraps=2")
    before = run("cv", config, *asked)
    run(train, config)
    spoil(config, "tree", fold=2)
    after = run("cv", config, *asked)
    assert after.provenance.fingerprint != before.provenance.fingerprint
    assert after.models["tree"].model_dump_json() == before.models["tree"].model_dump_json()
    assert after.events == 1200 - len(pd.read_parquet(tmp_path / "out/scores/tree.parquet"))


def test_leave_one_out_hides_each_event_from_its_own_model(tmp_path):
    models = {
        "fisher": {"type": "fisher"},
        "tree": {"type": "tree", "min_samples_leaf": 1, "features": "x1"},
    }
    config = toy_analysis(tmp_path, n=50, models=models | {"x0": {"type": "column", "score": "x0"}})
    summary = run("cv", config, "cv.folds=loo")
    assert (summary.leave_one_out, summary.n_folds) == (True, 100)
    fisher, memoriser, truth = summary.models.values()
    assert fisher.auc_mean == pytest.approx(truth.auc_mean, abs=0.06)
    assert fisher.auc_std == pytest.approx(0.04, abs=0.015)  # Hanley and McNeil's for 50 + 50
    assert memoriser.auc_mean < 0.65


@pytest.mark.parametrize(
    ("n", "folds", "complaint"),
    [(1100, "loo", "2,200 times"), (20, "30", "fewer folds"), (20, "50", "too many")],
)
def test_impossible_folds_are_refused(tmp_path, n, folds, complaint):
    with pytest.raises(InputError, match=complaint):
        run("cv", toy_analysis(tmp_path, n=n), f"cv.folds={folds}")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    config = toy_analysis(tmp_path_factory.mktemp("search"), n=1000, models={"tree": LEAVES})
    return config, run("cv", config).models["tree"]


def test_a_search_ranks_the_trials_and_draws_the_complexity_curve(searched):
    config, result = searched
    assert [trial.values["min_samples_leaf"] for trial in result.search.trials][-1] == 1
    ranked = pd.read_csv(config.parent / "out/cv/tables/tree_trials.csv")
    assert ranked.AUC.is_monotonic_decreasing
    assert ranked.min_samples_leaf[0] == result.search.best["min_samples_leaf"]
    held_out, training, _ = panels(config, "tree_complexity")[0].layers
    assert held_out.x == [1, 10, 100]
    assert training.y[0] < 0.1 < training.y[2]
    assert held_out.y[0] > held_out.y[2]


def test_train_makes_the_same_choices_as_the_folds_of_cv(searched):
    config, result = searched
    kept = set((config.parent / "out/.hepclass/trials").rglob("*"))
    folds = run(train, config).models["tree"].folds
    assert [fold.searched for fold in folds] == [fold.chosen for fold in result.folds]
    assert set((config.parent / "out/.hepclass/trials").rglob("*")) == kept  # Nothing was refitted.


def test_pasted_settings_warn_on_the_same_events_only(searched, tmp_path):
    config, result = searched
    best = yaml.safe_load((config.parent / "out" / result.search.best_file).read_text())
    assert best["models"]["tree"]["min_samples_leaf"] == result.search.best["min_samples_leaf"]
    pasted = toy_analysis(tmp_path, n=1000, data={"selection": "x2 > 0"}, **best)
    for stage in (train, "cv"):
        assert "optimistic" in " ".join(run(stage, pasted).warnings)
    for name, seed in (("sig", 1), ("bkg", 2)):  # Another production, numbered alike
        ids = gaussian_columns(1000, shift=0, seed=seed)["event"]
        columns = gaussian_columns(1000, shift=2.0 - seed, seed=seed + 5) | {"event": ids}
        write_parquet(tmp_path / f"{name}.parquet", columns)
    assert run(train, pasted).warnings == []


def test_settings_chosen_outside_the_test_part_may_be_quoted_on_it(tmp_path):
    config = toy_analysis(tmp_path, n=400, split=THREE_WAY, models={"tree": LEAVES})
    run("cv", config, "cv.folds=2")
    best = yaml.safe_load((tmp_path / "out/cv/tree.best.yaml").read_text())
    assert run(train, toy_analysis(tmp_path, n=400, split=THREE_WAY, **best)).warnings == []


def test_no_fold_s_search_sees_its_own_test_events(tmp_path):
    search = {
        "C": {"low": 1e-3, "high": 10.0, "log": True},
        "metric": "log_loss",
        "method": "random",
        "trials": 4,
    }
    config = toy_analysis(
        tmp_path, n=400, split={"folds": 3}, models={"m": {"type": "logistic", "search": search}}
    )
    trials = tmp_path / "out/.hepclass/trials"
    before = run(train, config).models["m"].folds
    assert len(list(trials.iterdir())) == 3
    spoil(config, "m", fold=1)
    after = run(train, config).models["m"].folds
    assert after[1] == before[1]
    assert after[0] != before[0]
    assert len(list(trials.iterdir())) == 5  # Journals are named after every event that they saw.


def test_the_lasso_path_drops_the_noise_first_and_reports_failed_trials(tmp_path):
    lasso = {"type": "logistic", "penalty": "l1", "search": {"C": [1e-6, 0.01, 100.0], "folds": 2}}
    config = toy_analysis(tmp_path, n=500, split={"folds": 2}, models={"lasso": lasso})
    summary = run("cv", config)
    assert "constant" in summary.models["lasso"].search.trials[-1].failure
    assert "1 of the trials" in summary.warnings[0]
    path = {layer.label: layer.y for layer in panels(config, "lasso_coefficients")[0].layers[1:-1]}
    assert path["x1"][0] == path["x2"][0] == 0
    assert path["x1"][1] != 0
    assert 0 < path["x0"][0] < path["x0"][1]
    assert path["x0"][1] == pytest.approx(1.5 * 1.25, rel=0.15)  # The shift, times x0's spread


def test_a_killed_tpe_search_resumes_to_the_result_of_any_thread_count(tmp_path):
    search = {"min_samples_leaf": {"low": 2, "high": 200, "log": True}, "max_depth": [2, 4, 8]}
    search |= {"method": "tpe", "trials": 8, "folds": 2, "metric": "expected_z"}
    models = {"tree": {"type": "tree", "search": search}}
    config = toy_analysis(tmp_path, n=1500, split={"folds": 2}, models=models)
    trials = tmp_path / "out/.hepclass/trials"
    with subprocess.Popen([SCRIPT, "cv", config, "-q", "--no-plots", "--threads=1"]) as process:
        while process.poll() is None and len(list(trials.glob("*/[!.]*"))) < 3:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    finished = {path: path.stat().st_mtime_ns for path in trials.glob("*/[!.]*")}
    resumed = run("cv", config, threads=3)
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    afresh = run("cv", config, output=tmp_path / "afresh")
    assert resumed.model_dump_json() == afresh.model_dump_json()


def test_more_simulation_helps_only_the_model_that_is_short_of_it(tmp_path):
    config = toy_analysis(
        tmp_path, features=["x*"], cv={"learning_curve": True, "learning_curve_points": 5}
    )
    for name, seed in (("sig", 1), ("bkg", 2)):
        weak = np.random.default_rng(seed + 10).normal(0.15 * (name == "sig"), 1, (80, 500))
        columns = {f"x{index}": values for index, values in enumerate(weak, start=1)}
        write_parquet(
            tmp_path / f"{name}.parquet",
            gaussian_columns(500, shift=2.0 - seed, seed=seed) | columns,
        )
    config.write_text(config.read_text().replace("obs.parquet", "bkg.parquet"))
    found = run("cv", config, "models.one={type: fisher, features: x0}").models
    many, one = found["fisher"].learning_curve, found["one"].learning_curve
    assert many.more_simulation_helps
    assert one.more_simulation_helps is False
    assert many.train_fraction > one.train_fraction
    assert [point.events for point in one.points] == pytest.approx(
        [50, 100, 200, 400, 800], rel=0.2
    )
    assert (
        many.points[0].training.error < many.points[-1].training.error < many.points[-1].error_mean
    )


def test_the_options_draw_their_plots_and_a_deep_tree_has_the_variance(tmp_path):
    deep = {"type": "tree", "min_samples_leaf": 5}
    config = toy_analysis(tmp_path, n=1500, models={"fisher": {"type": "fisher"}, "deep": deep})
    asked = ("--folds=3", "--learning-curve", "--bias-variance", "--set=cv.bootstraps=6")
    printed = invoke("cv", config, *asked, "--threads=1").stdout
    assert "3-fold" in printed
    assert "More simulation" in printed
    models = json.loads((tmp_path / "out/cv/summary.json").read_text())["models"]
    fisher, tree = (models[name]["bias_variance"] for name in ("fisher", "deep"))
    assert tree["variance"] > 10 * fisher["variance"]
    assert fisher["bias_and_noise"] == pytest.approx(0.155, abs=0.02)  # E p(1−p) at 1.5σ
    drawn = {path.stem for path in (tmp_path / "out/cv/plots").glob("*.pdf")}
    assert drawn == {"metrics", "fisher_learning_curve", "deep_learning_curve", "bias_variance"}
