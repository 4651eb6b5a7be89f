"""`per_bin`, and flat efficiencies in several variables, from the files to the exports."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

import hepclass
from hepclass.commands.export.work import export
from tests.export import runtimes
from tests.learners.toys import CLASSES, events_of, fit
from tests.support import THREE_WAY, invoke, invoke_json, rewrite, toy_analysis

EDGES = [1, 4, 8]
BINNED = {"type": "fisher", "per_bin": {"pt": EDGES}}
MODELS = {
    "binned": BINNED,
    "flat": {"type": "fisher", "decorrelate": {"variables": ["mass", "pt"], "class": "signal"}},
    "both": BINNED | {"decorrelate": "mass"},
}


def analysis(folder, models, n=6000, **sections):
    """The signal is at x0 = +1.5 below pt = 4, and at −1.5 above. Its pt is harder."""
    config = toy_analysis(folder, models=models, spectators=["mass", "pt"], **sections)
    for name, seed, signal in [("sig", 1, 1), ("bkg", 2, 0), ("obs", 3, 0)]:
        pt = np.random.default_rng(seed + 9).exponential(3 + 2 * signal, n) + 0.8
        shift = signal * np.where(pt < 4, 1.5, -1.5)
        rewrite(
            folder,
            name,
            n,
            shift=shift,
            seed=seed,
            pt=lambda _, pt=pt: pt,
            x1=lambda c, s=signal: c["x1"] + (c["mass"] - 125) / 10 + s,
        )
    return config


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaped")
    categories = {"side": {"selection": "x2 > 1", "control": True}}
    config = analysis(folder, MODELS, significance={"categories": categories})
    invoke("run", config, "--no-plots", "--threads", 1)
    paths = [folder / f"out/models/{name}.hepclass" for name in MODELS]
    inputs = [folder / "sig.parquet", folder / "bkg.parquet"]
    printed = invoke("apply", *paths, *inputs, "-o", folder / "s.parquet", "--keep", "*").stderr
    events = pd.read_parquet(folder / "s.parquet")
    return config, events.assign(signal=events.index < 6000), printed


def test_only_events_in_a_bin_have_a_score(done):
    config, events, printed = done
    inside = events.pt.between(1, 8, inclusive="left")
    assert (events.binned.notna() == inside).all()
    assert (events.both.notna() == inside).all()
    assert f"{(~inside).sum():,} entries: they are outside all its bins" in " ".join(
        printed.split()
    )
    stored = pd.read_parquet(config.parent / "out/scores/binned.parquet")
    np.testing.assert_array_equal(stored.score, events.binned)


def test_each_bin_has_its_own_model_and_its_own_row(done):
    config, events, _ = done
    summary = invoke_json("train", config)
    *bins, outside = summary["models"]["binned"]["bins"]
    points = invoke_json("roc", config, "--no-plots")["models"]["binned"]["bins"]
    for row in bins:
        own = events[events.pt.between(*row["range"], inclusive="left")]
        assert row["signal"]["events"] == own.signal.sum()
        assert row["auc"] == pytest.approx(
            roc_auc_score(own.signal, own.binned, sample_weight=own.w)
        )
        assert row["auc"] == pytest.approx(ndtr(np.sqrt((1.5**2 + 1 / 3.08) / 2)), abs=0.015)
        point, signal = points[row["label"]]["at_signal_efficiency"][0], own[own.signal]
        kept = np.average(signal.binned >= point["threshold"], weights=signal.w)
        assert kept == pytest.approx(point["target"], abs=0.002)
    assert outside["background"]["events"] == (events.binned.isna() & ~events.signal).sum()
    assert any("outside all bins" in warning for warning in summary["warnings"])


def test_a_score_means_the_same_in_every_bin(done):
    events = done[1].dropna()
    weight = events.w / events.groupby("signal").w.transform("sum")
    for rows in (events.pt < 4, events.pt >= 4):
        purity = np.average(events.signal[rows], weights=weight[rows])
        assert abs(purity - 0.5) > 0.03
        assert np.average(events.binned[rows], weights=weight[rows]) == pytest.approx(
            purity, abs=0.01
        )


def test_the_binned_spectator_is_no_input(done):
    config, events, _ = done
    model, low = (
        hepclass.load(config.parent / "out/models/binned.hepclass"),
        events.query("1 < pt < 4"),
    )
    np.testing.assert_array_equal(model.predict(low.assign(pt=2.0)), low.binned)


@pytest.mark.parametrize(("name", "signal"), [("flat", True), ("both", False)])
def test_the_efficiency_is_flat_in_mass_at_each_pt(done, name, signal):
    config, events, _ = done
    events = events[events.signal == signal].dropna()
    cells = [events.pt < 4, pd.qcut(events.mass, 3)]
    before, after = (
        (events[each] > 0.5).groupby(cells, observed=True).mean() for each in ("binned", name)
    )
    assert np.ptp(before) > 0.08
    assert after.to_numpy() == pytest.approx(0.5, abs=0.06)
    checks = invoke_json("validate", config, "--no-plots")["models"][name]["checks"]
    assert checks["flatness" if signal else "sculpting"]["status"] == "pass"


def test_the_exports_agree_with_apply(done, tmp_path):
    config, events, _ = done
    events, cases = events[::10], []
    for name in MODELS:
        path = config.parent / f"out/models/{name}.hepclass"
        found = runtimes.in_onnxruntime(export(path, "onnx", tmp_path), events)
        np.testing.assert_allclose(found, events[name], **runtimes.TOLERANCE)
        summary = export(path, "cpp", tmp_path)
        inputs = events[[*dict.fromkeys([*summary.features, *summary.spectator]), "event", "fold"]]
        cases.append((summary, inputs.assign(score=events[name])))
    for name, found in zip(MODELS, runtimes.in_cpp(tmp_path, cases), strict=True):
        np.testing.assert_allclose(found, events[name], **runtimes.TOLERANCE)


def test_a_three_way_split_and_cross_validation_take_bins(tmp_path):
    models = {"m": BINNED | {"per_bin": {"x2": [-9, 0, 9]}}, "p": MODELS["both"]}
    config = analysis(tmp_path, models, n=1500, split=THREE_WAY)
    assert invoke_json("run", config, "--no-plots", "--threads", 1)
    fitted = invoke_json("significance", config, "--no-plots")["models"]
    assert fitted["p"]["expected_z"] > fitted["m"]["expected_z"] > 0
    assert "p" in invoke_json("cv", config, "--no-plots", "--threads", 1)["models"]


def test_class_scores_are_those_of_the_whole_sample():
    rng = np.random.default_rng(0)
    sample = rng.integers(3, size=9000)
    high = rng.random(9000) < np.array([0.8, 0.5, 0.2])[sample]
    x = np.c_[rng.normal(np.where(high, 1, -1) * sample), high]
    scorer = fit(
        "logistic", events_of(x, sample, samples=CLASSES), per_bin={"x1": [0, 1, 2]}
    ).scorer
    order = [1, 0, 2]  # Z, signal, top
    density = np.exp(-((x[:, :1] - np.where(high, 1, -1)[:, None] * order) ** 2) / 2)
    density *= np.where(high[:, None], [0.5, 0.8, 0.2], [0.5, 0.2, 0.8])
    found = scorer.class_scores(x.astype(np.float32))
    assert np.abs(found - density / density.sum(axis=1, keepdims=True)).mean() < 0.015


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"per_bin": {"pt": [1, 4, 40, 50]}}, "40 ≤ pt < 50 has 0 of background"),
        ({"per_bin": {"ptt": [1, 4]}}, "Did you mean 'pt'"),
        ({"per_bin": {"pt": [4, 1]}}, "each larger than the one before"),
        ({"per_bin": {"pt": [1, 4], "mass": [1, 2]}}, "give one variable"),
        ({"per_bin": {"x0": [1, 4]}, "decorrelate": "mass"}, "add 'x0' to `spectators`"),
        ({"decorrelate": ["mass", "x0"]}, "'x0' is not among the spectators"),
        ({"decorrelate": ["a", "b", "c", "d"]}, "at most 3"),
        ({"decorrelate": {"variables": ["mass"], "class": "sginal"}}, "Did you mean 'signal'"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, setting, words):
    config = analysis(tmp_path, {"m": {"type": "fisher"} | setting}, n=300)
    assert words in " ".join(invoke("train", config, expect=2).stderr.split())


def test_events_outside_all_bins_are_fitted_only_where_no_score_is_needed(tmp_path):
    categories = {
        "counted": {"selection": "x2 > 1", "control": True},
        "scored": {"selection": "x2 < -1", "control": True, "observable": "score"},
    }
    systematics = {"pt": {"up": {"columns": {"pt": "pt * 1.2"}}}}
    significance = {"categories": categories, "systematics": systematics, "method": "asymptotic"}
    config = analysis(tmp_path, {"m": BINNED}, n=3000, significance=significance)
    rewrite(tmp_path, "obs", 500, shift=0, seed=3, pt=lambda c: 0.8 - 3 * np.log(ndtr(c["x1"])))
    invoke("train", config, "--threads", 1)
    regions = invoke_json("significance", config, "--unblind", "--no-plots")["models"]["m"][
        "regions"
    ]
    for name, kind in (("obs", "data"), ("bkg", "background")):
        events = pd.read_parquet(tmp_path / f"{name}.parquet")
        inside = events.pt.between(1, 8, inclusive="left")
        wanted = {
            "counted": events.x2 > 1,
            "scored": inside & (events.x2 < -1),
            "signal_region": inside & (events.x2.abs() <= 1),
        }
        for region, rows in wanted.items():
            if kind == "data":
                assert sum(regions[region]["data"]) == rows.sum()
            else:
                fitted = sum(regions[region]["prefit"][kind]["bkg"])
                assert fitted == pytest.approx(500 * events.w[rows].sum() / events.w.sum())
