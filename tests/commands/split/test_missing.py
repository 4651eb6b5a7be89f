"""`data.missing`, by column and as one list, and the advice that hepclass gives on it."""

import re

import numpy as np
import pandas as pd
import pytest

import hepclass
from hepclass.analysis.categories import Categories
from hepclass.commands.train.work import train
from hepclass.config.significance import Category
from hepclass.errors import InputError
from hepclass.recipe import Recipe
from tests.support import gaussian_columns, opened, split, stored, toy_analysis, write_parquet

N = 600
FLT_MAX = float(np.finfo(np.float32).max)


def analysis_with(folder, *, sentinel=-1, dtype=float, **sections):
    """A config, and its background: `btag` has the sentinel in every fourth event."""
    config = toy_analysis(folder, n=N, **{"features": ["x0", "btag"]} | sections)
    for name, seed in (("sig", 1), ("obs", 3), ("bkg", 2)):
        random = np.random.default_rng(seed)
        btag = random.uniform(1000, 2000, N).astype(dtype)
        btag[::4] = np.resize(sentinel, N // 4)
        q1, q2 = random.choice([-1, 1], (2, N))
        more = {"btag": btag, "q1": q1, "q2": q2, "jets": [[x, 1] for x in btag.tolist()]}
        columns = gaussian_columns(N, shift=seed == 1, seed=seed) | more
        write_parquet(folder / f"{name}.parquet", columns)
    return config, pd.DataFrame(columns)


def advice_in(message):
    return "data.missing=" + re.search(r"`missing: (.*?)`", message)[1]


@pytest.mark.parametrize("key", ["btag", "'bt*'", "'feature:btag'"])
def test_a_sentinel_counts_only_in_its_own_column(tmp_path, key):
    config, events = analysis_with(
        tmp_path, features=["btag", "q1"], data={"selection": "q1 != q2"}
    )
    split(config, f"data.missing={{{key}: [-1]}}")
    found, expected = stored(config, "bkg"), events[events.q1 != events.q2]
    assert found.btag.isna().tolist() == (expected.btag == -1).tolist()
    assert found.q1.tolist() == expected.q1.tolist()


def test_aliases_items_and_named_features_take_sentinels(tmp_path):
    features = ["tag", {"first": "jets[0]"}, {"twice": "2 * btag"}, "btag"]
    config, events = analysis_with(tmp_path, features=features, data={"define": {"tag": "btag"}})
    summary = split(config, "data.missing={tag: -1, jets: -1, twice: -2}")
    assert summary.samples["bkg"].missing == dict.fromkeys(["tag", "first", "twice"], N / 4) | {
        "btag": 0
    }
    cuts = ["btag != -1 || q1 == -1", "is_missing(btag) || btag < 1500"]
    split(config, "data.missing={btag: -1}", f"data.selection={cuts}")
    expected = events[((events.btag != -1) | (events.q1 == -1)) & (events.btag < 1500)]
    assert stored(config, "bkg").entry.tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("setting", "column"),
    [
        ("data.selection=q1 != q2", "q1"),
        ("data.samples.obs.selection=q2 < 0", "q2"),
        ("data.train_selection=q1 * q2 < 0", "q1"),
        ("data.selection=Sum$(jets < 2) == 2", "jets"),
    ],
)
def test_one_list_may_not_change_the_selection(tmp_path, setting, column):
    config, _ = analysis_with(tmp_path)
    with pytest.raises(InputError, match=f"data.missing: .*-1 is declared .* also in '{column}'"):
        split(config, "data.missing=[-1]", setting)


def test_one_list_may_not_change_a_weight(tmp_path):
    config, _ = analysis_with(tmp_path, sentinel=-5, data={"weight": "Sum$(abs(jets))"})
    with pytest.raises(InputError, match="also in 'jets'"):
        split(config, "data.missing=[-5]")


