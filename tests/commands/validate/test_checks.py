import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import ks_2samp

from hepclass.errors import InputError
from hepclass.predictors.model_file import load_model
from tests.support import (
    THREE_WAY,
    after_training,
    invoke,
    invoke_json,
    opened,
    rewrite,
    toy_analysis,
)

validated = partial(after_training, "validate")

UNPRUNED = {"type": "tree", "ccp_alpha": 0, "min_samples_leaf": 1}


def statuses(model):
    return {name: check.status for name, check in model.checks.items()}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    models = {
        "fisher": {"type": "fisher"},
        "bdt": {"type": "xgboost", "max_depth": 3},
        "unpruned": UNPRUNED,
        "pruned": {"type": "tree"},
        "endless": {
            "type": "xgboost",
            "n_estimators": 60,
            "learning_rate": 0.8,
            "early_stopping_rounds": None,
        },
        "old": {"type": "column", "score": "floor(10 * x0) - 200"},
    }
    # The default deal of these events is a 1% fluctuation, at the very edge of the folds' check.
    return toy_analysis(tmp_path_factory.mktemp("validate"), models=models, split={"seed": 1})


@pytest.fixture(scope="module")
def summary(config):
    return validated(config)


def test_the_true_model_passes_everything(summary):
    assert statuses(summary.models["fisher"]) == {
        **dict.fromkeys(["overtraining", "folds", "calibration", "closure", "sculpting"], "pass"),
        **dict.fromkeys(["loss", "data"], "skipped"),
    }
    assert summary.inputs.check.status == "pass"


def test_only_models_that_are_worse_for_their_gap_are_overtrained(summary):
    verdicts = {name: model.overtrained for name, model in summary.models.items()}
    assert verdicts == {
        "fisher": False,
        "bdt": False,
        "unpruned": True,
        "pruned": False,
        "endless": True,
        "old": None,
    }
    unpruned = summary.models["unpruned"]
    assert max(unpruned.ks_p_signal, unpruned.ks_p_background) < 1e-6
    assert unpruned.overtraining.train_auc == pytest.approx(1)
    reference, ideal = unpruned.overtraining.reference, summary.models["fisher"].overtraining
    best = np.mean([fold.test_auc for fold in ideal.folds[: reference.folds]])
    assert reference.test_auc == pytest.approx(best, abs=0.015)
    assert [warning.split(":")[0] for warning in summary.warnings] == ["unpruned", "endless"]


def test_training_past_the_best_iteration_shows_in_the_loss(summary):
    assert statuses(summary.models["endless"])["loss"] == "warn"
    assert statuses(summary.models["bdt"])["loss"] == "pass"
    assert list(summary.models["bdt"].loss_rise.values()) == [0]


def test_a_column_is_judged_only_where_that_means_something(summary):
    old = summary.models["old"]
    assert [name for name, status in statuses(old).items() if status != "skipped"] == ["sculpting"]
    assert (old.ks_p_signal, old.calibration, old.importance) == (None, None, {})
    assert old.confusion.threshold == pytest.approx(7.5 - 200, abs=1.5)


def test_inputs_importance_and_confusion_are_the_analytic_ones(config, summary):
    auc = ndtr(1.5 / 2**0.5)
    features = summary.inputs.features
    assert [features[name].auc for name in ("x0", "x1")] == pytest.approx([auc, 0.5], abs=0.025)
    assert next(iter(features)) == "x0"
    for name in ("fisher", "bdt"):
        drops = [summary.models[name].importance[each].auc_drop for each in ("x0", "x1", "x2")]
        assert drops == pytest.approx([auc - 0.5, 0, 0], abs=0.03)
    assert summary.models["bdt"].importance["x0"].gain > 0.8
    assert summary.models["fisher"].importance["x0"].gain is None
    right = ndtr(0.75)
    expected = [[right, 1 - right], [1 - right, right]]
    np.testing.assert_allclose(summary.models["fisher"].confusion.fraction, expected, atol=0.03)
    table = pd.read_csv(config.parent / "out/validate/correlations.csv", index_col=[0, 1])
    raw = pd.read_parquet(config.parent / "sig.parquet")
    covariance = np.cov(raw.x0, raw.x1, aweights=raw.w)
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert table.loc[("signal", "x0"), "x1"] == pytest.approx(expected, abs=1e-4)


