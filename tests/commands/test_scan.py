"""Scans through the command line, against ordinary analyses of the scores that `apply` gives."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import hepclass
from hepclass.commands.export.work import export
from hepclass.commands.significance.scan.points import PointFits
from hepclass.data.formats.parquet import ParquetReader
from hepclass.errors import InputError
from hepclass.metrics.roc import auc
from hepclass.predictors.model import Model
from tests.export import runtimes
from tests.export.datacards import Datacard
from tests.export.test_trained_models import cpp_case
from tests.support import invoke, invoke_json, write_parquet

MASSES = (200, 400, 600, 800)
QUICK = ("--threads", 1, "--no-plots")
BDT = {"type": "xgboost", "n_estimators": 40, "max_depth": 3, "learning_rate": 0.3}
SYSTEMATICS = {
    "rate": {"samples": ["bkg"], "norm": 0.05},
    "scale": {"up": {"columns": {"m": "m * 1.02"}}, "down": {"columns": {"m": "m * 0.98"}}},
    "tilt": {"samples": ["bkg"], "up": {"weight": "1 + 0.05 * y"}},
}


def columns(n, mass, seed, tilt=0.0):
    """A peak 5% wide over a flat background. `y` prefers the other side at high masses."""
    random = np.random.default_rng([seed, mass or 0])
    return {
        "m": mass * random.normal(1, 0.05, n) if mass else random.uniform(100, 1000, n),
        "y": random.normal((500 - mass) / 300 + tilt if mass else 0, 1, n),
        "event": np.arange(n) + 10**6 * (mass or seed),
    }


def scan(folder, **sections):
    """The point at 600 is not trained on, and the data have a signal there."""
    samples = {}
    for mass in MASSES:
        write_parquet(folder / f"x{mass}.parquet", columns(1500, mass, 1))
        samples[f"X{mass}"] = {
            "role": "signal",
            "files": f"x{mass}.parquet",
            "cross_section": 100 * (mass / 200) ** -1.5,
            "sum_of_weights": 3000,
            "parameters": {"m": mass},
            "train": mass != 600,
        }
    write_parquet(folder / "bkg.parquet", columns(12_000, None, 1))
    parts = columns(3000, None, 2), columns(150, 600, 3)
    write_parquet(
        folder / "obs.parquet", {k: np.append(v, parts[1][k]) for k, v in parts[0].items()}
    )
    samples["bkg"] = {"role": "background", "files": "bkg.parquet", "yield": 3000}
    samples["obs"] = {"role": "data", "files": "obs.parquet"}
    config = {
        "output": "out",
        "data": {"event_id": "event", "luminosity": 4, "samples": samples},
        "features": ["m", "y"],
        "split": {"folds": 2},
        "models": {"bdt": BDT},
        "significance": {"method": "asymptotic"},
    }
    (folder / "scan.yaml").write_text(yaml.safe_dump(config | sections, sort_keys=False))
    return folder / "scan.yaml"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    config = scan(tmp_path_factory.mktemp("scan"))
    invoke("train", config, *QUICK)
    return config


@pytest.fixture
def config(trained, tmp_path):
    return shutil.copytree(trained.parent, tmp_path / "copy") / trained.name


def model_of(config):
    return hepclass.load(config.parent / "out/models/bdt.hepclass")


def setting(**significance):
    return ("--set", f"significance={json.dumps({'method': 'asymptotic'} | significance)}")


def test_every_point_gets_its_own_likelihood_ratio(trained):
    model, background = model_of(trained), columns(20_000, None, 7)
    assert model.parameters == {"m": (200, 800)}
    for mass in (*MASSES, 333):
        signal = columns(20_000, mass, 8)
        events = {key: np.append(signal[key], background[key]) for key in signal}
        label, mean = np.arange(40_000) < 20_000, (500 - mass) / 300
        best = -200 * (events["m"] / mass - 1) ** 2 + mean * events["y"]
        score = model.predict(events, parameters={"m": mass})
        areas = [auc(each, label, np.ones(40_000)) for each in (score, best)]
        assert areas[0] > areas[1] - 0.012
        assert score.mean() == pytest.approx(0.5, abs=0.025)


def test_each_point_gets_a_datacard(config):
    cards = config.parent / "cards"
    invoke("export", config, "--format", "combine", "-o", cards, "--threads", 1)
    summary = json.loads((config.parent / "out/significance/summary.json").read_text())
    assert {path.stem for path in cards.glob("*.txt")} == {f"bdt_X{mass}" for mass in MASSES}
    for name, point in summary["models"]["bdt"]["signals"].items():
        card, prefit = (
            Datacard(cards / f"bdt_{name}.txt"),
            point["regions"]["signal_region"]["prefit"],
        )
        assert card.signals == {name}
        for (_, process), values in card.nominal.items():
            assert values == pytest.approx((prefit["signal"] | prefit["background"])[process])


def test_a_point_equals_an_ordinary_analysis_of_its_scores(config):
    """The variation and the data are scored at the point too."""
    folder, tilt = config.parent, {"tilt": SYSTEMATICS["tilt"]}
    options = setting(systematics=tilt | {"scale": SYSTEMATICS["scale"]}, discriminant="score")
    found = invoke_json("significance", config, "--unblind", *options, *QUICK)["models"]["bdt"]
    for name in ("x600", "bkg", "obs"):
        events = pd.read_parquet(folder / f"{name}.parquet")
        for column, factor in (("s", 1), ("up", 1.02), ("down", 0.98)):
            varied = events.assign(m=events.m * factor)
            events[column] = model_of(config).predict(varied, parameters={"m": 600})
        events.to_parquet(folder / f"scored_{name}.parquet")
    plain = yaml.safe_load(config.read_text()) | {"output": "plain"}
    samples = {name: plain["data"]["samples"][name] for name in ("X600", "bkg", "obs")}
    for own in samples.values():
        own |= {"files": f"scored_{own['files']}", "parameters": {}, "train": True}
    plain["data"]["samples"], plain["models"] = samples, {"c": {"type": "column", "score": "s"}}
    sides = {side: {"columns": {"s": side}} for side in ("up", "down")}
    plain["significance"] |= {"systematics": tilt | {"scale": sides}, "discriminant": "score"}
    (folder / "plain.yaml").write_text(yaml.safe_dump(plain, sort_keys=False))
    invoke("train", folder / "plain.yaml", *QUICK)
    other = invoke_json("significance", folder / "plain.yaml", "--unblind", *QUICK)["models"]["c"]
    point = found["signals"]["X600"]
    for key in ("expected_z", "observed_z"):
        assert point[key] == pytest.approx(other[key], rel=1e-4)
    assert point["observed_limit"]["limit"] == pytest.approx(other["observed_limit"]["limit"], 1e-3)

    results = found["scan"]
    assert results["headline"] == "X600"
    assert 3 < results["global_z"] < found["observed_z"] == point["observed_z"]
    assert results["global_p"] == pytest.approx(4 * point["observed_p"], rel=0.02)
    assert results["points"]["X200"]["selection_efficiency"] == pytest.approx(0.5)
    assert "X200" in results["excluded"]["points"]
    assert "X600" not in results["excluded"]["points"]
    table = pd.read_csv(folder / "out/significance/tables/bdt@scan_cross_section_limits.csv")
    assert table.Observed[2] == pytest.approx(point["observed_limit"]["limit"] * 100 * 3**-1.5)


def test_the_report_has_every_point_and_stays_blind(config):
    report = invoke_json("run", config, *setting(systematics=SYSTEMATICS), *QUICK)
    out, names = config.parent / "out", [f"X{mass}" for mass in MASSES]
    assert list(report["models"]["bdt"]["signals"]) == names
    text = (out / "significance/summary.json").read_text()
    assert '"observed' not in text
    assert '"global_z' not in text
    roc, checks = (json.loads((out / f"{s}/summary.json").read_text()) for s in ("roc", "validate"))
    assert list(checks["models"]["bdt"]["signals"]) == names
    for mass, name in zip(MASSES, names, strict=True):
        scores = pd.read_parquet(out / f"scores/bdt/m={mass}.parquet")
        assert set(scores["sample"]) == {name, "bkg"}
        area = auc(scores.score.values, (scores["sample"] == name).values, scores.weight.values)
        assert roc["models"]["bdt"]["signals"][name]["auc"] == pytest.approx(area)
        hepclass.load(out / f"significance/models/bdt@{name}.hepclass").predict(columns(3, mass, 1))
    assert not (out / ".hepclass/scan").exists()
    assert all(f"m={mass}" in (out / "roc/figures.json").read_text() for mass in MASSES)


def test_an_event_is_blind_if_it_is_in_a_signal_region_at_any_point(config):
    categories = {"sr": {"selection": "score > 0.3"}, "cr": {"selection": "1", "control": True}}
    found = invoke_json("significance", config, *setting(categories=categories), *QUICK)
    events = pd.read_parquet(config.parent / "obs.parquet")
    scores = [model_of(config).predict(events, parameters={"m": mass}) for mass in MASSES]
    visible = int((np.max(scores, axis=0) <= 0.3).sum())
    assert 0 < visible < min((each <= 0.3).sum() for each in scores)
    for point in found["models"]["bdt"]["signals"].values():
        assert point["regions"]["cr"]["data"] == [visible]
        assert "data" not in point["regions"]["sr"]


def test_control_regions_are_found_once_for_all_points(config, monkeypatch):
    """The signal region lies between two control regions, and depends on a column too."""
    categories = {
        "sr": {"selection": "score > 0.3 && score < 0.9 + 0.05 * y"},
        "cr": {"selection": "1", "control": True},
    }
    scale, scored, score = {"scale": SYSTEMATICS["scale"]}, [], Model.score
    options = setting(categories=categories, systematics=scale, discriminant="score")

    def counting(self, features, fold, *others, **named):
        scored.append(len(fold))
        return score(self, features, fold, *others, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Model, "score", counting)
        found = invoke_json("significance", config, *options, *QUICK)["models"]["bdt"]["signals"]
    # The nominal and varied background at most twice for each point, not once for each pair.
    assert sum(rows for rows in scored if rows > 4000) < 2 * len(MASSES) * 3 * 12_000
    events, model, yields = pd.read_parquet(config.parent / "bkg.parquet"), model_of(config), []
    for factor in (1, 1.02):
        varied = events.assign(m=events.m * factor)
        scores = np.array([model.predict(varied, parameters={"m": mass}) for mass in MASSES])
        blind = (scores > 0.3) & (scores < 0.9 + 0.05 * events.y.values)
        yields.append((~blind.any(axis=0)).sum() / 4)
    for point in found.values():
        assert point["regions"]["cr"]["prefit"]["background"]["bkg"] == pytest.approx(yields[:1])
        assert point["variations"]["scale"]["up"]["raw"][-1] == pytest.approx(np.diff(yields)[0])


def test_files_are_read_no_more_often_than_for_one_point(config, monkeypatch):
    reads, read = Counter(), vars(ParquetReader)["_read"]

    def counting(self, names, *span):
        reads.update((Path(self.source.name).name, name) for name in names)
        return read(self, names, *span)

    monkeypatch.setattr(ParquetReader, "_read", counting)
    invoke("significance", config, "--unblind", *setting(systematics=SYSTEMATICS), *QUICK)
    assert reads["obs.parquet", "m"] == 1
    assert 0 < reads["bkg.parquet", "m"] <= 2  # To learn the discriminant, and to fill its bins.


def test_a_killed_scan_goes_on(config, monkeypatch):
    whole = invoke_json("significance", config, *setting(toys=0, bin_signal_fraction=0.1), *QUICK)
    invoke("significance", config, *QUICK)
    fitted, fit = [], PointFits.fit

    def dying(self, view):
        fitted.append(view.point.name)
        if fitted == ["X200", "X400", "X600"]:
            raise InputError("killed")
        fit(self, view)

    monkeypatch.setattr(PointFits, "fit", dying)
    options = (*setting(toys=0, bin_signal_fraction=0.1), *QUICK)
    invoke("significance", config, *options, expect=2)
    assert invoke_json("significance", config, *options)["models"] == whole["models"]
    assert fitted == ["X200", "X400", "X600", "X600", "X800"]


def test_apply_python_and_exports_agree(config):
    folder, path = config.parent, config.parent / "out/models/bdt.hepclass"
    inputs = (folder / "bkg.parquet", "-o", folder / "s.parquet", "--keep", "m,y,event")
    invoke("apply", path, *inputs, "--parameter", "m=600")
    events = pd.read_parquet(folder / "s.parquet")
    stored = pd.read_parquet(folder / "out/scores/bdt/m=600.parquet").query("sample == 'bkg'")
    assert np.array_equal(events.bdt, stored.score)
    assert np.array_equal(events.bdt, hepclass.load(path, parameters={"m": 600}).predict(events))
    events = events[:500]
    for name, run in (
        ("onnx", runtimes.in_onnxruntime),
        ("xgboost", runtimes.in_xgboost),
        ("tmva", runtimes.by_tmva_rules),
    ):
        summary = export(path, name, folder / name, parameters={"m": 600})
        assert np.abs(run(summary, events) - events.bdt).max() < runtimes.TOLERANCE["atol"]
    if shutil.which("g++"):
        summary = export(path, "cpp", folder / "cpp", parameters={"m": 600})
        (found,) = runtimes.in_cpp(folder / "cpp", [cpp_case(summary, events)])
        np.testing.assert_allclose(found, events.bdt, **runtimes.TOLERANCE)
    for given, message in (
        ((), "needs a value of 'm', such as --parameter m=400"),
        (("--parameter", "m=801"), "outside the trained range, from 200 to 800"),
        (("--parameter", "m=nan"), "outside the trained range"),
        (("--parameter", "mass=600"), "has no parameter 'mass'"),
        (("--parameter", "m"), "NAME=NUMBER"),
    ):
        assert message in invoke("apply", path, *inputs, *given, expect=2).stderr
        assert (
            message
            in invoke("export", path, "--format", "cpp", "-o", folder, *given, expect=2).stderr
        )
    with pytest.raises(InputError, match="needs a value of 'm'"):
        model_of(config).predict(events)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.samples.X400.parameters={m: 400, width: 1}", "need the same `parameters`"),
        ("data.samples.bkg.parameters={m: 1}", "only a signal has `parameters`"),
        ("data.samples.X800.train=false", "outside the trained range, from 200 to 400"),
        ("significance.signals=sum", "one point at a time"),
        ("models.bdt.per_bin={y: [0, 1]}", "cannot have `per_bin`"),
    ],
)
def test_bad_settings_are_refused(trained, change, message):
    assert message in " ".join(invoke("split", trained, "--set", change, expect=2).stderr.split())


def test_two_parameters_give_a_map(tmp_path):
    config = scan(tmp_path)
    settings = yaml.safe_load(config.read_text())
    samples = {name: settings["data"]["samples"][name] for name in ("bkg", "obs")}
    for mass, tilt in [(200, 0), (200, 2), (500, 1), (800, 0), (800, 2)]:
        write_parquet(tmp_path / f"{mass}_{tilt}.parquet", columns(1000, mass, 5 + tilt, tilt))
        samples[f"X{mass}_{tilt}"] = {
            "role": "signal",
            "files": f"{mass}_{tilt}.parquet",
            "yield": 10_000 / mass,
            "parameters": {"m": mass, "tilt": tilt},
            "train": tilt != 1,
        }
    settings["data"]["samples"] = samples
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    invoke("train", config, *QUICK)
    model = invoke_json("significance", config, "--unblind", "--threads", 1)["models"]["bdt"]
    found = model["scan"]
    assert found["axes"] == ["m", "tilt"]
    assert {"X200_0", "X200_2"} <= set(found["expected_excluded"]["points"])
    assert "X800_2" not in found["expected_excluded"]["points"]
    # Gaussians that are 2σ apart give e⁻², and bins raise that. Distant peaks share nothing.
    weights = []
    for tilt in (0, 2):
        scores = pd.read_parquet(tmp_path / f"out/scores/bdt/m=200,tilt={tilt}.parquet")
        region = model["signals"][f"X200_{tilt}"]["regions"]["signal_region"]
        bins, signal = (
            np.searchsorted(region["edges"][1:-1], scores.score, "right"),
            scores["sample"] != "bkg",
        )
        s, b = (np.bincount(bins, scores.weight * rows) for rows in (signal, ~signal))
        weights.append((s / b)[bins[~signal]] / np.sum(s**2 / b) ** 0.5)
    assert np.exp(-2) < found["correlation"]["X200_0"][1]
    assert found["correlation"]["X200_0"][1] == pytest.approx(weights[0] @ weights[1] / 4, abs=0.01)
    assert abs(found["correlation"]["X200_0"][3]) < 0.05
    assert (tmp_path / "out/significance/plots/scan_mu_limits_bdt.png").exists()


@pytest.mark.slow
def test_every_kind_of_model_and_command_works(tmp_path):
    kinds = ["auto", "mlp", "fisher", "logistic", "knn", "tree", "random_forest", "adaboost"]
    models = {kind: {"type": kind} for kind in kinds} | {
        "few": BDT | {"keep_features": 2},
        "searched": BDT | {"search": {"max_depth": [2, 3]}},
        "given": {"type": "column", "score": "y"},
    }
    config = scan(tmp_path, models=models, split={"train": 0.6, "validation": 0.2, "test": 0.2})
    report = invoke_json("run", config, "--threads", 2, "--no-plots")
    z = {name: own["signals"]["X600"]["expected_z"] for name, own in report["models"].items()}
    assert min(z[name] for name in ("auto", "mlp", "knn", "searched")) > 2 * z["given"]
    assert invoke_json("cv", config, "--model", "tree", "--model", "given", *QUICK)["models"]
    assert "m=400" in invoke("explain", config, "--model", "tree", *QUICK).stderr


def test_class_scores_blind_at_every_point(tmp_path):
    categories = {
        "sr": {"selection": "score_signal > 0.3"},
        "cr": {"selection": "1", "control": True},
    }
    config = scan(tmp_path, models={"bdt": BDT | {"n_estimators": 10}})
    write_parquet(tmp_path / "top.parquet", columns(2000, 300, 9))
    top = "data.samples.top={role: background, files: top.parquet, yield: 100, class: top}"
    options = ("--set", top, *setting(categories=categories), *QUICK)
    invoke("train", config, *options)
    found = invoke_json("significance", config, *options)["models"]["bdt"]["signals"]
    events, model = pd.read_parquet(tmp_path / "obs.parquet"), model_of(config)
    scores = [model.class_scores(events, parameters={"m": mass})["signal"] for mass in MASSES]
    assert found["X600"]["regions"]["cr"]["data"] == [(np.max(scores, axis=0) <= 0.3).sum()]


@pytest.mark.slow
def test_dask_workers_give_the_same_scan(config):
    distributed = pytest.importorskip("distributed")
    options = ("--unblind", *setting(systematics=SYSTEMATICS), "--no-plots")
    here = invoke_json("run", config, *options, "--threads", 1)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = ("--scheduler", cluster.scheduler_address, "-o", config.parent / "remote")
        there = invoke_json("run", config, *options, *remote)
    assert there["models"] == here["models"]
