import awkward as ak
import numpy as np
import uproot
import yaml

from tests.support import REPOSITORY, invoke


def read(path):
    if path.suffix == ".parquet":
        return ak.from_parquet(path)
    with uproot.open(path) as file:
        return file["Events"].arrays()


def test_the_repository_holds_what_the_generator_makes(demo):
    kept = [path for path in (REPOSITORY / "sample_data").glob("*.*") if path.suffix != ".md"]
    assert sum(path.stat().st_size for path in kept) < 3e6
    assert len(kept) == 5
    for path in kept:
        assert ak.almost_equal(read(path), read(demo / "sample_data" / path.name), rtol=2e-3)
    ours, written = (
        yaml.safe_load((folder / "demo.yaml").read_text())
        for folder in (REPOSITORY / "configs", demo)
    )
    for config in (ours, written):
        del config["output"], config["data"]["dir"]
    assert ours == written


def test_the_muons_have_the_stored_mass():
    events = read(REPOSITORY / "sample_data/resonance.root")
    angle = np.cosh(events.mu1_eta - events.mu2_eta) - np.cos(events.mu1_phi - events.mu2_phi)
    assert np.allclose(np.sqrt(2 * events.mu1_pt * events.mu2_pt * angle), events.mll, rtol=0.01)
    assert ak.min(events.event) > 2**53


def test_the_demo_replaces_nobody_s_config(tmp_path):
    (tmp_path / "demo.yaml").write_text("mine")
    assert "already exists" in invoke("demo", tmp_path, expect=2).stderr
    assert (tmp_path / "demo.yaml").read_text() == "mine"
