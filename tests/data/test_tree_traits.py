"""What ROOT stores beside plain numbers. `files/make_traits.C` shows what it wrote."""

import re

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml

from hepclass.errors import InputError
from tests.data.tables import (
    ROOT_MADE,
    computed,
    lists,
    reader,
    split_samples,
    write_root,
    write_tree,
)
from tests.support import stored

TREES = ROOT_MADE / "trees.root"
ITEMS = 0.71 * np.arange(6)[:, None] + 0.1 * np.arange(4) - 1.6
SHAPES = {
    "one": ITEMS[:, 0],
    "two": ITEMS[:, :2],
    "list": [row[: i % 3] for i, row in enumerate(ITEMS)],
    "rows": [row.reshape(2, 2)[: i % 3] for i, row in enumerate(ITEMS)],
}


def assert_close(found, expected):
    assert ak.almost_equal(
        found, ak.from_iter(expected), atol=2e-3, rtol=0, dtype_exact=False, check_regular=False
    ), found.tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_packed_numbers_of_every_range(shape):
    names = [f"{kind}{number}_{shape}" for kind in "df" for number in range(6)]
    for values in reader(ROOT_MADE / "packed.root").read(names, 1, 6).values():
        assert_close(values, SHAPES[shape][1:])


def test_packed_members_and_a_leaf_list_of_arrays():
    expected = {
        **{f"track.{name}": SHAPES["one"] for name in ("turn", "wide", "half")},
        "track.pair": SHAPES["two"],
        "tracks.turn": [[row[0]] * (i % 3) for i, row in enumerate(ITEMS)],
        "tracks.pair": [[row[:2]] * (i % 3) for i, row in enumerate(ITEMS)],
        "arrays.a": ITEMS[:, :2],
        "arrays.b": ITEMS[:, 2:],
    }
    for name, values in reader(ROOT_MADE / "packed.root").read(expected).items():
        assert_close(values, expected[name])


def test_packed_signed_and_late_fields_of_an_rntuple():
    table = reader(ROOT_MADE / "rntuple_traits.root")
    for values in table.read(["half", "truncated", "quantized"]).values():
        assert_close(values.astype(float), 0.71 * np.arange(12) - 3)
    assert lists(table.read(["charge", "charges", "late"], 3, 9)) == {
        "charge": [-3, -4, -5, -6, -7, -8],
        "charges": [[], [-1], [-1, -1]] * 2,
        "late": [0, 0, 0, 6, 7, 8],  # ROOT also gives 0 before a field was added.
    }


def test_a_tree_that_was_filled_in_memory():
    columns = reader(TREES, tree="memory").read(["x", "list"], 30, 200)
    assert lists(columns) == {
        "x": list(range(30, 200)),
        "list": [[1, 2][: i % 3] for i in range(30, 200)],
    }


@pytest.mark.parametrize("stale", [b"\1", b"stale bytes", b"\0\0\1\0" + bytes(300)])
def test_stale_bytes_after_the_end_of_a_closed_file(tmp_path, stale):
    (tmp_path / "a.root").write_bytes(TREES.read_bytes() + stale)
    assert lists(reader(tmp_path / "a.root", tree="weighted").read(["x"])) == {"x": [*range(6)]}


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("overfilled", "has 12 entries in a tree of 6"),
        ("late", "has 3 entries in a tree of 6"),
        ("uncounted", "has 1 entries in a tree of 0"),
        ("apart", "is kept in another file"),
    ],
)
def test_a_branch_that_is_not_in_step_is_refused_alone(tree, message):
    table = reader(TREES, tree=tree)
    with pytest.raises(InputError, match=f"trees.root:{tree}: column 'y' {message}"):
        list(table.chunks(["x", "y"]))
    assert sum(chunk.length for chunk in table.chunks(["x"])) == table.entries


def test_a_limit_on_the_entries_to_loop_over():
    with pytest.raises(InputError, match="6 entries that TTree::SetMaxEntryLoop limits to 3"):
        reader(TREES, tree="limited").read(["x"])


def test_each_tree_brings_its_weight_and_a_friend_does_not(tmp_path):
    files = [f"{TREES}:weighted", f"{TREES}:linked"]
    sample = {"files": files, "friends": "ordered", "weight": "key", "scale": 2}
    summary = split_samples(tmp_path, sample).samples["S"]
    assert summary.sum_weights == 2 * (0.25 * 15 + 15)
    assert stored(tmp_path / "a.yaml", "S").weight.tolist()[:6] == [0, 0.5, 1, 1.5, 2, 2.5]