def test_strict_exits_3_only_on_a_failure(config, summary):
    assert invoke_json("validate", config, "--no-plots")["passed"] is False
    failed = invoke("validate", config, "--strict", "--no-plots", expect=3)
    assert "Overtrained" in failed.stdout
    assert "unpruned" in failed.stderr
    invoke("validate", config, "--strict", "--model", "bdt")
    drawn = {path.stem for path in (config.parent / "out/validate/plots").glob("*.png")}
    assert drawn >= {"overtraining", "loss", "calibration", "inputs", "importance", "sculpting"}


def test_a_check_that_is_not_required_only_warns(config, summary):
    with opened(config, "validation.required=[]", models=["unpruned"]) as analysis:
        lenient = analysis.summary("validate")
    assert lenient.passed
    assert lenient.models["unpruned"].overtrained
    assert lenient.models["unpruned"].overtraining == summary.models["unpruned"].overtraining


@pytest.mark.parametrize("split", [{"folds": 3}, THREE_WAY])
def test_ks_compares_each_folds_own_trainable_events(tmp_path, split):
    data = {"weight": "1", "train_selection": "x0 > -0.5"}
    result = validated(toy_analysis(tmp_path, data=data, split=split)).models["fisher"]
    model = load_model(tmp_path / "out/models/fisher.hepclass")
    folds = json.loads((tmp_path / "out/models/fisher.json").read_text())["folds"]
    events = pd.read_parquet(tmp_path / "out/split/events.parquet")
    events = events[(events["sample"] == "bkg") & (events.x0 > -0.5)]
    p = []
    for index, scorer in enumerate(model.folds):
        tested = events.fold == (2 if split == THREE_WAY else index)
        seen = ~tested & (~events.validation | folds[index]["record"]["refitted"])
        score = scorer.score(events[["x0", "x1", "x2"]].to_numpy(np.float32))
        p.append(ks_2samp(score[seen], score[tested]).pvalue)
    assert [fold.ks_p_background for fold in result.overtraining.folds] == pytest.approx(
        p, rel=0.08
    )
    assert result.ks_p_background == pytest.approx(min(1, len(p) * min(p)), rel=0.08)
    assert result.overtrained is False
    assert statuses(result)["folds"] == ("skipped" if split == THREE_WAY else "pass")


def test_a_large_gap_is_harmless_unless_a_coarser_model_tests_better(tmp_path):
    forest = {"type": "random_forest", "n_estimators": 40}
    models = {f"leaf{size}": forest | {"min_samples_leaf": size} for size in (1, 15)}
    result = after_training(
        "validate", toy_analysis(tmp_path, n=4000, split={"folds": 2}, models=models)
    ).models
    assert all(model.overtraining.gap > 0.03 for model in result.values())
    assert [model.overtrained for model in result.values()] == [True, False]
    assert "harmless" in result["leaf15"].checks["overtraining"].verdict


def test_memorised_noise_is_overtraining(tmp_path):
    result = after_training(
        "validate", toy_analysis(tmp_path, n=500, shift=0, models={"tree": UNPRUNED})
    )
    assert "only noise" in result.models["tree"].checks["overtraining"].verdict


def test_folds_that_hold_different_events_fail(tmp_path):
    config = toy_analysis(tmp_path, split={"folds": 2, "expression": "event % 2"})
    rewrite(tmp_path, "sig", 2000, shift=1.5, seed=1, x0=lambda c: c["x0"] - c["event"] % 2)
    result = validated(config).models["fisher"]
    assert statuses(result)["folds"] == "fail"
    spread = np.std([ndtr(1.5 / 2**0.5), ndtr(0.5 / 2**0.5)], ddof=1)
    assert result.fold_spread.size == pytest.approx(spread, abs=0.03)


def test_a_model_of_the_wrong_form_is_miscalibrated(tmp_path):
    config = toy_analysis(tmp_path, n=4000)
    rewrite(tmp_path, "sig", 4000, shift=0, seed=1, x0=lambda c: 1 + 0.3 * c["x0"])
    result = validated(config)
    assert statuses(result.models["fisher"])["calibration"] == "warn"
    assert statuses(result.models["fisher"])["closure"] == "warn"
    assert result.passed
    assert not validated(config, "validation.required=calibration").passed


