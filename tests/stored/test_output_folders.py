"""What a release stored opens whole in this version."""

import json
import os
import tarfile
from pathlib import Path

import pytest

from hepclass.analysis.models.status import outdated_models
from hepclass.engine.output import FORMAT
from tests.support import hepclass, invoke, invoke_json, opened, results_in, swap_features

STAGES = ("split", "validate", "roc", "significance", "cv", "report")


def extracted(folder, version):
    with tarfile.open(Path(__file__).with_name(f"format{version}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "toy.yaml"


def fingerprint(folder, stage):
    summary = json.loads((folder / "out" / stage / "summary.json").read_text())
    return summary["provenance"]["fingerprint"]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_folder_keeps_its_models_and_redoes_the_rest(tmp_path, version):
    config, stored = extracted(tmp_path, version), results_in(tmp_path / "out")
    fingerprints = {stage: fingerprint(tmp_path, stage) for stage in STAGES}
    done = hepclass("run", config, "--no-plots", "--json")
    assert "Training" not in done.stderr
    before = json.loads(done.stdout)["models"]["bdt"]
    now = results_in(tmp_path / "out")
    for kept in ("models/bdt.hepclass", "scores/bdt.parquet"):
        assert now[kept] == stored[kept]
    invoke("cv", config, "--no-plots")
    for stage in STAGES:
        assert fingerprint(tmp_path, stage) != fingerprints[stage], stage

    systematic = "significance.systematics.x={samples: bkg, up: {weight: '1 + x0 / 10'}}"
    changed = invoke("run", config, "--no-plots", "--set", systematic)
    assert "Training" not in changed.stderr
    after = invoke_json("significance", config, "--no-plots", "--set", systematic)
    assert 0 < after["models"]["bdt"]["expected_z"] < before["expected_z"]


@pytest.mark.parametrize(
    "change",
    [
        "data.samples.more={role: data, files: obs.parquet, selection: x1 > 0}",
        "data.samples.more={role: background, files: obs.parquet, train: false}",
    ],
)
def test_a_released_model_scores_further_samples_without_training(tmp_path, change):
    with opened(extracted(tmp_path, 1), change) as analysis:
        assert analysis.summary("roc").models["bdt"].auc > 0.6


def test_a_released_model_is_outdated_if_its_files_now_give_other_events(tmp_path):
    config, path = extracted(tmp_path, 1), tmp_path / "sig.parquet"
    swap_features(path)
    os.utime(path, (10**9, 10**9))
    with opened(config) as analysis:
        assert outdated_models(analysis) == ["bdt"]
