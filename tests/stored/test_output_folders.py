"""What a release stored opens whole in this version."""

import json
import tarfile
from pathlib import Path

import pytest

from hepclass.output import FORMAT
from tests.support import hepclass, hepclass_json, results_in

STAGES = ("split", "validate", "roc", "significance", "cv", "report")


def fingerprint(folder, stage):
    summary = json.loads((folder / "out" / stage / "summary.json").read_text())
    return summary["provenance"]["fingerprint"]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_folder_keeps_its_models_and_redoes_the_rest(tmp_path, version):
    with tarfile.open(Path(__file__).with_name(f"format{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    config, stored = tmp_path / "toy.yaml", results_in(tmp_path / "out")
    fingerprints = {stage: fingerprint(tmp_path, stage) for stage in STAGES}
    done = hepclass("run", config, "--no-plots", "--json")
    assert "Training" not in done.stderr
    before = json.loads(done.stdout)["models"]["bdt"]
    now = results_in(tmp_path / "out")
    for kept in ("models/bdt.hepclass", "scores/bdt.parquet"):
        assert now[kept] == stored[kept]
    hepclass("cv", config, "--no-plots")
    for stage in STAGES:
        assert fingerprint(tmp_path, stage) != fingerprints[stage], stage

    systematic = "significance.systematics.x={samples: bkg, up: {weight: '1 + x0 / 10'}}"
    changed = hepclass("run", config, "--no-plots", "--set", systematic)
    assert "Training" not in changed.stderr
    after = hepclass_json("significance", config, "--no-plots", "--set", systematic)
    assert 0 < after["models"]["bdt"]["expected_z"] < before["expected_z"]
