"""A `peak` analysis as users meet it: from files to the report."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks import peaks
from benchmarks.analyses import FISHER
from benchmarks.peaks import PEAK, candidates, peak_toy
from hepclass.errors import InputError
from tests.stats.decays import boosted_pair
from tests.support import after_training, invoke, invoke_json, results_in, run

ASYMPTOTIC = "significance.method=asymptotic"
QUICK = ["--no-plots", "--set", ASYMPTOTIC, "--threads", 1]


def toy(seed=0, **options):
    return peak_toy(np.random.default_rng(seed), **{"model": FISHER, "background": 5000} | options)


def result(analysis, folder, *overrides, unblind=True, **peak):
    config = analysis.write(folder, peak=PEAK | peak)
    return after_training("significance", config, ASYMPTOTIC, *overrides, unblind=unblind)


def with_rows(table, rows):
    rows = rows | {"event": table["event"].max() + 1 + np.arange(len(rows["mass"]))}
    return {name: np.append(values, rows[name]) for name, values in table.items()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    config = toy(injected=1).write(tmp_path_factory.mktemp("peak"), peak=PEAK)
    invoke("run", config, "--unblind", *QUICK)
    return config


def test_an_injected_peak_is_found(finished):
    summary = json.loads((finished.parent / "out/significance/summary.json").read_text())
    model, data = summary["models"]["m"], pq.read_table(finished.parent / "data.parquet")
    fit, peak = model["observed_fit"], model["peak"]
    assert peak["window"] == pytest.approx([5280 - 44, 5280 + 44], abs=3)
    assert peak["signal_shape"] == "gaussian"
    assert len(peak["left_out_features"]) == 2
    assert "follower" in peak["left_out_features"]
    assert model["observed_z"] == pytest.approx(model["expected_z"], abs=2.5)
    assert fit["signal_yield"] == pytest.approx(fit["mu"] * 100 * peak["signal_efficiency"], 1e-3)
    assert fit["mu_interval"][0] - 0.2 < 1 < fit["mu_interval"][1] + 0.2
    assert model["observed_limit"]["limit"] > fit["mu_interval"][1]
    events = data.to_pandas().query("5000 <= mass < 5600")["event"]
    assert model["dropped_rows"]["data"] == events.duplicated().sum()
    assert "Significance of the peak" in (finished.parent / "out/report.html").read_text()
    assert not any("are in both" in each for each in summary["warnings"])


def test_the_report_says_what_limits_it(tmp_path):
    """The data measure μ times the efficiency, which gives the impacts."""
    efficiency = "significance.systematics.efficiency={samples: [s], norm: 0.2}"
    config = toy(background=2000).write(tmp_path, peak=PEAK)
    invoke("run", config, *QUICK, "--set", efficiency)
    summary = json.loads((tmp_path / "out/significance/summary.json").read_text())["models"]["m"]
    fit = summary["expected_fit"]
    first, own = next(iter(fit["parameters"].items()))
    assert first == "efficiency"
    assert [own["impact_up"], own["impact_down"]] == pytest.approx([1 / 1.2 - 1, 0.25], 0.01)
    error = fit["mu_error"]
    assert error["groups"]["efficiency"] == pytest.approx(np.log(1.2 / 0.8) / 2, rel=0.02)
    assert error["total"] == pytest.approx(np.ptp(fit["mu_interval"]) / 2, rel=0.05)
    mu, rise = np.array(fit["likelihood_scan"]).T
    assert np.interp(fit["mu_interval"], mu, np.sqrt(rise)) == pytest.approx([1, 1], abs=0.03)
    for name, category in summary["peak"]["categories"].items():
        (signal, signal_error), (smooth, _) = fit["window"][name].values()
        assert [signal, smooth] == pytest.approx([category["signal"], category["background"]], 0.01)
        assert signal_error / signal == pytest.approx(error["statistical"], rel=0.1)
    page = (tmp_path / "out/report.html").read_text()
    assert "The largest part of the error on μ" in page
    assert "Counting Z" not in page
    drawn = json.loads((tmp_path / "out/significance/figures.json").read_text())
    assert {"pulls_and_impacts", "likelihood_scan"} <= {each["name"] for each in drawn}


def test_its_model_is_applied_and_exported_without_the_mass(finished, tmp_path):
    model = finished.parent / "out/models/m.hepclass"
    table = pq.read_table(finished.parent / "s.parquet").drop(["mass", "follower"])
    pq.write_table(table, tmp_path / "new.parquet")
    invoke("apply", model, tmp_path / "new.parquet", "-o", tmp_path / "scores.parquet")
    stored = pq.read_table(finished.parent / "out/scores/m.parquet").to_pandas()
    scores = pq.read_table(tmp_path / "scores.parquet")["m"]
    assert np.allclose(scores, stored[stored["sample"] == "s"]["score"])
    invoke("export", model, "--format", "cpp", "-o", tmp_path / "m.h")
    assert "follower" not in (tmp_path / "m.h").read_text()


def test_ftest_leaves_out_the_window(finished):
    found = invoke_json("ftest", finished, "--no-plots")
    assert found["order"] <= 3
    assert found["fits"][found["order"]]["chi2_p"] > 0.001


def test_no_blind_output_depends_on_the_window(tmp_path):
    analysis, outputs = toy(background=2000), []
    data = analysis.tables["data"]
    hidden = candidates(np.random.default_rng(1), 300, signal=True, separation=1.5)
    hidden["mass"] = hidden["mass"].clip(5250, 5310)
    # Some are further candidates of events in the sidebands.
    more = with_rows(data, hidden) | {"event": np.append(data["event"], np.arange(300))}
    for analysis.tables["data"] in (data, more):
        config = analysis.write(tmp_path, peak=PEAK)
        invoke("run", config, *QUICK)
        files = results_in(tmp_path / "out")
        shown = {k: v for k, v in files.items() if "/tables/" in k or k.endswith("figures.json")}
        summary = json.loads((tmp_path / "out/significance/summary.json").read_text())
        outputs.append((shown, summary["models"]))
    assert outputs[0] == outputs[1]
    assert "observed_z" not in outputs[0][1]["m"]
    low, high = outputs[0][1]["m"]["peak"]["window"]
    panel = json.loads((tmp_path / "out/significance/figures.json").read_text())[0]["panels"][0]
    x = np.array(panel["layers"][-1]["x"])
    assert len(x) > 20
    assert not ((x > low) & (x < high)).any()


def test_unblinding_moves_no_cut(tmp_path):
    blind, seen = (result(toy(), tmp_path, unblind=u).models["m"].peak for u in (False, True))
    cuts = [[each.fold_cuts for each in peak.categories.values()] for peak in (blind, seen)]
    assert cuts[0] == cuts[1]


def test_one_sideband_alone_is_trained_on(tmp_path):
    model = result(toy(), tmp_path, train_sidebands="upper", window=[5230, 5330]).models["m"]
    events = pq.read_table(tmp_path / "out/split/events.parquet").to_pandas()
    assert events[events["sample"] == "data_sidebands"]["mass"].min() >= 5330
    assert "follower" in model.peak.left_out_features
    assert model.observed_z < 3


def test_a_signal_of_unknown_size_gets_a_limit_on_its_yield(tmp_path):
    known, unknown = toy(), toy()
    del unknown.samples["s"]["yield"]
    punzi = result(known, tmp_path, "significance.figure_of_merit=punzi").models["m"]
    report = invoke_json("run", unknown.write(tmp_path, peak=PEAK), "--unblind", *QUICK)
    assert report["limit_on"] == "signal_yield"
    assert report["models"]["m"]["expected_z"] is None
    assert report["models"]["m"]["observed_z"] == pytest.approx(punzi.observed_z, abs=0.01)
    limit = punzi.peak.observed_yield_limit
    assert report["models"]["m"]["observed_limit"] == pytest.approx(limit, rel=0.01)


def test_a_peaking_background_is_no_signal(tmp_path):
    analysis, random = toy(), np.random.default_rng(2)
    simulated, real = (candidates(random, n, signal=True, separation=1.5) for n in (3000, 150))
    for each in (simulated, real):
        each["mass"] = random.normal(5265, 25, len(each["mass"]))
    analysis.tables["data"] = with_rows(analysis.tables["data"], real)
    assert result(analysis, tmp_path).models["m"].observed_z > 3.5
    analysis.tables["misid"] = simulated
    analysis.samples["misid"] = {"role": "background", "yield": 150, "train": False}
    exact = result(analysis, tmp_path).models["m"]
    analysis.significance["systematics"] = {"rate": {"norm": {"misid": 0.3, "s": 0.05}}}
    uncertain = result(analysis, tmp_path).models["m"]
    assert max(exact.observed_z, uncertain.observed_z) < 2
    assert uncertain.expected_z < 0.9 * exact.expected_z


@pytest.mark.parametrize(
    "scale", [{"up": {"columns": {"mass": "mass_up"}}}, {"suffix": {"up": "_up"}}]
)
def test_a_variation_of_the_mass_moves_the_peak(tmp_path, scale):
    analysis = toy(injected=1, signal=600)
    simulated = analysis.tables["s"]
    simulated["mass_up"], simulated["mass"] = simulated["mass"], simulated["mass"] - 6
    analysis.significance["systematics"] = {"scale": scale, "lumi": {"norm": 0.2}}
    fit = result(analysis, tmp_path, mean_error=0).models["m"].observed_fit
    assert fit.parameters["scale"].value == pytest.approx(1, abs=0.4)
    assert fit.parameters["scale"].error < 0.25
    assert np.ptp(fit.mu_interval) / 2 / fit.mu == pytest.approx(0.21, abs=0.02)
    assert fit.signal_yield_error / fit.signal_yield < 0.08


def test_a_large_signal_in_the_sidebands_is_not_taken_for_sculpting(tmp_path):
    model = result(toy(injected=1, signal=5000, tail=0.2), tmp_path).models["m"]
    assert not {"x", "y"} & set(model.peak.left_out_features)
    assert "crystal_ball" in model.peak.signal_shape
    assert model.observed_fit.mu == pytest.approx(1, abs=0.06)


def test_rounded_masses_make_no_structure(tmp_path):
    analysis = toy(background=60_000)
    for table in analysis.tables.values():
        table["mass"] = 2 * np.floor(table["mass"] / 2) + 1
    model = result(analysis, tmp_path, "significance.cut=0").models["m"]
    assert model.observed_fit.goodness.p > 0.01
    assert model.observed_z < 3


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("x - abs(follower - 5280) / 40", "its score follows mass"),
        ("x + 3 * (abs(mass - 5280) < 25)", "moves background into the peak"),
    ],
)
def test_a_score_that_follows_the_mass_is_refused(tmp_path, score, message):
    summary = result(toy(model={"type": "column", "score": score}), tmp_path)
    assert message in summary.refusals["m"]
    assert summary.models["m"].observed_z is None


def test_bins_of_a_spectator_that_follows_the_mass_make_no_peak(tmp_path):
    """Background alone had 6.6σ here. The events outside the bins have no score."""
    analysis, spectator = toy(2, features=("x", "y")), "spectators=[follower, pt1]"
    binned = "models.m.per_bin={follower: [5230, 5280, 5330]}"
    assert result(analysis, tmp_path, spectator).models["m"].observed_z < 3
    with pytest.raises(InputError, match="no event can check it"):
        result(analysis, tmp_path, spectator, binned)
    summary = result(analysis, tmp_path, spectator, binned, checked_features="follower")
    assert "its score follows mass" in summary.refusals["m"]
    harmless = result(analysis, tmp_path, spectator, "models.m.per_bin={pt1: [2000, 3000, 5000]}")
    assert harmless.models["m"].observed_z < 3


def test_a_range_beyond_the_data_is_refused(tmp_path):
    assert "Narrow `peak.range`" in result(toy(), tmp_path, range=[4900, 5800]).refusals["m"]


def test_candidates_need_an_event_id(tmp_path):
    assert "event_id: [event]" in result(toy(), tmp_path, "data.event_id=[]").refusals["m"]


def test_no_event_left_gives_the_poisson_limit(tmp_path):
    analysis = toy(background=300, separation=8, model={"type": "column", "score": "x"})
    config = analysis.write(tmp_path, peak=PEAK)
    model = after_training("significance", config, "significance.cut=5", unblind=True).models["m"]
    assert (model.method, model.observed_z) == ("toys", 0)
    assert model.peak.observed_yield_limit == pytest.approx(3.0, rel=0.05)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("peak.range=[5.0, 5.6]", "same unit"),
        ("peak.range=[5260, 5600]", "reaches the edge"),
        ("peak.window=[5400, 5500]", "not inside the window"),
        ("peak.window=[4000, 5500]", "inside `range`"),
        ("peak.background=cubic", "polynomial2"),
        ("features=[follower]", "every feature of this model depends on mass"),
        ("models.m.decorrelate=mass", "no event can check it"),
        ("significance.bins=[0, 1]", "no effect with `peak`"),
        ("data.samples.data.weight=2", "remove `weight`"),
        ("data.samples.data.role=background", "`role: data`"),
    ],
)
def test_bad_settings_are_named(tmp_path, setting, message):
    config = toy(background=500).write(tmp_path, peak=PEAK)
    assert message in invoke("run", config, "--set", setting, *QUICK, expect=2).stderr


def test_a_feature_that_is_divided_by_the_mass_is_kept(tmp_path):
    analysis = toy(features=("x", "pt1", {"scaled": "pt1 / mass"}))
    for table in analysis.tables.values():
        table["pt1"] = table["mass"] * np.random.default_rng(3).normal(1, 0.05, len(table["mass"]))
    config = analysis.write(tmp_path, peak=PEAK)
    assert run("split", config).peak.left_out == {"pt1": "alone"}
    assert run("split", config, "peak.checked_features=pt1").peak.left_out == {}


def test_a_few_whole_analyses_of_background():
    z = [peaks.analyse(toy(seed, model=peaks.TREES)).observed for seed in range(6)]
    assert max(z) < 3


@pytest.mark.slow
def test_the_demo(tmp_path):
    invoke("demo", tmp_path, "--peak")
    model = invoke_json("significance", tmp_path / "peak.yaml", "--unblind")["models"]["auto"]
    assert model["peak"]["left_out_features"] == ["corrected_mass", "opening"]
    assert model["observed_z"] > 5
    assert model["observed_fit"]["mu"] == pytest.approx(1, abs=0.4)


def test_an_injection_returns_its_signal_and_shows_nothing_of_the_window(tmp_path):
    found = []
    for name, hidden in (("empty", 0), ("full", 300)):
        analysis = toy(signal=150)
        extra = candidates(np.random.default_rng(1), hidden, signal=True, separation=1.5)
        extra["mass"] = extra["mass"].clip(5250, 5310)
        analysis.tables["data"] = with_rows(analysis.tables["data"], extra)
        (tmp_path / name).mkdir()
        config = analysis.write(tmp_path / name, peak=PEAK)
        invoke("train", config, "--threads", 1)
        assert "Injected signal" in invoke("significance", config, "--inject", 1, *QUICK).stdout
        found.append(invoke_json("significance", config, "--inject", 1, *QUICK)["models"]["m"])
    test, (low, high) = found[0]["injection"], found[0]["expected_fit"]["mu_interval"]
    assert test == found[1]["injection"]
    assert test["asimov_mu"] == pytest.approx(1, abs=0.005)
    assert test["mean_mu"] == pytest.approx(1, abs=0.03)
    assert test["spread"] == pytest.approx((high - low) / 2, rel=0.1)
    assert test["coverage"] == pytest.approx(0.68, abs=0.05)
    assert test["z"] == pytest.approx(found[0]["expected_z"], abs=3)
    assert test["limit"]["limit"] > test["fit"]["mu_interval"][1]


def test_a_mass_in_the_components_of_momenta_is_kept_from_the_model(tmp_path):
    names = [f"{particle}_P{axis}" for particle in ("K", "pi") for axis in "XYZ"]
    analysis, random = toy(features=("x", *names)), np.random.default_rng(2)
    for table in analysis.tables.values():
        table.update(boosted_pair(random, table["mass"]))
    left_out = result(analysis, tmp_path, unblind=False).models["m"].peak.left_out_features
    assert left_out in (names[:3], names[3:])