@pytest.mark.parametrize("cut", ["btag > 0", "!is_missing(btag)", "btag != -1"])
def test_one_list_is_fine_where_it_surprises_no_cut(tmp_path, cut):
    config, _ = analysis_with(tmp_path, data={"selection": cut, "missing": [-1]})
    summary = split(config)
    assert (summary.samples["bkg"].events, summary.warnings) == (0.75 * N, [])


def test_an_unmistakable_sentinel_fails_a_cut_and_says_so(tmp_path):
    config, _ = analysis_with(tmp_path, sentinel=-999, data={"selection": "btag < 5000"})
    summary = split(config, "data.missing=[-999]")
    assert summary.samples["bkg"].events == 0.75 * N
    assert "also occur in 'btag'" in summary.warnings[0]
    assert split(config, "data.missing={btag: [-999]}").warnings == []


@pytest.mark.parametrize(
    ("sentinel", "dtype", "settings"),
    [
        (-1, float, ["data.selection=q1 != q2"]),
        (-1, float, ["data.selection=btag < 1500"]),
        (-1, float, ["features=[{btag: 'jets[0] * 2'}]", "data.missing=[-999]"]),
        (-1, float, ["significance.categories={low: {selection: btag < 1500}}"]),
        (np.float32(-99.9), float, []),
        (1e30, float, []),
        (2**31 - 1, np.int32, []),
        ([FLT_MAX, -FLT_MAX], float, []),
    ],
)
def test_the_audits_advice_works_and_selects_the_same_events(tmp_path, sentinel, dtype, settings):
    config, _ = analysis_with(tmp_path, sentinel=sentinel, dtype=dtype)
    (warning,) = split(config, *settings).warnings
    before = stored(config, "bkg").entry
    summary = split(config, *settings, advice_in(warning))
    assert summary.warnings == []
    assert stored(config, "bkg").entry.equals(before)
    assert summary.samples["bkg"].missing["btag"] == (before % 4 == 0).sum()
    assert ("feature:" in warning) == any("btag <" in each or "*" in each for each in settings)


def test_a_value_beyond_float32_is_missing_once_infinities_are(tmp_path):
    config, events = analysis_with(tmp_path, sentinel=1.7e308, data={"selection": "btag > 0"})
    with pytest.raises(InputError, match="too large for float32") as error:
        split(config)
    advice = advice_in(str(error.value))
    assert split(config, advice).samples["bkg"].missing["btag"] == N / 4
    listed = split(config, "data.missing=[.inf]").samples["bkg"]
    assert (listed.events, listed.missing["btag"]) == (N, N / 4)

    with opened(config, advice) as analysis:
        train(analysis)
    scores = pd.read_parquet(tmp_path / "out/scores/fisher.parquet").query("sample == 'bkg'")
    model = hepclass.load(tmp_path / "out/models/fisher.hepclass")
    np.testing.assert_allclose(model.predict(events), scores.score)


def test_a_model_that_cannot_take_the_largest_float_gives_advice_that_works(tmp_path):
    config, _ = analysis_with(tmp_path, sentinel=[FLT_MAX, -FLT_MAX], data={"missing": [-999]})
    with pytest.raises(InputError, match="the feature 'btag'") as error, opened(config) as analysis:
        train(analysis)
    with opened(config, advice_in(str(error.value))) as analysis:
        assert train(analysis).models["fisher"].scored_events == 2 * N
        assert analysis.split.recipe.missing["*"] == [-999]


def test_a_misspelt_column_is_refused(tmp_path):
    config, _ = analysis_with(tmp_path)
    with pytest.raises(InputError, match=r"'btga' matches no column. Did you mean 'btag'"):
        split(config, "data.missing={btga: [-1]}")


def test_one_list_may_not_move_events_between_categories():
    recipe = Recipe(features={"x": "x"}, missing=[-1])
    categories = Categories({"opposite": Category(selection="q1 != q2")}, recipe)
    with pytest.raises(InputError, match="also in 'q1'"):
        categories.assign({"q1": np.array([-1, 1]), "q2": np.array([1, 1])}, np.zeros(2))
