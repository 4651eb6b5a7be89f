import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score

from tests.support import (
    after_training,
    gaussian_columns,
    invoke,
    invoke_json,
    toy_analysis,
    write_parquet,
)

COLUMN = {"x0": {"type": "column", "score": "x0"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Signal at 1.5 against backgrounds at 0 and −1, the second split in two grouped samples."""
    folder = tmp_path_factory.mktemp("roc")
    far = {"role": "background", "group": "=far", "yield": 250}
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "near": {"role": "background", "files": "bkg.parquet", "yield": 500},
        **{f"far{seed}": far | {"files": f"far{seed}.parquet"} for seed in (4, 5)},
    }
    models = {
        "fisher": {"type": "fisher"},
        "wide": {"type": "column", "score": "1000 * x0 - 5000"},
        "coarse": {"type": "column", "score": "floor(x0)"},
    }
    config = toy_analysis(folder, n=4000, data={"samples": samples}, models=models)
    for seed in (4, 5):
        write_parquet(folder / f"far{seed}.parquet", gaussian_columns(2000, shift=-1, seed=seed))
    after_training("roc", config)
    return folder


@pytest.fixture(scope="module")
def summary(folder):
    return invoke_json("roc", folder / "toy.yaml", "--no-plots")


@pytest.mark.parametrize("name", ["fisher", "wide", "coarse"])
def test_the_auc_and_the_table_follow_from_the_stored_scores(folder, summary, name):
    scores = pd.read_parquet(folder / f"out/scores/{name}.parquet")
    signal = (scores["sample"] == "sig").to_numpy()
    expected = roc_auc_score(signal, scores.score, sample_weight=scores.weight)
    assert summary["models"][name]["auc"] == pytest.approx(expected, abs=1e-12)
    table = pd.read_csv(folder / f"out/roc/{name}.csv")
    assert len(table) <= 500
    passing = (
        scores.score.to_numpy() >= table.threshold.to_numpy()[:, None]
    ) * scores.weight.values
    np.testing.assert_allclose(table.signal_efficiency, passing @ signal / 20, atol=1e-9)
    np.testing.assert_allclose(table.background_efficiency, passing @ ~signal / 1000, atol=1e-9)
    np.testing.assert_allclose(table.background_yield, passing @ ~signal, atol=1e-6)


def test_each_background_has_its_analytic_auc_and_a_table(folder, summary):
    backgrounds = summary["models"]["wide"]["backgrounds"]
    for group, distance in (("near", 1.5), ("=far", 2.5)):
        measured = backgrounds[group]
        truth = ndtr(distance / np.sqrt(2))
        assert measured["auc"] == pytest.approx(truth, abs=3 * measured["auc_error"])
    table = pd.read_csv(folder / "out/roc/backgrounds/wide.csv")
    totals = table.groupby("background").background_yield.max().to_dict()
    assert totals == pytest.approx({"near": 500, "'=far": 500})


def test_working_points_are_the_analytic_ones(summary):
    for point in summary["models"]["wide"]["at_signal_efficiency"]:
        cut = 1.5 - ndtri(point["target"])
        assert point["threshold"] == pytest.approx(1000 * cut - 5000, abs=80)
        truth = 2 / (ndtr(-cut) + ndtr(-cut - 1))
        assert point["rejection"] == pytest.approx(truth, abs=3 * point["rejection_error"])
    points = summary["models"]["wide"]["at_background_efficiency"]
    assert [point["reliable"] for point in points] == [True, True, True, False]


def test_a_real_difference_is_told_from_none(summary):
    p = {frozenset((each["better"], each["worse"])): each["p"] for each in summary["differences"]}
    assert p[frozenset(("wide", "coarse"))] < 1e-10
    assert p[frozenset(("wide", "fisher"))] > 0.01


def test_the_terminal_shows_the_comparison_and_plots_are_drawn(folder):
    shown = invoke("roc", folder / "toy.yaml").stdout
    assert "yes (above 3σ)" in shown
    assert "reaches" in shown  # The coarse score cannot hit the targets.
    for name in ("roc", "rejection", "backgrounds"):
        assert (folder / f"out/roc/plots/{name}.png").stat().st_size > 10_000


def test_candidates_share_an_event_but_equal_ids_in_two_samples_do_not(tmp_path):
    config = toy_analysis(tmp_path, n=500, models=COLUMN)
    plain = after_training("roc", config).models["x0"]
    for name, shift, seed in (("sig", 1.5, 1), ("bkg", 0, 2)):
        columns = gaussian_columns(500, shift=shift, seed=seed) | {"event": np.arange(500)}
        write_parquet(tmp_path / f"{name}.parquet", {k: np.tile(v, 4) for k, v in columns.items()})
    repeated = after_training("roc", config)
    assert repeated.events == 4000
    assert repeated.models["x0"].auc_error == pytest.approx(plain.auc_error, rel=1e-5)


def test_without_ids_events_with_equal_features_are_still_separate(tmp_path):
    coarse = {"n": 500, "models": COLUMN, "features": [{"sign": "x1 > 0"}]}
    with_ids = after_training("roc", toy_analysis(tmp_path / "with", **coarse))
    without = after_training(
        "roc", toy_analysis(tmp_path / "without", data={"event_id": []}, **coarse)
    )
    weight = gaussian_columns(500, shift=1.5, seed=1)["w"]
    assert without.effective_signal == pytest.approx(weight.sum() ** 2 / (weight**2).sum())
    assert without.models["x0"].auc_error == pytest.approx(with_ids.models["x0"].auc_error)


def test_a_three_way_split_uses_the_test_part_at_the_full_yields(tmp_path):
    split = {"train": 0.6, "validation": 0.2, "test": 0.2}
    assert after_training("roc", toy_analysis(tmp_path, split=split)).events == pytest.approx(
        800, abs=80
    )
    last = pd.read_csv(tmp_path / "out/roc/fisher.csv").iloc[-1]
    assert (last.signal_yield, last.background_yield) == pytest.approx((20, 500))


def test_inverted_and_perfect_scores(tmp_path):
    scores = {"inverted": "-x0", "perfect": "event < 15000000000"}
    models = {name: {"type": "column", "score": text} for name, text in scores.items()}
    summary = after_training("roc", toy_analysis(tmp_path, n=300, models=models))
    (inverted,) = summary.warnings
    assert "inverted" in inverted
    assert "negate it" in inverted
    perfect = summary.models["perfect"]
    assert (perfect.auc, perfect.auc_error) == pytest.approx((1, 0))
    assert all(point.rejection is None for point in perfect.at_signal_efficiency)


def test_an_untrained_model_names_the_command(tmp_path):
    assert "hepclass train" in invoke("roc", toy_analysis(tmp_path, n=100), expect=2).stderr
