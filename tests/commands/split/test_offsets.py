"""Features whose values float32 would merge."""

import re

import numpy as np
import pandas as pd
import pytest

import hepclass
from hepclass.commands.export.work import export
from hepclass.commands.train.work import train
from hepclass.data import offsets
from hepclass.data.formats import base
from hepclass.metrics.roc import auc
from hepclass.render.figure import load_figures
from tests.export import runtimes
from tests.support import gaussian_columns, opened, split, stored, toy_analysis, write_parquet

N = 1500
MODELS = {"tree": {"type": "tree", "max_depth": 4}}


def crowded(folder, *, sentinel=None, **sections):
    """A config and its simulated events. In float32, nearly every `dira` is 1."""
    config = toy_analysis(folder, **{"features": ["dira", "x1"], "models": MODELS} | sections)
    frames = []
    for name, seed, width in (("sig", 1, 1e-9), ("bkg", 2, 1e-8), ("obs", 3, 1e-8)):
        dira = 1 - np.random.default_rng(seed).exponential(width, N)
        dira[::10] = sentinel or dira[::10]
        columns = gaussian_columns(N, shift=0, seed=seed) | {"dira": dira}
        write_parquet(folder / f"{name}.parquet", columns)
        frames.append(pd.DataFrame(columns))
    return config, pd.concat(frames[:2], ignore_index=True)


def trained(config, *settings):
    with opened(config, *settings) as analysis:
        summary = train(analysis)
    return summary, pd.read_parquet(config.parent / "out/scores/tree.parquet").score.to_numpy()


def test_a_crowded_feature_keeps_its_power_in_training_scoring_and_exports(tmp_path):
    config, events = crowded(tmp_path, sentinel=-999, data={"missing": {"dira": -999}})
    summary, score = trained(config)
    signal, known = events.index < N, (events.dira != -999).to_numpy()
    best = auc(events.dira[known].to_numpy(), signal[known], np.ones(known.sum()))
    assert best == pytest.approx(10 / 11, abs=0.015)
    assert auc(score[known], signal[known], np.ones(known.sum())) > best - 0.02
    assert re.match(r"\(?dira - 1 < -", summary.models["tree"].folds[0].record.cuts[0])

    path = tmp_path / "out/models/tree.hepclass"
    model = hepclass.load(path)
    np.testing.assert_array_equal(model.predict(events), score)
    events["fold"] = model.folds(events)
    runs = {
        "onnx": runtimes.in_onnxruntime,
        "xgboost": runtimes.in_xgboost,
        "tmva": runtimes.by_tmva_rules,
    }
    for form, run in runs.items():
        exported = export(path, form, tmp_path / "x", missing_as=-999 if form == "tmva" else None)
        assert exported.features == {"dira_shifted": "dira - 1", "x1": "x1"}
        inputs = events.assign(dira_shifted=events.eval(exported.features["dira_shifted"]))
        np.testing.assert_allclose(run(exported, inputs), score, **runtimes.TOLERANCE)
        probes = runtimes.read_probes(exported)
        np.testing.assert_allclose(run(exported, probes), probes.score, **runtimes.TOLERANCE)
    raw = events[["dira", "x1", "event", "fold"]].assign(score=score)
    (found,) = runtimes.in_cpp(tmp_path, [(export(path, "cpp", tmp_path / "x"), raw)])
    np.testing.assert_allclose(found, score, **runtimes.TOLERANCE)

    with opened(config) as analysis:
        analysis.summary("validate")
    figures = load_figures((tmp_path / "out/validate/figures.json").read_bytes())
    axes = {(panel.x.feature, panel.x.offset) for figure in figures for panel in figure.panels}
    assert {("dira", 1), ("x1", 0)} <= axes


def test_the_advice_on_a_sentinel_gives_it_as_stored(tmp_path):
    (warning,) = split(crowded(tmp_path, sentinel=-999)[0]).warnings
    assert "`missing: {dira: [-999]}`" in warning


def test_the_advice_on_two_crowds_keeps_the_resolution(tmp_path):
    config, events = crowded(tmp_path, features=[{"c": "x1 > 0 ? dira : -dira"}])
    (warning,) = split(config).warnings
    assert "the feature 'c'" in warning
    summary = split(config, f"features=[{warning.split('`')[-2]}]")
    assert (summary.warnings, summary.recipe.offsets) == ([], {"c_low": -1, "c_high": 1})
    halves = stored(config)[: 2 * N]
    found = np.where(events.x1 > 0, -halves.c_high, halves.c_low)
    np.testing.assert_allclose(found, 1 - events.dira, rtol=1e-6)


def test_only_training_events_decide_and_chunks_do_not(tmp_path, monkeypatch):
    features = ["dira", {"mass": "5280 + 20 * x0"}, {"far": "1e9 + x0"}, {"n": "int(mass)"}]
    features += [{"noise": "(0.1 + x0) - x0"}, {"blind": "event > 3e10 ? dira : x0"}]
    config, events = crowded(tmp_path, features=features, spectators=[])
    assert split(config).recipe.offsets == {"dira": 1, "far": 1e9}
    first = stored(config)
    np.testing.assert_allclose(first.far[: 2 * N], events.x0, atol=1e-6)
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 256)
    split(config, "data.selection=1")
    assert stored(config).equals(first)


def test_a_model_that_was_trained_without_the_offset_is_kept(tmp_path, monkeypatch):
    config, _ = crowded(tmp_path, features=["dira", "x0"])
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(offsets, "choose_offset", lambda _: 0)
        _, score = trained(config)
    changed = "data.samples.obs.selection=x1 > 0"
    np.testing.assert_array_equal(trained(config, changed)[1], score)
    assert "merges values of 'dira'" in split(config, changed).warnings[-1]
    assert split(config, "data.selection=x1 > -2").recipe.offsets == {"dira": 1}
