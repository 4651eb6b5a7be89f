import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from hepclass.commands.train.work import train as train_models
from hepclass.errors import InputError
from tests.support import (
    THREE_WAY,
    gaussian_columns,
    invoke,
    opened,
    toy_analysis,
    write_parquet,
)

BDT = {"type": "xgboost", "n_estimators": 60, "max_depth": 3}


def trained(config, *overrides, model="fisher", **options):
    with opened(config, *overrides, **options) as analysis:
        train_models(analysis)
        return pd.read_parquet(analysis.output.path(f"scores/{model}.parquet"))


def auc(scores):
    return roc_auc_score(scores["sample"] == "sig", scores.score, sample_weight=scores.weight)


def test_scores_hold_each_simulated_event_with_its_physics_weight(tmp_path):
    scores = trained(toy_analysis(tmp_path, n=5000))
    assert list(scores) == ["sample", "file", "entry", "fold", "weight", "score"]
    yields = scores.groupby("sample", observed=True).weight.sum()
    assert yields.to_dict() == pytest.approx({"sig": 20, "bkg": 500})
    assert auc(scores) == pytest.approx(norm.cdf(1.5 / math.sqrt(2)), abs=0.01)
    background = scores[scores["sample"] == "bkg"]
    x0 = pd.read_parquet(tmp_path / "bkg.parquet").x0.to_numpy()[background.entry]
    log_ratio = np.log(background.score / (1 - background.score))
    assert np.polyfit(x0, log_ratio, 1) == pytest.approx([1.5, -1.125], abs=0.12)


def test_a_three_way_split_scores_the_test_part_scaled_to_the_full_samples(tmp_path):
    scores = trained(toy_analysis(tmp_path, split=THREE_WAY))
    assert len(scores) == pytest.approx(800, abs=80)
    yields = scores.groupby("sample", observed=True).weight.sum()
    assert yields.to_dict() == pytest.approx({"sig": 20, "bkg": 500})


def test_a_fold_s_model_does_not_depend_on_its_test_events(tmp_path):
    config = toy_analysis(tmp_path, models={"bdt": BDT})
    before = trained(config, "data.samples.sig.yield=null", model="bdt")
    signal = gaussian_columns(2000, shift=1.5, seed=1)
    spoilt = before[(before["sample"] == "sig") & (before.fold == 0)].entry
    signal["x1"][spoilt] += 5
    signal["w"][spoilt] *= 3
    write_parquet(tmp_path / "sig.parquet", signal)
    after = trained(config, "data.samples.sig.yield=null", model="bdt")
    same = (before.score == after.score)[before["sample"] == "bkg"].groupby(before.fold).all()
    assert same.tolist() == [True, False, False, False, False]


def test_with_meaningless_labels_a_deep_model_is_no_better_than_chance(tmp_path):
    deep = {"type": "xgboost", "n_estimators": 60, "max_depth": 12, "learning_rate": 0.3}
    config, areas = toy_analysis(tmp_path, shift=0, models={"deep": deep}), []
    for seed in range(1, 7):
        write_parquet(tmp_path / "sig.parquet", gaussian_columns(2000, shift=0, seed=2 * seed - 1))
        write_parquet(tmp_path / "bkg.parquet", gaussian_columns(2000, shift=0, seed=2 * seed))
        areas.append(auc(trained(config, model="deep")))
    # Each pair of folds trains on the other, which can double the variance of a fixed model's AUC.
    error = math.sqrt(2 * (1 / 12) * (2 / 2000) / len(areas))
    assert np.mean(areas) == pytest.approx(0.5, abs=3 * error)


@pytest.mark.parametrize("factor", [1e-7, 1e7])
def test_the_scale_of_the_weights_changes_nothing(tmp_path, factor):
    config = toy_analysis(tmp_path, models={"bdt": BDT})
    scaled = [f"data.samples.sig.yield={20 * factor}", f"data.samples.bkg.yield={500 * factor}"]
    assert auc(trained(config, *scaled, model="bdt")) == pytest.approx(
        auc(trained(config, model="bdt")), abs=1e-6
    )


def test_order_and_format_of_files_change_no_fold(tmp_path):
    config = toy_analysis(tmp_path, data={"event_id": []})
    before = trained(config)
    background = pd.read_parquet(tmp_path / "bkg.parquet")
    background[:700].to_csv(tmp_path / "first.csv", index=False)
    background[700:].to_parquet(tmp_path / "second.parquet")
    after = trained(config, "data.samples.bkg.files=[second.parquet, first.csv]")
    folds = [each[each["sample"] == "bkg"].fold.to_numpy() for each in (before, after)]
    assert np.array_equal(np.roll(folds[0], -700), folds[1])


def test_a_column_model_keeps_its_values(tmp_path):
    config = toy_analysis(tmp_path, models={"old": {"type": "column", "score": "x0"}})
    scores = trained(config, model="old")
    assert np.array_equal(scores.score[:2000], pd.read_parquet(tmp_path / "sig.parquet").x0)
    with pytest.raises(InputError, match=r"models\.old: .* no finite score"):
        trained(config, "models.old.score=sqrt(x0)")


def test_when_memory_is_short_xgboost_trains_from_disk_and_others_refuse(tmp_path):
    config = toy_analysis(tmp_path, models={"bdt": BDT, "net": {"type": "mlp"}})
    refused = invoke("train", config, "--memory", "100MB", expect=2)
    assert "models.net" in refused.stderr
    assert "needs about" in refused.stderr
    assert not (tmp_path / "out/models").exists()
    from_disk = trained(config, model="bdt", models=["bdt"], memory=10**8)
    in_memory = trained(config, model="bdt", models=["bdt"], output=tmp_path / "other")
    assert auc(from_disk) == pytest.approx(auc(in_memory), abs=0.003)


def test_the_remedy_for_missing_column_scores_works(tmp_path):
    config = toy_analysis(tmp_path, models={"old": {"type": "column", "score": "sqrt(x0)"}})
    with pytest.raises(InputError, match=r"'Alt\$\(sqrt\(x0\), -10\)'"):
        trained(config, model="old")
    scores = trained(config, "models.old.score=Alt$(sqrt(x0), -10)", model="old")
    x0 = pd.read_parquet(tmp_path / "sig.parquet").x0.to_numpy(float)
    assert np.allclose(scores.score[:2000], np.where(x0 < 0, -10, np.sqrt(abs(x0))))