def test_a_tree_weight_is_not_normalised_again(tmp_path):
    sample = {"files": f"{TREES}:weighted", "cross_section": 1, "sum_of_weights": 6}
    with pytest.raises(InputError, match=r"tree weight of 0.25, and `cross_section` would"):
        split_samples(tmp_path, sample, luminosity=1)


@pytest.mark.parametrize(
    ("name", "factor"), [("twice", 2), ("Alt$(twice, 0)", 2), ("Alt$(y, 0)", 10)]
)
def test_stored_aliases_and_friends_are_refused_with_settings_that_work(tmp_path, name, factor):
    sample = {"files": f"{TREES}:linked", "weight": name}
    with pytest.raises(InputError, match="stored in the tree") as refusal:
        split_samples(tmp_path, sample)
    setting = yaml.safe_load(re.search("`(.+)`", str(refusal.value))[1])
    assert split_samples(tmp_path, sample | setting).samples["S"].sum_weights == factor * 15


@pytest.mark.parametrize("features", ["x", "y"])
def test_an_indexed_friend_in_another_order(tmp_path, features):
    sample = {"files": f"{TREES}:weighted", "friends": "reversed"}
    with pytest.raises(InputError, match=r"differ in 'key' at entry 0.*TTreeIndex"):
        split_samples(tmp_path, sample, features=features)


@pytest.mark.parametrize(("column", "event_id"), [("eventNumber", []), ("serial", "serial * 2")])
def test_a_friend_whose_ids_disagree(tmp_path, column, event_id):
    write_root(tmp_path / "a.root", {column: np.arange(4), "x": np.ones(4)})
    write_root(tmp_path / "b.root", {column: np.array([0, 1, 3, 2]), "y": np.ones(4)})
    sample = {"files": "a.root", "friends": {"files": "b.root"}}
    with pytest.raises(InputError, match=f"differ in '{column}' at entry 2"):
        split_samples(tmp_path, sample, event_id=event_id)


def test_files_of_one_sample_with_different_trees(tmp_path):
    for file, tree in (("a1", "nominal"), ("a2", "JES_up"), ("b1", "T"), ("b2", "T")):
        write_root(tmp_path / f"{file}.root", {"x": np.arange(6.0)}, tree=tree)
    with pytest.raises(InputError, match=r"a1.root holds the tree 'nominal', but a2.root .*JES_up"):
        split_samples(tmp_path, {"files": "a?.root"})
    with pytest.raises(InputError, match=r"the friend of b1.root holds the tree 'nominal'"):
        split_samples(tmp_path, {"files": "b?.root", "friends": {"files": "a?.root"}})
    named = split_samples(tmp_path, {"files": ["a1.root:nominal", "a2.root:JES_up"]})
    assert named.samples["S"].events == 12


def write_data_frames(path, **tables):
    """Each table's lengths by the number of its directory. `x` counts through them."""
    with uproot.recreate(path) as file:
        for table, lengths in tables.items():
            first = 0
            for number, length in lengths.items():
                x = np.arange(first, first := first + length, dtype=float)
                columns = {"x": x, "list": ak.unflatten(x, np.ones(length, int)), table: 2 * x}
                write_tree(file, f"DF_{number}/{table}", columns)
    return path


@pytest.mark.parametrize("tree", [None, "DF_*/O2cand"])
def test_alices_directories_are_chained(tmp_path, tree):
    path = write_data_frames(tmp_path / "a.root", O2cand={9: 3, 10: 0, 11: 4, 100: 2})
    assert computed(path, "x + list[0]", tree=tree).tolist() == list(range(0, 18, 2))
    assert lists(reader(path, tree=tree).read(["x"], 2, 8)) == {"x": list(range(2, 8))}
    assert reader(path, tree="DF_11/O2cand").entries == 4


def test_alices_tables_as_friends(tmp_path):
    write_data_frames(tmp_path / "a.root", O2a={1: 3, 2: 4}, O2b={1: 3, 2: 4}, O2c={1: 4, 2: 3})
    with pytest.raises(InputError, match=r"several trees: 'DF_\*/O2a', 'DF_\*/O2b', 'DF_\*/O2c'"):
        reader(tmp_path / "a.root")
    sample = {"files": "a.root:DF_*/O2a", "weight": "O2b.x + O2b"}
    summary = split_samples(tmp_path, sample | {"friends": "DF_*/O2b"})
    assert summary.samples["S"].sum_weights == 3 * 21
    with pytest.raises(InputError, match="differ in how many entries each of their trees has"):
        split_samples(tmp_path, sample | {"friends": "DF_*/O2c"})
    with pytest.raises(InputError, match="listed twice"):
        split_samples(tmp_path, {"files": ["a.root:DF_*/O2a", "a.root:DF_2/O2a"]})
