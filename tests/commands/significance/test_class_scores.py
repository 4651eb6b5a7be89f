"""Class scores in categories and as the observable, against the scores that `apply` gives."""

import numpy as np
import pandas as pd
import pytest

import hepclass
from tests.support import THREE_WAY, invoke, invoke_json, rewrite, toy_analysis

EDGES = [0.4, 0.6, 0.8, 1.0]
CATEGORIES = {
    "sr": {
        "selection": "score_signal > max(score_top, `score_Z+jets`)",
        "observable": "score_signal",
    },
    "tt": {
        "selection": "score_top > 0.4",
        "control": True,
        "observable": "score_top",
        "bins": EDGES,
    },
    "zj": {"selection": "`score_Z+jets` > 0.5", "control": True},
}
SYSTEMATICS = {
    "top": {"samples": "top", "norm": "free"},
    "z": {"samples": "bkg", "norm": "free"},
    "scale": {"up": {"columns": {"x1": "x1 + 0.2"}}, "down": {"columns": {"x1": "x1 - 0.2"}}},
}
YIELDS = {"sig": 20, "bkg": 500, "top": 300}
CUT = -1.5


def analysis(folder, *, models=None, significance=None, **sections):
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "bkg": {"role": "background", "files": "bkg.parquet", "yield": 500, "class": "Z+jets"},
        "top": {"role": "background", "files": "top.parquet", "yield": 300, "class": "top"},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    settings = {"categories": CATEGORIES, "systematics": SYSTEMATICS, "smoothing": "none"}
    config = toy_analysis(
        folder,
        n=3000,
        data={"samples": samples, "selection": f"x1 > {CUT}"},
        models=models or {"m": {"type": "logistic"}},
        significance=settings | (significance or {}),
        **sections,
    )
    rewrite(folder, "top", 3000, shift=0, seed=4, x1=lambda c: c["x1"] + 2)
    rewrite(folder, "obs", 800, shift=0, seed=3, x1=lambda c: c["x1"] + 2 * (np.arange(800) < 300))
    return config


def sorted_events(folder, sample, *, shift=0.0, model="m"):
    events = pd.read_parquet(folder / f"{sample}.parquet")
    scale = YIELDS.get(sample, 1) / events.w[events.x1 > CUT].sum()
    events = events.assign(x1=events.x1 + shift, w=events.w * scale).query(f"x1 > {CUT}")
    p = hepclass.load(folder / f"out/models/{model}.hepclass").class_scores(events)
    tests = [p["signal"] > np.maximum(p["top"], p["Z+jets"]), p["top"] > 0.4, p["Z+jets"] > 0.5]
    return events.assign(category=np.select(tests, list(CATEGORIES), ""), top=p["top"])


def top_region(events):
    own = events[events.category == "tt"]
    return np.histogram(own.top, EDGES, weights=own.w)[0]


def fitted(config, *more):
    invoke("train", config, "--threads", 1)
    return invoke_json("significance", config, "--no-plots", "--threads", 1, *more)


def test_each_background_has_its_control_region(tmp_path):
    config = analysis(tmp_path)
    result = fitted(config)["models"]["m"]
    assert result["expected_z"] > 0.5
    workspace = pd.read_json(tmp_path / "out" / result["workspace"], typ="series")
    channels = {
        each["name"]: {s["name"]: s for s in each["samples"]} for each in workspace.channels
    }
    for sample in ("bkg", "top"):
        events, own = sorted_events(tmp_path, sample), channels["tt"][sample]
        assert own["data"] == pytest.approx(top_region(events))
        assert sum(channels["sr"][sample]["data"]) == pytest.approx(
            events.w[events.category == "sr"].sum()
        )
        by_type = {m["type"]: m["data"] for m in own["modifiers"] if m["name"] == "scale"}
        up = np.multiply(by_type["histosys"]["hi_data"], by_type.get("normsys", {"hi": 1})["hi"])
        assert up == pytest.approx(top_region(sorted_events(tmp_path, sample, shift=0.2)))
    assert result["regions"]["tt"]["data"] == pytest.approx(
        top_region(sorted_events(tmp_path, "obs").assign(w=1))
    )
    checked = invoke_json("validate", config, "--no-plots")["models"]["m"]["control"]["zj"]
    assert checked["observed"] == (sorted_events(tmp_path, "obs").category == "zj").sum()


def test_a_control_region_shows_no_model_s_signal_region(tmp_path):
    models = {"m": {"type": "logistic"}, "other": {"type": "logistic", "features": ["x1", "x2"]}}
    config = analysis(tmp_path, models=models, significance={"systematics": {}})
    result = fitted(config, "--model", "m")["models"]["m"]
    own, other = (sorted_events(tmp_path, "obs", model=name).category for name in models)
    assert ((own == "zj") & (other == "sr")).sum() > 10
    assert sum(result["regions"]["zj"]["data"]) == ((own == "zj") & other.isin(["tt", "zj"])).sum()
    assert "data" not in result["regions"]["sr"]


@pytest.mark.parametrize("sections", [{"split": THREE_WAY}, {}])
def test_the_discriminant_and_other_splits_work_in_such_categories(tmp_path, sections):
    categories = CATEGORIES | {"sr": {"selection": CATEGORIES["sr"]["selection"]}}
    models = {"m": {"type": "logistic", "per_bin": {"mass": [100, 125, 150]}}}
    config = analysis(tmp_path, models=models, significance={"categories": categories}, **sections)
    result = fitted(config, "--unblind")["models"]["m"]
    data = sorted_events(tmp_path, "obs").category.value_counts()
    assert {name: sum(own["data"]) for name, own in result["regions"].items()} == data[
        list(CATEGORIES)
    ].to_dict()
    assert 0.5 < result["expected_z"] < 3


def test_mistakes_are_named_before_the_training(tmp_path):
    def refusal(*settings):
        more = [word for each in settings for word in ("--set", each)]
        return " ".join(invoke("run", config, "--no-plots", *more, expect=2).stderr.split())

    config = analysis(tmp_path)
    assert "this fisher model has no class scores" in refusal("models.f={type: fisher}")
    assert "Did you mean 'score_top'" in refusal("significance.categories.tt.observable=score_tpo")
    rewrite(tmp_path, "sig", 3000, shift=1, seed=1, score_top=lambda c: c["x2"])
    assert "could mean the class score, or the column" in refusal()
    assert not list(tmp_path.glob("out/models/*"))
