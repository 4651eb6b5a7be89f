import json
import os

import awkward as ak
import numpy as np
import pytest
import uproot

from hepclass.data.formats import base
from hepclass.errors import InputError
from tests.data.tables import ROOT_MADE, WRITERS, write_root, write_tree
from tests.support import (
    gaussian_columns,
    hepclass,
    invoke,
    invoke_json,
    split,
    stored,
    toy_analysis,
    write_parquet,
)

N = 2000
BACKGROUND = gaussian_columns(N, shift=0, seed=2)
BKG = "data.samples.bkg"


@pytest.fixture
def config(tmp_path):
    return toy_analysis(tmp_path)


def with_background(config, **columns):
    write_parquet(config.parent / "bkg.parquet", BACKGROUND | columns)
    return config


def changed(name, entry, value):
    values = BACKGROUND[name].astype(float)
    values[entry] = value
    return {name: values}


@pytest.mark.parametrize("event_id", ["[event]", "[]"])
def test_every_format_and_chunking_gives_the_same_store(config, monkeypatch, event_id):
    settings = (f"data.event_id={event_id}", "data.selection=x1 > -1", "features=[x*]")
    expected = split(config, *settings).samples["bkg"]
    frame = stored(config, "bkg").drop(columns=["file", "entry"])
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 300)
    for suffix, write in WRITERS.items():
        write(config.parent / f"other{suffix}", dict(reversed(BACKGROUND.items())))
        found = split(config, *settings, f"{BKG}.files=other{suffix}", threads=2).samples["bkg"]
        assert stored(config, "bkg").drop(columns=["file", "entry"]).equals(frame), suffix
        assert (found.scale, found.fold_events) == (expected.scale, expected.fold_events)


def test_the_order_of_files_changes_no_fold_and_an_empty_tree_is_fine(config):
    for name, rows in (("a", slice(700)), ("b", slice(700, None)), ("empty", slice(0))):
        write_root(config.parent / f"{name}.root", {k: v[rows] for k, v in BACKGROUND.items()})
    folds = []
    for files in ("[a.root, empty.root, b.root]", "[empty.root, b.root, a.root]"):
        split(config, f"{BKG}.files={files}")
        frame = stored(config, "bkg").sort_values("mass")
        folds.append(frame[["fold", "validation"]].to_numpy())
    np.testing.assert_array_equal(*folds)
    last = frame[frame["file"] == "b.root"].sort_values("entry")
    np.testing.assert_array_equal(last["mass"], BACKGROUND["mass"][700:])


def test_cut_flow_and_weight_statistics(config):
    weight = np.random.default_rng(5).normal(1, 1, N)
    summary = split(
        with_background(config, w=weight),
        "data.selection=[x1 > 0, x2 > 0]",
        f"{BKG}={{role: background, files: bkg.parquet, scale: 0.5, weight: 3, selection: x0 < 1}}",
    )
    cuts = [np.full(N, True), BACKGROUND["x1"] > 0, BACKGROUND["x2"] > 0, BACKGROUND["x0"] < 1]
    left = [1.5 * weight[passed] for passed in np.logical_and.accumulate(cuts)]
    sample, kept = summary.samples["bkg"], left[-1]
    assert [step.events for step in sample.cut_flow] == [len(each) for each in left]
    assert [step.sum_weights for step in sample.cut_flow] == pytest.approx([*map(sum, left)])
    assert sample.sum_weights == pytest.approx(kept.sum())
    assert sample.sum_weights_error == pytest.approx(np.sqrt(kept @ kept))
    assert sample.effective_events == pytest.approx(kept.sum() ** 2 / (kept @ kept))
    assert sample.negative_fraction == pytest.approx(np.mean(kept < 0))
    assert sample.largest_weight == pytest.approx(kept.max())
    assert sample.fold_events == np.bincount(stored(config, "bkg")["fold"]).tolist()


def test_simulation_weights_touch_neither_data_nor_sidebands(config):
    sideband = "{role: background, files: obs.parquet, from_data: true, weight: x1 + 9, scale: 2}"
    summary = split(config, f"data.samples.side={sideband}", unblind=True)
    assert summary.samples["obs"].sum_weights == 500
    expected = 2 * (gaussian_columns(500, shift=0, seed=3)["x1"] + 9)
    np.testing.assert_allclose(stored(config, "side")["weight"], expected)


