"""`Jet_pt[:4]` gives one variable for each object."""

import awkward as ak
import numpy as np
import pytest

import hepclass
from tests.support import gaussian_columns, invoke, invoke_json, stored, toy_analysis, write_parquet


@pytest.fixture
def with_jets(tmp_path):
    def analysis(**sections):
        config = toy_analysis(tmp_path, n=300, **sections)
        for seed, name in enumerate(("sig", "bkg", "obs")):
            random = np.random.default_rng(seed)
            jets = [random.uniform(20, 90, count).tolist() for count in random.integers(0, 6, 300)]
            columns = gaussian_columns(300, shift=1 - seed, seed=seed)
            write_parquet(tmp_path / f"{name}.parquet", columns | {"Jet_pt": jets})
        return config

    return analysis


def test_objects_that_are_not_there_are_missing(with_jets):
    config = with_jets(
        features=["x0", "Jet_pt[:4]", {"hard": "log(Jet_pt[Jet_pt > 50][1:3])"}],
        spectators=["gap := Jet_pt[:2] - Jet_pt[1:3]"],
        models={"few": {"type": "fisher", "features": ["x0", "Jet_pt[:2]", "hard*"]}},
    )
    trained = invoke_json("train", config)["models"]["few"]
    assert trained["features"] == ["x0", "Jet_pt[0]", "Jet_pt[1]", "hard[1]", "hard[2]"]
    raw, frame = ak.from_parquet(config.with_name("sig.parquet")), stored(config, "sig")

    def padded(jets):
        return ak.to_numpy(ak.fill_none(ak.pad_none(jets, 4, clip=True), np.nan))

    every, hard = padded(raw.Jet_pt), padded(raw.Jet_pt[raw.Jet_pt > 50])
    np.testing.assert_allclose(frame[[f"Jet_pt[{i}]" for i in range(4)]], every, rtol=1e-6)
    np.testing.assert_allclose(frame[["hard[1]", "hard[2]"]], np.log(hard[:, 1:3]), rtol=1e-6)
    np.testing.assert_allclose(frame[["gap[0]", "gap[1]"]], -np.diff(every[:, :3]))
    assert np.isfinite(hepclass.load(config.parent / "out/models/few.hepclass").predict(raw)).all()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('features=["Jet_pt[:]"]', "fixed number of objects"),
        ('features=["Jet_pt[-2:]"]', "fixed number of objects"),
        ('features=["Jet_pt[0:4:2]"]', "fixed number of objects"),
        ('features=["Jet_pt[:2] / Jet_pt[:3]"]', "equally many"),
        ('features=["Sum$(2 * (Jet_pt[:2]))"]', "cannot stand inside Sum$"),
        ("data.selection=Jet_pt[:2] > 30", "only stand in a feature"),
    ],
)
def test_a_slice_without_a_clear_meaning_is_refused(with_jets, setting, cause):
    assert cause in " ".join(
        invoke("split", with_jets(), "--set", setting, expect=2).stderr.split()
    )
