"""A `peak` analysis whose mass is scanned."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.families import peak_candidates, peak_scan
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
