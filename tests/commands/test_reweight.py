"""`hepclass reweight`, against density ratios that are known."""

import re

import numpy as np
import pandas as pd
import pytest
import uproot
import yaml
from scipy.stats import norm, poisson

import hepclass
from benchmarks import shapes
from hepclass.metrics.ks import ks_test
from hepclass.metrics.ranking import rank
from tests.support import (
    gaussian_columns,
    invoke,
    invoke_json,
    rewrite,
    stored,
    toy_analysis,
    write_parquet,
)

SHIFT = 0.5
CONTROL = {"categories": {"side": {"selection": "mass > 125", "control": True}}}
OWN_FILES = {
    "simulation": {"files": "mc_*.root"},
    "target": {"files": "control.parquet", "weight": "w"},
    "variables": ["x0", "x1"],
    "apply_to": "sig",
}


def reweight(config, *more, **options):
    return invoke_json("reweight", config, "--no-plots", "--threads", 1, *more, **options)


def refusal(config, *more):
    return " ".join(invoke("reweight", config, "--no-plots", *more, expect=2).stderr.split())


def friends(config, summary, sample):
    paths = sorted((config.parent / "out").glob(summary["samples"][sample]["friends"]))
    read = {
        ".root": lambda p: uproot.open(p)["reweight"].arrays(library="pd"),
        ".parquet": pd.read_parquet,
    }
    return pd.concat([read[path.suffix](path) for path in paths], ignore_index=True)