@pytest.mark.parametrize(
    ("where", "total"),
    [("640", 640), ("{tree: Runs, branch: sumw}", 100), ("{histogram: counts, bin: 2}", 14)],
)
def test_cross_section_counts_every_file_before_selection(config, where, total):
    for name, rows, sums in (("full", slice(None), [10.0, 30]), ("empty", slice(0), [60.0])):
        with uproot.recreate(config.parent / f"{name}.root") as file:
            write_tree(file, "Events", {k: v[rows] for k, v in BACKGROUND.items()})
            write_tree(file, "Runs", {"sumw": np.array(sums)})
            file["counts"] = (np.array([1.0, 7, 2]), np.arange(4.0))
    sample = f"{{role: background, files: '*.root', cross_section: 1.5, sum_of_weights: {where}}}"
    summary = split(config, f"{BKG}={sample}", "data.luminosity=1e3", "data.selection=x0 > 0")
    expected = 1.5 * 1000 / total * BACKGROUND["w"][BACKGROUND["x0"] > 0].sum()
    assert summary.samples["bkg"].sum_weights == pytest.approx(expected)
    assert stored(config, "bkg")["weight"].sum() == pytest.approx(expected)


def test_one_file_feeds_two_samples_with_a_labelled_bin_and_a_fold_rule(config):
    samples = {
        name: {"role": role, "files": str(ROOT_MADE / "layouts.root"), "selection": cut}
        for name, role, cut in (("s", "signal", "el.pt < 20"), ("b", "background", "el.pt >= 20"))
    }
    samples["b"] |= {"cross_section": 5, "luminosity": 100}
    data = {"samples": samples, "sum_of_weights": {"histogram": "cutflow", "bin": "sumw"}}
    settings = ["features=[{lead: 'vec[0]'}]", "spectators=[]", "split.expression=event % 2"]
    summary = split(config, f"data={json.dumps(data)}", *settings)
    assert summary.samples["b"].sum_weights == 80 * 500 / 250
    assert summary.samples["b"].missing == {"lead": 20}
    assert stored(config)["fold"].tolist() == [0, 1] * 50  # Ids above 2^63 stay exact.


def test_training_can_be_limited_while_all_events_are_kept(config):
    extra = "{role: signal, files: obs.parquet, train: false}"
    settings = ["data.train_selection=x1 > 0", f"{BKG}.train_selection=x2 > 0"]
    split(config, *settings, f"data.samples.extra={extra}")
    expected = (BACKGROUND["x1"] > 0) & (BACKGROUND["x2"] > 0)
    np.testing.assert_array_equal(stored(config, "bkg")["trainable"], expected)
    assert stored(config, "extra")["trainable"].tolist() == [False] * 500


def test_a_three_way_split(config):
    summary = split(config, "split={train: 0.6, validation: 0.1, test: 0.3}")
    assert summary.samples["bkg"].fold_events == pytest.approx([1200, 200, 600], abs=70)
    assert summary.warnings == []


def test_friends_and_aliases_per_sample(config, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 300)
    with uproot.recreate(config.parent / "bkg.root") as file:
        write_tree(file, "Events", BACKGROUND, basket=170)
        write_tree(file, "new", {"x0": -BACKGROUND["x0"], "jet": ak.singletons(np.arange(N))})
    write_parquet(config.parent / "friend.parquet", {"bdt": np.arange(N) * 2})
    settings = [
        f"{BKG}.files=bkg.root:Events",
        "features=[x0, y]",
        "data.define={y: x1}",
        f"{BKG}.define={{y: 'new.x0 + jet[0] + f.bdt'}}",
    ]
    split(config, *settings, f"{BKG}.friends=[new, {{files: friend.parquet, alias: f}}]")
    frame = stored(config, "bkg")
    np.testing.assert_array_equal(frame["x0"], np.float32(BACKGROUND["x0"]))
    np.testing.assert_allclose(frame["y"], 3 * np.arange(N) - BACKGROUND["x0"], rtol=1e-6)
    with pytest.raises(InputError, match=r"2,000 entries, but its friend obs.parquet has 500"):
        split(config, *settings, f"{BKG}.friends=[{{files: obs.parquet}}]")


def test_a_friend_of_equal_length_with_other_events_is_refused(config):
    with pytest.raises(InputError, match=r"friend sig.parquet differ in 'event' at entry 0"):
        split(config, f"{BKG}.friends=[{{files: sig.parquet}}]")


def test_another_tree_in_a_list_of_files_is_a_change(config):
    with uproot.recreate(config.parent / "bkg.root") as file:
        write_tree(file, "all", BACKGROUND)
        write_tree(file, "some", {name: values[:900] for name, values in BACKGROUND.items()})
    for tree, events in (("all", N), ("some", 900)):
        (config.parent / "list.txt").write_text(f"bkg.root:{tree}")
        assert split(config, f"{BKG}.files=list.txt").samples["bkg"].events == events


