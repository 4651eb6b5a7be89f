import pickle

import numpy as np
import pytest
import uproot

from hepclass.config.systematics import Variation
from hepclass.data import readers
from hepclass.data.formats import base
from hepclass.data.selection import Selector, stream_sample
from hepclass.data.sources import find_sources
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from hepclass.recipe import Recipe
from tests.data.tables import WRITERS, split_samples, write_tree
from tests.support import gaussian_columns, opened, stored, toy_analysis, write_parquet

NOMINAL = gaussian_columns(1000, shift=0, seed=2)
NOMINAL["x0_up"] = NOMINAL["x0"] + 0.5
SHIFTED = {name: values[::-1] for name, values in (NOMINAL | {"x0": NOMINAL["x0_up"]}).items()}
PASSES, PASSES_UP = NOMINAL["x0"] > 0, NOMINAL["x0_up"] > 0
SCALE = 500 / NOMINAL["w"][PASSES].sum()
FILE = "data.samples.bkg.files=bkg.root:Events"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = toy_analysis(tmp_path_factory.mktemp("varied"), data={"selection": "x0 > 0"})
    for name, trees, total in (
        ("bkg.root", {"Events": NOMINAL, "Shifted": SHIFTED}, 100.0),
        ("other.root", {"Events": SHIFTED}, 400.0),
    ):
        with uproot.recreate(path.parent / name) as file:
            for tree, columns in (trees | {"Runs": {"sumw": np.array([total])}}).items():
                write_tree(file, tree, columns)
    return path


def streamed(config, variation, *overrides):
    with opened(config, FILE, *overrides) as analysis:
        summary = analysis.split
        (chunk,) = stream_sample(
            analysis.config.data,
            "bkg",
            summary.recipes["bkg"],
            analysis.executor,
            scale=summary.samples["bkg"].scale,
            variation=variation and Variation(**variation),
            extra=["event", "x0"],
        )
    return chunk


def test_the_nominal_stream_is_the_store(config):
    chunk = streamed(config, None)
    frame = stored(config, "bkg")
    np.testing.assert_array_equal(chunk.features, frame[["x0", "x1", "x2"]])
    np.testing.assert_array_equal(chunk.weight, frame["weight"])
    np.testing.assert_array_equal(chunk.fold, frame["fold"])


def test_a_varied_weight_changes_a_sample_with_a_yield(config):
    assert streamed(config, {"weight": "1.1"}).weight.sum() == pytest.approx(550)


@pytest.mark.parametrize(
    "variation",
    [
        {"columns": {"x0": "x0_up"}},
        {"tree": "Shifted"},
        {"files": "other.root:Events"},
        {"files": {"bkg": "other.root:Events"}},
    ],
)
def test_variations_select_afresh_and_keep_the_nominal_folds(config, variation):
    nominal, varied = streamed(config, None), streamed(config, variation)
    assert sorted(varied.columns["event"]) == NOMINAL["event"][PASSES_UP].tolist()
    assert varied.weight.sum() == pytest.approx(SCALE * NOMINAL["w"][PASSES_UP].sum())
    np.testing.assert_array_equal(varied.features[:, 0], np.float32(varied.columns["x0"]))
    folds = dict(zip(varied.columns["event"], varied.fold, strict=True))
    assert [folds[event] for event in nominal.columns["event"]] == nominal.fold.tolist()


def test_without_an_id_varied_columns_keep_their_folds_and_varied_files_refuse(config):
    nominal = streamed(config, None, "data.event_id=[]")
    varied = streamed(config, {"columns": {"x0": "x0_up"}}, "data.event_id=[]")
    np.testing.assert_array_equal(varied.fold[PASSES[PASSES_UP]], nominal.fold)
    with pytest.raises(InputError, match=r"need `data.event_id`"):
        streamed(config, {"files": "other.root:Events"}, "data.event_id=[]")


def test_varied_files_use_their_own_sum_of_generator_weights(config):
    normalisation = (
        "data.samples.bkg.yield=null",
        "data.samples.bkg.cross_section=2",
        "data.luminosity=10",
        "data.sum_of_weights={tree: Runs, branch: sumw}",
    )
    varied = streamed(config, {"files": "other.root:Events"}, *normalisation)
    assert varied.weight.sum() == pytest.approx(20 / 400 * NOMINAL["w"][PASSES_UP].sum())


def test_a_misspelt_nominal_column_is_not_a_null_variation(config):
    with pytest.raises(InputError, match="no column 'X0'"):
        streamed(config, {"columns": {"X0": "x0_up"}})


class Elsewhere(Executor):
    """As with Dask, every task and result travels as a pickle."""

    remote = True

    def map(self, function, tasks, *, width=None):
        for task in tasks:
            call, argument = pickle.loads(pickle.dumps((function, task)))
            yield pickle.loads(pickle.dumps(call(argument)))


@pytest.mark.parametrize("small", [0, 2**20])
@pytest.mark.parametrize("suffix", WRITERS)
def test_other_machines_can_read_every_format(tmp_path, monkeypatch, suffix, small):
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 300)
    monkeypatch.setattr(readers, "SMALL_FILE_BYTES", small)
    WRITERS[suffix](tmp_path / f"a{suffix}", NOMINAL)
    selector = Selector(Recipe(features={"x": "x0"}, selection=["x0 > 0"]), weights=["w"])
    sources = find_sources([tmp_path / f"a{suffix}"])
    for executor in (Elsewhere(1), Executor(2)):
        chunks = executor.map(selector, readers.pieces(sources, selector.columns, executor))
        weights = np.concatenate([chunk.weight for chunk in chunks])
        np.testing.assert_array_equal(weights, NOMINAL["w"][PASSES])


def test_tmvas_way_to_name_a_feature(tmp_path):
    write_parquet(tmp_path / "a.parquet", {"x": [1.0, -2.0], "a:=b": [3, 4]})
    summary = split_samples(tmp_path, {"files": "a.parquet"}, features=["v := abs(x)", "`a:=b`"])
    assert summary.recipe.features == {"v": "abs(x)", "`a:=b`": "`a:=b`"}
