"""Corrections in whole analyses: weights, cuts, features, systematics and model files."""

import shutil

import numpy as np
import pandas as pd
import pytest

import hepclass
from hepclass.analysis.models.status import outdated_models
from hepclass.errors import InputError
from tests.corrections import write_corrections
from tests.support import (
    after_training,
    invoke,
    opened,
    rewrite,
    run,
    split,
    stored,
    toy_analysis,
)

CORRECTIONS = {"pu": "sf.json.gz:pileup", "mu": "sf.json.gz:NUM_TightID"}


def analysis(folder, data=None, **sections):
    config = toy_analysis(folder, data={"corrections": CORRECTIONS} | (data or {}), **sections)
    write_corrections(folder / "sf.json.gz")
    return config


def steps(x):
    return np.where(x < 0, 1.0, 1.5)


def written_with(call):
    def ratio(side):
        return {"weight": f"{call('x0', side)} / {call('x2', 'nominal')}"}

    return {
        "data": {
            "weight": f"w * {call('x2', 'nominal')}",
            "selection": f"mass * {call('x1', 'nominal')} < 210",
        },
        "features": ["x0", {"pu": f"x1 * {call('x1', 'up')}"}],
        "significance": {
            "systematics": {"pu": {"up": ratio("up"), "down": ratio("down")}},
            "categories": {"a": {"selection": f"{call('x2', 'nominal')} > 1.2 && pu > -3"}},
        },
    }


def test_a_search_equals_one_with_the_numbers_written_out(tmp_path):
    scales = {"nominal": 1.0, "up": 1.1, "down": 0.9}
    calls = {
        "file": lambda x, side: f"pu({x}, '{side}')",
        "text": lambda x, side: f"({x} < 0 ? {scales[side]} : {1.5 * scales[side]})",
    }
    found, expected = (
        after_training("significance", analysis(tmp_path / name, **written_with(call)))
        for name, call in calls.items()
    )
    assert found.models["fisher"].expected_z > 1
    assert found.models["fisher"].expected_z == pytest.approx(expected.models["fisher"].expected_z)
    pd.testing.assert_frame_equal(*(stored(tmp_path / name / "toy.yaml") for name in calls))


def test_a_model_file_carries_the_corrections_that_it_calls(tmp_path):
    features, weight = ["x0", {"y": "x1 * pu(x1, 'up')"}], "w * mu(1, mass, 'up')"
    config = analysis(tmp_path / "first", {"weight": weight}, features=features)
    invoke("train", config)
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    assert run(outdated_models, moved / "toy.yaml") == []
    (moved / "sf.json.gz").unlink()
    path, expected = moved / "out/models/fisher.hepclass", moved / "out/scores/fisher.parquet"
    scores = pd.read_parquet(expected).query("sample == 'sig'")["score"].to_numpy()
    invoke("apply", path, moved / "sig.parquet", "-o", tmp_path / "applied.parquet")
    assert pd.read_parquet(tmp_path / "applied.parquet")["fisher"].to_numpy() == pytest.approx(
        scores
    )
    events = pd.read_parquet(moved / "sig.parquet")
    assert hepclass.load(path).predict(events) == pytest.approx(scores)
    assert b"NUM_TightID" not in path.read_bytes()
    assert b"nodetype" not in (moved / "out/split/summary.json").read_bytes()
    invoke("export", path, "--format", "cpp", "-o", tmp_path / "fisher.h")
    assert "pu() = pileup in sf.json.gz" in (tmp_path / "fisher_cpp_notes.txt").read_text()


def test_a_changed_file_redoes_what_it_changes(tmp_path):
    significance = {"systematics": {"pu": {"up": {"weight": "pu(x0, 'up') / pu(x0, 'nominal')"}}}}
    config = analysis(tmp_path, {"weight": "w * pu(x1, 'nominal')"}, significance=significance)
    before = after_training("significance", config).models["fisher"].expected_z
    write_corrections(tmp_path / "sf.json.gz", up=1.4)
    assert run(outdated_models, config, "data.corrections.more=sf.json.gz:L2") == []
    assert run("significance", config).models["fisher"].expected_z < 0.99 * before
    write_corrections(tmp_path / "sf.json.gz", nominal=2.0)
    assert run(outdated_models, config) == ["fisher"]


def test_a_sample_can_have_its_own(tmp_path):
    config = analysis(tmp_path, features=["x0", {"y": "era(x1, 'nominal')"}])
    write_corrections(tmp_path / "2018.json", nominal=2.0)
    files = {"sig": "sf.json.gz", "bkg": "2018.json", "obs": "2018.json"}
    own = [f"data.samples.{name}.corrections.era={file}:pileup" for name, file in files.items()]
    invoke("train", config, *(f"--set={each}" for each in own))
    for name, scale in (("sig", 1), ("bkg", 2)):
        events = pd.read_parquet(tmp_path / f"{name}.parquet")
        assert stored(config, name)["y"].to_numpy() == pytest.approx(scale * steps(events["x1"]))
    with pytest.raises(InputError, match="Say which sample"):
        hepclass.load(tmp_path / "out/models/fisher.hepclass").predict(events)
    with pytest.raises(InputError, match="no function 'era'"):
        split(config, *own[1:])


def test_only_selected_events_need_a_value(tmp_path):
    config = analysis(tmp_path, {"weight": "w * mu(abs(x1), mass, 'nominal')"})
    error = invoke("split", config, expect=2).stderr
    assert "mu (NUM_TightID in sf.json.gz) has no value for abseta = " in " ".join(error.split())
    assert split(config, "data.selection=abs(x1) < 2.4").samples["sig"].events > 1900


def test_scale_factors_do_not_normalise_a_sample(tmp_path):
    data = {"weight": "genWeight * sf", "define": {"sf": "mu(1, max(mass, 15), 'up')"}}
    config = analysis(tmp_path, data)
    for seed, name in enumerate(("sig", "bkg")):
        rewrite(tmp_path, name, 500, shift=1 - seed, seed=seed, genWeight=lambda c: c["w"])
    summary = after_training("significance", config, "data.samples.sig.yield=null")
    assert summary.not_normalised == ["sig"]


def test_a_misspelt_key_names_its_line(tmp_path):
    with (
        pytest.raises(InputError, match=r"toy.yaml:\d+: data.weight: .*Did you mean 'nominal'"),
        opened(analysis(tmp_path, {"weight": "pu(x0, 'nomial')"})) as each,
    ):
        _ = each.split


def test_a_mistake_in_a_systematic_is_found_before_any_event_is_read(tmp_path):
    config = analysis(tmp_path, significance={"systematics": {"a": {"up": {"weight": "pu(x0)"}}}})
    assert "systematics.a.up" in invoke("run", config, expect=2).stderr
    assert not (tmp_path / "out/split").exists()
