import numpy as np
import pandas as pd
import pytest

from hepclass.data.formats import base
from tests.support import REPOSITORY, gaussian_columns, split, stored, toy_analysis, write_parquet


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 256)
    return toy_analysis(tmp_path)


def test_clean_samples_get_no_warning_and_data_show_only_once_unblinded(config):
    summary = split(config, "features=[x0, {gaps: 'x1 > 0 ? x1 : -999'}]", "data.missing=-999")
    assert summary.warnings == []
    assert (list(summary.samples), summary.blind_samples) == (["sig", "bkg"], ["obs"])
    unblinded = split(
        config, "features=[x0, {gaps: 'x1 > 0 ? x1 : -999'}]", "data.missing=-999", unblind=True
    )
    assert (unblinded.samples["obs"].events, unblinded.samples["obs"].missing) == (500, None)
    simulated = stored(config).query("sample != 'obs'")
    assert summary.features["gaps"].missing == simulated["gaps"].isna().sum() > 0
    assert summary.features["x0"].maximum == simulated["x0"].max()


@pytest.mark.parametrize(
    ("setting", "warning"),
    [
        ("features=[x0, event]", "'event' gives the label away"),
        (
            "features=[x0, {one: 1}]",
            "Constant or always missing, and so of no use as a feature: 'one'",
        ),
        ("features=[x0, {s: 'x1 > -2 ? x1 : -999'}]", "-999 looks like a sentinel in 's'"),
        ("split={folds: 2, expression: x0 > 0.7}", "unbalanced in 'sig', 'bkg', 'obs'"),
        ("data.samples.obs.selection=x0 > 9", "No event of the sample 'obs' passes"),
    ],
)
def test_each_flaw_gets_its_one_warning(config, setting, warning):
    (found,) = split(config, setting, unblind=True).warnings
    assert warning in found


def test_shared_events_need_the_same_id_and_the_same_features(config):
    other = gaussian_columns(2000, shift=0, seed=2)
    other["x2"][300:] += 1
    write_parquet(config.parent / "other.parquet", other)
    summary = split(config, "data.samples.other={role: background, files: other.parquet}")
    assert [(each.samples, each.events) for each in summary.shared_events] == [
        (("bkg", "other"), 300)
    ]
    assert "300 events with the same id and features are in both" in summary.warnings[0]


@pytest.mark.parametrize("as_id", [lambda n: n + 2**62, lambda n: 1 + n * 1e-12])
def test_repeats_are_counted_and_dropped_as_pandas_does(config, as_id):
    random = np.random.default_rng(1)
    event = random.integers(1500, size=3000)
    frame = pd.DataFrame(gaussian_columns(1500, shift=0, seed=3)).iloc[event].reset_index(drop=True)
    frame["event"] = as_id(event)
    frame["x1"] += random.random(3000) < 0.1
    frame.to_parquet(config.parent / "obs.parquet")
    repeated = frame.duplicated("event")
    sample = split(config, unblind=True).samples["obs"]
    assert (sample.repeated_ids, sample.repeated_rows) == (repeated.sum(), frame.duplicated().sum())
    assert stored(config, "obs")["identity"].duplicated().tolist() == repeated.tolist()

    summary = split(config, "data.samples.obs.deduplicate=true", unblind=True)
    assert stored(config, "obs")["entry"].tolist() == np.flatnonzero(~repeated).tolist()
    differing = (frame["x1"] != frame.groupby("event")["x1"].transform("first")).sum()
    assert summary.samples["obs"].cut_flow[-1].events == (~repeated).sum()
    assert (
        f"{repeated.sum():,} rows of 'obs', and {differing} of them differ" in summary.warnings[0]
    )


def test_repeats_are_found_among_more_events_than_are_held_in_memory(tmp_path):
    config, n = toy_analysis(tmp_path), 400_000
    rows = pd.DataFrame(gaussian_columns(n, shift=0, seed=2))
    others = rows[1000:1030].assign(x0=9.0)
    pd.concat([rows, rows[:70], others]).to_parquet(tmp_path / "bkg.parquet", row_group_size=50_000)
    rows[::1000].to_parquet(tmp_path / "sig.parquet")
    summary = split(config)
    assert (summary.samples["bkg"].repeated_ids, summary.samples["bkg"].repeated_rows) == (100, 70)
    assert [(each.samples, each.events) for each in summary.shared_events] == [
        (("sig", "bkg"), 400)
    ]


def public(shared, tmp_path, name, folder, *settings):
    config = REPOSITORY / f"configs/{name}.yaml"
    return split(
        config, f"data.dir={shared}/data/{folder}", *settings, output=tmp_path, unblind=True
    )


def test_cms_h4l(shared, tmp_path):
    summary = public(shared, tmp_path, "cms_h4l", "cms_h4l", "spectators=[]", "features=[run, '*']")
    totals = [sample.sum_weights for sample in summary.samples.values()]
    assert totals == pytest.approx([2.92, 95.2, 90], rel=2e-3)
    assert [name for name, each in summary.features.items() if each.gives_label_away] == ["run"]


def test_higgsml(shared, tmp_path):
    summary = public(
        shared, tmp_path, "higgsml", "higgsml", "features=[Weight, 'DER_*']", "data.missing=[]"
    )
    assert [name for name, each in summary.features.items() if each.gives_label_away] == ["Weight"]
    sentinels = {name: each.likely_sentinel for name, each in summary.features.items()}
    assert sentinels == {
        k: -999 if v.minimum == -999 else None for k, v in summary.features.items()
    }


def test_atlas_monoz(shared, tmp_path):
    summary = public(shared, tmp_path, "atlas_monoz", "atlas_monoz")
    totals = sorted(sample.sum_weights for sample in summary.samples.values())
    assert totals == pytest.approx([33.91, 49.36, 50.41, 80.72, 83.89], abs=0.005)
