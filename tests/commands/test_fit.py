"""`hepclass fit` on real and simulated spectra."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
import yaml
from scipy import optimize, stats

from tests.support import invoke, invoke_json, write_parquet


def spectrum(seed, signal, background, mean=5.0, width=0.2):
    """A Gaussian over exp(−m/5) from 2 to 8. `x` tells them apart, and `y` follows the mass."""
    random = np.random.default_rng(seed)
    smooth = stats.truncexpon.rvs(6 / 5, 2, 5, background, random_state=random)
    mass = np.append(random.normal(mean, width, signal), smooth)
    is_signal = np.arange(len(mass)) < signal
    x, y = random.normal(1.0 * is_signal), random.normal(mass)
    return {"m": mass, "x": x, "y": y, "event": np.arange(len(mass))}


@pytest.fixture
def fit(tmp_path):
    def run(columns, *options, limits=(2, 8), expect=0):
        write_parquet(tmp_path / "events.parquet", columns)
        arguments = ["fit", "events.parquet", "--observable", "m", "--range", *limits, *options]
        if expect:
            return invoke(*arguments, expect=expect, cwd=tmp_path)
        return invoke_json(*arguments, "--no-plots", cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("name", "limits", "signal_yield", "error", "mean", "width", "z"),
    [
        ("phi", (0.9, 1.13), 1457.9, 67.1, 1.01672, 0.01261, 30.45),
        ("psi2s", (3.5, 3.9), 1390.7, 63.0, 3.68180, 0.03233, 31.40),
    ],
)
def test_real_dimuon_peaks(shared, tmp_path, name, limits, signal_yield, error, mean, width, z):
    path = shared / f"data/cms_dimuon/{name}.csv"
    options = ["--observable", "M", "--range", *limits, "--no-plots"]
    found = invoke_json("fit", path, *options, cwd=tmp_path)
    assert found["signal_yield"] == pytest.approx(signal_yield, abs=error / 100)
    assert found["signal_yield_error"] == pytest.approx(error, rel=0.01)
    assert found["z"] == pytest.approx(z, abs=0.02)
    assert found["parameters"]["mean"]["value"] == pytest.approx(mean, abs=2e-5)
    assert found["parameters"]["width"]["value"] == pytest.approx(width, abs=2e-5)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds:RuntimeWarning")
def test_many_events_give_the_unbinned_maximum(fit):
    columns = spectrum(1, 3000, 30_000)
    mass = columns["m"]

    def deviance(p):
        signal, background = 1000 * p[0], 1000 * p[1]
        smooth = stats.truncexpon.pdf(mass, 6 * p[4], 2, 1 / p[4])
        density = signal * stats.norm.pdf(mass, p[2], p[3]) + background * smooth
        return 2 * (signal + background - np.log(density).sum())

    best = optimize.minimize(deviance, [3, 30, 5, 0.2, 0.2], method="SLSQP", bounds=[(0.1, 40)] * 5)
    found = fit(columns)
    assert found["signal_yield"] == pytest.approx(1000 * best.x[0], abs=2)
    assert found["parameters"]["slope"]["value"] == pytest.approx(-best.x[4], abs=1e-4)


def test_the_headline_is_global_unless_the_peak_is_fixed(fit, tmp_path):
    columns = spectrum(2, 0, 2000)
    floating, fixed = fit(columns), fit(columns, "--mean", 5, "--width", 0.2)
    assert floating["z"] > 1.5
    assert floating["global_z"] < floating["z"] - 1
    assert fixed["global_z"] == fixed["z"]
    assert fixed["parameters"]["mean"] == {"value": 5, "error": None}
    shown = invoke("fit", "events.parquet", "--observable", "m", "--range", 2, 8, cwd=tmp_path)
    assert shown.stdout.index("Global Z") < shown.stdout.index("Local Z")
    assert (tmp_path / "results/events/fit/plots/spectrum.png").exists()


def test_a_common_weight_changes_no_significance(fit):
    columns = spectrum(3, 150, 2000)
    plain, weighted = (fit(columns, "--selection", "x > -1", "--weight", w) for w in ("1", "1e-12"))
    assert plain["events"] == np.sum(columns["x"] > -1)
    for name, factor in (("signal_yield", 1e-12), ("z", 1), ("global_z", 1)):
        assert weighted[name] == pytest.approx(factor * plain[name], rel=2e-3, abs=0)
    error = 1e-12 * plain["signal_yield_error"]
    assert weighted["signal_yield_error"] == pytest.approx(error, rel=0.01, abs=0)


def test_a_curved_background_raises_the_order(fit):
    columns = spectrum(4, 1000, 1)
    columns = {
        "m": np.append(columns["m"], 2 + 6 * np.random.default_rng(4).beta(1.0, 4.0, 20_000))
    }
    found = fit(columns, "--background", "polynomial")
    assert found["background_functions"] == ["polynomial3", "polynomial4"]
    assert found["signal_yield"] == pytest.approx(1000, abs=3 * found["signal_yield_error"])
    assert "describes the data poorly" in fit(columns, "--mean", 5, "--width", 0.2)["warnings"][0]


def test_a_voigtian_has_its_natural_width_in_the_observables_unit(fit):
    columns = spectrum(5, 30_000, 10_000, width=0.1)
    columns["m"][:30_000] += 0.15 * np.random.default_rng(5).standard_cauchy(30_000)
    gamma = fit(columns, "--signal", "voigtian")["parameters"]["gamma"]
    assert gamma["value"] == pytest.approx(0.3, abs=3 * gamma["error"])
    assert gamma["error"] < 0.02


def test_sweights_project_out_the_signal_and_can_be_trained_on(fit, tmp_path):
    found = fit(spectrum(6, 3000, 10_000), "--sweights", "w.parquet")
    table = pq.read_table(tmp_path / "w.parquet").to_pandas()
    assert table["signal_sweight"].sum() == pytest.approx(found["signal_yield"], rel=1e-3)
    assert np.average(table["x"], weights=table["signal_sweight"]) == pytest.approx(1, abs=0.08)
    assert np.average(table["x"], weights=table["background_sweight"]) == pytest.approx(0, abs=0.05)
    assert found["sweights"]["not_valid_for"] == ["m", "y"]
    common = {"files": "w.parquet", "from_data": True}
    samples = {r: {"role": r, "weight": f"{r}_sweight"} | common for r in ("signal", "background")}
    config = {"data": {"samples": samples}, "features": "x", "models": {"m": {"type": "fisher"}}}
    (tmp_path / "w.yaml").write_text(yaml.safe_dump(config))
    invoke("train", "w.yaml", cwd=tmp_path)
    auc = invoke_json("roc", "w.yaml", "--no-plots", cwd=tmp_path)["models"]["m"]["auc"]
    assert auc == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.03)


def test_sweights_replace_only_their_own_file(fit, tmp_path):
    columns = spectrum(7, 500, 1000)
    for _ in range(2):
        fit(columns, "--sweights", "w.root")
    with uproot.open(tmp_path / "w.root") as file:
        assert np.array_equal(file["events/m"].array(library="np"), columns["m"])
    (tmp_path / "mine.root").write_text("precious")
    assert "did not write" in fit(columns, "--sweights", "mine.root", expect=2).stderr
    assert "also an input" in fit(columns, "--sweights", "events.parquet", expect=2).stderr
    assert "clear peak" in fit(spectrum(7, 0, 1000), "--sweights", "w.root", expect=2).stderr
    assert (tmp_path / "mine.root").read_text() == "precious"


@pytest.mark.parametrize(
    ("peak", "options", "limits", "code", "message"),
    [
        ({}, [], (20, 30), 2, "is empty"),
        ({}, [], (8, 2), 2, "the lower first"),
        ({"mean": 7.9}, [], (2, 8), 2, "at the edge"),
        ({"mean": 1.9}, [], (2, 8), 2, "at the edge"),
        ({}, ["--mean", 9], (2, 8), 2, "at the edge"),
        ({}, ["--width", 200], (2, 8), 2, "same unit"),
        ({}, ["--background", "cubic"], (2, 8), 2, "polynomial2"),
        ({}, ["--weight", "1 / (event - 3)"], (2, 8), 2, "entry 3"),
        ({"width": 0.0}, [], (2, 8), 1, "narrower than"),
    ],
)
def test_no_number_for_a_spectrum_that_cannot_be_fitted(fit, peak, options, limits, code, message):
    done = fit(spectrum(8, 1000, 2000, **peak), *options, limits=limits, expect=code)
    assert message in done.stderr
    assert not done.stdout
