"""`data.lumi_mask`, against a set of every certified block."""

import json

import numpy as np
import pandas as pd
import pytest

import hepclass
from hepclass.analysis.identities import Identities
from hepclass.analysis.models.status import outdated_models
from hepclass.errors import InputError
from hepclass.expressions.lumi_mask import certified
from hepclass.expressions.values import Value
from tests.support import after_training, rewrite, run, split, stored, toy_analysis

GOLDEN = {"315257": [[1, 40], [45, 45], [50, 0xFFFFFFF]], "315258": [], "315259": [[3, 90]]}
MASK = "data.lumi_mask=golden.json"


def analysis(folder, golden=GOLDEN, **sections):
    config = toy_analysis(folder, **sections)
    random = np.random.default_rng(5)
    runs = random.choice([315257, 315258, 315259], 900, p=[0.5, 0.05, 0.45]).astype(np.uint32)
    blocks = random.integers(1, 100, 900).astype(np.uint32)
    rewrite(
        folder, "obs", 900, shift=0, seed=3, run=lambda _: runs, luminosityBlock=lambda _: blocks
    )
    (folder / "golden.json").write_text(json.dumps(golden))
    return config


def good(folder, golden=GOLDEN):
    events = pd.read_parquet(folder / "obs.parquet")
    return np.array(
        [
            any(first <= block <= last for first, last in golden.get(str(run), ()))
            for run, block in zip(events["run"], events["luminosityBlock"], strict=True)
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_ranges_may_overlap_and_come_in_any_order(seed):
    random = np.random.default_rng(seed)
    ranges = [
        [int(r), *sorted(random.integers(0, 20, 2).tolist())] for r in random.integers(1, 5, 6)
    ]
    blocks = {(run, block) for run, first, last in ranges for block in range(first, last + 1)}
    runs, lumis = np.mgrid[:6, :22].reshape(2, -1)
    found = certified(json.dumps(ranges), Value(runs), Value(lumis)).data
    assert set(zip(runs[found], lumis[found], strict=True)) == blocks


def test_the_fit_sees_certified_data_only_and_no_model_is_retrained(tmp_path):
    config = analysis(tmp_path)
    whole = after_training("significance", config, unblind=True).models["fisher"]
    assert run(outdated_models, config, MASK) == []
    masked = run("significance", config, MASK, unblind=True).models["fisher"]
    events, passes = pd.read_parquet(tmp_path / "obs.parquet"), good(tmp_path)
    model = hepclass.load(tmp_path / "out/models/fisher.hepclass", sample="obs")
    assert model.selected(events).tolist() == passes.tolist()
    events[passes].to_parquet(tmp_path / "good.parquet")
    by_hand = run("significance", config, "data.samples.obs.files=good.parquet", unblind=True)
    assert masked.observed_limit == by_hand.models["fisher"].observed_limit != whole.observed_limit


def test_a_changed_file_is_noticed(tmp_path):
    config = analysis(tmp_path)
    step = split(config, MASK, unblind=True).samples["obs"].cut_flow[1]
    assert (step.cut, step.events) == ("lumi_mask(run, luminosityBlock)", good(tmp_path).sum())
    assert not any("lumi_mask" in each for each in split(config, MASK).warnings)
    fewer = {"315259": GOLDEN["315259"]}
    (tmp_path / "golden.json").write_text(json.dumps(fewer))
    assert split(config, MASK, unblind=True).samples["obs"].events == good(tmp_path, fewer).sum()
    assert any("`lumi_mask` removes" in each for each in split(config, MASK).warnings)


def test_sidebands_are_masked_by_several_files_and_simulation_is_not(tmp_path):
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "side": {"role": "background", "files": "other.parquet", "from_data": True},
    }
    mask = {"files": "Cert_*_JSON.txt", "run": "runNumber", "block": "lumi"}
    config = analysis(tmp_path, data={"samples": samples, "lumi_mask": mask})
    for number, ranges in GOLDEN.items():
        (tmp_path / f"Cert_{number}_JSON.txt").write_text(json.dumps({number: ranges or [[0, 0]]}))
    names = {"run": "runNumber", "luminosityBlock": "lumi"}
    events = pd.read_parquet(tmp_path / "obs.parquet")
    events.rename(columns=names).to_parquet(tmp_path / "other.parquet")
    assert split(config).samples["sig"].events == 2000
    assert stored(config, "side")["entry"].tolist() == np.flatnonzero(good(tmp_path)).tolist()


@pytest.mark.parametrize(
    ("golden", "setting", "message"),
    [
        (GOLDEN, "data.lumi_mask=goldn.json", "lumi_mask: .* Did you mean 'golden.json'"),
        (GOLDEN, "data.lumi_mask=toy.yaml", "cannot be read as JSON"),
        (
            GOLDEN,
            "data.lumi_mask={files: golden.json, block: LS}",
            "lumi_mask: .*no column 'LS'.*block: COLUMN",
        ),
        (GOLDEN, "data.lumi_mask={files: golden.json, block: w}", "number of its luminosity block"),
        ({}, MASK, "lists no luminosity blocks"),
        ([1], MASK, "lists no luminosity blocks"),
        ({"schema_version": 2}, MASK, "'schema_version' is not a run number"),
        ({"5": [1, 9]}, MASK, "run 5 has 1 in place of"),
        ({"5": [[9, 1]]}, MASK, r"run 5 has \[9, 1\] in place of"),
        ({"297050": [[1, 99]]}, MASK, "no event of 'obs' is in a certified luminosity block"),
    ],
)
def test_mistakes(tmp_path, golden, setting, message):
    with pytest.raises(InputError, match=message):
        split(analysis(tmp_path, golden), setting)


def test_the_signals_candidates_in_the_sidebands_are_not_masked(tmp_path):
    """Simulation has run 1, which no golden JSON lists."""
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20, "selection": "mass < 125"},
        "side": {"role": "background", "files": "obs.parquet", "from_data": True},
    }
    samples["side"]["selection"] = "mass > 125"
    config = analysis(tmp_path, data={"samples": samples})
    ones = dict.fromkeys(("run", "luminosityBlock"), lambda c: np.ones(2000, int))
    rewrite(tmp_path, "sig", 2000, shift=1, seed=1, **ones)

    def rivals(analysis):
        return sum(map(len, Identities(analysis).rivals("sig", None)))

    assert run(rivals, config, MASK) == run(rivals, config) > 900
