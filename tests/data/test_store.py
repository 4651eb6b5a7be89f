import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from hepclass.data import disk_matrix
from hepclass.data.formats import base
from hepclass.data.store import load_events, origin
from tests.support import gaussian_columns, split, stored, toy_analysis

N = 250_000  # Several row groups for each sample
SIGNAL, BACKGROUND = (gaussian_columns(N, shift=s, seed=seed) for s, seed in ((1.5, 1), (0, 2)))
FEATURES = {"weight": "x0", "a.b": "x1", "mass": "mass"}  # Names that are taken, or look nested.
MATRIX = np.float32([np.r_[SIGNAL[x], BACKGROUND[x]] for x in FEATURES.values()]).T


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = toy_analysis(tmp_path_factory.mktemp("store"), n=N, features=[FEATURES])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "CHUNK_ENTRIES", 30_000)
        split(path)
    return path


@pytest.fixture(scope="module")
def path(config):
    return config.parent / "out/split/events.parquet"


def test_events_come_back_as_they_went_in(config, path):
    assert pq.read_metadata(path).num_row_groups >= 5
    events = load_events(path)
    assert [info.name for info in events.samples] == ["sig", "bkg"]
    assert events.signal.tolist() == [True] * N + [False] * N
    np.testing.assert_array_equal(events.features, MATRIX)
    np.testing.assert_array_equal(events.spectators["mass"][:N], SIGNAL["mass"])
    np.testing.assert_allclose(events.weight[:N], SIGNAL["w"] * 20 / SIGNAL["w"].sum(), rtol=1e-14)
    frame = stored(config)[: 2 * N]
    for name in ("weight", "fold", "validation", "trainable", "identity"):
        np.testing.assert_array_equal(getattr(events, name), frame[name])
    np.testing.assert_array_equal(frame["feature:weight"], MATRIX[:, 0])


def test_origin(path):
    assert origin(path).to_pydict() == {
        "sample": ["sig"] * N + ["bkg"] * N,
        "file": ["sig.parquet"] * N + ["bkg.parquet"] * N,
        "entry": [*range(N)] * 2,
    }


def test_collision_events_are_stored_but_never_loaded(path):
    assert all(info.role != "data" for info in load_events(path).samples)
    stored = pd.read_parquet(path).query("sample not in ('sig', 'bkg')")
    assert len(stored) == 500
    assert (stored.weight == 1).all()
    assert not stored.trainable.any()


def test_a_matrix_on_disk_reads_like_one_in_memory(path, tmp_path, monkeypatch):
    monkeypatch.setattr(disk_matrix, "WINDOW_BYTES", 400_000)
    matrix = load_events(path, features=["mass", "weight"], on_disk=tmp_path).features
    assert not isinstance(matrix, np.ndarray)
    assert not list(tmp_path.iterdir())
    scattered = np.random.default_rng(1).integers(2 * N, size=900)
    for rows in (slice(None), slice(5, N + 1000, 7), slice(0), scattered, MATRIX[:, 0] > 1):
        np.testing.assert_array_equal(matrix[rows], MATRIX[rows][:, [2, 0]])
