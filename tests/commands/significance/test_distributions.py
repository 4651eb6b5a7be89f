"""Inputs that are not fitted, against histograms made from the files."""

import json

import numpy as np
import pandas as pd
import pytest

from hepclass.errors import InputError
from tests.support import THREE_WAY, after_training, invoke, rewrite, toy_analysis

EDGES = [-1, 0, 0.7, 1, 2]
SETTINGS = {
    "categories": {"control": {"selection": "mass < 115", "control": True}},
    "distributions": {"y": EDGES, "mass": 5},
    "systematics": {
        "size": {"samples": ["bkg"], "norm": "free"},
        "shift": {"samples": ["bkg"], "up": {"columns": {"y": "y + 0.3"}}},
        "tilt": {"samples": ["bkg"], "up": {"weight": "1 + 0.1 * x0"}},
    },
    "method": "asymptotic",
    "pruning": "none",
}


def coarse(columns):
    """Many values lie on an edge, and some are missing."""
    return np.where(columns["x2"] > 1, -9.0, columns["x1"].round(1))


@pytest.fixture
def config(tmp_path):
    path = toy_analysis(
        tmp_path,
        features=["x0", "y"],
        data={"missing": {"feature:y": [-9, -8.7]}},
        significance=SETTINGS,
    )
    for seed, (name, n, shift) in enumerate(
        [("sig", 2000, 1.5), ("bkg", 2000, 0), ("obs", 600, 0)]
    ):
        rewrite(tmp_path, name, n, shift=shift, seed=seed + 1, y=coarse)
    return path


def histogram(frame, weight=1.0, shift=0.0):
    values = frame["y"].where(frame["y"] > -9) + shift
    return np.histogram(values.clip(-0.9, 1.9).fillna(9), EDGES, weights=weight + 0 * frame["w"])[0]


def test_an_input_has_its_events_its_errors_and_the_pulls_of_the_fit(config):
    result = after_training("significance", config, unblind=True).models["fisher"]
    events, data = (pd.read_parquet(config.parent / f"{name}.parquet") for name in ("bkg", "obs"))
    events["w"] *= 500 / events["w"].sum()
    events, found = events.query("mass >= 115"), result.distributions["y"]
    region, w = found.regions["signal_region"], events["w"]
    nominal = histogram(events, w)
    changes = {
        "shift": histogram(events, w, shift=0.3) - nominal,
        "tilt": histogram(events, 0.1 * w * events["x0"]),
    }
    assert region.edges == EDGES
    assert region.data == list(histogram(data.query("mass >= 115")))
    assert region.prefit.background["bkg"] == pytest.approx(nominal)
    assert found.missing["signal_region"] == pytest.approx(w.sum() - nominal.sum())
    variance = histogram(events, w**2) + sum(each**2 for each in changes.values())
    assert region.prefit.error == pytest.approx(np.sqrt(variance))
    pulls = {name: each.value for name, each in result.observed_fit.parameters.items()}
    assert pulls["size"] > 1.1
    moved = pulls["size"] * (nominal + sum(pulls[name] * each for name, each in changes.items()))
    assert found.postfit["signal_region"].background["bkg"] == pytest.approx(moved, rel=1e-3)
    # The data of the region measure its total.
    whole = result.distributions["mass"].postfit["signal_region"]
    assert whole.total_error == pytest.approx(np.sqrt(600 * 0.7 + (1.2 * w).pow(2).sum()), rel=0.2)


def test_no_blind_output_depends_on_the_signal_region(config):
    def outputs():
        invoke("train", config)
        invoke("significance", config, "--no-plots", "--threads", 1)
        folder = config.parent / "out/significance"
        names = ("figures.json", "tables/distribution_y_fisher.csv")
        models = json.loads((folder / "summary.json").read_text())["models"]
        return models, *((folder / name).read_text() for name in names)

    before, path = outputs(), config.parent / "obs.parquet"
    data = pd.read_parquet(path)
    data.query("mass < 115 or x0 > 0").to_parquet(path, index=False)
    assert outputs() == before
    found = before[0]["fisher"]["distributions"]["y"]
    assert found["fitted_to"] == "the control regions"
    assert found["regions"]["control"]["data"] == list(histogram(data.query("mass < 115")))
    assert "data" not in found["regions"]["signal_region"]
    assert {"prefit_y_fisher", "postfit_mass_fisher"} <= {f["name"] for f in json.loads(before[1])}


@pytest.mark.parametrize("split", [{"folds": 3}, THREE_WAY])
def test_the_bins_of_any_input_add_up_to_the_fitted_region(tmp_path, split):
    """With several candidates an event, and a feature that is stored without its offset."""
    moved = {"samples": ["bkg"], "up": {"columns": {"x1": "x1 + 0.5"}}}
    settings = {"distributions": ["far", "score"], "systematics": {"moved": moved}}
    features = ["x0", {"far": "1e8 + x1"}]
    config = toy_analysis(tmp_path, features=features, split=split, significance=settings)
    for seed, name in enumerate(("bkg", "obs"), 2):
        rewrite(tmp_path, name, 2000, shift=0, seed=seed, event=lambda each: each["event"] // 2)
    result = after_training("significance", config, "significance.method=asymptotic", unblind=True)
    (fitted,) = result.models["fisher"].regions.values()
    for each in result.models["fisher"].distributions.values():
        (region,) = each.regions.values()
        assert sum(region.data) == sum(fitted.data) == 1000
        assert sum(region.prefit.background["bkg"]) == pytest.approx(
            sum(fitted.prefit.background["bkg"])
        )
    (far,) = result.models["fisher"].distributions["far"].regions.values()
    centres = np.add(far.edges[1:], far.edges[:-1]) / 2 - 1e8
    for counts in (far.data, far.prefit.background["bkg"]):
        assert np.average(centres**2, weights=counts) == pytest.approx(1, abs=0.25)
    # A shift moves events between the bins, and leaves their sum alone.
    assert far.prefit.total_error < 0.5 * np.linalg.norm(far.prefit.error)


def test_a_misspelt_input_is_refused(config):
    with pytest.raises(InputError, match="Did you mean 'mass'"):
        after_training("significance", config, "significance.distributions=[mas]")