def test_a_glob_takes_no_weight_id_label_or_spectator(tmp_path):
    columns = BACKGROUND | {"y": np.arange(N) % 2, "name": ["a"] * N, "lead pt": BACKGROUND["x0"]}
    write_parquet(tmp_path / "mixed.parquet", columns)
    samples = {
        "s": {"role": "signal", "files": "mixed.parquet", "selection": "y == 1"},
        "b": {"role": "background", "files": "mixed.parquet", "selection": "y == 0"},
    }
    summary = split(toy_analysis(tmp_path, data={"samples": samples}, features=["*", "x0*x1"]))
    assert list(summary.features) == ["lead pt", "x0", "x1", "x2", "x0*x1"]
    assert summary.left_out.keys() == {"w", "event", "y", "name", "mass"}


def test_declared_infinities_are_missing_and_cut_events_need_no_weight(config):
    with_background(config, **changed("x0", 7, -np.inf), **changed("w", 9, np.nan))
    summary = split(config, "data.missing=[.inf, -.inf]", f"{BKG}.selection=w > 0")
    sample = summary.samples["bkg"]
    assert (sample.entries, sample.events, sample.missing["x0"]) == (N, N - 1, 1)


def test_minus_one_stays_a_weight_when_it_is_a_sentinel(config):
    summary = split(with_background(config, **changed("w", 9, -1)), "data.missing=[-1]")
    assert summary.samples["bkg"].negative_fraction == 1 / N


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        (changed("w", 7, np.nan), [], r"bkg.parquet: the weight 'w' is missing or NaN at entry 7"),
        (changed("w", 7, np.inf), [], r"weight 'w' is infinite at entry 7 \(w = inf\)"),
        (changed("w", 7, -999), ["data.missing=-999"], "weight 'w' is missing"),
        (changed("x1", 7, np.inf), [], "bkg.parquet: the feature 'x1' is infinite.* entry 7"),
        (changed("x1", 7, 1e300), [], "too large for float32"),
        (changed("event", 7, np.nan), [], "id column 'event' has no value at entry 7"),
        ({"x1": [[1.0]] * N}, [], r"bkg.parquet: .*x1\[0\]"),
        ({"x1": ["a"] * N}, [], "bkg.parquet: .*x1.*text"),
        ({"w": -BACKGROUND["w"]}, [], "cannot be scaled to a yield of 500: its weights sum to -"),
        ({"w": -BACKGROUND["w"]}, [f"{BKG}.yield=null"], r"background \(bkg\) has a sum of"),
        ({}, [f"{BKG}.yield=null", f"{BKG}.selection=x0 > 9"], "'x0 > 9' removes the last 2,000"),
        ({}, [f"{BKG}.train_selection=x0 > 9"], "has no event to train on"),
        ({}, ["features=[X0]"], r"sig.parquet has no column 'X0'. Did you mean 'x0'"),
        ({}, ["features=['y*']"], r"'y\*' matches no column"),
        ({"x": BACKGROUND["w"]}, ["features=['x*2']"], "both a glob.*and a product"),
        ({}, ["features=[x0, {x0: x1}]"], "'x0' is both"),
        ({}, ["data.selection=x0 >"], "data.selection: .*x0 >"),
        ({}, [f"{BKG}.scale=2"], "only one of `scale` and `yield`"),
        ({}, [f"{BKG}.yield=null", f"{BKG}.cross_section=2"], "needs `luminosity`"),
        ({}, [f"{BKG}.sum_of_weights=2"], "no effect without `cross_section`"),
        ({}, ["data.samples.obs.scale=2"], "collision data are counted as they are"),
        ({}, [f"{BKG}.deduplicate=true", "data.event_id=[]"], "needs `data.event_id`"),
        ({}, [f"{BKG}.group=sig"], "one group, but have different roles"),
    ],
)
def test_bad_input(config, columns, settings, message):
    with pytest.raises(InputError, match=message):
        split(with_background(config, **columns), *settings)


def test_the_command_and_that_a_failure_leaves_earlier_results_whole(config):
    summary = invoke_json("split", config, "--set", f"{BKG}.group=EWK")
    assert summary["samples"]["bkg"]["sum_weights"] == 500
    folder = config.parent / "out/split"
    assert "EWK" in (folder / "tables/processes.csv").read_text()
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    done = invoke("split", with_background(config, **changed("w", 7, np.nan)), "-q", expect=2)
    assert len(done.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize("suffix", [".parquet.gzip", ".csv"])
def test_flat_tables_need_neither_pandas_nor_root_libraries(config, suffix):
    WRITERS[suffix](config.parent / f"other{suffix}", BACKGROUND)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = hepclass("split", config, "--set", f"{BKG}.files=other{suffix}", env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"pyarrow", "pandas", "awkward", "uproot"} == {"pyarrow"}
