"""Data against simulation: right in control categories, and blind everywhere else."""

from functools import partial

import numpy as np
import pytest

from tests.support import THREE_WAY, after_training, rewrite, toy_analysis

validated = partial(after_training, "validate")

# `x2` is no feature here, so the categories need a raw column. They overlap from 130 to 135.
CATEGORIES = {
    "side": {"selection": "mass < 135 && x2 < 2", "control": True},
    "search": {"selection": "mass >= 130"},
}


def controlled(folder, *, observed=4000, categories=CATEGORIES, changes=None, **sections):
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "bkg": {"role": "background", "files": "bkg.parquet", "yield": 4000},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    config = toy_analysis(
        folder,
        n=6000,
        data={"samples": samples},
        features=["x0", "x1"],
        significance={"categories": categories},
        **sections,
    )
    rewrite(folder, "obs", observed, shift=0, seed=3, **(changes or {}))
    return validated(config).models["fisher"]


@pytest.mark.parametrize("split", [{"folds": 5}, THREE_WAY])
def test_well_modelled_data_pass_with_the_right_yields(tmp_path, split):
    result = controlled(tmp_path, split=split)
    assert result.checks["data"].status == "pass"
    region, expected = result.control["side"], 4000 * 0.6 * 0.977
    assert region.observed == pytest.approx(expected, abs=100)
    assert region.expected == pytest.approx(expected, abs=3 * region.expected_error)
    assert set(region.inputs) == {"x0", "x1"}


def test_a_mismodelled_input_fails_and_is_named(tmp_path):
    result = controlled(tmp_path, changes={"x1": lambda c: c["x1"] + 0.3})
    assert result.checks["data"].status == "fail"
    assert "x1 in side" in result.checks["data"].verdict
    assert "x0" not in result.checks["data"].verdict
    # For a shift δ of a unit Gaussian, the RMS of the ratio less 1 is √(exp(δ²) − 1).
    assert result.control["side"].inputs["x1"].size == pytest.approx(0.307, abs=0.07)


def test_a_mismodelled_score_fails(tmp_path):
    result = controlled(tmp_path, changes={"x0": lambda c: c["x0"] + 0.3})
    assert "the score in side" in result.checks["data"].verdict


def test_a_wrong_normalisation_only_warns(tmp_path):
    assert controlled(tmp_path, observed=2000).checks["data"].status == "warn"


@pytest.mark.parametrize("bins", [{}, {"bins": [0, 0.5, 1]}])
def test_a_free_normalisation_is_fitted_before_shapes_are_compared(tmp_path, bins):
    """The data have twice the nominal `top`, which changes the shape of the sum."""
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "bkg": {"role": "background", "files": "bkg.parquet", "yield": 4000},
        "top": {"role": "background", "files": "top.parquet", "yield": 2000},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    categories = CATEGORIES | {"side": CATEGORIES["side"] | bins}
    config = toy_analysis(
        tmp_path, n=6000, data={"samples": samples}, significance={"categories": categories}
    )
    rewrite(tmp_path, "top", 6000, shift=0, seed=4, x1=lambda c: c["x1"] + 2)
    rewrite(
        tmp_path, "obs", 8000, shift=0, seed=3, x1=lambda c: c["x1"] + 2 * (np.arange(8000) % 2)
    )
    assert validated(config).models["fisher"].checks["data"].status == "fail"
    free = "significance.systematics.k={samples: top, norm: free}"
    check = validated(config, free).models["fisher"].checks["data"]
    assert check.status == "pass"
    assert float(check.verdict.rpartition("k = ")[2][:-1]) == pytest.approx(2, abs=0.15)


def test_a_category_may_cut_on_the_score(tmp_path):
    result = controlled(tmp_path, categories={"low": {"selection": "score < 0.5", "control": True}})
    assert result.control["low"].observed == pytest.approx(4000 * 0.773, abs=120)
    assert result.checks["data"].status == "pass"


def test_an_empty_control_category_gives_no_verdict(tmp_path):
    result = controlled(tmp_path, categories={"none": {"selection": "mass < 0", "control": True}})
    assert result.checks["data"].status == "skipped"


def test_no_output_depends_on_data_outside_the_control_category(tmp_path):
    def spiked(columns):
        return np.where((columns["mass"] >= 130) | (columns["x2"] >= 2), 4.0, columns["x0"])

    plain = controlled(tmp_path / "plain")
    assert controlled(tmp_path / "spiked", changes={"x0": spiked}) == plain
    written = list((tmp_path / "plain/out/validate").rglob("*.*"))
    assert "figures.json" in {path.name for path in written}
    for path in written:
        twin = tmp_path / "spiked" / path.relative_to(tmp_path / "plain")
        assert path.name == "summary.json" or path.read_bytes() == twin.read_bytes()