def control_channel(folder, n=8000, shift=SHIFT, **sections):
    """The control simulation is in three ROOT files, of which one is empty."""
    config = toy_analysis(folder, shift=0.2, **{"reweight": OWN_FILES} | sections)
    for index, size in enumerate([n // 2, 0, n // 2]):
        with uproot.recreate(folder / f"mc_{index}.root") as file:
            columns = gaussian_columns(size, shift=0, seed=10 + index)
            tree = file.mktree("t", {name: values.dtype for name, values in columns.items()})
            if size:
                tree.extend(columns)
    write_parquet(folder / "control.parquet", gaussian_columns(n, shift=shift, seed=20))
    return config


def test_the_weights_are_the_ratio_and_keep_each_total(tmp_path):
    config = control_channel(tmp_path, data={"selection": "x2 > -1"})
    summary = reweight(config)
    assert not summary["warnings"]
    x0 = summary["variables"]["x0"]
    assert x0["all_before"] == pytest.approx(2 * norm.cdf(SHIFT / 2) - 1, abs=0.02)
    assert x0["after"] < 1.6 * x0["noise"] < x0["before"] / 3

    signal, weight = pd.read_parquet(tmp_path / "sig.parquet"), friends(config, summary, "sig")
    assert (weight.event == signal.event).all()
    assert np.std(np.log(weight.reweight) - SHIFT * signal.x0) < 0.13
    chosen = signal.x2 > -1
    assert np.average(weight.reweight[chosen], weights=signal.w[chosen]) == pytest.approx(1)
    new = (signal.w * weight.reweight)[chosen]
    assert summary["samples"]["sig"]["effective_after"] == pytest.approx(
        new.sum() ** 2 / (new**2).sum()
    )

    own = friends(config, summary, "control_simulation")
    assert (len(own), own.reweight.mean()) == (8000, pytest.approx(1))
    events = uproot.concatenate(f"{tmp_path}/mc_*.root:t", library="pd").sort_values("event")
    model = hepclass.load(tmp_path / "out" / summary["model"])
    np.testing.assert_allclose(np.exp(model.log_ratio(events)), own.reweight)


def test_the_printed_advice_works_and_learns_nothing_twice(tmp_path):
    config = control_channel(tmp_path, n=2000)
    summary = reweight(config)
    printed = " ".join(invoke("reweight", config, "--no-plots").stdout.split()).split("`")
    settings = yaml.safe_load(config.read_text())
    signal = settings["data"]["samples"]["sig"]
    signal |= yaml.safe_load(next(text for text in printed if text.startswith("friends:")))
    systematic = yaml.safe_load(next(text for text in printed if text.startswith("{samples")))
    config.write_text(
        yaml.safe_dump(
            settings | {"significance": {"systematics": {"model": systematic}}}, sort_keys=False
        )
    )
    invoke("run", config, "--no-plots", "--threads", 1)
    assert "Distance to the target" in (tmp_path / "out/report.html").read_text()
    plain = stored(config, "sig").weight.to_numpy()

    signal["weight"] = "reweight"
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    invoke("split", config)
    weight = friends(config, summary, "sig").reweight
    np.testing.assert_allclose(stored(config, "sig").weight, plain * weight)
    assert reweight(config)["provenance"] == summary["provenance"]

    other = ["--set", "reweight.variables=[x0]"]
    assert "made with other settings" in invoke("run", config, "--no-plots", *other).stderr
    assert reweight(config, *other, "-o", tmp_path / "out")["samples"]["sig"][
        "sum_weights"
    ] == pytest.approx(20)


def test_sweighted_data_need_no_settings(tmp_path):
    rng = np.random.default_rng(0)
    write_parquet(tmp_path / "mc.parquet", shapes.control_channel(rng, 20_000, data=False))
    write_parquet(tmp_path / "data.parquet", shapes.sweighted(rng, 20_000))
    samples = {
        "mc": {"role": "background", "files": "mc.parquet"},
        "data": {"role": "signal", "files": "data.parquet", "from_data": True, "weight": "w"},
    }
    config = tmp_path / "a.yaml"
    config.write_text(
        yaml.safe_dump(
            {"output": "out", "data": {"samples": samples}, "features": shapes.CONTROL_VARIABLES}
        )
    )
    summary = invoke_json("reweight", config, "--threads", 1)
    assert (tmp_path / "out/reweight/plots/agreement.png").exists()
    weight, simulation = (
        friends(config, summary, "mc").reweight.to_numpy(),
        pd.read_parquet(tmp_path / "mc.parquet"),
    )
    for name, values in shapes.control_channel(rng, 100_000, data=True).items():
        assert (
            ks_test(
                rank(simulation[name].to_numpy(), weight), rank(values, np.ones(100_000))
            ).distance
            < 0.02
        )
    assert summary["correlation"]["after"] < summary["correlation"]["before"] / 3
    write_parquet(tmp_path / "mc.parquet", simulation.assign(mass=5280.0))
    assert "sWeights made from 'mass'" in refusal(config, "--set", "reweight.variables=[pt, mass]")


def with_collision_data(folder, *, in_signal_region):
    """Data hold 3000 of `bkg`, shifted in x0, and 1000 of `top`, which is far away in x1."""
    config = toy_analysis(folder, n=6000, significance=CONTROL, reweight={"simulation": "bkg"})
    rewrite(folder, "top", 6000, shift=0, seed=4, x1=lambda c: c["x1"] + 2)
    rewrite(
        folder, "obs", 8000, shift=SHIFT * (np.arange(8000) >= 2000), seed=3,
        x1=lambda c: c["x1"] + 2 * (np.arange(8000) < 2000),
        x2=lambda c: np.where(c["mass"] > 125, c["x2"], in_signal_region),
    )  # fmt: skip
    return config, "--set", "data.samples.top={role: background, files: top.parquet, yield: 2000}"


def test_collision_data_count_in_control_categories_only_less_other_backgrounds(tmp_path):
    results = []
    for value in (0.0, 7.0):
        config, *more = with_collision_data(tmp_path / str(value), in_signal_region=value)
        summary = reweight(config, *more, *["--unblind"] * bool(value))
        results.append(
            (summary | {"provenance": None}, friends(config, summary, "bkg").reweight.tolist())
        )
    assert results[0] == results[1]
    assert (summary["subtracted"], summary["categories"]) == (["top"], ["side"])
    events, weight = pd.read_parquet(config.parent / "bkg.parquet"), results[0][1]
    assert np.average(weight, weights=events.w) == pytest.approx(1)
    means = np.average(events[["x0", "x1"]], weights=events.w * weight, axis=0)
    assert means == pytest.approx([SHIFT, 0], abs=0.08)


@pytest.mark.parametrize("copy", [False, True])
def test_a_control_sample_cannot_bring_in_blind_rows(tmp_path, copy):
    config = control_channel(tmp_path, n=1000, significance=CONTROL)
    (tmp_path / "copy.parquet").write_bytes((tmp_path / "obs.parquet").read_bytes())
    files = ["--set", f"reweight.target.files={'copy' if copy else 'obs'}.parquet"]
    assert "holds rows that are blind" in refusal(config, *files)
    assert reweight(config, *files, "--unblind")["effective_target"] > 400
    assert "holds rows that are blind" in refusal(config, *files)
    assert reweight(config, *files, "--set", "reweight.target.selection=mass > 125")


def test_the_window_of_a_peak_stays_blind(tmp_path):
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    peak = {"observable": "mass", "range": [100, 150], "window": [120, 130]}
    config = control_channel(tmp_path, n=1000, data={"samples": samples}, peak=peak)
    assert reweight(config)["target"] == ["control_data"]
    files = ["--set", "reweight.target.files=obs.parquet"]
    assert "holds rows that are blind" in refusal(config, *files)
    assert reweight(config, *files, "--set", "reweight.target.selection=abs(mass - 125) > 5")
    assert "no sample or group" in refusal(config, "--set", "reweight.target=obs_sidebands")
    assert "are blind" in refusal(config, "--set", "reweight.target=obs")


def test_collision_data_need_not_have_the_variables(tmp_path):
    settings = OWN_FILES | {"variables": "x1"}
    config = control_channel(tmp_path, n=1000, features=["x0"], reweight=settings)
    columns = gaussian_columns(500, shift=0, seed=3)
    write_parquet(tmp_path / "obs.parquet", {k: v for k, v in columns.items() if k != "x1"})
    assert list(reweight(config)["variables"]) == ["x1"]


def test_a_variable_with_few_values_needs_no_event_id(tmp_path):
    config = toy_analysis(
        tmp_path,
        data={"event_id": []},
        reweight={"simulation": "bkg", "target": "sig", "variables": "n"},
    )
    for name, mean, seed in [("sig", 1.5, 1), ("bkg", 1.0, 2)]:
        jets = np.random.default_rng(seed).poisson(mean, 10_000).clip(0, 4)
        write_parquet(
            tmp_path / f"{name}.parquet", gaussian_columns(10_000, shift=0, seed=seed) | {"n": jets}
        )
    weight = friends(config, reweight(config), "bkg").reweight.groupby(jets).agg(["min", "max"])
    assert (weight["min"] == weight["max"]).all()
    assert weight["min"][:4].to_numpy() == pytest.approx(
        poisson.pmf(range(4), 1.5) / poisson.pmf(range(4), 1), rel=0.08
    )


def test_samples_that_do_not_overlap_are_refused(tmp_path):
    config = control_channel(tmp_path, n=3000)
    cut = ["--set", "reweight.simulation.selection=x1 < 0.5"]
    assert re.search("do not overlap: in 'x1', (29|30|31)% of the target", refusal(config, *cut))
    assert not (tmp_path / "out/reweight").exists()
    warnings = reweight(config, *cut, "--set", "reweight.selection=x1 < 0.5")["warnings"]
    assert any("'sig' lies beyond the compared simulation" in each for each in warnings)
    diagonal = ["--set", "reweight.simulation.selection=abs(x0 - x1) < 0.7"]
    assert "do not overlap: in all variables together" in refusal(config, *diagonal)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("reweight=null", "say what the simulation should match"),
        ("reweight.target=obs", "would absorb a signal"),
        ("reweight.apply_to=sgi", "Did you mean 'sig'"),
        ("reweight.apply_to=obs", "can only be the `target`"),
        ("reweight.name=mass", "already has a column 'mass'"),
        ("reweight.variables=[x7]", "x7"),
        ("reweight.categories=sr", "not a category with `control: true`"),
        ("reweight.selection=x0 > 2", "Each of the 3 folds needs 30"),
        ("reweight.selection=x0 > 20", "has 0 events to compare"),
        ("reweight.model={type: mlp, decorrelate: mass}", "not for a reweighting model"),
        ("reweight.target.fils=a", "Did you mean 'files'"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, setting, words):
    assert words in refusal(control_channel(tmp_path, n=400), "--set", setting)
