"""`Alt$(column, default)` for a trigger that some files lack."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import hepclass
from hepclass.errors import InputError
from tests.data.tables import split_samples, write_root
from tests.support import gaussian_columns, stored, toy_analysis, write_parquet
from tests.support import hepclass as command


@pytest.fixture
def folder(tmp_path):
    columns = {"x": np.arange(4.0), "HLT_A": np.array([1, 0, 0, 0], bool)}
    write_root(tmp_path / "a1.root", columns)
    write_root(tmp_path / "a2.root", columns | {"HLT_B": np.array([0, 1, 1, 0], bool)})
    return tmp_path


@pytest.mark.parametrize(
    "settings",
    [
        {"selection": "HLT_A || Alt$(HLT_B, 0)"},
        {"selection": "HLT_A || HLT_B", "define": {"HLT_B": "Alt$(HLT_B, false)"}},
    ],
)
def test_the_default_counts_only_where_the_column_is_absent(folder, settings):
    split_samples(folder, {"files": "a?.root"} | settings)
    assert stored(folder / "a.yaml", "S").x.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("HLT_A || HLT_B", r"a1.root:Events has no column 'HLT_B'.*write Alt\$\(HLT_B, 0\)"),
        ("Alt$(HLT_B > 0, 0)", "has no column 'HLT_B'"),
        ("Alt$(HLT_B, 0) || HLT_B", "a1.root: .*this file has no column 'HLT_B'"),
        ("HLT_A || Alt$(HLT_b, 0)", "no file of any sample has a column 'HLT_b'. Did you mean"),
    ],
)
def test_any_other_use_is_refused(folder, selection, message):
    with pytest.raises(InputError, match=message):
        split_samples(folder, {"files": "a?.root", "selection": selection})


def test_a_sample_without_it_from_training_to_apply(tmp_path):
    config = toy_analysis(
        tmp_path,
        n=400,
        data={"event_id": [], "selection": "x1 > -1 || Alt$(HLT, 0)"},
        features=["x0", "Alt$(HLT, 0)"],
        significance={"categories": {"rest": {"selection": "!Alt$(HLT, 0) || x2 > 0"}}},
    )
    signal = gaussian_columns(400, shift=1.5, seed=1)
    write_parquet(tmp_path / "sig.parquet", signal | {"HLT": signal["x2"] > 1})
    hepclass.run(config, plots=False, quiet=True, threads=1)
    model, events = tmp_path / "out/models/fisher.hepclass", pq.read_table(tmp_path / "bkg.parquet")
    command("apply", model, tmp_path / "bkg.parquet", "-o", tmp_path / "scores.parquet")
    scores = pq.read_table(tmp_path / "scores.parquet")["fisher"].to_numpy()
    explicit = events.append_column("HLT", [np.zeros(400, bool)])
    for table in (events, explicit):
        np.testing.assert_array_equal(hepclass.load(model).predict(table), scores)