def test_sculpting_warns_fails_where_forbidden_and_goes_with_decorrelation(tmp_path):
    models = {"plain": {"type": "fisher"}, "flat": {"type": "fisher", "decorrelate": "mass"}}
    config = toy_analysis(tmp_path, n=6000, models=models)
    rewrite(tmp_path, "bkg", 6000, shift=0, seed=2, x0=lambda c: c["x0"] + (c["mass"] - 125) / 20)
    result = validated(config).models
    assert [statuses(result[name])["sculpting"] for name in models] == ["warn", "pass"]
    assert statuses(result["flat"])["calibration"] == "skipped"
    assert result["plain"].sculpting["mass"].dependence > 0.25
    assert (
        statuses(validated(config, "validation.flat=mass").models["plain"])["sculpting"] == "fail"
    )
    with pytest.raises(InputError, match="Did you mean 'mass'"):
        validated(config, "validation.flat=mas")


def test_a_feature_that_gives_the_label_away_is_named(tmp_path):
    features = ["x0", {"twice": "2 * x0"}, {"run": "(event < 15000000000) + x1 / 100"}]
    inputs = validated(toy_analysis(tmp_path, n=300, features=features)).inputs
    assert inputs.check.status == "warn"
    assert inputs.check.verdict.startswith("run alone")
    assert inputs.most_correlated[0].features == ("x0", "twice")


def test_multiclass_confusion(tmp_path):
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "class": "higgs"},
        "bkg": {"role": "background", "files": "bkg.parquet", "class": "zz", "yield": 1e5},
        "top": {"role": "background", "files": "top.parquet", "class": "top"},
    }
    models = {"soft": {"type": "logistic"}}
    config = toy_analysis(tmp_path, shift=2, data={"samples": samples}, models=models)
    rewrite(tmp_path, "top", 2000, shift=-2, seed=4)
    result = validated(config)
    matrix = result.models["soft"].confusion
    order = [matrix.classes.index(name) for name in ("higgs", "zz", "top")]
    near, far = ndtr(-1), ndtr(-3)
    expected = [
        [1 - near, near - far, far],
        [near, 1 - 2 * near, near],
        [far, near - far, 1 - near],
    ]
    np.testing.assert_allclose(np.array(matrix.fraction)[np.ix_(order, order)], expected, atol=0.03)
    assert set(result.inputs.most_correlated[0].correlation) == {"higgs", "zz", "top"}


def test_subsamples_are_unbiased_and_do_not_depend_on_threads(tmp_path):
    config = toy_analysis(tmp_path, n=20_000, validation={"max_events": 5000})
    first = validated(config)
    assert first.passed
    assert first.models["fisher"].overtraining.test_auc == pytest.approx(0.8556, abs=0.008)
    again = validated(config, f"output={tmp_path / 'again'}", threads=2)
    assert (again.models, again.inputs) == (first.models, first.inputs)


def test_many_inputs_are_plotted_nine_to_a_page(tmp_path):
    features = [{f"f{i}": f"x{i % 3} ** {1 + i // 3}"} for i in range(12)]
    after_training(
        "validate",
        toy_analysis(tmp_path, n=300, features=features),
        "validation.plotted_variables=11",
    )
    figures = json.loads((tmp_path / "out/validate/figures.json").read_text())
    assert [len(each["panels"]) for each in figures if each["name"].startswith("inputs")] == [9, 2]


def test_a_handful_of_events_gives_no_false_verdict(tmp_path):
    assert validated(toy_analysis(tmp_path, n=12)).passed


@pytest.mark.slow
def test_harmless_effects_pass_even_when_a_million_events_make_them_significant(tmp_path):
    bdt = {"type": "xgboost", "n_estimators": 30, "max_depth": 9, "learning_rate": 0.2}
    config = toy_analysis(
        tmp_path, n=500_000, models={"bdt": bdt}, validation={"max_events": 2_000_000}
    )
    rewrite(tmp_path, "bkg", 500_000, shift=0, seed=2, mass=lambda c: c["mass"] + 0.5 * c["x0"])
    result = validated(config).models["bdt"]
    assert result.overtraining.gap > 4 * result.overtraining.gap_error
    assert result.sculpting["mass"].p < 1e-6
    assert set(statuses(result).values()) == {"pass", "skipped"}


def test_the_demo_passes(demo):
    stored = json.loads((demo / "results/demo/validate/summary.json").read_text())
    assert stored["models"]["auto"]["overtrained"] is False
    assert stored["models"]["auto"]["checks"]["data"]["status"] == "pass"
    assert stored["passed"]
