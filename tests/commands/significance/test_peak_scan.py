"""A `peak` analysis whose mass is scanned."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.families import peak_candidates, peak_scan
from hepclass.commands.significance.peak.results import PeakTests
from tests.support import invoke, invoke_json, write_parquet

QUICK = ("--threads", 1, "--no-plots")
COARSE = {
    "peak": {"observable": "m", "range": [100, 200], "scan_step": 8, "score_categories": 1},
    "significance": {"method": "asymptotic"},
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The data have 300 signal events at 135, halfway between two samples."""
    config = peak_scan(tmp_path_factory.mktemp("peak"), 1, injected=(135, 300), **COARSE)
    invoke("train", config, *QUICK)
    return config


def test_a_blind_scan_shows_nothing_of_the_spectrum(config):
    report, out = invoke_json("run", config, *QUICK), config.parent / "out"
    assert "'pt' follows m" in " ".join(report["warnings"])
    result = json.loads((out / "significance/summary.json").read_text())["models"]["bdt"]
    assert not [word for word in ("observed", '"data"', "sideband") if word in json.dumps(result)]
    assert not any(each["regions"] for each in result["signals"].values())
    for path in out.glob("*/figures.json"):
        axes = [p["x"]["feature"] for f in json.loads(path.read_text()) for p in f["panels"]]
        assert not {"m", "pt"} & set(axes), path
    # The expected limits do not hint at the signal either.
    limits = [each["expected_limits"][2] for each in result["scan"]["points"].values()]
    assert limits == sorted(limits)
    assert "whole range is blind" in invoke("ftest", config, "--spectator", "m", expect=2).stderr


def test_a_signal_between_two_samples_is_found_as_with_its_own_sample(config):
    folder, options = config.parent, ("--unblind", "--set", "peak.scan_step=9", *QUICK)
    found = invoke_json("significance", config, *options)["models"]["bdt"]
    assert found["scan"]["headline"] == "mX=135"
    assert 5 < found["scan"]["global_z"] < found["observed_z"]
    cross_section = found["scan"]["points"]["mX=135"]["cross_section"]
    assert cross_section == pytest.approx(100 * np.exp(-15 / 40))
    assert found["observed_fit"]["mu"] * cross_section == pytest.approx(300, rel=0.25)

    events = peak_candidates(np.random.default_rng(5), 3000, 135) | {"event": np.arange(3000)}
    write_parquet(folder / "X135.parquet", events)
    alone = yaml.safe_load(config.read_text()) | {"output": "alone"}
    signal = {"role": "signal", "files": "X135.parquet", "yield": cross_section}
    alone["data"]["samples"] = {"X135": signal, "data": alone["data"]["samples"]["data"]}
    (folder / "alone.yaml").write_text(yaml.safe_dump(alone))
    invoke("train", folder / "alone.yaml", *QUICK)
    other = invoke_json("significance", folder / "alone.yaml", "--unblind", *QUICK)["models"]["bdt"]
    assert found["expected_z"] == pytest.approx(other["expected_z"], rel=0.12)
    # Without a cut both fit the same events, so only the interpolation can set them apart.
    same = (*options, "--set", "significance.cut=0", "--set", "peak.background=exponential")
    found, other = (
        invoke_json("significance", each, *same)["models"]["bdt"]
        for each in (config, folder / "alone.yaml")
    )
    for key in ("expected_z", "observed_z"):
        assert found["signals"]["mX=135"][key] == pytest.approx(other[key], rel=0.03)


def test_a_signal_of_unknown_size_gets_limits_on_its_yield(tmp_path):
    config = peak_scan(tmp_path, 2, **COARSE)
    settings = yaml.safe_load(config.read_text())
    for own in settings["data"]["samples"].values():
        own.pop("cross_section", None), own.pop("sum_of_weights", None)
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    report = invoke_json("run", config, "--unblind", *QUICK)
    scan = report["models"]["bdt"]["scan"]
    assert report["limit_on"] == scan["limit_on"] == "signal_yield"
    assert scan["global_z"] < 3
    assert scan["expected_global_z"] is None
    assert not scan["excluded"]["points"]
    table = pd.read_csv(tmp_path / "out/significance/tables/bdt@scan_signal_yield_limits.csv")
    assert table.Median.between(5, 100).all()


def test_a_window_is_refused(config):
    error = invoke("split", config, "--set", "peak.window=[140, 160]", expect=2).stderr
    assert "remove `window`" in " ".join(error.split())


def test_a_sample_at_the_edge_of_the_range_is_named(config):
    options = ("--set", "peak.range=[100, 183]", "-o", config.parent / "narrow")
    assert "at X180, the signal's peak" in invoke("split", config, *options, expect=2).stderr


def test_masses_with_alike_counts_share_what_toys_do_to_the_limits(tmp_path, monkeypatch):
    """Against the same scan with toys of its own at every mass."""
    peak = {"observable": "m", "range": [100, 200], "scan_step": 6, "background": "exponential"}
    config = peak_scan(tmp_path, 3, events=200, peak=peak, significance={"cut": 0})
    options = ("--set", "data.samples.X180=null", "--unblind", *QUICK)
    invoke("train", config, *options[:2], *QUICK)
    monkeypatch.setattr(PeakTests, "z", lambda _, envelope: (envelope.z, 0.0))  # For speed.
    shared = invoke_json("significance", config, *options)["models"]["bdt"]["signals"]
    shutil.rmtree(tmp_path / "out/significance")
    monkeypatch.setattr(PeakTests, "borrows_toys", False)
    own = invoke_json("significance", config, *options)["models"]["bdt"]["signals"]
    methods = [each["observed_limit"]["method"] for each in shared.values()]
    assert methods == ["toys", "corrected"] * 2  # Each simulated mass starts afresh.
    for name, each in shared.items():
        found, best = each["observed_limit"], own[name]["observed_limit"]
        assert best["method"] == "toys"
        assert found["bands"] == pytest.approx(best["bands"], rel=0.05)
        assert found["limit"] == pytest.approx(best["limit"], rel=0.05)
        assert best["bands"][0] > 1.1 * best["asymptotic_bands"][0]


@pytest.mark.parametrize(
    ("counts", "shared"),
    [((10, 14), True), ((8, 13), False), ((4.5, 5.5), False), ((21, 19), False)],
)
def test_toys_are_shared_only_between_alike_counts_from_5_to_20(counts, shared):
    tests = None
    for count in counts:
        vars(tests := PeakTests(None, tests))["deciding_count"] = count
    assert tests.borrows_toys == shared
