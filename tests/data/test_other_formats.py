"""Feather is read. Other formats of machine learning are named, with a line that converts them."""

import pickle
import shlex
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather

from hepclass.errors import InputError
from tests.data.tables import lists, reader

COLUMNS = {"x": [0.5, 1.5, 2.5], "event": [2**62, 1, 2]}


@pytest.mark.parametrize("name", ["a.feather", "a.arrow", "a.data"])
@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_feather_across_batches(tmp_path, name, compression):
    table = COLUMNS | {
        "label": pa.array(["s", "b", "s"]).dictionary_encode(),
        "jet": [[{"pt": 1.0}], [], [{"pt": 2.0}, {"pt": 3.0}]],
    }
    feather.write_feather(pa.table(table), tmp_path / name, compression, chunksize=2)
    assert lists(reader(tmp_path / name).read(["event", "label", "jet.pt"], 1, 3)) == {
        "event": [1, 2],
        "label": ["b", "s"],
        "jet.pt": [[], [2, 3]],
    }


def test_a_truncated_feather_file(tmp_path):
    feather.write_feather(pa.table(COLUMNS), path := tmp_path / "a.feather")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a.feather is truncated"):
        reader(path)


def write_stream(path):
    with pa.ipc.new_stream(path, pa.table(COLUMNS).schema) as stream:
        stream.write_table(pa.table(COLUMNS))


@pytest.mark.parametrize(
    ("name", "write", "called"),
    [
        ("it's.pkl", pd.DataFrame(COLUMNS).to_pickle, "pickle"),
        ("a.pkl.gz", pd.DataFrame(COLUMNS).to_pickle, "pickle"),
        ("a.npz", lambda path: np.savez_compressed(path, **COLUMNS), "npz"),
        ("a.npy", lambda path: np.save(path, pd.DataFrame(COLUMNS).to_records(False)), "npy"),
        ("a.arrow", write_stream, "Arrow stream"),
    ],
)
def test_the_line_that_converts_works(tmp_path, monkeypatch, name, write, called):
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is .*{called}") as refusal:
        reader(tmp_path / name)
    _, _, program, *files = shlex.split(str(refusal.value).splitlines()[-1])
    monkeypatch.setattr(sys, "argv", ["-c", *files])
    exec(program, {})
    assert lists(reader(files[1]).read(COLUMNS)) == COLUMNS


@pytest.mark.parametrize(
    ("inside", "reads"), [(b"PYTABLES_FORMAT", "read_hdf"), (b"", "h5py.File")]
)
def test_hdf5_is_named(tmp_path, inside, reads):
    (tmp_path / "a.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(500) + inside)
    with pytest.raises(InputError, match=f"(?s)a.h5 is an HDF5 file.*{reads}"):
        reader(tmp_path / "a.h5")


def test_a_pickle_is_never_opened(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    (tmp_path / "a.csv").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(InputError, match="is a Python pickle"):
        reader(tmp_path / "a.csv")
    assert not (tmp_path / "opened").exists()
